"""Names the cause of a fault, and states it as a rule and as a report for XLA's tracker."""

import platform
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import jax
import jaxlib.version
import numpy as np

from hlocheck.commands.hunt.tensors.compiler import Compiler, Fault, differ
from hlocheck.commands.hunt.tensors.programs import Program, literal
from hlocheck.commands.hunt.tensors.search import Cause
from hlocheck.commands.hunt.tensors.shrinking import kind_of_failure
from hlocheck.errors import InputError
from hlocheck.ir.conditions import all_of
from hlocheck.ir.kinds import Kind, Verdict
from hlocheck.ir.node import Node, substituted, variables_of, walk
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import PRED
from hlocheck.language.printer import print_expression
from hlocheck.prover.tensor.evaluating import NoValue
from hlocheck.results.hunt import HuntedCrash, HuntedRule
from hlocheck.results.merge import describe
from hlocheck.results.records import LIVE, Element, Finding, Run
from hlocheck.semantics.ops.table import OPS
from hlocheck.semantics.tensors.movement import Broadcast, Reshape, Slice
from hlocheck.semantics.tensors.table import OPAQUE, build
from hlocheck.xla.hlo.sources import ModuleText
from hlocheck.xla.hlo.writer import module_computing
from hlocheck.xla.installed.compiler import SIMPLIFIER_PASS, WITHOUT_SIMPLIFIER
from hlocheck.xla.installed.forking import Failure

_MOST_NODES_OF_A_RULE = 60


def features_of(program: Program) -> frozenset[str]:
    """The ops that tell a program's cause from another. In a loop that must stay, any op would do."""
    ops = frozenset(["loop"] if program.loop else (each.op for each in program.steps))
    return ops - {"reshape", "broadcast", "transpose"} or ops


def by_name(program: Program, parameters: tuple[Node, ...]) -> dict[Node, Node]:
    """Maps the parameters of a dump, which JAX names after the function's own, to the program's."""
    own = {each.label: each for each in program.parameters}
    return {x: own[name] for x in parameters if (name := x.label.partition(".")[0]) in own}


def _simplified(compiler: Compiler, program: Program, fault: Fault) -> Iterator[Node]:
    """Yields what the simplifier made of the program, at each step after which it gives the wrong element."""
    for _, text in compiler.watched(program).steps:
        with suppress(InputError, NoValue):
            dump = ModuleText(text, "dump").read()
            result = substituted(dump.results[0], by_name(program, dump.parameters))
            nodes = list(walk(result))
            is_plain = len(nodes) <= _MOST_NODES_OF_A_RULE and all(each.op != OPAQUE for each in nodes)
            is_own = result.shape == program.root.shape and {*variables_of(result)} <= {*program.parameters}
            if is_plain and is_own and not differ(program.element(fault.index, result), fault.got):
                yield result


def _rule_at_its_inputs(program: Program, fault: Fault) -> Rule:
    """Says what the compiler did, where no rewrite does: at these inputs, one element becomes a number."""
    lhs, tests = program.meaning, []
    if fault.index:
        one = Slice(fault.index, tuple(each + 1 for each in fault.index)).on(lhs.type, lhs)
        lhs = Reshape(()).on(lhs.type, one)
    for each in variables_of(lhs):
        if (values := program.inputs[each]).size and not np.isnan(values).any():
            axes = tuple(axis for axis, size in enumerate(values.shape) if size > 1)
            given = literal(each.type, values.squeeze())
            given = (
                Broadcast(each.shape, axes).on(each.type, given) if 0 < len(axes) < len(each.shape) else given
            )
            tests.append(build("eq", PRED, [each, given]))
    return Rule("", lhs, literal(lhs.type, fault.got), all_of(tests) if tests else None, (lhs.type,))


@dataclass(frozen=True)
class _Case:
    compiler: Compiler
    program: Program
    fault: Fault
    compiler_pass: str | None
    device: tuple[str, str]

    def _element(self, options: dict[str, str] | None) -> str | None:
        result = self.compiler.result(self.program, options)
        return None if isinstance(result, Failure) else str(result[self.fault.index])

    def _report(self, title: str, script: str, outcome: str) -> str:
        versions = (
            f"jax {jax.__version__}, jaxlib {jaxlib.version.__version__}, Python {platform.python_version()}"
        )
        ops = ", ".join(sorted(features_of(self.program)))
        cause = f" The pass at fault is `{self.compiler_pass}`." * bool(self.compiler_pass)
        return (
            f"# {title} on {self.device[0].upper()}: {ops}\n\n{versions}, on {self.device[1]} "
            f"({platform.system()} {platform.machine()}).\n\n```python\n{script}```\n\n{outcome}{cause}\n"
        )

    def crash(self) -> HuntedCrash:
        program, script = self.program, self.program.script()
        return HuntedCrash(
            print_expression(program.meaning), program.root.type.name, self.fault.message,
            module_computing(program.meaning, program.parameters), self.compiler_pass, script,
            self._report("The compiler fails", script, f"Expected a result, but got `{self.fault.message}`."),
        )  # fmt: skip

    def wrong_result(self) -> HuntedRule:
        program, fault = self.program, self.fault
        expected, got, type_ = str(fault.expected), str(fault.got), program.root.type.name
        eager, unsimplified = self._element(None), self._element(WITHOUT_SIMPLIFIER)
        is_one_op = len(program.steps) == 1 and not program.loop
        wrong_without_jit = is_one_op and {eager, unsimplified}.isdisjoint((expected, None))
        made = (
            _simplified(self.compiler, program, fault) if self.compiler_pass == SIMPLIFIER_PASS else iter(())
        )
        rhs = next(made, None)
        rule = Rule("", program.meaning, rhs, None, (program.root.type,)) if rhs else None
        run = Run(
            "jax", jaxlib.version.__version__, self.device[0], LIVE, self.device[1], jax.__version__,
            expected, got, got, unsimplified, "the compiled program gives the right side's result",
        )  # fmt: skip
        is_finite = [
            all(np.isfinite(x).all() for x in xs)
            for xs in (program.arrays.values(), (fault.got, fault.expected))
        ]
        finding = Finding(
            Kind.NONFINITE if not is_finite[0] else Kind.VALUE if is_finite[1] else Kind.DOMAIN,
            type_, program.spelled_inputs, expected, got, (run,), found_by="running the program",
            element=Element(0, fault.index, None, type_, expected, got) if rule else None,
            remark="The left side is a loop, unrolled." if program.loop else None,
        )  # fmt: skip
        script = program.script(fault.index, fault.expected, is_eager=eager is not None)
        outcome = f"Expected {expected}, but got {got}" + f", and {eager} without `jit`" * bool(eager) + "."
        name = (
            "_".join(dict.fromkeys(each.op for each in program.steps[::-1] if each.op not in OPS))
            or "elementwise"
        )
        return HuntedRule(
            **vars(describe(replace(rule or _rule_at_its_inputs(program, fault), name=name))),
            verdict=Verdict.UNSOUND, verdict_by_type={type_: Verdict.UNSOUND}, findings=(finding,),
            compiler_pass=self.compiler_pass, wrong_without_jit=wrong_without_jit, script=script,
            report=self._report("Wrong result", script, outcome),
        )  # fmt: skip


def cause_of(compiler: Compiler, program: Program, fault: Fault, known: list[Cause]) -> Cause:
    """The program is a reduced one. If the cause is among the `known`, that is returned."""
    program, device = program.renamed(), compiler.device
    assert not isinstance(device, Failure)
    case = _Case(compiler, program, fault, compiler.pass_at_fault(program, fault), device)
    failure, features = kind_of_failure(fault.message), features_of(program)
    alike = (
        x
        for x in known
        if (x.compiler_pass, x.failure, x.features) == (case.compiler_pass, failure, features)
    )
    return next(alike, None) or Cause(
        case.compiler_pass, failure, features, case.crash() if fault.message else case.wrong_result()
    )
