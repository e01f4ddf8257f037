"""Finds the local rewrites of a step whose sides differ at the user's values. This runs in a worker."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hlocheck.commands.check.cuts import cuts_of
from hlocheck.commands.check.differences import Differences
from hlocheck.commands.explain.comparison import far_apart, first, spelled, unequal
from hlocheck.commands.explain.probing import Array, OpByOp, Probe, callee, core_of, iterations
from hlocheck.ir.node import Node, lettered, substituted, variable, variables_of, walk
from hlocheck.ir.rule import Rule
from hlocheck.semantics.ops.table import OPS
from hlocheck.semantics.tensors.table import OPAQUE
from hlocheck.xla.hlo.program import Program, read_program
from hlocheck.xla.hlo.syntax import Instruction, Module

_MOST_FORMS = 3


@dataclass(frozen=True)
class Form:
    """A rewrite stated as a rule, with the values of its variables at which its sides differ."""

    rule: Rule
    values: dict[str, str]


@dataclass(frozen=True)
class Suspect:
    """Each of `forms` includes more context than the last."""

    forms: tuple[Form, ...]
    lhs: str
    rhs: str
    is_far: bool


def _trimmed(rule: Rule, ends: dict[Node, Node]) -> tuple[Rule, dict[Node, Node]]:
    """Makes variables of the subexpressions that the right side drops, which the second module lacks."""
    kept, near = set(variables_of(rule.rhs)), {rule.lhs, *rule.lhs.operands}
    inner = dict.fromkeys(each for node in rule.lhs.operands for each in node.operands if each not in near)
    dropped = (each for each in inner if each.operands and each.op != "broadcast" and variables_of(each))
    dropped = (each for each in dropped if kept.isdisjoint(variables_of(each)))
    marks = {each: variable(f"({at})", each.type, each.shape) for at, each in enumerate(dropped)}
    lhs = substituted(rule.lhs, marks)
    ends = ends | {mark: substituted(each, ends) for each, mark in marks.items()}
    new = lettered(lhs, rule.rhs)
    trimmed = replace(rule, lhs=substituted(lhs, new), rhs=substituted(rule.rhs, new))
    return trimmed, {name: ends[each] for each, name in new.items()}


def _at(rule: Rule, name: Node, evaluate: OpByOp, ends: dict[Node, Node], index: tuple[int, ...]) -> str:
    """Spells a variable's value. For an elementwise rule, that is only the element read at `index`."""
    nodes = list(walk(rule.lhs))
    if name.shape and all(node.op in (*OPS, "var", "const", "broadcast") for node in nodes):
        spread = (node for node in nodes if name in (node, *node.operands[: node.op == "broadcast"]))
        if whole := next((node for node in reversed(list(spread)) if node.shape == rule.lhs.shape), None):
            return spelled(evaluate.value(substituted(whole, ends))[index])
    return spelled(evaluate.value(ends[name]))


def _survivors(before: Program, after: Program) -> list[tuple[Node, Node]]:
    now = {(each.name, each.opcode): value for each, value in after.values.items()}
    pairs = ((value, now.get((each.name, each.opcode))) for each, value in before.values.items())
    return [
        (a, b)
        for a, b in pairs
        if isinstance(a, Node) and isinstance(b, Node) and (a.type, a.shape) == (b.type, b.shape)
    ]


class Examination:
    """Compares the entry computations of two modules, and the bodies of the loops in them."""

    def __init__(self, before: Module, after: Module, platform: str) -> None:
        self._modules, self._platform = (before, after), platform
        self._before = read_program(before)
        self._after = read_program(after, self._before)
        self._differences = Differences(
            self._before.results, self._after.results, _survivors(self._before, self._after)
        )
        self._cuts = [
            [_trimmed(*cut) for cut in cuts_of(each)][:_MOST_FORMS] for each in self._differences.each
        ]

    @cached_property
    def _sources(self) -> dict[Node, tuple[Instruction, Node]]:
        """Maps each node that the rewrites read to an instruction that holds its value, and to its node."""
        views, offered = self._differences.form, dict[Node, tuple[Instruction, Node]]()
        for instruction, node in self._after.values.items():
            if isinstance(node, Node) and node.type.family and 0 not in node.shape and variables_of(node):
                offered.setdefault(views(node).node, (instruction, node))
        ends = [end for forms in self._cuts for _, each in forms for end in each.values()]
        needed = {*ends, *(each for node in walk(*ends, skip=offered.__contains__) for each in node.operands)}
        return {node: source for node, source in offered.items() if node in needed}

    @cached_property
    def _loops(self) -> dict[Instruction, "Examination"]:
        before, after = self._modules
        found = {}
        for loop in (each for each in after.entry.instructions if each.opcode == "while"):
            body = callee(after, loop, "body")
            if old := before.computations.get(body.name):
                found[loop] = Examination(
                    replace(before, entry=old), replace(after, entry=body), self._platform
                )
        return {loop: inner for loop, inner in found.items() if inner._cuts}

    @cached_property
    def _probe(self) -> Probe:
        wanted = [*(each for each, _ in self._sources.values()), *(loop.operands[0] for loop in self._loops)]
        return Probe(self._modules[1], self._modules[1].entry, wanted, self._platform)

    def _suspect(self, forms: list[tuple[Rule, dict[Node, Node]]], evaluate: OpByOp) -> Suspect | None:
        (rule, ends), *_ = forms
        lhs, rhs = (evaluate.value(substituted(side, ends)) for side in (rule.lhs, rule.rhs))
        far = far_apart(lhs, rhs)
        if not (mask := far if far.any() else unequal(lhs, rhs)).any():
            return None
        index = first(mask)
        seen = (
            Form(rule, {name.label: _at(rule, name, evaluate, ends, index) for name in rule.variables})
            for rule, ends in forms
        )
        return Suspect(tuple(seen), spelled(lhs[index]), spelled(rhs[index]), bool(far.any()))

    def suspects(self, runs: Iterable[list[Array]]) -> Iterator[Suspect | None]:
        """Yields the suspects at each list of arguments, and None for a rewrite that cannot be evaluated."""
        for arguments in runs if self._cuts else ():
            arrays = self._probe(arguments) if self._sources or self._loops else {}
            known = dict(zip(self._after.parameters, arguments, strict=True))
            for node, (instruction, whole) in self._sources.items():
                known[node] = core_of(arrays[instruction][0], self._differences.form(whole))
            evaluate, found = OpByOp(known), list[Suspect | None]()
            for forms in self._cuts:
                ends = forms[0][1].values()
                if self._loops and any(node.op == OPAQUE for node in walk(*ends, skip=known.__contains__)):
                    continue  # the loop's own examination covers it
                try:
                    with np.errstate(all="ignore"):
                        found += filter(None, [self._suspect(forms, evaluate)])
                except Exception:  # JAX has no call for some forms of HLO
                    found.append(None)
            for loop, inner in self._loops.items():
                found += inner.suspects(
                    iterations(self._modules[1], loop, arrays[loop.operands[0]], self._platform)
                )
            yield from found
            if any(each and each.is_far for each in found):
                return
