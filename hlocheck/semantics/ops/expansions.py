"""These are the longer formulas that define an op by others, in IEEE and in ideal arithmetic alike.

Each function returns None for the types at which its op is part of the core.

Four core ops exist only for these formulas. `is_negative` reads the sign of anything but NaN.
`input_bits` gives a variable's bits, `computed_bits` those of any other float (unspecified for NaN),
and `from_bits` makes a float of an unsigned integer.
"""

import math

from hlocheck.ir.node import constant
from hlocheck.ir.types import F16, F32, F64, PRED, SIGNED, UNSIGNED, ElementType
from hlocheck.semantics.ops.term import Term, truth


def less(a: Term, b: Term) -> Term | None:
    return ~a & b if a.type is PRED else None


def equal(a: Term, b: Term) -> Term | None:
    return ~(a ^ b) if a.type is PRED else None


def at_most(a: Term, b: Term) -> Term:
    return (a < b) | a.equals(b)


def before(a: Term, b: Term) -> Term:
    """Tests `a < b`, with -0.0 below 0.0."""
    if not a.type.is_float:
        return a < b
    return (a < b) | (a.equals(b) & a.test("is_negative") & ~b.test("is_negative"))


def _propagating_nan(a: Term, b: Term, result: Term) -> Term:
    if not a.type.is_float:
        return result
    return (a.test("is_nan") | b.test("is_nan")).select(a.like(math.nan), result)


def maximum(a: Term, b: Term) -> Term:
    return _propagating_nan(a, b, before(a, b).select(b, a))


def minimum(a: Term, b: Term) -> Term:
    return _propagating_nan(a, b, before(a, b).select(a, b))


def absolute(a: Term) -> Term | None:
    return None if a.type.is_float else (a < 0).select(-a, a)


def sign(a: Term) -> Term:
    signed = _propagating_nan(a, a, a)
    return (a > 0).select(a.like(1), (a < 0).select(a.like(-1), signed))


def bits_of(a: Term) -> Term:
    """Returns the bits of a term as an unsigned integer. A NaN keeps its bits only where it is moved."""
    node, unsigned = a.node, UNSIGNED[a.type.bits]
    if not a.type.is_float:
        return a.convert(unsigned)
    match node.op:
        case "var":
            return a.apply("input_bits", to=unsigned)
        case "bitcast_convert" | "copy":
            return Term(node.operands[0]).apply("bitcast_convert", to=unsigned)
        case "select":
            condition, on_true, on_false = map(Term, node.operands)
            return condition.select(
                on_true.apply("bitcast_convert", to=unsigned), on_false.apply("bitcast_convert", to=unsigned)
            )
    return a.apply("computed_bits", to=unsigned)


def bitcast(a: Term, to: ElementType) -> Term:
    if a.type is to:
        return a
    return bits_of(a).apply("from_bits", to=to) if to.is_float else bits_of(a).convert(to)


def signbit(a: Term) -> Term:
    if not a.type.is_float:
        return a < 0
    return a.test("is_nan").select(bitcast(a, SIGNED[a.type.bits]) < 0, a.test("is_negative"))


def nonnegative(a: Term) -> Term:
    if a.type.is_float:
        return ~a.test("is_negative")
    return ~(a < 0) if a.type.is_signed else truth(True)


def less_in_total_order(a: Term, b: Term) -> Term:
    """The order is -NaN, -inf, -0.0, 0.0, inf, NaN. NaNs of one sign are ordered by their payloads."""
    if not a.type.is_float:
        return a < b
    by_payload = (signbit(a) | signbit(b)).select(bits_of(a) > bits_of(b), bits_of(a) < bits_of(b))
    a_nan, b_nan = a.test("is_nan"), b.test("is_nan")
    return a_nan.select(b_nan.select(by_payload, signbit(a)), b_nan.select(~signbit(b), before(a, b)))


def equal_in_total_order(a: Term, b: Term) -> Term:
    if not a.type.is_float:
        return a.equals(b)
    same_number = a.equals(b) & a.test("is_negative").equals(b.test("is_negative"))
    return (a.test("is_nan") & b.test("is_nan")).select(bits_of(a).equals(bits_of(b)), same_number)


def convert(a: Term, to: ElementType) -> Term | None:
    if a.type is to:
        return a
    if to is PRED:
        return ~a.equals(0)
    return a.select(Term(constant("1", to)), 0) if a.type is PRED else None


def reduce_precision(a: Term, exponent_bits: int, mantissa_bits: int) -> Term | None:
    if a.type.has_infinity:
        return None
    # XLA computes with this type in f16. Asking for no fewer exponent bits than it has changes nothing.
    if exponent_bits >= a.type.exponent_bits:
        exponent_bits = F16.exponent_bits
    return a.convert(F16).apply("reduce_precision", attributes=(exponent_bits, mantissa_bits)).convert(a.type)


def stochastic_convert(a: Term, random: Term, to: ElementType) -> Term:
    """Rounds away from zero if the fraction, scaled to the range of `random`, exceeds `random`."""
    size = abs(a)
    floor = size.apply("floor")
    fraction = size - floor
    scaled = (fraction.convert(F32) if a.type is F16 else fraction) * 2**random.type.bits
    rounds_up, whole = random < scaled.convert(random.type), floor.convert(F64)
    rounded = rounds_up.select(whole + 1, whole)
    return (a < 0).select(-rounded, rounded).convert(to)


def never_on_integers(a: Term) -> Term | None:
    return None if a.type.is_float else truth(False)


def is_even(a: Term) -> Term | None:
    return (a & 1).equals(0) if a.type.is_integer else None


def is_power_of_two(a: Term) -> Term | None:
    return (a > 0) & (a & (a - 1)).equals(0) if a.type.is_integer else None


def exp(x: Term) -> Term:
    return x.apply("exp")


def log(x: Term) -> Term:
    return x.apply("log")


def sqrt(x: Term) -> Term:
    return x.apply("sqrt")


def keeping_zero(x: Term, otherwise: Term) -> Term:
    return x.equals(0).select(x, otherwise)


def cosine_of_asin(x: Term) -> Term:
    return sqrt(-(x * x) + 1)
