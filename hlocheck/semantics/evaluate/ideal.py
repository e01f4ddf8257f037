"""*Ideal* arithmetic has no rounding, overflow or underflow, but has IEEE's NaN, infinities and zeros."""

import math
import operator
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import gmpy2

from hlocheck.ir.node import Node
from hlocheck.ir.values import from_bits
from hlocheck.semantics.evaluate import reals
from hlocheck.semantics.evaluate.ieee import EXACT_OPS, IN_DOUBLE, saturate
from hlocheck.semantics.evaluate.point import PointEvaluator, Undetermined
from hlocheck.semantics.evaluate.reals import Interval, Real, exactly
from hlocheck.semantics.ops.instance import Inputs
from hlocheck.semantics.ops.lower import rounds
from hlocheck.semantics.ops.op import Trait
from hlocheck.semantics.ops.reduce_precision import kept_bits
from hlocheck.semantics.ops.table import OPS

# No precision is enough before a jump, so callers try these in turn and then give up.
PRECISIONS = (192, 2500)

_RATIONAL_OPS = {"add": operator.add, "mul": operator.mul, "div": operator.truediv}
_WHOLE: dict[str, Callable[[Any], Any]] = {
    "floor": math.floor,
    "round_nearest_even": round,
    "round_nearest_afz": lambda x: gmpy2.sign(x) * math.floor(abs(x) + gmpy2.mpq(1, 2)),
}


def _size(rational: Any) -> int:
    return rational.numerator.bit_length() + rational.denominator.bit_length()


def _step(function: Callable[[Any], Any], x: Real) -> Any:
    """Applies a monotone step function to a finite value, unless the value's interval spans a step."""
    low, high = map(function, reals.rational_ends(x))
    if low != high:
        raise Undetermined
    return low


def _holds_none(x: Real, floor: Callable[[Any], Any]) -> None:
    """Requires that an interval hold no point of a grid. `floor` rounds down to the grid."""
    low, high = reals.rational_ends(x)
    if floor(high) >= low:
        raise Undetermined


def _on_grid(x: Real, floor: Callable[[Any], Any]) -> int:
    if isinstance(x, Interval):
        _holds_none(x, floor)
        return 0
    return int(floor(x) == x)


def _power_of_two_below(x: Any) -> Any:
    estimate = gmpy2.mpq(2) ** (x.numerator.bit_length() - x.denominator.bit_length())
    return estimate if estimate <= x else estimate / 2


class IdealEvaluator(PointEvaluator):
    def __init__(self, inputs: Inputs, precision: int = PRECISIONS[0]) -> None:
        super().__init__(inputs)
        self.precision = precision

    def float_op(self, node: Node, operands: list[Real]) -> Real:
        op = node.op
        if op in _RATIONAL_OPS and (exact := _rational(op, *operands)) is not None:
            return exact
        if op in EXACT_OPS and all(isinstance(operand, float) for operand in operands):
            return EXACT_OPS[op](*operands)
        a = operands[0] if operands else None
        match op:
            case "var":
                return exactly(from_bits(node.type, self.inputs[node.label]))
            case "const":
                return exactly(node.literal)
            case "convert" if node.type.is_integer:
                to_integer = partial(saturate, node.type)
                return to_integer(a) if isinstance(a, float) else _step(to_integer, a)
            case "convert" | "reduce_precision":
                return a if node.operands[0].type.is_float else exactly(a)
            case "computed_bits" | "from_bits":
                raise Undetermined
            case "neg":
                return reals.negated(a)
            case "abs":
                return reals.magnitude(a)
            case "lt":
                return int(reals.less(*operands))
            case "eq":
                return int(reals.equal(*operands))
            case "is_nan" | "is_inf":
                return 0
            case "is_negative":
                return int(reals.is_below_zero(a))
            case "is_integer":
                return _on_grid(a, math.floor)
            case "is_even":
                return _on_grid(a, lambda x: math.floor(x / 2) * 2)
            case "is_power_of_two":
                return 0 if reals.is_below_zero(a) else _on_grid(a, _power_of_two_below)
            case "floor" | "round_nearest_even" | "round_nearest_afz":
                return exactly(_step(_WHOLE[op], a)) or (-0.0 if reals.is_below_zero(a) else 0.0)
        if op not in _RATIONAL_OPS and all(type(each) is gmpy2.mpq for each in operands):
            return _at_rationals(op, self.precision, *operands)
        return self.arithmetic(op, *operands)

    def arithmetic(self, op: str, *operands: Real) -> Real:
        if any(operand != operand for operand in operands) and Trait.KEEPS_NAN in OPS[op].traits:
            return math.nan
        if (exact := _rational(op, *operands)) is not None:
            return exact
        match op:
            case "add" if all(isinstance(operand, float) for operand in operands):
                return operands[0] + operands[1]
            case "add" if 0 in operands:
                return operands[0] or operands[1]
            case "add" if any(map(reals.is_special, operands)):
                return next(filter(reals.is_special, operands))
            case "mul" | "div" if any(isinstance(operand, float) for operand in operands):
                # Beside a zero or an infinity, only a number's sign counts.
                return IN_DOUBLE[op](
                    *(
                        each if isinstance(each, float) else 1.0 - 2 * reals.is_below_zero(each)
                        for each in operands
                    )
                )
            case "rem":
                return self._remainder(*operands)
            case "sin" | "cos" if not isinstance(operands[0], float):
                return self._wave(op, operands[0])
            case "tan":
                return self.arithmetic(
                    "div", self.arithmetic("sin", *operands), self.arithmetic("cos", *operands)
                )
        self._require_monotone(op, operands)
        return reals.enclose(op, list(operands), self.precision)

    def _require_monotone(self, op: str, operands: tuple[Real, ...]) -> None:
        """Refuses an interval that may hold a pole, a turn or the edge of the op's domain."""
        if op == "pow":
            low, high = reals.bounds(operands[1], self.precision)
            if low < high and reals.is_below_zero(operands[0]):
                _holds_none(Interval(low, high), math.floor)
        for operand, turns in zip(operands, OPS[op].turns or [None] * len(operands), strict=True):
            if turns != ():
                low, high = reals.bounds(operand, self.precision)
                if low < high and (turns is None or any(low <= turn <= high for turn in turns)):
                    raise Undetermined

    def _remainder(self, a: Real, b: Real) -> Real:
        if reals.is_special(a) or b == 0:
            return math.nan
        if reals.is_special(b):
            return a
        quotient = _step(math.trunc, self.arithmetic("div", a, b))
        if not quotient:
            return a
        rest = self.arithmetic("add", a, self.arithmetic("mul", exactly(-quotient), b))
        return rest or (-0.0 if reals.is_below_zero(a) else 0.0)

    def _wave(self, op: str, x: Real) -> Real:
        """Encloses a sine or a cosine, using the fact that neither moves faster than its operand."""
        low, high = reals.bounds(x, self.precision)
        if gmpy2.get_exp(low) > reals.MAX_RATIONAL_BITS:
            raise Undetermined
        at_low = reals.enclose(op, [Interval(low, low)], self.precision)
        width = gmpy2.context(round=gmpy2.RoundUp).sub(high, low)
        return self.arithmetic("add", at_low, Interval(-width, width)) if width else at_low


@lru_cache(1 << 12)
def _at_rationals(op: str, precision: int, *operands: Real) -> Real:
    return IdealEvaluator({}, precision).arithmetic(op, *operands)


def _rational(op: str, a: Real, b: Real = None) -> Real | None:
    if not (isinstance(a, gmpy2.mpq) and isinstance(b, gmpy2.mpq)):
        return None
    if op in _RATIONAL_OPS and _size(a) + _size(b) <= reals.MAX_RATIONAL_BITS:
        return exactly(_RATIONAL_OPS[op](a, b))
    if op == "pow" and b.denominator == 1 and _size(a) * abs(b) <= reals.MAX_RATIONAL_BITS:
        return a ** int(b)
    return None


class UnboundedEvaluator(IdealEvaluator):
    """Computes IEEE results as if exponents had no limit: each step is rounded only to its precision."""

    def float_op(self, node: Node, operands: list[Real]) -> Real:
        value = super().float_op(node, operands)
        if isinstance(value, float) or not (rounds(node) or node.op == "const"):
            return value
        precision = node.type.precision
        if node.op == "reduce_precision":
            precision = max(2, min(precision, kept_bits(node)[1] + 1))
        return exactly(gmpy2.mpfr(reals.ends(value)[0], precision))
