"""Names: variables, types and the enumerators of XLA."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

from hlocheck.extractor.cpp.syntax import Name, Syntax
from hlocheck.extractor.hlo import opcode_named, snake_case
from hlocheck.extractor.symbolic.logic import boolean
from hlocheck.extractor.symbolic.values import Cell, Special, Symbol, Value, cell_of
from hlocheck.ir.types import BF16, F16, F32, F64, PRED, SIGNED, TYPES, UNSIGNED, ElementType

NATIVE_TYPES = {
    "bool": PRED, "half": F16, "bfloat16": BF16, "float": F32, "double": F64,
    "complex64": TYPES["c64"], "complex128": TYPES["c128"],
    "int": SIGNED[32], "long": SIGNED[64], "long long": SIGNED[64],
    "short": SIGNED[16], "char": SIGNED[8], "unsigned short": UNSIGNED[16], "unsigned char": UNSIGNED[8],
    "unsigned long": UNSIGNED[64], "unsigned long long": UNSIGNED[64],
    "unsigned": UNSIGNED[32], "unsigned int": UNSIGNED[32], "size_t": UNSIGNED[64],
    **{f"int{bits}{suffix}": type_ for bits, type_ in SIGNED.items() for suffix in ("", "_t")},
    **{f"uint{bits}{suffix}": type_ for bits, type_ in UNSIGNED.items() for suffix in ("", "_t")},
}  # fmt: skip
_CONSTANTS: dict[str, Value] = {
    "options_": Special.OPTIONS, "nullopt": Special.NULL, "INFINITY": math.inf, "NAN": math.nan,
    "M_PI": math.pi, "M_E": math.e, "M_LN2": math.log(2), "M_LN10": math.log(10), "M_SQRT2": math.sqrt(2),
}  # fmt: skip
_FAMILIES = {
    "ComparisonDirection": "direction",
    "Direction": "direction",
    "Order": "order",
    "Type": "comparison",
}


@dataclass(eq=False)
class Scope:
    parent: Scope | None = None
    cells: dict[str, Cell] = field(default_factory=dict)

    def find(self, name: str) -> Cell | None:
        scope: Scope | None = self
        while scope and name not in scope.cells:
            scope = scope.parent
        return scope.cells[name] if scope else None

    def declare(self, name: str, value: Value, declared: Value = None) -> None:
        self.cells[name] = cell_of(value, declared)


@dataclass(frozen=True)
class NamedType:
    """Any type but a number's, which is an `ElementType`, and a struct's of the file."""

    name: str
    arguments: tuple[Value, ...] = ()


@dataclass(frozen=True)
class StructType:
    fields: tuple[tuple[str, Value], ...]


@dataclass(frozen=True, eq=False)
class Closure:
    node: Syntax
    scope: Scope


@dataclass(frozen=True)
class FunctionName:
    name: Name
    template_arguments: tuple[Value, ...]


def library_constant(name: Name, template_arguments: tuple[Value, ...]) -> Value:
    """None if the name is of no constant."""
    if name.scope == "HloOpcode":
        return Symbol("opcode", opcode_named(name.last[1:]))
    if name.scope in _FAMILIES:
        return Symbol(_FAMILIES[name.scope], snake_case(name.last[1:]))
    if (
        name.scope == "numeric_limits"
        and template_arguments
        and isinstance(template_arguments[0], ElementType)
    ):
        type_ = template_arguments[0]
        traits = {
            "has_infinity": type_.has_infinity,
            "has_quiet_NaN": type_.is_float,
            "is_integer": type_.is_integer,
        }
        return boolean(traits[name.last]) if name.last in traits else None
    if name.scope in ("", "PrimitiveType") and re.fullmatch(
        r"PRED|TOKEN|TUPLE|(B?F|[SUC])[0-9][0-9A-Z]*", name.last
    ):
        return TYPES.get(name.last.lower()) or Symbol("type", name.last)
    return _CONSTANTS.get(name.last)
