"""The value of each step at a counterexample, and the first step that goes wrong."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import gmpy2

from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import Node, rounded_constant, walk
from hlocheck.ir.values import Value, spell, spell_bits, tolerance
from hlocheck.language.printer import Printer
from hlocheck.prover.scalar.digits import (
    digits_to_tell_apart,
    gap_between,
    hides_whole_digits,
    telling_digits,
)
from hlocheck.results.records import Finding, Gap, Step
from hlocheck.semantics.evaluate import reals
from hlocheck.semantics.evaluate.ideal import IdealEvaluator
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.evaluate.point import UNDETERMINED, Undetermined
from hlocheck.semantics.ops.instance import Inputs, Instance
from hlocheck.semantics.ops.op import Trait
from hlocheck.semantics.ops.table import ops_with

_LONGEST_EXPRESSION = 200
_MOST_STEPS_A_SIDE = 100
_EXACT = ops_with(Trait.EXACT)
_KINDS_OF_ROUNDING = (Kind.RANGE, Kind.UNSTABLE, Kind.ROUNDING)


@dataclass(frozen=True)
class _Place:
    side: str
    node: Node


class Trace:
    def __init__(self, instance: Instance, kind: Kind, inputs: Inputs, ulps: int) -> None:
        self._kind = kind
        self._instance, self._inputs, self._ulps = instance, inputs, ulps
        self._ieee, self._ideal = IeeeEvaluator(inputs), IdealEvaluator(inputs)
        self._roots = _Place("lhs", instance.written_lhs), _Place("rhs", instance.written_rhs)
        self._places = [place for root in self._roots for place in self._steps_of(root)]

    def value(self, node: Node) -> Value:
        return self._ieee(self._instance.lower(node))

    def spelled(self, node: Node) -> str:
        if node.op == "var":
            return spell_bits(node.type, self._inputs[node.label])
        return "undetermined" if self.value(node) is UNDETERMINED else spell(node.type, self.value(node))

    def _steps_of(self, root: _Place) -> Iterator[_Place]:
        """Yields a side's steps, less the branches not taken and the leaves that hold no surprise."""
        live, stack = set(), [root.node]
        while stack:
            if (node := stack.pop()) not in live:
                live.add(node)
                taken = node.op == "select" and (
                    node.operands[0],
                    node.operands[1 if self.value(node.operands[0]) else 2],
                )
                stack += taken or node.operands
        for node in walk(root.node):
            if node in live and (node.operands or node is root.node or self._is_surprising(node)):
                yield _Place(root.side, node)

    def _is_surprising(self, leaf: Node) -> bool:
        """Whether a variable or a literal is not the number that it seems to be."""
        value = self.value(leaf)
        if leaf.op != "var":
            return hides_whole_digits(leaf.type, value) or self._rounds(leaf)
        is_inexact = telling_digits(leaf.type, value, [spell(leaf.type, value)]) is not None
        return hides_whole_digits(leaf.type, value) or (is_inexact and self._kind in _KINDS_OF_ROUNDING)

    def _exact_result(self, node: Node) -> reals.Real:
        """Returns the unrounded result of one float step, at the values that its operands really have."""
        values = [self.value(each) for each in node.operands]
        if not node.type.is_float or node.op in ("var", "bitcast_convert") or UNDETERMINED in values:
            return UNDETERMINED
        operands = (
            rounded_constant(each.type, value) for each, value in zip(node.operands, values, strict=True)
        )
        return self._ideal(self._instance.lower(node.with_operands(tuple(operands))))

    def _rounds(self, node: Node) -> bool:
        if node.op in _EXACT:
            return False
        value, exact = self.value(node), self._exact_result(node)
        if value is UNDETERMINED or exact is UNDETERMINED or not math.isfinite(value):
            return False
        with suppress(Undetermined):
            return not reals.equal(value, exact)
        return False

    def _ideal_value(self, node: Node) -> reals.Real:
        return UNDETERMINED if self._instance.ideal_is_ieee else self._ideal(self._instance.lower(node))

    def _is_accurate(self, node: Node, exactly: bool = False) -> bool:
        value, ideal = self.value(node), self._ideal_value(node)
        if value is UNDETERMINED or ideal is UNDETERMINED:
            return True
        if not node.type.is_float:
            return value == ideal
        with suppress(Undetermined):
            if exactly:
                return value != value or reals.equal(value, ideal)
            return reals.are_close(
                reals.exactly(value), ideal, node.type.precision, tolerance(node.type, self._ulps)
            )
        return True

    def _origins(self, holds: Callable[[float], bool], fault: str) -> Iterator[tuple[_Place, str]]:
        """Yields the steps that bring in a NaN or an infinity which only one side ends in."""

        def has_it(node: Node) -> bool:
            return self.value(node) is not UNDETERMINED and holds(self.value(node))

        sides = [root.side for root in self._roots if has_it(root.node)]
        for place in self._places:
            node = place.node
            if (
                [place.side] == sides
                and node.operands
                and has_it(node)
                and not any(map(has_it, node.operands))
            ):
                yield place, fault

    def _faults(self, kind: Kind) -> Iterator[tuple[_Place, str]]:
        """Yields the steps that may be to blame, the most telling first."""
        lhs, rhs = self._roots
        if kind is Kind.SHAPE:
            yield rhs, f"{rhs.node.type}, where the left side is {lhs.node.type}"
        if kind is Kind.ZERO_SIGN:
            yield rhs, "a zero of the other sign"
        if kind is Kind.RANGE:
            for place in self._places:
                if self._instance.lower(place.node) in self._ieee.out_of_range:
                    yield place, "underflows" if math.isfinite(self.value(place.node)) else "overflows"
        if kind in (Kind.DOMAIN, Kind.NONFINITE):
            yield from self._origins(math.isnan, "NaN starts here")
            yield from self._origins(math.isinf, "infinity starts here")
        if kind in _KINDS_OF_ROUNDING:
            yield from (
                (place, "far from its ideal value")
                for place in self._places
                if not self._is_accurate(place.node)
            )
            yield from (
                (place, "rounds") for place in self._places if not self._is_accurate(place.node, exactly=True)
            )
        yield rhs, "differs from the left side"

    def _spelled_step(self, node: Node) -> str:
        value = self.value(node)
        return f"{value:.1f}" if hides_whole_digits(node.type, value) else self.spelled(node)

    def _spelled_real(self, node: Node, ideal: reals.Real) -> str | None:
        if ideal is UNDETERMINED:
            return None
        if isinstance(ideal, float) or not node.type.is_float:
            return spell(node.type, ideal)
        if reals.ends(ideal) == (self.value(node),) * 2:
            return self._spelled_step(node)
        digits = digits_to_tell_apart(node.type, self.value(node))
        low, high = (f"{gmpy2.mpfr(end, 128):.{digits}g}" for end in reals.ends(ideal))
        return low if low == high else None

    def _step(self, place: _Place, text: str, fault: str | None) -> Step:
        node, value = place.node, self.value(place.node)
        spelled, ideal = self._spelled_step(node), self._spelled_real(node, self._ideal_value(node))
        rounds, stored = self._rounds(node), None
        if value is not UNDETERMINED and node.type.is_float and not hides_whole_digits(node.type, value):
            exact = self._spelled_real(node, self._exact_result(node)) if rounds else None
            is_off = not self._is_accurate(node, exactly=True) or (
                node.op == "var" and self._is_surprising(node)
            )
            stored = telling_digits(node.type, value, [exact, (ideal or spelled) if is_off else None])
        return Step(place.side, text, node.type.name, spelled, ideal, fault, rounds, stored)

    def steps(self) -> tuple[Step, ...]:
        faulty, fault = next(self._faults(self._kind))
        print_node, steps = Printer(_LONGEST_EXPRESSION), []
        for root in self._roots:
            places = [place for place in self._places if place.side == root.side]
            for index, place in enumerate(places):
                if len(places) - index <= _MOST_STEPS_A_SIDE or place == faulty:
                    steps.append(
                        self._step(place, print_node(place.node)[0], fault if place == faulty else None)
                    )
        return tuple(steps)

    def gap(self) -> Gap | None:
        lhs, rhs = (self.value(root.node) for root in self._roots)
        if self._kind is Kind.SHAPE or UNDETERMINED in (lhs, rhs):
            return None
        return gap_between(self._instance.lhs.type, lhs, rhs, self._ulps)


def describe(instance: Instance, kind: Kind, inputs: Inputs, ulps: int) -> Finding:
    trace = Trace(instance, kind, inputs, ulps)
    return Finding(
        kind=kind,
        type=instance.type.name,
        inputs={node.label: trace.spelled(node) for node in instance.variables},
        lhs=trace.spelled(instance.written_lhs),
        rhs=trace.spelled(instance.written_rhs),
        steps=trace.steps(),
        gap=trace.gap(),
    )
