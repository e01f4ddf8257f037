"""Models of `Literal`. What a constant of the input holds is decided by what the code asks of it."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.meaning import number_at
from hlocheck.cpp.concolic.machine.containers import Optional, elements
from hlocheck.cpp.concolic.machine.operators import REAL, decided, equal, narrowed, real
from hlocheck.cpp.concolic.machine.registry import (
    CLASSES,
    CONSTANTS,
    FUNCTIONS,
    Model,
    function,
    method,
    queries,
)
from hlocheck.cpp.concolic.machine.types import INT64, Type
from hlocheck.cpp.concolic.machine.values import OK, Mutable, Opaque, Unsigned, Value, classified, forced
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.element_types import asked, is_of, known
from hlocheck.cpp.concolic.models.shape_functions import element_count, is_effective_scalar, is_empty, made
from hlocheck.cpp.concolic.models.shapes import Shape
from hlocheck.cpp.hlo import can_hold
from hlocheck.ir.types import Family
from hlocheck.semantics.tensors.algebra import Integer, Polynomial, Truth, both

# A content is one of these, with its arguments:
#   input NAME, first NAME   a constant of the input, or its first element
#   value V                  V everywhere: a number, a symbol, or a word that `extreme` takes
#   data VALUES              the elements, in a run on one concrete input
#   converted LITERAL        another literal, converted to this one's type
#   survives TYPE            an input that is the same once it is converted to this type and back
#   repeats, iota, strided   what was decided of an input
#   unknown                  it was computed in a way that is not modelled
Content = tuple[Any, ...]
UNKNOWN: Content = ("unknown",)
_VALUES = "the values of a constant"


class Literal(Mutable):
    def __init__(self, shape: Shape | None = None, content: Content = ("value", 0)) -> None:
        self.shape, self._content = shape.copy() if shape else Shape(), content

    @property
    def input(self) -> str | None:
        return inputs.canonical(self._content[1]) if self._content[0] in ("input", "first") else None

    @property
    def content(self) -> Content:
        decided_ = world.choices.get(("content", self.input))
        if self._content[0] == "first" and decided_:
            return (
                ("value", decided_[1][0])
                if decided_[0] == "data"
                else decided_
                if decided_[0] == "value"
                else ("first", self.input)
            )
        return decided_ or self._content

    def decide(self, content: Content) -> None:
        world.forbid_running_ahead()
        world.choices["content", self.input] = content

    def copy(self) -> Self:
        return type(self)(self.shape, self._content)

    def snapshot(self) -> Hashable:
        return Literal, self.shape.snapshot(), self._content

    def equals(self, other: Any) -> Truth:
        if not decided(equal(self.shape.type, other.shape.type)) or not world.holds(
            equal(Shape.of("", self.shape.sizes), Shape.of("", other.shape.sizes))
        ):
            return False
        if None not in (both_ := (_numbers(self), _numbers(other))) and len(both_[0]) == len(both_[1]):
            return repr(both_[0]) == repr(both_[1])
        for a, b in ((self, other), (other, self)):
            if (type_ := _detour(a, b)) is not None:
                if survives := not world.pick(2, ("survives", a.input)):
                    a.decide(("survives", type_))
                return survives
            if b.content[0] == "value":
                return is_all(a, b.content[1])
        source = other.content[1] if other.content[0] == "converted" else other
        if self.content[0] == "converted" and other.content[0] == "input":
            return other.equals(self)
        if self.content[0] != "input" or not source.input or source.content[0] not in ("input", "repeats"):
            return world.guess(_VALUES)
        if self.input == source.input:
            return True
        if is_same := bool(world.pick(2, ("like", self.input, source.input))):
            self.decide(("like", source.input))
        return is_same


def _numbers(literal: Literal) -> Any:
    """The elements of a literal in a run on one concrete input, or else None."""
    kind, *arguments = literal.content
    if not world.is_concrete or kind not in ("value", "data", "converted"):
        return None
    held = _numbers(arguments[0]) if kind == "converted" else arguments[0] if kind == "data" else arguments
    return held and [number_at(known(forced(literal.shape.type)), each) for each in held]


def _detour(literal: Literal, other: Literal) -> Any:
    """The type to which `other` has converted this constant of the input and back, if it has."""
    if literal.content[0] != "input" or other.content[0] != "converted":
        return None
    middle = other.content[1]
    is_round_trip = middle.content[0] == "converted" and middle.content[1].content == literal.content
    return middle.shape.type if is_round_trip else None


def _same_number(type_: Any, held: Any, wanted: Any) -> Truth:
    if isinstance(held, Polynomial) or isinstance(wanted, Polynomial):
        held, wanted = (
            number_at(known(forced(type_)), x) if isinstance(x, str) else x for x in (held, wanted)
        )
        return all(not isinstance(x, float) or x.is_integer() for x in (held, wanted)) and equal(
            *(int(x) if isinstance(x, float) else x for x in (held, wanted))
        )
    return asked(
        lambda each: (
            number_at(each, held) == (number_at(each, wanted) if isinstance(wanted, str) else wanted)
        ),
        type_,
    )


def is_all(literal: Literal, value: Any) -> Truth:
    """`value` is a number or a word that `extreme` takes.

    A type that cannot hold the number has no such element.
    """
    content, type_ = literal.content, literal.shape.type
    if content[0] in ("value", "data"):
        held = content[1] if content[0] == "data" else [content[1]]
        return both(*(_same_number(type_, each, value) for each in held))
    if content[0] != "input" or isinstance(value, Polynomial):
        return world.guess(_VALUES)
    key = "is not", literal.input, value
    if key in world.choices or not world.pick(2, key):
        world.choices[key] = True
        return False
    world.assume(
        isinstance(value, str)
        or asked(lambda each: can_hold(each, value) if math.isfinite(value) else each.is_float, type_)
    )
    literal.decide(("value", value))
    return True


def whole_number(literal: Literal) -> Integer:
    """The first element of a literal of integers, which is a symbol if it is an input's."""
    if literal.content[0] == "input" and world.holds(is_effective_scalar(literal.shape)):
        possible = [known(each) for each in getattr(literal.shape.type, "possible", [literal.shape.type])]
        value = world.symbol(f"{literal.input}=")
        literal.decide(("value", value))
        world.assume(
            value >= min(x.min_integer for x in possible), value <= max(x.max_integer for x in possible)
        )
        unlike = (key[2] for key in world.choices if key[:2] == ("is not", literal.input))
        world.assume(*(value != each for each in unlike if isinstance(each, int)))
    if (content := literal.content)[0] not in ("value", "data"):
        raise NotRead(f"it depends on {_VALUES}")
    value = content[1][0] if content[0] == "data" else content[1]
    if isinstance(value, Polynomial):
        if not literal.input and not world.holds(
            asked(lambda x: both(value >= x.min_integer, value <= x.max_integer), forced(literal.shape.type))
        ):
            raise NotRead("it reads a constant that has wrapped")
        return value
    return asked(lambda each: int(number_at(each, value)), literal.shape.type)


@dataclass(frozen=True, eq=False)
class Element(Value):
    """The first element of a literal, before it is known as what the code will use it."""

    literal: Literal

    def integer(self) -> Integer:
        if not is_of(Family.BITWISE, self.literal.shape.type):
            return REAL.integer()
        return Unsigned(whole_number(self.literal)).integer()

    def equals(self, other: Any) -> Truth:
        number = (
            other.name
            if isinstance(other, Extreme)
            else other.value
            if isinstance(other, Unsigned)
            else other
        )
        if isinstance(number, Value) or not world.holds(is_effective_scalar(self.literal.shape)):
            return world.guess(_VALUES)
        return is_all(self.literal, number)

    def binary(self, operator: str, other: Any, is_right: bool) -> Any:
        return REAL.binary(operator, other, is_right)

    def snapshot(self) -> Hashable:
        return Element, self.literal.snapshot()


@dataclass(frozen=True)
class Extreme(Value):
    """A limit of a type that is still open."""

    name: str

    def binary(self, operator: str, other: Any, is_right: bool) -> Any:
        return (
            Extreme("least")
            if (self.name, operator, other) == ("greatest", "*", -1)
            else REAL.binary(operator, other, is_right)
        )

    def equals(self, other: Any) -> Truth:
        return other.equals(self) if isinstance(other, Element) else REAL.truth()


def _require_a_whole_index(literal: Literal, index: Any) -> None:
    is_whole = index is None or len(elements(index)) >= len(literal.shape.sizes)
    world.require(is_whole, "it reads a literal at an index with too few axes")


def _element(literal: Literal, index: Any = None) -> Any:
    _require_a_whole_index(literal, index)
    if index is not None and any(not isinstance(each, int) or each for each in elements(index)):
        return REAL
    world.require(element_count(literal.shape) > 0, "it reads an element of an empty literal")
    if world.is_concrete and (content := literal.content)[0] in ("value", "data"):
        return number_at(
            known(forced(literal.shape.type)), content[1][0] if content[0] == "data" else content[1]
        )
    return Element(literal)


def _integer_of(family: Family, wraps: bool, literal: Literal, index: Any = None) -> Optional:
    if not is_of(family, literal.shape.type):
        return Optional(element=INT64)
    _require_a_whole_index(literal, index)
    fits = world.holds((value := whole_number(literal)) < 1 << 63)
    return Optional(value if fits else value - (1 << 64), INT64) if fits or wraps else Optional(element=INT64)


def uniform(type_: Any, value: Any) -> Literal:
    """A scalar literal of a number of C++, converted to the type."""
    if isinstance(value, Element):
        return Literal(
            Shape.of(type_, ()), ("converted", value.literal) if not value.literal.shape.sizes else UNKNOWN
        )
    number = (
        value.name if isinstance(value, Extreme) else value.value if isinstance(value, Unsigned) else value
    )
    is_known = isinstance(number, int | float | str | Polynomial)
    return Literal(
        Shape.of(type_, ()),
        ("value", number + 0 if isinstance(number, bool) else number) if is_known else UNKNOWN,
    )


def converted_literal(literal: Literal, type_: Any) -> Literal:
    if (content := literal.content)[0] == "value" and isinstance(content[1], int | float):
        value = (
            asked(lambda each: number_at(each, content[1]), literal.shape.type)
            if content[1] not in (0, 1)
            else content[1]
        )
        return Literal(literal.shape.with_type(type_), ("value", value))
    return Literal(literal.shape.with_type(type_), ("converted", literal.copy()))


def _can_convert(literal: Literal, type_: Any) -> bool:
    return not is_of(Family.COMPLEX, literal.shape.type) or is_of(Family.COMPLEX, type_)


def _convert(literal: Literal, type_: Any) -> Literal:
    world.require(
        _can_convert(literal, type_), "`Convert` fails, since it cannot make a complex literal real"
    )
    return converted_literal(literal, type_)


def _has_pattern(name: str, literal: Literal) -> bool:
    content, shape = literal.content, literal.shape
    if name != "repeats" and (len(shape.sizes) != 1 or is_of(Family.PRED | Family.COMPLEX, shape.type)):
        return False
    if name == "strided" and (not is_of(Family.INTEGER, shape.type) or world.holds(shape.sizes[0] <= 1)):
        return False
    if content[0] == "data":
        step = {"repeats": 0, "iota": 1, "strided": content[1][1:2] and content[1][1]}[name]
        first = content[1][0] if name == "repeats" and content[1] else 0
        return bool(step or name == "repeats") and list(content[1]) == [
            first + at * step for at in range(len(content[1]))
        ]
    if content[0] != "input":
        return content[0] == name or (content[0] == "value" and name == "repeats") or world.guess(_VALUES)
    if (name == "repeats" and world.holds(is_empty(shape))) or not world.pick(2, (name, literal.input)):
        return False
    if name != "repeats" and is_of(Family.INTEGER, shape.type):
        least, most = asked(lambda each: (each.min_integer, each.max_integer), shape.type)
        last = (shape.sizes[0] - 1) * (1 if name == "iota" else _stride(literal))
        world.assume(last >= least, last <= most)
    literal.decide((name,))
    return True


def _stride(literal: Literal) -> Integer:
    return literal.content[1][1] if literal.content[0] == "data" else world.symbol(f"{literal.input}=")


def _reshaped(literal: Literal, sizes: Any) -> Literal:
    shape = made(literal.shape.type, sizes)
    world.require(
        element_count(shape) == element_count(literal.shape), "`Reshape` gets another number of elements"
    )
    return Literal(shape, literal.content if literal.content[0] == "value" else UNKNOWN)


def _first(literal: Literal) -> Literal:
    if not literal.input or literal.content[0] not in ("repeats", "value", "data"):
        return Literal(Shape.of(literal.shape.type, ()), UNKNOWN)
    return Literal(Shape.of(literal.shape.type, ()), ("first", literal.input))


def _is_all(literal: Literal, value: Any) -> Truth:
    if not isinstance(value, Literal):
        return is_all(literal, narrowed(value, 8, True))
    if not decided(equal(literal.shape.type, value.shape.type)):
        return False
    return is_all(literal, value.content[1]) if value.content[0] == "value" else world.guess(_VALUES)


@method(Literal, "Populate")
def _populate(literal: Literal, _: Any) -> Any:
    literal.become(Literal(literal.shape, UNKNOWN))
    return OK


def type_name(type_: Type) -> Any:
    """The element type that goes with a type of C++."""
    if type_.kind == "int":
        return f"{'s' if type_.arguments[1] else 'u'}{type_.arguments[0]}"
    return {
        "bool": lambda: "pred",
        "real": lambda: f"f{type_.arguments[0]}",
        "native": lambda: type_.arguments[0],
    }[type_.kind]()


def cast_to_native(type_: Any, value: Any) -> Any:
    if isinstance(value, Value) and not isinstance(value, Unsigned):
        return (
            value if isinstance(value, Element) and decided(equal(value.literal.shape.type, type_)) else REAL
        )
    if isinstance(value, int | float) and value in (0, 1):
        return value
    if is_of(Family.INTEGER, type_):
        return narrowed(value, *asked(lambda each: (each.bits, each.is_signed), type_))
    return asked(lambda each: number_at(each, value), type_) if isinstance(value, int | float) else REAL


@function("LiteralUtil::CreateR0", is_query=True, is_template=True)
def _create(templates: list[Type], *arguments: Any) -> Literal:
    if not templates and len(arguments) == 1:
        raise NotRead("the type of `CreateR0` is not written")
    return uniform(arguments[0] if arguments[1:] else type_name(templates[0]), arguments[-1])


def _limit(name: str, templates: list[Type]) -> Any:
    if templates[0].kind == "native":
        return Extreme(name)
    return number_at(known(type_name(templates[0])), name)


FUNCTIONS["static_cast to a native type"] = Model(cast_to_native)
for _function, _word in (("infinity", "greatest"), ("lowest", "lowest"), ("max", "largest")):
    function(f"numeric_limits::{_function}", is_query=True, is_template=True)(partial(_limit, _word))
CONSTANTS["numeric_limits::has_infinity"] = lambda type_: classified(
    type_name(type_), lambda x: known(x).has_infinity
)
CLASSES["Literal"] = CLASSES["LiteralSlice"] = Literal
queries("Literal", {"CreateFromShape": Literal})
queries(
    "LiteralUtil",
    {
        "Zero": lambda type_: uniform(type_, 0),
        "One": lambda type_: uniform(type_, 1),
        "MinValue": lambda type_: uniform(type_, "least"),
        "MaxValue": lambda type_: uniform(type_, "greatest"),
        "GetFirstScalarLiteral": _first,
    },
)
queries(
    Literal,
    {
        "shape": lambda x: x.shape,
        "Clone": Literal.copy,
        "IsAll": _is_all,
        "IsAllFloat": lambda x, value: is_of(Family.FLOAT, x.shape.type) and is_all(x, real(value, 32)),
        "IsAllFirst": partial(_has_pattern, "repeats"),
        "IsR1Iota": partial(_has_pattern, "iota"),
        "IsR1StridedIota": lambda x: (
            Optional(_stride(x), INT64) if _has_pattern("strided", x) else Optional()
        ),
        "GetFirstElement Get": _element,
        "GetFirstInteger": partial(_integer_of, Family.INTEGER, False),
        "GetIntegralAsS64": partial(_integer_of, Family.BITWISE, True),
        "Convert": _convert,
        "ConvertToShape": lambda x, shape: (
            converted_literal(x, shape.type) if _can_convert(x, shape.type) else _Status(False)
        ),
        "Reshape": _reshaped,
        "ToString": lambda *_: Opaque("a string"),
    },
)


@dataclass(frozen=True)
class _Status(Value):
    """A status that the code is to test. Any other use of it is not read."""

    is_ok: Truth


queries("literal_comparison", {"Equal": lambda a, b: _Status(equal(a, b))})
queries(_Status, {"ok": lambda x: x.is_ok})
