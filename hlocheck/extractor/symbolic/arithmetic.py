"""C++'s operators and numeric conversions."""

import math
import operator
import re
from collections.abc import Callable
from typing import Any

from hlocheck.extractor.hlo import ROOT
from hlocheck.extractor.symbolic import queries
from hlocheck.extractor.symbolic.logic import FALSE, Atom, Fact, Formula, boolean
from hlocheck.extractor.symbolic.machine import Machine, spelled_out
from hlocheck.extractor.symbolic.values import (
    Built,
    DimensionsOf,
    Given,
    Instruction,
    Number,
    OpcodeOf,
    Shape,
    Some,
    Special,
    Symbol,
    Type,
    TypeOf,
    Unknown,
    Value,
    unknown_from,
)
from hlocheck.ir.types import F32, F64, PRED, SIGNED, UNSIGNED, ElementType, Family
from hlocheck.ir.values import round_to

Numeric = int | float | Number


def _divide(a: float, b: float) -> float:
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b


_OPERATORS: dict[str, tuple[str, Callable[[Any, Any], Any]]] = {
    "+": ("add", operator.add),
    "-": ("sub", operator.sub),
    "*": ("mul", operator.mul),
    "/": ("div", _divide),
    "%": ("rem", lambda a, b: a - b * _divide(a, b)),
    "&": ("and", operator.and_),
    "|": ("or", operator.or_),
    "^": ("xor", operator.xor),
    "<<": ("shift_left", lambda a, b: a << min(b, 64)),
    ">>": ("shift_right_logical", operator.rshift),
    "==": ("eq", operator.eq),
    "<": ("lt", operator.lt),
    "<=": ("le", operator.le),
    ">": ("gt", operator.gt),
    ">=": ("ge", operator.ge),
}
_COMPARISONS = ("==", "<", "<=", ">", ">=")


def read_number(text: str) -> Value:
    text = text.lower().replace("'", "").replace(" ", "")
    if whole := re.fullmatch(r"([-+]?)(0x[0-9a-f]+|0b[01]+|[0-9]{1,30})[ulz]*", text):
        is_octal = re.fullmatch(r"0[0-7]+", whole[2])
        return int(whole[1] + whole[2], 8 if is_octal else 10 if whole[2].isdecimal() else 0)
    try:
        digits = text.rstrip("fl")
        value = float.fromhex(digits) if "x" in text else float(digits)
    except (ValueError, OverflowError):
        return Unknown("a numeric literal")
    return cast(value, F32) if text.endswith("f") else value


def number_term(value: float, type_: Type) -> Built:
    return Built("number", (), Shape(type_), (repr(value),))


def known_value(value: Numeric) -> float | None:
    if not isinstance(value, Number):
        return value
    term = value.term
    return float(str(term.attributes[0])) if isinstance(term, Built) and term.op == "number" else None


def term_of(value: Numeric, type_: Type) -> Instruction:
    """The number, converted to the type."""
    if not isinstance(value, Number):
        return number_term(value, type_)
    return value.term if value.type is type_ else Built("cast", (value.term,), Shape(type_))


def cast(value: Value, type_: ElementType) -> Value:
    if not isinstance(value, Numeric):
        return value if isinstance(value, Unknown) else Unknown("a conversion to a number")
    known = known_value(value)
    if known is None or type_.family is Family.COMPLEX:
        return Number(term_of(value, type_), type_)
    if type_.is_float:
        rounded = round_to(type_, float(known))
        return rounded if type_ is F64 else Number(number_term(rounded, type_), type_)
    return type_.wrap(int(known)) if math.isfinite(known) else Unknown("an infinity as an integer")


def type_of_number(value: Numeric) -> ElementType:
    if isinstance(value, int):
        types = (SIGNED[32], SIGNED[64])
        return next((each for each in types if each.min_integer <= value <= each.max_integer), UNSIGNED[64])
    return value.type if isinstance(value, Number) else F64


def common_type(*values: Numeric) -> ElementType:
    """The usual arithmetic conversions."""
    types = [SIGNED[32], *map(type_of_number, values)]
    return max(types, key=lambda each: (each.family not in Family.BITWISE, each.bits, not each.is_signed))


def compute(op: str, *values: Numeric) -> Number:
    type_ = common_type(*values)
    return Number(Built(op, tuple(term_of(each, type_) for each in values), Shape(type_)), type_)


def test(op: str, *terms: Instruction) -> Formula:
    return Atom(Fact.VALUE, ROOT, Built(op, terms, Shape(PRED)))


def _numeric(symbol: str, a: Numeric, b: Numeric) -> Value:
    op, function = _OPERATORS[symbol]
    if not isinstance(a, Number) and not isinstance(b, Number):
        try:
            result = function(a, b)
        except (ArithmeticError, TypeError, ValueError):
            return Unknown(f"the operator `{symbol}`")
        return boolean(result) if symbol in _COMPARISONS else result
    type_ = common_type(a) if symbol in ("<<", ">>") else common_type(a, b)
    terms = term_of(a, type_), term_of(b, type_)
    if symbol in _COMPARISONS:
        return test(op, *terms)
    op = "shift_right_arithmetic" if symbol == ">>" and type_.is_signed else op
    return Number(Built(op, terms, Shape(type_)), type_)


def _identity(a: Value, b: Value) -> Formula | None:
    """`a == b`, for what is not a number."""
    match a, b:
        case (Given() | Built() as a, Given() | Built() as b):
            return queries.same_instruction(a, b)
        case (OpcodeOf() | Symbol() as a, OpcodeOf() | Symbol() as b):
            return queries.same_opcode(a, b)
        case (TypeOf() | ElementType() as a, TypeOf() | ElementType() as b):
            return queries.same_type(a, b)
        case (TypeOf() | ElementType(), Symbol("type")) | (Symbol("type"), TypeOf() | ElementType()):
            return FALSE
        case (Shape() as a, Shape() as b):
            return queries.same_shape(a, b)
        case (DimensionsOf(first), DimensionsOf(second)):
            return Atom(Fact.SAME_DIMENSIONS, min(first, second), max(first, second))
        case (Formula() as a, Formula() as b):
            return (a & b) | (~a & ~b)
        case (Special.NULL, other) | (other, Special.NULL) if not isinstance(other, Unknown):
            return boolean(other is Special.NULL)
    return None


def _is_option(value: Value) -> bool:
    return isinstance(value, Atom) and value.fact is Fact.OPTION


def binary(machine: Machine, symbol: str, left: Value, right: Value) -> Value:
    if symbol == "!=":
        return ~machine.truth(binary(machine, "==", left, right))

    def on_numbers(a: Value, b: Value) -> Value:
        if isinstance(a, Numeric) and isinstance(b, Numeric) and symbol in _OPERATORS:
            return _numeric(symbol, a, b)
        if all(
            isinstance(each, int | float) or (isinstance(each, Unknown) and each.is_harmless)
            for each in (a, b)
        ):
            return Unknown("a use count, a layout or a size", True, hash((symbol, a, b)))
        return unknown_from(f"the operator `{symbol}`", a, b)

    def on_one(a: Value, b: Value) -> Value:
        if symbol == "==" and (same := _identity(a, b)):
            return same
        if isinstance(a, Some) or isinstance(b, Some):
            return binary(
                machine, symbol, *(each.value if isinstance(each, Some) else each for each in (a, b))
            )
        if isinstance(a, Formula) and isinstance(b, Formula) and symbol in ("&", "|", "^"):
            return {"&": a & b, "|": a | b, "^": (a | b) & ~(a & b)}[symbol]
        if _is_option(a) or _is_option(b):
            return Unknown("an option that is a number")
        return machine.each(
            on_numbers, *(spelled_out(each) if isinstance(each, Formula) else each for each in (a, b))
        )

    return FALSE if machine.condition is FALSE else machine.each(on_one, left, right)


def unary(symbol: str, value: Value) -> Value:
    if isinstance(value, Number):
        known = known_value(value)
        if symbol == "-" and known is not None:
            return cast(-known, value.type)
        return value if symbol == "+" else compute("neg" if symbol == "-" else "not", value)
    if isinstance(value, int | float) and symbol != "~":
        return -value if symbol == "-" else value
    return ~value if isinstance(value, int) else unknown_from(f"the operator `{symbol}`", value)
