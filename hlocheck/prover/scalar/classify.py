"""Tells whether one input is a counterexample, and of which kind. Whatever a search finds is judged here."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction
from functools import cached_property, lru_cache

from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import Node, walk
from hlocheck.ir.values import close, identical, tolerance
from hlocheck.semantics.evaluate import reals
from hlocheck.semantics.evaluate.ideal import PRECISIONS, IdealEvaluator, UnboundedEvaluator
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.evaluate.point import UNDETERMINED, Undetermined
from hlocheck.semantics.ops.instance import Inputs, Instance
from hlocheck.semantics.ops.table import OPS


class Other(Enum):
    OUTSIDE = auto()  # the input does not meet `when:`
    SAME = auto()
    NAN_BITS = auto()  # the answer depends on the bits of a computed NaN
    UNCLEAR = auto()  # the results differ, but intervals cannot tell whether the ideal ones do


@dataclass(frozen=True)
class Difference:
    kind: Kind
    lhs_special: bool = False  # the left side's ideal result is NaN or infinite


def classify(
    instance: Instance, inputs: Inputs, ulps: int, agree: Callable[[bool], bool]
) -> Difference | Other:
    """`agree(nonfinite_input)` says whether the ideal results are proved close at every such input."""
    return _Point(instance, inputs, ulps).classify(agree)


class _Point:
    def __init__(self, instance: Instance, inputs: Inputs, ulps: int) -> None:
        self.instance, self.inputs, self.ulps = instance, inputs, ulps
        self.type = instance.lhs.type
        self.sides = instance.lhs, instance.rhs
        self.ieee = IeeeEvaluator(inputs)

    def classify(self, agree: Callable[[bool], bool]) -> Difference | Other:
        met = self.ieee(self.instance.when)
        if not met:
            return Other.OUTSIDE
        lhs, rhs = map(self.ieee, self.sides)
        if UNDETERMINED in (met, lhs, rhs):
            return Other.NAN_BITS
        if self.type is not self.instance.rhs.type:
            return Difference(Kind.SHAPE)
        if identical(lhs, rhs):
            return Other.SAME
        if lhs == rhs:
            return Difference(Kind.ZERO_SIGN)
        if close(self.type, lhs, rhs, self.ulps):
            return Difference(Kind.ROUNDING)
        nonfinite_input = not all(math.isfinite(self.ieee(node)) for node in self.instance.variables)
        if self.instance.ideal_is_ieee:
            return _error(nonfinite_input, not math.isfinite(lhs), not math.isfinite(rhs))
        for ideal in self.ideal_results():
            with suppress(Undetermined):
                if not self.ideally_close(*ideal):
                    return _error(nonfinite_input, *map(reals.is_special, ideal))
                return self.cause(lhs, rhs)
        return self.cause(lhs, rhs) if agree(nonfinite_input) else Other.UNCLEAR

    @cached_property
    def _evaluators(self) -> list[IdealEvaluator]:
        return [IdealEvaluator(self.inputs, precision) for precision in PRECISIONS]

    def ideal_results(self) -> Iterator[tuple[reals.Real, reals.Real]]:
        return ((ideal(self.sides[0]), ideal(self.sides[1])) for ideal in self._evaluators)

    def ideally_close(self, lhs: reals.Real, rhs: reals.Real) -> bool:
        if lhs is UNDETERMINED or rhs is UNDETERMINED:
            raise Undetermined
        if not self.type.is_float:
            return lhs == rhs
        return reals.are_close(lhs, rhs, self.type.precision, tolerance(self.type, self.ulps))

    def cause(self, lhs: float, rhs: float) -> Difference | Other:
        """Says why the IEEE results are not close, although the ideal ones are."""
        if self.ieee.out_of_range and self.range_matters():
            return Difference(Kind.RANGE)
        if not (self.type.is_float and math.isfinite(lhs) and math.isfinite(rhs)) or _drops_a_guard(
            self.instance
        ):
            return Difference(Kind.UNSTABLE)
        known = False
        for ideal in self.ideal_results():
            for truth in ideal:
                if truth is UNDETERMINED:
                    continue
                known = True
                with suppress(Undetermined):
                    return Difference(Kind.ROUNDING if _is_nearer(rhs, lhs, truth) else Kind.UNSTABLE)
        return Difference(Kind.UNSTABLE) if known else Other.UNCLEAR

    def range_matters(self) -> bool:
        """Whether either result would change if exponents had no bound."""
        unbounded = UnboundedEvaluator(self.inputs)
        for side in self.sides:
            bounded, free = self.ieee(side), unbounded(side)
            if free is UNDETERMINED or isinstance(free, reals.Interval):
                return True
            if not (identical(bounded, free) if isinstance(free, float) else bounded == free):
                return True
        return False


def error_kind(nonfinite_input: bool, lhs_special: bool, rhs_special: bool) -> Kind:
    """The kind of an input at which the ideal results are not close."""
    return Kind.NONFINITE if nonfinite_input else Kind.DOMAIN if lhs_special or rhs_special else Kind.VALUE


def _error(nonfinite_input: bool, lhs_special: bool, rhs_special: bool) -> Difference:
    return Difference(error_kind(nonfinite_input, lhs_special, rhs_special), lhs_special)


def _is_nearer(a: float, b: float, truth: reals.Real) -> bool:
    if reals.is_special(truth):
        return False
    middle = reals.exactly((Fraction(a) + Fraction(b)) / 2)
    return reals.less(truth, middle) if a < b else reals.less(middle, truth)


@lru_cache(16)
def _drops_a_guard(instance: Instance) -> bool:
    """A comparison or `reduce_precision` on the left shows that the program wants the rounded value."""

    def guards(side: Node) -> Counter[bool]:
        ops = (OPS[node.op] for node in walk(side) if node.op in OPS)
        return Counter(op.is_comparison for op in ops if op.is_comparison or op.name == "reduce_precision")

    return bool(guards(instance.written_lhs) - guards(instance.written_rhs))
