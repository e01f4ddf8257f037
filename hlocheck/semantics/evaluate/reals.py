"""Represents ideal values. A question about them is answered rightly, or raises `Undetermined`.

A value is a Python float if it is NaN, an infinity or a zero; a rational where that is exact and
short; and otherwise an interval that encloses it.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import gmpy2

from hlocheck.semantics.evaluate.mpfr import compute
from hlocheck.semantics.evaluate.point import Undetermined

MAX_RATIONAL_BITS = 20_000


@dataclass(frozen=True)
class Interval:
    """The ends are finite `mpfr`s. The interval may hold zero, whose sign is then unknown."""

    low: Any
    high: Any


Real = Any  # float | gmpy2.mpq | Interval


def is_special(x: Real) -> bool:
    """Tells whether the value is NaN or infinite."""
    return isinstance(x, float) and not math.isfinite(x)


def ends(x: Real) -> tuple[Any, Any]:
    return (x.low, x.high) if isinstance(x, Interval) else (x, x)


def exactly(number: Any) -> Real:
    """Returns the ideal value of a float, an int, a Fraction or an `mpfr`."""
    if type(number) is gmpy2.mpq:
        return number or 0.0
    if number != number or number == 0 or number in (math.inf, -math.inf):
        return float(number)
    if isinstance(number, gmpy2.mpfr) and abs(gmpy2.get_exp(number)) > MAX_RATIONAL_BITS:
        return Interval(number, number)
    return gmpy2.mpq(number)


def _directed(precision: int) -> tuple[Any, Any]:
    return (
        gmpy2.context(precision=precision, round=gmpy2.RoundDown),
        gmpy2.context(precision=precision, round=gmpy2.RoundUp),
    )


# These are only for conversions, after which no flag of theirs is read.
_shared_directed = cache(_directed)


def bounds(x: Real, precision: int) -> tuple[Any, Any]:
    (low, high), (down, up) = ends(x), _shared_directed(precision)
    return gmpy2.mpfr(low, precision, down), gmpy2.mpfr(high, precision, up)


def negated(x: Real) -> Real:
    if not isinstance(x, Interval):
        return -x
    exact = gmpy2.context(precision=max(x.low.precision, x.high.precision))
    return Interval(exact.minus(x.high), exact.minus(x.low))


def is_below_zero(x: Real) -> bool:
    """Tells whether the value is negative. -0.0 is, and NaN is not."""
    if isinstance(x, float):
        return x == x and math.copysign(1, x) < 0
    low, high = ends(x)
    if low <= 0 <= high:
        raise Undetermined
    return bool(high < 0)


def magnitude(x: Real) -> Real:
    if isinstance(x, Interval) and x.low <= 0 <= x.high:
        return Interval(gmpy2.mpfr(0), max(x.high, negated(x).high))
    return negated(x) if is_below_zero(x) else x


def less(a: Real, b: Real) -> bool:
    (a_low, a_high), (b_low, b_high) = ends(a), ends(b)
    if a_high < b_low:
        return True
    if a_low < b_high:
        raise Undetermined
    return False


def equal(a: Real, b: Real) -> bool:
    (a_low, a_high), (b_low, b_high) = ends(a), ends(b)
    if not (a_low <= b_high and b_low <= a_high):
        return False
    if a_low != a_high or b_low != b_high:
        raise Undetermined
    return True


def rational_ends(x: Real) -> tuple[Any, Any]:
    """Returns the ends of a finite value, as rationals."""
    low, high = map(exactly, ends(x))
    if isinstance(low, Interval) or isinstance(high, Interval):
        raise Undetermined
    return gmpy2.mpq(low), gmpy2.mpq(high)


def enclose(op: str, operands: list[Real], precision: int) -> Real:
    """Encloses the result of an op that is monotone in each operand between that operand's ends."""
    down, up = _directed(precision)
    corners = list(itertools.product(*(_corners(operand, precision) for operand in operands)))
    results = [compute(context, op, *corner) for context in (down, up) for corner in corners]
    if down.overflow or down.underflow or up.overflow or up.underflow:
        raise Undetermined
    if all(map(gmpy2.is_regular, results)) and min(results) == max(results):
        return exactly(results[0])
    if not any(map(gmpy2.is_regular, results)):
        if len({str(result) for result in results}) > 1:
            raise Undetermined
        return float(results[0])
    if not all(map(gmpy2.is_finite, results)):
        raise Undetermined
    return Interval(min(results), max(results))


def _corners(x: Real, precision: int) -> tuple[Any, ...]:
    low, high = bounds(x, precision)
    return (low, high) if low < high else (low,)


def _place(number: Any, context: Any) -> int:
    """Rounds a positive number by `context`, and returns its rank among floats of unbounded exponent."""
    significand, exponent = gmpy2.mpfr(number, context.precision, context).as_mantissa_exp()
    return int(exponent << context.precision - 1) + int(significand)


def are_close(a: Real, b: Real, precision: int, tolerance: int) -> bool:
    """Tells whether at most `tolerance` floats of that precision, with any exponent, lie between the two."""
    if isinstance(a, float) and isinstance(b, float):
        return a == b or (a != a and b != b)
    if is_special(a) or is_special(b):
        return False
    down, up = _directed(precision)

    def between(low: Any, high: Any) -> float:
        if low >= high:
            return 0
        return _place(high, up) - _place(low, down) - 1 if low > 0 else math.inf

    (a_low, a_high), (b_low, b_high) = ends(magnitude(a)), ends(magnitude(b))
    if max(between(a_high, b_low), between(b_high, a_low)) > tolerance:
        return False
    if is_below_zero(a) != is_below_zero(b):
        return False
    if max(between(a_low, b_high), between(b_low, a_high)) > tolerance:
        raise Undetermined
    return True
