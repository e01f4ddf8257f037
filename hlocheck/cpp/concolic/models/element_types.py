"""Models of what `primitive_util` says of element types, and of the names of types, opcodes and
directions."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from hlocheck.cpp.concolic.graph.opcodes import DIRECTIONS, opcode_named
from hlocheck.cpp.concolic.machine.operators import concrete, integer
from hlocheck.cpp.concolic.machine.registry import CONSTANT_FAMILIES, CONSTANTS, function, queries
from hlocheck.cpp.concolic.machine.values import Value, classified, forced
from hlocheck.cpp.concolic.machine.world import NotRead
from hlocheck.cpp.hlo import preserves_values
from hlocheck.ir.types import PRED, TYPES, ElementType, Family
from hlocheck.semantics.tensors.algebra import both

_TYPE_NAME = re.compile(r"PRED|TUPLE|TOKEN|[SUFC]\d+(E\dM\d\w*)?|BF16")


def _constant(scope: str, name: str) -> str | None:
    if scope == "HloOpcode" and name.startswith("k"):
        return opcode_named(name[1:])
    if scope in ("ComparisonDirection", "Direction"):
        return next((each for each in DIRECTIONS if each.endswith(name)), None)
    return name.lower() if scope in ("", "PrimitiveType") and _TYPE_NAME.fullmatch(name) else None


CONSTANT_FAMILIES.append(_constant)
CONSTANTS["Layout::kHostMemorySpace"], CONSTANTS["Layout::kDefaultMemorySpace"] = 5, 0


def known(name: str) -> ElementType:
    if name not in TYPES:
        raise NotRead(f"the type {name} is not modelled")
    return TYPES[name]


def asked(question: Callable[[ElementType], Any], type_: Any) -> Any:
    return classified(type_, lambda name: question(known(name)))


def is_of(family: Family, type_: Any) -> bool:
    return classified(type_, lambda name: name != "tuple" and known(name).family in family)


FAMILIES = {
    "FloatingPoint": Family.FLOAT,
    "Integral": Family.INTEGER,
    "SignedIntegral": Family.SIGNED,
    "UnsignedIntegral": Family.UNSIGNED,
    "Complex": Family.COMPLEX,
    "Array": Family.ANY | Family.COMPLEX,
    "SubByteNonPred": Family(0),
    "F8": Family(0),
}


def _fits(value: Any, type_: Any) -> Any:
    least, most = asked(lambda each: (each.min_integer, each.max_integer) if each.is_integer else None, type_)
    return both(integer(value) >= least, integer(value) <= most)


def _of_width(sign: str, bits: Any) -> str:
    return known(f"{sign}{concrete(bits)}").name


def _preserves(source: Any, target: Any) -> bool:
    return asked(partial(preserves_values, known(forced(source))), target)


queries("", {f"Is{name}Type": partial(is_of, family) for name, family in FAMILIES.items()})
queries(
    "",
    {
        "BitWidth": partial(asked, lambda each: each.bits),
        "StorageBitWidth": partial(asked, lambda each: 8 if each is PRED else each.bits),
        "ByteWidth ShapeUtil::ByteSizeOfPrimitiveType": partial(asked, lambda each: max(each.bits // 8, 1)),
        "ExponentWidth": partial(asked, lambda each: each.exponent_bits),
        "SignificandWidth": partial(asked, lambda each: each.precision),
        "ComplexComponentType": partial(asked, lambda each: each.part.name),
        "HasNegativeZero": partial(asked, lambda each: each.is_float),
        "SignedIntegralTypeForBitWidth": partial(_of_width, "s"),
        "UnsignedIntegralTypeForBitWidth": partial(_of_width, "u"),
        "CastPreservesValues": _preserves,
        "FitsInIntegralType": _fits,
    },
)


@function("PrimitiveTypeSwitch ArrayTypeSwitch IntegralTypeSwitch FloatingPointTypeSwitch", is_query=True)
def _switch(action: Value, type_: Any) -> Any:
    """The type stays open, so the lambda forks only where it tells types apart."""
    return action.call([type_])
