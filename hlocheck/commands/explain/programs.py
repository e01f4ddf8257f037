"""A traced function as a flat list of steps, of which any part can be compiled by itself."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import jax
import numpy as np
from jax.extend import core

from hlocheck.commands.explain.comparison import Array
from hlocheck.commands.explain.lines import Call, Equation, call_of
from hlocheck.results.explain import PythonLine

# Each of these runs the jaxpr of this parameter on its operands, and does no more to their values.
_CALLS = {
    **dict.fromkeys(("jit", "pjit", "remat2", "checkpoint", "composite"), "jaxpr"),
    **dict.fromkeys(("closed_call", "core_call", "custom_jvp_call", "custom_vjp_call"), "call_jaxpr"),
}
_BODIES = {"while": ("cond_jaxpr", "body_jaxpr"), "scan": ("jaxpr",)}


def is_key(value: Any) -> bool:
    return jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)


def as_stored(value: Any, aval: Any = None) -> Array:
    """Returns a value as compiled code has it, where a random key is its data."""
    if hasattr(value, "dtype") and is_key(value):
        return np.asarray(jax.random.key_data(value))
    if getattr(value, "dtype", None) == jax.dtypes.float0:
        return np.zeros(value.shape, bool)
    return np.asarray(value, aval.dtype if aval else jax.typeof(value).dtype)


@dataclass(frozen=True, eq=False)
class Value:
    aval: Any
    constant: Any = None


@dataclass(frozen=True, eq=False)
class Step:
    """One equation. A loop or a conditional has `bodies`, unless it is to be taken as one op."""

    equation: Equation
    jaxpr: Any = field(repr=False)  # the one that the equation is in
    inputs: tuple[Value, ...]
    outputs: tuple[Value, ...]
    call: Call | None
    bodies: tuple["Program", ...] = ()

    @property
    def name(self) -> str:
        return self.equation.primitive.name

    @property
    def python_line(self) -> PythonLine | None:
        return self.call.python_line(self.name) if self.call else None

    def __call__(self, *operands: Any) -> list[Any]:
        inputs, outputs = ([core.Var(x.aval) for x in each] for each in (self.inputs, self.outputs))
        equation = self.equation.replace(invars=inputs, outvars=outputs)
        alone = core.Jaxpr(
            [], inputs, outputs, [equation], equation.effects, self.jaxpr.debug_info.with_unknown_names()
        )
        return jax.core.eval_jaxpr(alone, [], *operands)


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Value, ...]
    steps: tuple[Step, ...]
    outputs: tuple[Value, ...]

    def __call__(self, *arguments: Any) -> list[Any]:
        known = dict(zip(self.inputs, arguments, strict=True))
        for step in self.steps:
            known.update(
                zip(step.outputs, step(*(known.get(x, x.constant) for x in step.inputs)), strict=True)
            )
        return [known.get(each, each.constant) for each in self.outputs]

    @cached_property
    def fixed(self) -> frozenset[Step]:
        """The steps that depend on no input. XLA may fold them, so a part keeps those that it uses."""
        varying, steps = set(self.inputs), []
        for step in self.steps:
            if varying.isdisjoint(step.inputs):
                steps.append(step)
            else:
                varying.update(step.outputs)
        return frozenset(steps)

    def every_step(self) -> Iterator[Step]:
        for step in self.steps:
            yield from (step, *(inner for each in step.bodies for inner in each.every_step()))

    def part(self, chosen: Collection[Step], outputs: Iterable[Value]) -> "Program":
        """Keeps the chosen steps that the outputs need. What those take from others becomes an input."""
        needed, steps = dict.fromkeys(results := tuple(outputs)), list[Step]()
        for step in reversed(self.steps):
            if (step in chosen or step in self.fixed) and not needed.keys().isdisjoint(step.outputs):
                steps.append(step)
                needed |= dict.fromkeys(step.inputs)
        made = {each for step in steps for each in step.outputs}
        used = dict.fromkeys((*(each for step in reversed(steps) for each in step.inputs), *results))
        return Program(
            tuple(x for x in used if x not in made and x.constant is None), tuple(steps[::-1]), results
        )

    def between(self, start: int, end: int) -> "Program":
        """The part whose results are the values that these steps hand on."""
        later = {*self.outputs, *(each for step in self.steps[end:] for each in step.inputs)}
        steps = self.steps[start:end]
        return self.part(set(steps), (each for step in steps for each in step.outputs if each in later))


def _inlined(
    closed: Any, arguments: Sequence[Value], outer: Call | None, steps: list[Step], enters_loops: bool
) -> list[Value]:
    jaxpr, constants = getattr(closed, "jaxpr", closed), getattr(closed, "consts", ())
    known = {var: Value(var.aval, each) for var, each in zip(jaxpr.constvars, constants, strict=True)}
    known.update(zip(jaxpr.invars, arguments, strict=True))

    def values(atoms: Iterable[Any]) -> list[Value]:
        return [
            Value(each.aval, each.val) if isinstance(each, core.Literal) else known[each] for each in atoms
        ]

    for equation in jaxpr.eqns:
        name, inputs, call = equation.primitive.name, values(equation.invars), call_of(equation, outer)
        if name in _CALLS and _CALLS[name] in equation.params:
            outputs = _inlined(equation.params[_CALLS[name]], inputs, call, steps, enters_loops)
        else:
            outputs = [Value(each.aval) for each in equation.outvars]
            inner = (
                equation.params["branches"]
                if name == "cond"
                else map(equation.params.get, _BODIES.get(name, ()))
            )
            bodies = tuple(program_of(each, call, enters_loops) for each in inner if enters_loops)
            steps.append(Step(equation, jaxpr, tuple(inputs), tuple(outputs), call, bodies))
        known.update(zip(equation.outvars, outputs, strict=True))
    return values(jaxpr.outvars)


def program_of(
    closed: Any, outer: Call | None = None, enters_loops: bool = True, keeps_all: bool = False
) -> Program:
    """Inlines the calls of a jaxpr. Unless it `keeps_all`, it drops the steps that no result needs."""
    inputs, steps = tuple(Value(each.aval) for each in getattr(closed, "jaxpr", closed).invars), list[Step]()
    outputs = tuple(_inlined(closed, inputs, outer, steps, enters_loops))
    whole = Program(inputs, tuple(steps), outputs)
    return whole if keeps_all else Program(inputs, whole.part(set(steps), outputs).steps, outputs)
