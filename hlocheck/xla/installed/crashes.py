"""Reduces a module on which the simplifier fails to a small one on which it still fails."""

import bisect
from dataclasses import dataclass

from hlocheck.xla.hlo.parser import parse_module
from hlocheck.xla.hlo.syntax import Computation, Instruction, Module
from hlocheck.xla.hlo.text import fragment, module_text, with_results
from hlocheck.xla.installed.compiler import failure_on_the_cpu

_MOST_LEVELS = 5


@dataclass(frozen=True)
class Reduced:
    text: str
    root: Instruction


def _fails(module: Module, entry: Computation) -> bool:
    failure = failure_on_the_cpu(module_text(module, entry), {})
    return bool(failure and failure.is_internal)


def _reduced(module: Module, computation: Computation) -> Reduced | None:
    steps = [each for each in computation.instructions if each.opcode not in ("parameter", "constant")]
    if not steps or not _fails(module, with_results(computation, steps)):
        return None
    at = bisect.bisect(
        range(len(steps) - 1), False, key=lambda n: _fails(module, with_results(computation, steps[: n + 1]))
    )
    root, inside = steps[at], {steps[at]}
    if root.opcode in ("while", "conditional", "call"):
        return None
    for _ in range(_MOST_LEVELS):
        if _fails(module, entry := fragment(computation, inside, root)):
            return Reduced(module_text(module, entry), root)
        inside |= {operand for each in inside for operand in each.operands}
    return Reduced(module_text(module, with_results(computation, [root])), root)


def reduce_failure(text: str) -> Reduced | None:
    module = parse_module(text, "dump")
    return next(
        filter(None, (_reduced(module, each) for each in reversed(module.computations.values()))), None
    )
