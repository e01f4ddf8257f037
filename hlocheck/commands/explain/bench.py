"""Runs programs compiled and op by op, and compares the two. No program is compiled twice in one way."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from hlocheck.commands.explain.comparison import (
    Array,
    Tolerance,
    any_marked,
    beyond_rounding,
    plainly_wrong,
    unequal,
)
from hlocheck.commands.explain.examiner import Examiner
from hlocheck.commands.explain.machine import Machine, Options
from hlocheck.commands.explain.plans import Code, Instruction, Plan
from hlocheck.commands.explain.programs import Program, Step, Value, as_stored, is_key
from hlocheck.commands.explain.shortcuts import PARAMETERS, has_shortcut
from hlocheck.runtime.session import Session
from hlocheck.xla.installed.compiler import WITHOUT_SIMPLIFIER
from hlocheck.xla.installed.forking import Failure

_NUDGED_RUNS = (2, 4, 8, 16, 32, 64, 128, 256)  # more are made only while some element is not explained
# Among many elements a few move far only in rare runs, as a quotient does near a pole. Those get more runs.
_USUAL_RUNS, _FEW = 16, 0.02
_COMBINING = ("cum", "fft", "dot", "reduce", "conv_", "scatter", "while", "scan")
_LOOP_NUMBERS = ("cond_nconsts", "body_nconsts", "num_consts", "num_carry", "length", "reverse")

Results = list[Array] | Failure


class NoReference(Exception):
    """Why a program cannot be run op by op."""


def _scan_numbers(step: Step) -> dict[str, int]:
    """Newer JAX does not count a scan's constants and carries, but groups its operands."""
    if step.name != "scan" or "num_carry" in step.equation.params:
        return {}
    constants, carries, _ = step.equation.params["ft_in"].unpack()
    return {"num_consts": len(constants), "num_carry": len(carries)}


def loop_numbers(step: Step) -> dict[str, Any]:
    return {x: y for x, y in step.equation.params.items() if x in _LOOP_NUMBERS} | _scan_numbers(step)


def _is_elementwise(step: Step) -> bool:
    """An operand may be a scalar, or have the size 1 along some axes."""
    whole, shapes = step.outputs[0].aval.shape, {each.aval.shape for each in step.inputs} - {()}
    fits = all(
        len(x) == len(whole) and all(a in (1, b) for a, b in zip(x, whole, strict=True)) for x in shapes
    )
    return fits and not step.name.startswith(_COMBINING)


class Bench:
    """`given` are the user's arguments, which say on which devices a program runs."""

    def __init__(self, session: Session, given: Sequence[jax.Array], tolerance: Tolerance) -> None:
        self.platform = next(iter([*given, jax.device_put(0)][0].devices())).platform
        self._mesh = next((x.sharding.mesh for x in given if isinstance(x.sharding, jax.NamedSharding)), None)
        devices = max((len(each.devices()) for each in given), default=1)
        self.compiler, self._runner = (Examiner(session, self.platform, devices) for _ in range(2))
        self._here, self.tolerance, self.status = Machine(self.platform), tolerance, session.observer.status
        self._codes: dict[object, Code] = {}
        self._plans: dict[Program, Plan] = {}
        self._numbers: dict[Value, int] = {}
        self._failures: dict[object, Failure] = {}
        self.keys, self.is_eager = itertools.count(), False  # the second is as for a `Plan`
        self.is_large = False  # whether the user's program has so many ops that shortcuts are taken
        self.ops: dict[str, tuple[Step, Any]] = {}  # the first step of each op's code, and how it was lowered

    def _placeholder(self, aval: Any) -> jax.ShapeDtypeStruct:
        is_sharded = self._mesh and any(each is not None for each in aval.sharding.spec)
        sharding = jax.NamedSharding(self._mesh, aval.sharding.spec) if is_sharded else None
        return jax.ShapeDtypeStruct(aval.shape, aval.dtype, weak_type=aval.weak_type, sharding=sharding)

    def lowered(self, function: Callable[..., Any], arguments: Sequence[Any]) -> tuple[Code, Any]:
        def program(*operands: Any) -> Any:
            return function(*operands)

        lowered = jax.jit(program, keep_unused=True).lower(*arguments)
        text = lowered.as_text()
        devices = int(text.partition("mhlo.num_partitions = ")[2].partition(" ")[0] or 1)

        def given(array: Array, like: Any) -> Any:
            value = jax.random.wrap_key_data(array, impl=like.dtype._impl) if is_key(like) else array
            return jax.device_put(value, like.sharding)

        def local(options: Options) -> Callable[..., list[Array]]:
            executable = lowered.compile(dict(options))
            return lambda *arrays: list(map(as_stored, executable(*map(given, arrays, arguments))))

        is_local = devices > 1 or "_callback" in text or "stablehlo.token" in text
        return Code(text, local if is_local else None, devices), lowered

    def code_of(self, program: Program) -> Code:
        if (key := (program.inputs, program.steps, program.outputs)) not in self._codes:
            self._codes[key] = self.lowered(program, [self._placeholder(x.aval) for x in program.inputs])[0]
        return self._codes[key]

    def _op_code(self, step: Step) -> Code:
        avals = tuple(each.aval for each in step.inputs)
        key: object = step.equation.primitive, avals, *step.equation.params.items()
        try:
            hash(key)
        except TypeError:
            key = step
        if key not in self._codes:
            self._codes[key], lowered = self.lowered(step, list(map(self._placeholder, avals)))
            self.ops.setdefault(self._codes[key].stablehlo, (step, lowered))
        return self._codes[key]

    def _numbered(self, values: Sequence[Value]) -> tuple[int, ...]:
        return tuple(self._numbers.setdefault(each, len(self._numbers)) for each in values)

    def _instruction(self, step: Step) -> Instruction:
        ends = step.name, self._numbered(step.inputs), self._numbered(step.outputs)
        if step.bodies and step.equation.params.get("length") != 0:
            return Instruction(*ends, None, tuple(map(self.plan_of, step.bodies)), loop_numbers(step))
        is_short = self._is_short(step)
        numbers = {x: y for x, y in step.equation.params.items() if x in PARAMETERS and is_short}
        code = None if is_short else self._op_code(step)
        return Instruction(*ends, code, (), numbers | {"is_elementwise": _is_elementwise(step)})

    def _is_short(self, step: Step) -> bool:
        types = [each.aval.dtype.name for each in (*step.inputs, *step.outputs[:1])]
        return self.is_large and has_shortcut(step.name, types[:-1], types[-1])

    def plan_of(self, program: Program) -> Plan:
        if program not in self._plans:
            used = (*program.outputs, *(each for step in program.steps for each in step.inputs))
            fixed = [each for each in used if each.constant is not None]
            constants = dict(
                zip(self._numbered(fixed), (as_stored(x.constant, x.aval) for x in fixed), strict=True)
            )
            instructions = tuple(map(self._instruction, program.steps))
            self._plans[program] = Plan(
                self._numbered(program.inputs), constants, instructions, self._numbered(program.outputs)
            )
        return self._plans[program]

    def op_codes(self, program: Program) -> list[Code]:
        steps = (each for each in program.every_step() if not (each.bodies or self._is_short(each)))
        return list(dict.fromkeys(map(self._op_code, steps)))

    def survives(self, codes: Sequence[Code], options: Options) -> Failure | None:
        """Compiles in a worker what the caller is about to compile. Returns how that aborts, if it does."""
        failure = self.compiler.start(
            "compile", [replace(each, local=None) for each in codes], options
        ).result()
        return failure if failure and failure.is_crash else None

    def start(self, code: Code, arguments: list[Array], options: Options) -> Callable[[], Results]:
        """Starts a compiled run, and returns a function that waits for it."""
        key = code.stablehlo, *options.items()
        running = (
            None
            if code.local or key in self._failures
            else self.compiler.start("run", code, options, arguments)
        )

        def results() -> Results:
            found = self._failures.get(key) or (
                running.result() if running else self.survives([code], options)
            )
            found = self._here.run(code, options, arguments) if found is None else found
            return self._failures.setdefault(key, found) if isinstance(found, Failure) else found

        return results

    def run(self, code: Code, arguments: list[Array], options: Options) -> Results:
        return self.start(code, arguments, options)()

    def op_by_op(self, program: Program, method: str, *arguments: Any) -> "Future[Any]":
        """Has a machine run the program's plan. `arguments` are a key, and what follows the plan."""
        key, *rest = arguments
        plan, codes = replace(self.plan_of(program), is_eager=self.is_eager), self.op_codes(program)
        if not any(each.local for each in codes):
            return self._runner.start(method, key, plan, *rest)
        answer: Future[Any] = Future()
        failure = self.survives(codes, {} if self.is_eager else WITHOUT_SIMPLIFIER)
        answer.set_result(failure or getattr(self._here, method)(key, plan, *rest))
        return answer


@dataclass(eq=False)
class Case:
    """A program at some arguments. What needs its op-by-op run raises NoReference if there is none."""

    bench: Bench
    program: Program
    arguments: list[Array]
    wanted: str = ""  # what else to keep of the op-by-op run, as `extra`

    def __post_init__(self) -> None:
        self._key, self._runs, self._spread = next(self.bench.keys), 0, list[Array]()

    @cached_property
    def started(self) -> "Future[Any]":
        return self.bench.op_by_op(self.program, "op_by_op", self._key, self.arguments, self.wanted)

    def _answer(self, future: "Future[Any]") -> Any:
        if isinstance(answer := future.result(), Failure):
            raise NoReference(answer.message)
        return answer

    @property
    def expected(self) -> list[Array]:
        return self._answer(self.started)[0]

    @property
    def extra(self) -> Any:
        return self._answer(self.started)[1]

    def compiled(self, options: Options) -> Results:
        return self.bench.run(self.bench.code_of(self.program), self.arguments, options)

    def differences(self, results: list[Array]) -> list[Array]:
        return list(map(unequal, self.expected, results))

    def faults(self, results: list[Array]) -> list[Array]:
        """Marks the elements that are off by more than rounding. If some plainly are, it marks only those."""
        plain = list(map(plainly_wrong, self.expected, results))
        if any_marked(plain):
            return plain
        differing = sum(int(each.sum()) for each in self.differences(results))
        self._spread = self._spread or [np.zeros(each.shape) for each in self.expected]
        for count in (*(each for each in _NUDGED_RUNS if each > self._runs), None):
            triples = zip(self.expected, results, self._spread, strict=True)
            masks = [beyond_rounding(*each, self.bench.tolerance) for each in triples]
            left = sum(int(each.sum()) for each in masks)
            if not count or not left or (count > _USUAL_RUNS and left > _FEW * differing):
                break
            arguments = self._key, self.arguments, self.expected, range(self._runs, count)
            more = self._answer(self.bench.op_by_op(self.program, "spread", *arguments))
            self._runs, self._spread = count, list(map(np.maximum, self._spread, more))
        return masks

    @cached_property
    def values(self) -> dict[Value, Array]:
        """Each value of the op-by-op run, outside the bodies of its loops."""
        made = tuple(each for step in self.program.steps for each in step.outputs)
        whole = Case(self.bench, replace(self.program, outputs=made), self.arguments)
        return dict(zip((*self.program.inputs, *made), (*self.arguments, *whole.expected), strict=True))

    def of(self, part: Program, wanted: str = "") -> "Case":
        """A part of the program, at the values that it gets in the op-by-op run."""
        known = dict(zip(self.program.inputs, self.arguments, strict=True))
        known = known if known.keys() >= set(part.inputs) else self.values
        return Case(self.bench, part, [known[each] for each in part.inputs], wanted)
