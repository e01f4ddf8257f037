"""XLA's element types."""

import math
from dataclasses import dataclass
from enum import Flag, auto
from functools import cached_property


class Family(Flag):
    PRED = auto()
    SIGNED = auto()
    UNSIGNED = auto()
    FLOAT = auto()
    COMPLEX = auto()
    INTEGER = SIGNED | UNSIGNED
    NUMBER = INTEGER | FLOAT
    BITWISE = INTEGER | PRED
    ANY = NUMBER | PRED  # but for complex numbers, which few ops take


@dataclass(frozen=True, eq=False, repr=False)
class ElementType:
    name: str
    family: Family
    bits: int
    numpy_name: str
    exponent_bits: int = 0
    has_infinity: bool = False

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        # Types are compared by identity, which must survive the trip to a worker.
        return _named, (self.name,)

    @cached_property
    def is_float(self) -> bool:
        return self.family is Family.FLOAT

    @cached_property
    def is_integer(self) -> bool:
        return self.family in Family.INTEGER

    @cached_property
    def is_complex(self) -> bool:
        return self.family is Family.COMPLEX

    @property
    def part(self) -> "ElementType":
        """The type of `real(A)`."""
        if self in GENERIC:
            return REAL_OF_OWN
        return TYPES[f"f{self.bits // 2}"] if self.is_complex else self

    @property
    def whole(self) -> "ElementType | None":
        """The type of `complex(A, A)`, if there is one."""
        if self in GENERIC:
            return COMPLEX_OF_OWN
        return next((each for each in COMPLEX if each.part is self.part), None)

    def at(self, own: "ElementType") -> "ElementType":
        """This type, in a rule whose own type is `own`."""
        if self is COMPLEX_OF_OWN:
            return own.whole or own
        return own if self is OWN else own.part if self is REAL_OF_OWN else self

    @cached_property
    def is_signed(self) -> bool:
        return self.family is Family.SIGNED

    @cached_property
    def min_integer(self) -> int:
        return -(1 << self.bits - 1) if self.is_signed else 0

    @cached_property
    def max_integer(self) -> int:
        return self.min_integer + (1 << self.bits) - 1

    def wrap(self, value: int) -> int:
        return (value - self.min_integer) % (1 << self.bits) + self.min_integer

    @cached_property
    def precision(self) -> int:
        """Significant bits of a float, the hidden one included."""
        return self.bits - self.exponent_bits

    @cached_property
    def min_exponent(self) -> int:
        return 2 - (1 << self.exponent_bits - 1)

    @cached_property
    def smallest_normal(self) -> float:
        return math.ldexp(1, self.min_exponent)

    @cached_property
    def smallest(self) -> float:
        return math.ldexp(1, self.min_exponent - self.precision + 1)

    @cached_property
    def largest(self) -> float:
        if self.has_infinity:
            return math.ldexp(2 - 2.0 ** (1 - self.precision), 1 - self.min_exponent)
        # The top exponent holds numbers too, and only its last significand is NaN.
        return math.ldexp(2 - 2.0 ** (2 - self.precision), 2 - self.min_exponent)

    def holds_all_of(self, other: "ElementType") -> bool:
        """Whether every value of the float type `other` is a value of this float type."""
        return (
            self.precision >= other.precision
            and self.largest >= other.largest
            and self.smallest <= other.smallest
            and self.has_infinity >= other.has_infinity
        )


PRED = ElementType("pred", Family.PRED, 1, "bool")
F16 = ElementType("f16", Family.FLOAT, 16, "float16", 5, True)
BF16 = ElementType("bf16", Family.FLOAT, 16, "bfloat16", 8, True)
F32 = ElementType("f32", Family.FLOAT, 32, "float32", 8, True)
F64 = ElementType("f64", Family.FLOAT, 64, "float64", 11, True)
F8E4M3FN = ElementType("f8e4m3fn", Family.FLOAT, 8, "float8_e4m3fn", 4, False)
F8E5M2 = ElementType("f8e5m2", Family.FLOAT, 8, "float8_e5m2", 5, True)
SIGNED = {bits: ElementType(f"s{bits}", Family.SIGNED, bits, f"int{bits}") for bits in (8, 16, 32, 64)}
UNSIGNED = {bits: ElementType(f"u{bits}", Family.UNSIGNED, bits, f"uint{bits}") for bits in (8, 16, 32, 64)}
COMPLEX = tuple(ElementType(f"c{bits}", Family.COMPLEX, bits, f"complex{bits}") for bits in (64, 128))

# Stands for "the rule's own type" until the rule is instantiated at one of its `types:`.
OWN = ElementType("T", Family.ANY, 0, "")
REAL_OF_OWN = ElementType("real_T", Family.ANY, 0, "")
COMPLEX_OF_OWN = ElementType("complex_T", Family.ANY, 0, "")
GENERIC = (OWN, REAL_OF_OWN, COMPLEX_OF_OWN)

TYPES = {
    type_.name: type_
    for type_ in (F16, BF16, F32, F64, F8E4M3FN, F8E5M2, *SIGNED.values(), *UNSIGNED.values(), PRED, *COMPLEX)
}
GROUPS = {
    "float": (F16, BF16, F32, F64),
    "signed": tuple(SIGNED.values()),
    "unsigned": tuple(UNSIGNED.values()),
    "int": (*SIGNED.values(), *UNSIGNED.values()),
    "complex": COMPLEX,
}


def _named(name: str) -> ElementType:
    return TYPES.get(name) or next(each for each in GENERIC if each.name == name)
