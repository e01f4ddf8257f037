"""The types of C++, as far as they convert values."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hlocheck.cpp.concolic.machine.containers import (
    Braced,
    Iterator,
    Map,
    Optional,
    Range,
    Span,
    Struct,
    Vector,
    elements,
    tuple_of,
)
from hlocheck.cpp.concolic.machine.operators import concrete, narrowed, real, truth
from hlocheck.cpp.concolic.machine.registry import CLASSES, FUNCTIONS
from hlocheck.cpp.concolic.machine.values import (
    NULLOPT,
    UNINITIALISED,
    Cell,
    Lazy,
    Mutable,
    Opaque,
    Place,
    Pointer,
    Unsigned,
    Value,
    copied,
)
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.semantics.tensors.algebra import Condition, Polynomial

Frame = dict[str, Any]
_LONGEST_LIST = 1000


@dataclass(frozen=True)
class Type:
    """The `arguments` depend on the `kind`: a width and a sign, the types of elements, or a name."""

    kind: str
    arguments: tuple[Any, ...] = ()
    is_reference: bool = False

    def within(self, frame: Frame) -> "Type":
        """Fills in the parameters of templates."""
        if self.kind == "parameter":
            given = frame[self.arguments[0]].get()
            known = given if isinstance(given, Type) else Type("native", (given,))
            return replace(known, is_reference=self.is_reference)
        if not any(isinstance(each, Type) for each in self.arguments):
            return self
        return replace(
            self, arguments=tuple(x.within(frame) if isinstance(x, Type) else x for x in self.arguments)
        )


AUTO, BOOL, POINTER, PLAIN = map(Type, ("auto", "bool", "pointer", "plain"))
INT, INT64, SIZE = Type("int", (32, True)), Type("int", (64, True)), Type("int", (64, False))
DOUBLE = Type("real", (64,))

_NAMED = {
    "auto": AUTO, "bool": BOOL, "void": PLAIN, "double": DOUBLE, "float": Type("real", (32,)),
    "int": INT, "unsigned": Type("int", (32, False)), "unsigned int": Type("int", (32, False)),
    "long": INT64, "long long": INT64, "ptrdiff_t": INT64, "size_t": SIZE,
    "DimensionVector": Type("vector", (INT64,)), "InstructionVector": Type("vector", (POINTER,)),
    "ShapeIndex": Type("vector", (INT64,)), "unique_ptr": POINTER,
    **dict.fromkeys(("HloInstructionSet", "ConstHloInstructionSet"), Type("set", (POINTER,))),
    **dict.fromkeys("""Status HloOpcode PrimitiveType ComparisonDirection Direction string string_view
        function FunctionRef iterator const_iterator""".split(), PLAIN),  # noqa: SIM905
}  # fmt: skip
_TEMPLATES = {
    **dict.fromkeys(("vector", "InlinedVector", "RepeatedField", "PtrVec", "deque"), "vector"),
    **dict.fromkeys(("flat_hash_map", "unordered_map", "node_hash_map"), "map"),
    **dict.fromkeys(("flat_hash_set", "unordered_set"), "set"),
    **dict.fromkeys(("map", "btree_map"), "ordered map"),
    **dict.fromkeys(("set", "btree_set"), "ordered set"),
    "array": "array", "Span": "span", "optional": "optional", "pair": "tuple", "tuple": "tuple",
}  # fmt: skip


def library_type(name: str, arguments: Callable[[], tuple[Any, ...]]) -> Type | None:
    if match := re.fullmatch(r"(u?)int(8|16|32|64)(_t)?", name):
        return Type("int", (int(match[2]), not match[1]))
    if name == "StatusOr":
        if arguments()[0].kind == "optional":
            raise NotRead("a `StatusOr` of an `optional` is not modelled")
        return arguments()[0]
    if name in _TEMPLATES:
        return Type(_TEMPLATES[name], arguments() or (AUTO,))
    return _NAMED.get(name) or (Type("class", (name,)) if name in CLASSES else None)


def type_of(value: Any) -> Type:
    """The type that `auto` stands for."""
    if type(value) is bool or isinstance(value, Condition):
        return BOOL
    if isinstance(value, Optional):
        return Type("optional", (value.cell.type or AUTO,))
    if isinstance(value, Vector | Span):
        return Type("span" if isinstance(value, Span) else "vector", (value.element or AUTO,))
    return {int: INT64, Polynomial: INT64, Unsigned: SIZE, float: DOUBLE}.get(type(value), AUTO)


def _struct(type_: Type, given: list[Any], is_zeroed: bool) -> Struct:
    fields = {}
    for at, (name, kind, initial) in enumerate(type_.arguments[0]):
        value = converted(kind, given[at] if given[at:] else initial({})) if given[at:] or initial else None
        fields[name] = Cell(default(kind, is_zeroed) if value is None and not given[at:] else value, kind)
    return Struct(fields)


def default(type_: Type, is_zeroed: bool = True) -> Any:
    """The value of `T()`, or unless it `is_zeroed` that of `T x;`."""
    scalars = {"int": 0, "bool": False, "real": 0.0, "pointer": None}
    if type_.kind in (*scalars, "plain", "auto", "native"):
        return converted(type_, scalars[type_.kind]) if is_zeroed and type_.kind in scalars else UNINITIALISED
    if type_.kind == "array":
        return Vector(
            (default(type_.arguments[0], is_zeroed) for _ in range(type_.arguments[1])), type_.arguments[0]
        )
    if type_.kind == "tuple":
        return converted(type_, Braced(list(map(default, type_.arguments))))
    if type_.kind == "struct":
        return _struct(type_, [], is_zeroed)
    return CLASSES[type_.arguments[0]]() if type_.kind == "class" else converted(type_, Braced([]))


def between(first: Iterator, last: Iterator) -> list[Any]:
    count = last.binary("-", first, False)
    world.require(count >= 0, "a range of iterators runs backwards")
    return [first.item(at).get() for at in range(count)]


def constructed(type_: Type, arguments: list[Any]) -> Any:
    """The value of `T(arguments)`."""
    if type_.kind == "class":
        is_copy = len(arguments) == 1 and type(arguments[0]).__name__ == type_.arguments[0]
        return copied(arguments[0]) if is_copy else CLASSES[type_.arguments[0]](*arguments)
    if not arguments:
        return default(type_)
    if len(arguments) == 2 and all(isinstance(each, Iterator) for each in arguments):
        return converted(type_, Span(between(*arguments)))
    if type_.kind == "vector" and not isinstance(arguments[0], Range):
        world.require((count := concrete(arguments[0])) >= 0, "it makes a list of negative length")
        if count > _LONGEST_LIST:
            raise NotRead("it makes a very long list")
        return converted(
            type_, Span([arguments[1] if arguments[1:] else default(type_.arguments[0])] * count)
        )
    return converted(type_, Braced(arguments) if arguments[1:] else arguments[0])


def _scalar(type_: Type, value: Any) -> Any:
    if isinstance(value, Braced):
        return _scalar(type_, *value.items) if value.items else default(type_)
    if type_.kind == "int":
        return narrowed(value, *type_.arguments)
    if type_.kind == "native":
        return FUNCTIONS["static_cast to a native type"].run(type_.arguments[0], value)
    if type_.kind == "bool":
        return value if isinstance(value, Lazy) and value.domain == (False, True) else truth(value)
    return real(value, *type_.arguments) if type_.kind == "real" else value


def _optional(type_: Type, value: Any) -> Optional:
    if isinstance(value, Braced) and (
        not value.items or (type_.arguments[0].kind != "vector" and not value.items[1:])
    ):
        value = value.items[0] if value.items else NULLOPT
    inner = value.cell.value if isinstance(value, Optional) else value
    return Optional(inner if inner is NULLOPT else converted(type_.arguments[0], inner), type_.arguments[0])


def converted(type_: Type | None, value: Any) -> Any:
    """Returns what initialising a variable of this type with the value makes.

    It shares nothing with the value.
    """
    if type_ is INT64 and type(value) is int:
        return value
    match kind := type_.kind if type_ else "auto":
        case "auto":
            return Vector(map(copied, value.items)) if isinstance(value, Braced) else copied(value)
        case "int" | "bool" | "real" | "pointer" | "plain" | "native":
            return _scalar(type_, value)  # type: ignore[arg-type]
    assert type_
    inner = type_.arguments
    if isinstance(value, Opaque):
        return value
    match kind:
        case "optional":
            return _optional(type_, value)
        case "span":
            is_view = isinstance(value, Span | Vector)
            return (
                Span(value.items, value.start, value.stop)
                if is_view
                else Span(converted(replace(type_, kind="vector"), value).items)
            )
        case "vector" if isinstance(value, Braced) and [*map(type, value.items)] == [Iterator] * 2:
            return constructed(type_, value.items)
        case "vector" | "array":
            items = [converted(inner[0], each) for each in elements(value)]
            missing = range(len(items), inner[1] if kind == "array" else 0)
            return Vector([*items, *(default(inner[0]) for _ in missing)], inner[0])
        case "tuple":
            parts = value.values if isinstance(value, Struct) else elements(value)
            made = tuple_of(
                *(converted(*each) for each in zip(inner, parts or list(map(default, inner)), strict=True))
            )
            for cell, each in zip(made.fields.values(), inner, strict=True):
                cell.type = each
            return made
        case "struct":
            return _struct(type_, value.items, True) if isinstance(value, Braced) else copied(value)
        case "class":
            return constructed(type_, value.items) if isinstance(value, Braced) else copied(value)
    table = Map(inner[1] if kind.endswith("map") else None, kind.startswith("ordered"))
    for each in elements(value):
        FUNCTIONS["insert into a map"].run(table, each)
    return table


def store(place: Any, value: Any) -> Any:
    """Assigns to what an lvalue gave. A model gives a mutable value itself, and no place."""
    if not isinstance(place, Place | Mutable):
        raise NotRead("it assigns to something that is not modelled")
    place = place if isinstance(place, Place) else Cell(place)
    place.set(converted(place.type or type_of(place.peek()), value))
    return place


def bound(type_: Type, argument: Any) -> Place:
    """The variable that a parameter or a declaration of this type makes of an argument."""
    value = argument.peek() if isinstance(argument, Place) else argument
    is_converted = isinstance(value, Braced) or (
        type_.kind in ("span", "optional", "vector") and type_of(value).kind != type_.kind
    )
    if type_.is_reference and not is_converted:
        is_shared = isinstance(argument, Place) and (
            type_.kind != "int" or (argument.type or type_of(value)).arguments == type_.arguments
        )
        if is_shared or isinstance(value, Mutable):
            return argument if isinstance(argument, Place) else Cell(argument)
    value = converted(type_, argument.get() if isinstance(argument, Place) else argument)
    return Cell(value, type_of(value) if type_.kind == "auto" else type_, is_local=True)


def fit(type_: Type, value: Any) -> int:
    """How well a value suits a parameter, to choose among overloads: 2 exactly, 1 by a conversion, or 0."""
    own = type_of(value).kind
    if type_.kind in ("int", "bool", "real"):
        return 2 if own == type_.kind else int(own in ("int", "bool", "real") or isinstance(value, Lazy))
    if type_.kind in ("span", "vector", "array"):
        return 2 if own == type_.kind else int(isinstance(value, Range))
    if type_.kind == "class":
        return 2 * (type(value).__name__ == type_.arguments[0])
    if type_.kind == "pointer":
        is_object = isinstance(value, Value) and not isinstance(value, Mutable | Range | Lazy | Unsigned)
        return 2 * (value is None or isinstance(value, Pointer) or is_object)
    return 1
