"""The value of each step at a counterexample, and the first step that goes wrong."""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import gmpy2

from hlocheck.dsl.printer import Printer
from hlocheck.evaluate import reals
from hlocheck.evaluate.ideal import IdealEvaluator
from hlocheck.evaluate.ieee import IeeeEvaluator
from hlocheck.evaluate.point import UNDETERMINED, Undetermined
from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import Node, walk
from hlocheck.ir.values import Value, spell, spell_bits, tolerance
from hlocheck.ops.instance import Inputs, Instance
from hlocheck.results import Finding, Step

_LONGEST_EXPRESSION = 200
_MOST_STEPS_A_SIDE = 100


@dataclass(frozen=True)
class _Place:
    side: str
    node: Node


class Trace:
    def __init__(self, instance: Instance, inputs: Inputs, ulps: int) -> None:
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
        """Without the branches not taken, and without variables and literals that hold no surprise."""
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
            if node in live and (
                node.operands or node is root.node or not self._is_accurate(node, exactly=True)
            ):
                yield _Place(root.side, node)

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
        """The steps that bring in what one side ends in and the other does not."""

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
        """From the most telling to the least."""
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
        if kind in (Kind.RANGE, Kind.UNSTABLE, Kind.ROUNDING):
            yield from (
                (place, "far from its ideal value")
                for place in self._places
                if not self._is_accurate(place.node)
            )
            yield from (
                (place, "rounds") for place in self._places if not self._is_accurate(place.node, exactly=True)
            )
        yield rhs, "differs from the left side"

    def _spelled_ideal(self, node: Node) -> str | None:
        ideal = self._ideal_value(node)
        if ideal is UNDETERMINED:
            return None
        if isinstance(ideal, float) or not node.type.is_float:
            return spell(node.type, ideal)
        if reals.ends(ideal) == (self.value(node),) * 2:
            return self.spelled(node)
        digits = math.ceil(node.type.precision * math.log10(2)) + 1
        low, high = (f"{gmpy2.mpfr(end, 128):.{digits}g}" for end in reals.ends(ideal))
        return low if low == high else None

    def steps(self, kind: Kind) -> tuple[Step, ...]:
        faulty, fault = next(self._faults(kind))
        print_node, steps = Printer(_LONGEST_EXPRESSION), []
        for root in self._roots:
            places = [place for place in self._places if place.side == root.side]
            for index, place in enumerate(places):
                if len(places) - index <= _MOST_STEPS_A_SIDE or place == faulty:
                    node, text = place.node, print_node(place.node)[0]
                    shown = self.spelled(node), self._spelled_ideal(node), fault if place == faulty else None
                    steps.append(Step(place.side, text, node.type.name, *shown))
        return tuple(steps)


def describe(instance: Instance, kind: Kind, inputs: Inputs, ulps: int) -> Finding:
    trace = Trace(instance, inputs, ulps)
    return Finding(
        kind=kind,
        type=instance.type.name,
        inputs={node.label: trace.spelled(node) for node in instance.variables},
        lhs=trace.spelled(instance.written_lhs),
        rhs=trace.spelled(instance.written_rhs),
        steps=trace.steps(kind),
    )
