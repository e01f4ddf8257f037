"""Models of the containers and the utilities of the standard library and Abseil."""

import math
from functools import partial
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
from hlocheck.cpp.concolic.machine.expressions import Callback
from hlocheck.cpp.concolic.machine.operators import (
    REAL,
    binary,
    branched,
    concrete,
    decided,
    equal,
    integer,
    narrowed,
)
from hlocheck.cpp.concolic.machine.registry import (
    CONSTANTS,
    FUNCTIONS,
    METHOD_FAMILIES,
    Model,
    function,
    method,
    queries,
)
from hlocheck.cpp.concolic.machine.types import (
    AUTO,
    INT64,
    Type,
    between,
    constructed,
    converted,
    default,
    store,
)
from hlocheck.cpp.concolic.machine.values import (
    IGNORE,
    NULLOPT,
    OK,
    Cell,
    Failed,
    Opaque,
    Place,
    Token,
    Unsigned,
    Value,
    at,
    copied,
    pointer_to,
    read,
    unless_failed,
)
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.semantics.tensors.algebra import (
    Choice,
    Polynomial,
    atoms_of,
    greatest_of,
    least_of,
    product,
    replaced,
)

CONSTANTS.update(nullopt=NULLOPT, ignore=IGNORE)


def ends(whole: Range | Map) -> tuple[Iterator, Iterator]:
    element = whole.element if isinstance(whole, Range) else None
    return Iterator(whole.items, whole.start, 1, element), Iterator(whole.items, whole.stop, 1, element)


def _subspan(whole: Range, start: Any = 0, length: Any = None) -> Span:
    first = whole.start + at(range(whole.stop - whole.start + 1), concrete(start))
    count = whole.stop if length is None else concrete(narrowed(length, 64, False).value)
    return Span(whole.items, first, min(first + count, whole.stop))


for _owner in (Range, Map):
    queries(
        _owner,
        {
            "size length": lambda x: Unsigned(x.stop - x.start),
            "empty": lambda x: x.stop == x.start,
            "begin cbegin": lambda x: ends(x)[0],
            "end cend": lambda x: ends(x)[1],
            "reserve Reserve": lambda x, _: None,
        },
    )
queries(
    Range,
    {
        "[] at Get": lambda x, index: x.item(index),
        "front": lambda x: x.item(0),
        "back": lambda x: x.item(x.stop - x.start - 1),
        "rbegin crbegin": lambda x: Iterator(x.items, x.stop - 1, -1, x.element),
        "rend crend": lambda x: Iterator(x.items, x.start - 1, -1, x.element),
        "subspan": _subspan,
        "first": lambda x, count: _subspan(x, 0, at(range(x.stop - x.start + 1), concrete(count))),
        "last": lambda x, count: _subspan(x, x.stop - x.start - concrete(count)),
    },
)
queries(Iterator, {"[]": Iterator.item})


class Repeated(Vector):
    """A repeated field of a protocol buffer, whose size is signed."""


queries(Repeated, {"size": lambda x: len(x.items)})


def _type(vector: Vector) -> Type:
    return Type("vector", (vector.element or AUTO,))


@method(Vector, "push_back Add")
def append(vector: Vector, value: Any) -> None:
    vector.items.append(converted(vector.element, value))


@method(Vector, "emplace_back")
def _emplace(vector: Vector, *arguments: Any) -> Any:
    append(vector, constructed(vector.element, list(arguments)))
    return vector.item(len(vector.items) - 1)


def _pop(place: int, vector: Vector) -> None:
    at(vector.items, len(vector.items) - 1)
    vector.items.pop(place)


method(Vector, "pop_back")(partial(_pop, -1))
method(Vector, "pop_front")(partial(_pop, 0))


method(Vector, "push_front")(lambda x, value: x.items.insert(0, converted(x.element, value)))
method(Vector, "clear Clear")(lambda x: x.items.clear())
method(Map, "clear")(lambda x: x.items.clear())
method(Vector, "assign Assign")(lambda x, *arguments: x.become(constructed(_type(x), list(arguments))))
method(Vector, "Set")(lambda x, index, value: store(x.item(index), value))


@method(Vector, "resize Resize")
def _resize(vector: Vector, size: Any, *value: Any) -> None:
    fresh = constructed(_type(vector), [size, *value]).items
    vector.items[:] = (vector.items + fresh[len(vector.items) :])[: len(fresh)]


@method(Vector, "insert")
def _insert(vector: Vector, where: Iterator, *arguments: Any) -> Iterator:
    is_one = len(arguments) == 1 and not (isinstance(arguments[0], Braced) and vector.element.kind == "int")
    news = (
        [converted(vector.element, *arguments)]
        if is_one
        else constructed(_type(vector), list(arguments)).items
    )
    index = at(range(len(vector.items) + 1), where.index)
    vector.items[index:index] = news
    return ends(vector)[0].moved(index)


@method(Vector, "erase")
def _erase(vector: Vector, first: Iterator, last: Iterator | None = None) -> Iterator:
    del vector.items[first.index : first.index + len(between(first, last or first.moved(1)))]
    return first


def _key(table: Map, entry: Any) -> Any:
    return entry.values[0] if table.element else entry


def _position(table: Map, key: Any) -> int:
    found = (index for index, each in enumerate(table.items) if decided(equal(_key(table, each), key)))
    return next(found, len(table.items))


@method(Map, "insert emplace try_emplace")
def _add(table: Map, *arguments: Any) -> Any:
    if all(isinstance(each, Iterator) for each in arguments):
        return [_add(table, each) for each in between(*arguments)]
    given = arguments[0].values if table.element and len(arguments) == 1 else arguments
    key = integer(given[0]) if isinstance(given[0], Unsigned) else copied(given[0])
    if is_new := (index := _position(table, key)) == len(table.items):
        entry: Any = tuple_of(key, converted(table.element, given[1])) if table.element else key
        if table.element:
            entry.fields["second"].type = table.element
        if table.is_ordered:
            index = sum(decided(binary("<", _key(table, each), key)) for each in table.items)
        table.items.insert(index, entry)
    return tuple_of(Iterator(table.items, index), is_new)


FUNCTIONS["insert into a map"] = Model(_add)


@method(Map, "[]")
def _entry(table: Map, key: Any) -> Cell:
    _add(table, key, default(table.element))
    return _value_at(table, key)


def _value_at(table: Map, key: Any) -> Cell:
    world.require((index := _position(table, key)) < len(table.items), "it looks up a key that a map lacks")
    return table.items[index].fields["second"]


@method(Map, "erase")
def _remove(table: Map, key: Any) -> Unsigned:
    count, index = len(table.items), key.index if isinstance(key, Iterator) else _position(table, key)
    del table.items[index : index + 1]
    return Unsigned(count - len(table.items))


def _contains(table: Map, key: Any) -> bool:
    """A driver may have put other instructions of its module into a set, which this run does not list."""
    is_open = "listings" in world.objects and not world.is_concrete and getattr(key, "name", None)
    return _position(table, key) < len(table.items) or bool(is_open and world.guess("other instructions"))


queries(
    Map,
    {
        "at": _value_at,
        "contains": _contains,
        "count": lambda x, key: Unsigned(int(_contains(x, key))),
        "find": lambda x, key: Iterator(x.items, _position(x, key)),
    },
)
queries(
    Optional,
    {
        "has_value": Optional.truth,
        "value": Optional.target,
        "value_or": lambda x, other: converted(x.cell.type, other) if x.is_empty else x.cell.value,
    },
)
method(Optional, "reset")(lambda x: x.cell.put(NULLOPT))
# A status that is an error is raised where it is made, so any other is its value.
queries(
    object, {"value ValueOrDie ConsumeValueOrDie": lambda x: x, "ok": lambda _: True, "status": lambda _: OK}
)
queries(Failed, {"ok": lambda _: False, "status": lambda x: x, "value": unless_failed})
queries(Token, {"IgnoreError": lambda _: None})
METHOD_FAMILIES[Opaque] = lambda value, _: Model(lambda *_: value, is_query=True)


class Tied(Place):
    def __init__(self, *places: Any) -> None:
        self._places, self.type = places, AUTO

    def peek(self) -> Any:
        return tuple_of(*map(read, self._places))

    def set(self, value: Any) -> None:
        for place, part in zip(self._places, value.values, strict=True):
            if place is not IGNORE:
                store(place, part)


function("tie", takes_places=True)(Tied)


@function("swap", takes_places=True)
def _swap(a: Any, b: Any) -> None:
    first, second = copied(read(a)), copied(read(b))
    store(a, second)
    store(b, first)


def _extreme(is_least: bool, templates: list[Type], *given: Any) -> Any:
    values = elements(given[0]) if len(given) == 1 else given
    a, *rest = (converted(next(iter(templates), None), each) for each in values)
    if len(given) > 2:
        raise NotRead("`min` and `max` with a comparison are not modelled")
    for b in rest:
        if {type(a), type(b)} <= {int, Polynomial}:
            a = (least_of if is_least else greatest_of)(a, b)
        else:
            a = branched(binary("<", *((b, a) if is_least else (a, b))), lambda b=b: b, lambda a=a: a)  # type: ignore[misc]
    return a


function("min", is_query=True, is_template=True)(partial(_extreme, True))
function("max", is_query=True, is_template=True)(partial(_extreme, False))


@function("get", is_query=True, is_template=True)
def _get(templates: list[Any], whole: Struct) -> Cell:
    return list(whole.fields.values())[templates[0]]


def _span(*arguments: Any) -> Span:
    if len(arguments) == 1:
        return converted(Type("span", (AUTO,)), arguments[0])
    first, last = arguments
    return Span(first.items, first.index, first.index + len(between(first, last)))


def on_a_number(compute: Any) -> Any:
    """Makes a model of a function that is followed only for known numbers."""

    def run(value: Any) -> Any:
        number = value.value if isinstance(value, Unsigned) else value
        return compute(number) if isinstance(number, int | float) else REAL

    return run


def _fraction(value: Any, exponent: Any) -> Any:
    fraction, power = math.frexp(value) if isinstance(value, float) else (REAL, REAL)
    store(exponent.target(), power)
    return fraction


def _safe_sum(a: Any, b: Any) -> Optional:
    total = integer(a) + integer(b)
    fits = world.holds(total >= -(1 << 63)) and world.holds(total < 1 << 63)
    return Optional(total if fits else NULLOPT, INT64)


def _ratio(a: Any, b: Any, rounding: Any) -> Any:
    is_plain = world.holds(integer(a) >= 0) and world.holds(integer(b) > 0)
    # A proof is far quicker for each divisor alone than for a choice between them.
    for each in atoms_of(integer(b)):
        if isinstance(each, Choice):
            b = replaced(integer(b), {each: each.if_true if world.holds(each.condition) else each.if_false})
    return binary("/", binary("+", a, rounding), b) if is_plain else REAL.integer()


@function("IPow", is_query=True, is_template=True)
def _power(templates: list[Type], base: Any, exponent: Any) -> Any:
    world.require((count := concrete(exponent)) >= 0, "`IPow` gets a negative exponent")
    result = base = converted(next(iter(templates), None), base)
    for _ in range(count - 1):
        result = converted(next(iter(templates), None), binary("*", result, base))
    return result if count else 1


def _fails(*_: Any) -> Any:
    raise Crash("`RET_CHECK` or the like: it returns an error")


def _operator(name: str) -> Any:
    return lambda: Callback(lambda arguments: binary(name, *map(read, arguments)), name)


function("frexp")(_fraction)
function("InvalidArgument Internal InternalError Unimplemented FailedPrecondition InvalidArgumentError")(
    _fails
)
function("move forward", is_query=True, takes_places=True)(lambda x: x)
function("addressof", is_query=True, takes_places=True)(pointer_to)
queries(
    "",
    {
        "OkStatus Status::OK": lambda: OK,
        "ABSL_PREDICT_TRUE ABSL_PREDICT_FALSE TF_PREDICT_TRUE TF_PREDICT_FALSE AsInt64Slice": lambda x: x,
        "VLOG_IS_ON": lambda _: False,
        "MakeSpan MakeConstSpan": _span,
        "SpanToVector": lambda x: Vector(elements(x), INT64),
        "make_pair make_tuple": lambda *parts: tuple_of(*map(copied, parts)),
        "make_optional": lambda x: Optional(copied(x)),
        "abs": lambda x: (
            greatest_of(integer(x), -integer(x)) if not isinstance(x, float | Value) else on_a_number(abs)(x)
        ),
        "Product": lambda x: product(map(integer, elements(x))),
        "CeilOfRatio MathUtil::CeilOfRatio": lambda a, b: _ratio(a, b, binary("-", b, 1)),
        "FloorOfRatio MathUtil::FloorOfRatio": lambda a, b: _ratio(a, b, 0),
        "OverflowSafeAdd": _safe_sum,
        "signbit": on_a_number(lambda x: math.copysign(1, x) < 0),
        "isnan": on_a_number(math.isnan),
        "isinf": on_a_number(math.isinf),
        "isfinite": on_a_number(math.isfinite),
        "has_single_bit IsPowerOfTwo": on_a_number(lambda x: x.bit_count() == 1),
        "Log2Floor": on_a_number(lambda x: x.bit_length() - 1),
        "StrContains StrCat StrJoin StrFormat PrimitiveType_Name": lambda *_: Opaque("a string"),
        "equal_to": _operator("=="),
        "less": _operator("<"),
        "greater": _operator(">"),
        "plus": _operator("+"),
        "multiplies": _operator("*"),
    },
)
