"""The reference evaluator rounds every op correctly to its type. It judges every counterexample."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import gmpy2

from hlocheck.ir.node import Node
from hlocheck.ir.types import ElementType
from hlocheck.ir.values import Value, from_bits, round_to, to_bits
from hlocheck.semantics.evaluate.mpfr import compute
from hlocheck.semantics.evaluate.point import PointEvaluator, Undetermined
from hlocheck.semantics.ops.instance import Inputs
from hlocheck.semantics.ops.reduce_precision import reduce_bits
from hlocheck.semantics.ops.table import EVALUATED_OPS

_CONTEXT = gmpy2.context(precision=128)
# Magnitudes past these are out of every type's range, and too long to write as fractions.
_HUGE_EXPONENT = 2000


def _quotient(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


IN_DOUBLE: dict[str, Callable[[float, float], float]] = {
    "add": operator.add,
    "mul": operator.mul,
    "div": _quotient,
}


def correctly_rounded(op: str, type_: ElementType, *operands: float) -> tuple[float, bool]:
    """Returns an op's result in a type, and whether it overflowed or underflowed."""
    if op in IN_DOUBLE:
        # Rounding twice is harmless for these, since a double has over twice the digits of a narrower type.
        result = IN_DOUBLE[op](*operands)
        if type_.smallest_normal < abs(result) < type_.largest:
            return round_to(type_, result), False
        if (
            not math.isfinite(operands[0])
            or not math.isfinite(operands[1])
            or (0 in operands and op != "add")
        ):
            return round_with_range(type_, result)
    # A cache would take -0.0 for 0.0.
    return (rounded_by_mpfr if 0 in operands else _remembered)(op, type_, *operands)


def rounded_by_mpfr(op: str, type_: ElementType, *operands: float) -> tuple[float, bool]:
    result = compute(_CONTEXT, op, *(gmpy2.mpfr(operand, 53) for operand in operands))
    if not gmpy2.is_regular(result):
        value, lost_infinity = round_with_range(type_, float(result))
        return value, lost_infinity or result.rc != 0
    if abs(exponent := gmpy2.get_exp(result)) > _HUGE_EXPONENT:
        return round_to(type_, math.copysign(math.inf if exponent > 0 else 0, gmpy2.sign(result))), True
    # MPFR tells which way it rounded, so a second rounding can break a false tie.
    return round_with_range(type_, Fraction(*map(int, result.as_integer_ratio())), -result.rc)


# Rules are tried at the same few numbers again and again.
_remembered = lru_cache(1 << 14)(rounded_by_mpfr)


def round_with_range(type_: ElementType, exact: Fraction | float, tie_break: int = 0) -> tuple[float, bool]:
    """Rounds a number, and tells whether it left the range. An infinity leaves that of a type without one."""
    value = round_to(type_, exact, tie_break)
    if isinstance(exact, float) and not math.isfinite(exact):
        return value, exact == exact and value != value
    underflows = -type_.smallest_normal < exact < type_.smallest_normal
    return value, not math.isfinite(value) or (underflows and (value != exact or tie_break != 0))


@lru_cache(maxsize=1024)
def is_literal_out_of_range(node: Node) -> bool:
    return node.op == "const" and node.type.is_float and round_with_range(node.type, node.literal)[1]


EXACT_OPS = {op.name: op.on_floats for op in EVALUATED_OPS if op.on_floats}


def saturate(type_: ElementType, value: Any) -> int:
    """Converts a float, or an exact rational, to an integer type as `convert` does."""
    if value != value:
        return 0
    return int(min(max(value, type_.min_integer), type_.max_integer))


class IeeeEvaluator(PointEvaluator):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.out_of_range: set[Node] = set()

    def float_op(self, node: Node, operands: list[Any]) -> Value:
        if node.op in EXACT_OPS:
            return EXACT_OPS[node.op](*operands)
        match node.op:
            case "var":
                return from_bits(node.type, self.inputs[node.label])
            case "from_bits":
                return from_bits(node.type, operands[0])
            case "computed_bits":
                if math.isnan(operands[0]):
                    raise Undetermined
                return to_bits(node.operands[0].type, operands[0])
            case "convert" if node.type.is_integer:
                return saturate(node.type, operands[0])
            case "convert":
                exact = operands[0] if node.operands[0].type.is_float else Fraction(operands[0])
                value, out_of_range = round_with_range(node.type, exact)
            case "const":
                value, out_of_range = node.rounded_literal, is_literal_out_of_range(node)
            case "reduce_precision":
                value, out_of_range = _reduce_precision(node, operands[0])
            case _:
                value, out_of_range = correctly_rounded(node.op, node.type, *operands)
        if out_of_range:
            self.out_of_range.add(node)
        return value


def _reduce_precision(node: Node, a: float) -> tuple[float, bool]:
    if not math.isfinite(a) or a == 0:
        return a, False
    value = from_bits(node.type, reduce_bits(node, to_bits(node.type, a), lambda p, x, y: x if p else y))
    return value, math.isinf(value) or (value != a and abs(value) < node.type.smallest_normal)
