"""Single values of an element type: rounding, bits, distance and spelling.

A float of any type is held exactly in a Python float. An integer or a predicate is a Python int.
"""

import math
import re
import struct
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from hlocheck.ir.types import PRED, ElementType

Value = float | int


def binary_exponent(magnitude: Fraction) -> int:
    """Returns floor(log2(magnitude))."""
    top, bottom = magnitude.numerator, magnitude.denominator
    exponent = top.bit_length() - bottom.bit_length()
    return exponent - (top << max(-exponent, 0) < bottom << max(exponent, 0))


_SINGLE = struct.Struct("f")


def round_to(type_: ElementType, exact: Fraction | float, tie_break: int = 0) -> float:
    """Round to the nearest float of the type, ties to even.

    `tie_break` is the sign of what `exact` itself lost in an earlier, finer rounding.
    """
    if type(exact) is float and not tie_break and type_.smallest_normal <= abs(exact) <= type_.largest:
        if type_.bits == 64:
            return exact
        if type_.bits == 32:
            return _SINGLE.unpack(_SINGLE.pack(exact))[0]
    if isinstance(exact, float) and math.isinf(exact):
        return exact if type_.has_infinity else math.nan
    if exact != exact or exact == 0:
        return float(exact)
    sign = 1 if exact > 0 else -1
    if isinstance(exact, float) and not tie_break and abs(exact) <= type_.largest:
        step = max(math.frexp(exact)[1] - 1, type_.min_exponent) - type_.precision + 1
        return math.copysign(math.ldexp(round(math.ldexp(exact, -step)), step), sign)
    magnitude = abs(Fraction(exact))
    step = max(binary_exponent(magnitude), type_.min_exponent) - type_.precision + 1
    divisor = magnitude.denominator << max(step, 0)
    count, rest = divmod(magnitude.numerator << max(-step, 0), divisor)
    if 2 * rest > divisor or (2 * rest == divisor and (tie_break * sign > 0 if tie_break else count % 2)):
        count += 1
    if step > 0 and count << step > type_.largest:
        return sign * math.inf if type_.has_infinity else math.nan
    return math.copysign(math.ldexp(count, step), sign)


def _magnitude_bits(type_: ElementType, magnitude: float) -> int:
    if magnitude == math.inf:
        return _magnitude_bits(type_, type_.largest) + 1
    exponent = math.frexp(max(magnitude, type_.smallest_normal))[1] - 1
    significand = int(math.ldexp(magnitude, type_.precision - 1 - exponent))
    return (exponent - type_.min_exponent << type_.precision - 1) + significand


def to_bits(type_: ElementType, value: Value) -> int:
    """The bits of a value of the type. A NaN becomes the positive quiet one."""
    if not type_.is_float:
        return int(value) % (1 << type_.bits)
    if math.isnan(value):
        quiet_bit = 1 << type_.precision - 2 if type_.has_infinity else 0
        return _magnitude_bits(type_, math.inf) | quiet_bit
    return is_negative(value) << type_.bits - 1 | _magnitude_bits(type_, abs(value))


@lru_cache(maxsize=1 << 14)
def from_bits(type_: ElementType, bits: int) -> Value:
    if not type_.is_float:
        return type_.wrap(bits)
    negative, rest = divmod(bits, 1 << type_.bits - 1)
    past_largest = rest - _magnitude_bits(type_, type_.largest)
    if past_largest > int(type_.has_infinity):
        return math.nan
    if past_largest == 1:
        return -math.inf if negative else math.inf
    exponent, fraction = divmod(rest, 1 << type_.precision - 1)
    significand = fraction + ((exponent > 0) << type_.precision - 1)
    magnitude = math.ldexp(significand, max(exponent - 1, 0) + type_.min_exponent - type_.precision + 1)
    return -magnitude if negative else magnitude


def is_negative(value: Value) -> bool:
    """Whether the sign bit of a value other than NaN is set."""
    return value == value and math.copysign(1, value) < 0


def ordinal(type_: ElementType, value: float) -> int:
    """The place of a float in the order of its type. Both zeros are at 0."""
    place = _magnitude_bits(type_, abs(value))
    return -place if value < 0 else place


def from_ordinal(type_: ElementType, place: int) -> float:
    last = _magnitude_bits(type_, math.inf if type_.has_infinity else type_.largest)
    return math.copysign(from_bits(type_, min(abs(place), last)), place)


def identical(left: Value, right: Value) -> bool:
    """Whether two values are the same result: all NaNs are one value, and the two zeros are two."""
    if left != left or right != right:
        return left != left and right != right
    return left == right and is_negative(left) == is_negative(right)


def tolerance(type_: ElementType, ulps: int) -> int:
    """How many values may lie between two close results of a float type."""
    return 0 if type_.bits == 8 else ulps


def close(type_: ElementType, left: Value, right: Value, ulps: int) -> bool:
    if not type_.is_float or math.isnan(left) or math.isnan(right):
        return identical(left, right)
    return abs(ordinal(type_, left) - ordinal(type_, right)) <= tolerance(type_, ulps) + 1


def spell(type_: ElementType, value: Value) -> str:
    """A short spelling that reads back to the same value."""
    if type_ is PRED:
        return "true" if value else "false"
    if not type_.is_float or not math.isfinite(value):
        return str(value)
    return _shortest(type_, value) if value else repr(value)  # a cache would take -0.0 for 0.0


@lru_cache(maxsize=1 << 12, typed=True)
def _shortest(type_: ElementType, value: Value) -> str:
    if len(Decimal(value).normalize().as_tuple().digits) <= 7:
        return repr(value)
    shortened = (float(f"{value:.{digits}g}") for digits in range(1, 18))
    return repr(next(short for short in shortened if round_to(type_, short) == value))


def spell_bits(type_: ElementType, bits: int) -> str:
    """Like `spell`, but a NaN keeps its sign and payload."""
    value = from_bits(type_, bits)
    if value == value:
        return spell(type_, value)
    quiet = to_bits(type_, math.nan)
    return {quiet: "nan", quiet | 1 << type_.bits - 1: "-nan"}.get(bits, f"nan({bits:#x})")


def read_bits(type_: ElementType, text: str) -> int:
    """The inverse of `spell_bits`. Raises ValueError for a text that is no value of the type."""
    if type_ is PRED:
        return ("false", "true").index(text.lower())
    if type_.is_integer:
        if not type_.min_integer <= int(text) <= type_.max_integer:
            raise ValueError(text)
        return to_bits(type_, int(text))
    if payload := re.fullmatch(r"nan\((0x[0-9a-f]+)\)", text):
        bits = int(payload[1], 16)
        if bits >> type_.bits or not math.isnan(from_bits(type_, bits)):
            raise ValueError(text)
        return bits
    return to_bits(type_, round_to(type_, float(text))) | text.startswith("-") << type_.bits - 1


def split_complex(text: str) -> tuple[str, str]:
    """The parts of `1.0-0.0j`. Raises ValueError."""
    if not (match := re.fullmatch(r"(.+?)(?<!e)(?:\+|(?=-))(.+)j", text)):
        raise ValueError(text)
    return match[1], match[2]


def spell_formula(rest: str, cells: Mapping[tuple[int, ...], str]) -> str:
    """Spells a large tensor that has one value but in a few cells, as in `0 but [3, 5] = 1 and [4, 0] =
    2`."""
    return " but ".join(
        filter(None, (rest, " and ".join(f"{list(index)} = {text}" for index, text in cells.items())))
    )


def read_formula(values: object) -> tuple[str, dict[tuple[int, ...], str]] | None:
    """The inverse of `spell_formula`, or None for values that are spelled another way. Raises ValueError."""
    if not isinstance(values, str) or " but " not in values:
        return None
    rest, _, cells = values.partition(" but ")
    pairs = (each.split(" = ") for each in cells.split(" and "))
    return rest, {tuple(map(int, index.strip("[]").split(","))): text for index, text in pairs}


def literal_value(type_: ElementType, text: str) -> Fraction | Value:
    """What a literal means before rounding: a Fraction, or a float for a zero, an infinity or NaN."""
    if text in ("true", "false"):
        return int(text == "true")
    if text.lstrip("-") in ("inf", "nan"):
        return float(text)
    exact = Fraction(int(text, 16)) if "x" in text else Fraction(text)
    if not type_.is_float:
        return type_.wrap(int(exact))
    return exact or (-0.0 if text.startswith("-") else 0.0)
