"""Models of `Shape` and `Layout`. Those of an input ask about it only when they are asked."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.extents import Extent, Turn, guess_alike
from hlocheck.cpp.concolic.machine.containers import Vector, elements, numbers
from hlocheck.cpp.concolic.machine.operators import concrete, decided, equal, integer, short_circuit
from hlocheck.cpp.concolic.machine.registry import CLASSES, function, method, queries
from hlocheck.cpp.concolic.machine.types import BOOL, INT64, Type
from hlocheck.cpp.concolic.machine.values import Lazy, Mutable, Opaque, at, forced, pointer_to, read, snapshot
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.semantics.tensors.algebra import Integer, Truth, both
from hlocheck.semantics.tensors.shapes import equal_sizes

Order = Lazy | tuple[int, ...]


class Layout(Mutable):
    """`source` gives the order of the axes, from minor to major, until the code has taken it for writing."""

    def __init__(self, source: Callable[[], Order], identity: Hashable = None) -> None:
        self.source, self.identity = source, identity
        self.own: Vector | None = None

    @property
    def lazy(self) -> Order:
        return tuple(numbers(self.own)) if self.own else self.source()

    @property
    def order(self) -> tuple[int, ...]:
        return forced(self.lazy)

    def writable(self) -> Vector:
        self.own = self.own or Vector(self.order, INT64)
        return self.own

    def copy(self) -> Self:
        twin = type(self)(self.source, self.identity)
        twin.own = self.own and self.own.copy()
        return twin

    def changed(self, change: Callable[[tuple[int, ...]], Iterable[int]], how: Hashable) -> "Layout":
        """`how` tells this change from any other."""
        before = self.copy()
        return Layout(lambda: tuple(change(before.order)), (before.snapshot(), how))

    def equals(self, other: Any) -> Truth:
        a, b = sorted((self.lazy, other.lazy), key=lambda each: not isinstance(each, Lazy))
        return a.equals(b) if isinstance(a, Lazy) else a == b

    def snapshot(self) -> Hashable:
        return Layout, self.identity, snapshot(self.own)


def fixed_layout(order: Iterable[int]) -> Layout:
    axes = tuple(order)
    return Layout(lambda: axes, axes)


class Shape(Mutable):
    """A shape with an `origin` is that of the input of that name, but for the fields that are set."""

    def __init__(self, origin: str | None = None, part: int | None = None) -> None:
        self.origin, self._part = origin, part
        self._type: Any = None if origin else "invalid"
        self._sizes: Vector | None = None if origin else Vector((), INT64)
        self._layout: Layout | None = None
        self._parts: Vector | None = None
        self._turns: tuple[Turn, ...] = ()

    @staticmethod
    def of(type_: Any, sizes: Iterable[Integer], layout: Layout | None = None) -> "Shape":
        shape = Shape()
        shape._type, shape._sizes, shape._layout = type_, Vector(sizes, INT64), layout
        return shape

    @staticmethod
    def with_extent(type_: Any, extent: Extent) -> "Shape":
        shape = Shape(extent.input).with_type(type_)
        shape._turns = extent.turns
        return shape

    @staticmethod
    def tuple_of(parts: Iterable["Shape"]) -> "Shape":
        shape = Shape.of("tuple", ())
        shape._parts = Vector((each.copy() for each in parts), Type("class", ("Shape",)))
        return shape

    @property
    def _name(self) -> str:
        return inputs.canonical(str(self.origin))

    @property
    def parts(self) -> Vector | None:
        if self.origin and self._part is None and not self._parts and (count := inputs.parts(self._name)):
            return Vector(Shape(self.origin, each) for each in range(count))
        return self._parts

    @property
    def type(self) -> Any:
        if self._type is None:
            return "tuple" if self.parts else inputs.type_of(self._name, self._part or 0)
        return self._type

    @property
    def sizes(self) -> list[Integer]:
        world.require(not self.parts, "it asks a tuple for its dimensions")
        return self._sizes.items if self._sizes else list(inputs.sizes(self._name))

    @property
    def extent(self) -> Extent:
        if not self.origin or self.parts:
            raise NotRead("a new shape or a tuple has no extent")
        return Extent(self.origin, self._turns)

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            origin, rank = self.origin, 0 if self.origin else len(self.sizes)
            self._layout = (
                Layout(lambda: inputs.layout(inputs.canonical(origin)), origin)
                if origin
                else fixed_layout(range(rank - 1, -1, -1))
            )
        return self._layout

    def is_that_of(self, name: str) -> bool:
        """Whether it is the shape that the input had."""
        is_laid_alike = self._layout is None or (self._layout.identity == name and not self._layout.own)
        is_untouched = all(each is None for each in (self._type, self._sizes, self._part))
        return self.origin == name and is_untouched and is_laid_alike and not self._turns

    def writable_sizes(self) -> Vector:
        self._sizes = self._sizes or Vector(self.sizes, INT64)
        return self._sizes

    def with_type(self, type_: Any) -> "Shape":
        (shape := self.copy())._type = type_
        return shape

    def with_layout(self, layout: Layout) -> "Shape":
        (shape := self.copy())._layout = layout
        return shape

    def without(self, axes: Iterable[int]) -> "Shape":
        gone = {at(range(len(self.sizes)), each) for each in axes}
        kept = [each for each in range(len(self.sizes)) if each not in gone]
        layout = self.layout.changed(
            lambda order: (kept.index(x) for x in order if x in kept), ("keep", *kept)
        )
        return Shape.of(self.type, (self.sizes[each] for each in kept), layout)

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update({name: x.copy() if isinstance(x, Mutable) else x for name, x in vars(self).items()})
        return twin

    def equals(self, other: Any) -> Truth:
        return are_alike(self, other)

    def snapshot(self) -> Hashable:
        layout = (
            None
            if self._layout and self._layout.identity == self.origin and not self._layout.own
            else self._layout
        )
        fields = self._type, self._sizes, layout, self._parts
        return Shape, self.origin, self._part, *map(snapshot, fields), *self._turns


def are_alike(a: Shape, b: Shape, types: Callable[[Any, Any], Truth] = equal, layouts: bool = True) -> Truth:
    if a.parts or b.parts:
        pairs = [each.parts.items if each.parts else [] for each in (a, b)]
        is_fit = bool(a.parts and b.parts) and len(pairs[0]) == len(pairs[1])
        return is_fit and both(*(are_alike(x, y, types, layouts) for x, y in zip(*pairs, strict=True)))
    if not decided(types(a.type, b.type)):
        return False
    if world.limits.is_shapeless:
        forms = frozenset(each.with_type("any").snapshot() for each in (a, b))
        return len(forms) == 1 or guess_alike("sizes", a.extent, b.extent, forms if layouts else None)
    return short_circuit(
        True, equal_sizes(a.sizes, b.sizes), lambda: not layouts or a.layout.equals(b.layout)
    )


def _tuple_parts(shape: Shape) -> Vector:
    world.require(bool(shape.parts), "it asks an array for the shapes of a tuple")
    return shape.parts or Vector()


def _listed(vector: Vector, *index: Any) -> Any:
    return vector.item(*index).get() if index else vector


def require_static(flags: Iterable[Any]) -> None:
    if any(each is not False for each in flags):
        raise NotRead("a dynamic dimension is not modelled")


def _new_shape(type_: Any = None, sizes: Any = None) -> Shape:
    return Shape() if type_ is None else Shape.of(type_, map(integer, elements(sizes)))


@method(Layout, "set_element_size_in_bits")
def _set_element_size(_: Layout, bits: Any) -> None:
    if concrete(bits):
        raise NotRead("a layout that packs elements is not modelled")


@method(Shape, "set_dimensions")
def _set_size(shape: Shape, axis: Any, size: Any, *_: Any) -> None:
    world.require(integer(size) >= 0, "it gives a shape a negative size")
    shape.writable_sizes().item(axis).set(integer(size))


@method(Shape, "add_dimensions")
def _add_size(shape: Shape, size: Any, is_dynamic: Any = False) -> None:
    require_static([is_dynamic])
    layout = shape.layout.changed(lambda order: (len(order), *order), "add")
    shape.become(Shape.of(shape.type, [*shape.sizes, integer(size)], layout))


function("ShapeUtil::AppendMinorDimension")(lambda size, x: _add_size(read(x.target()), size))
CLASSES["Shape"] = _new_shape
CLASSES["Layout"] = lambda *order: fixed_layout(numbers(order[0]) if order else ())
method(Shape, "set_element_type")(lambda x, type_: x.become(x.with_type(type_)))
method(Shape, "DeleteDimension")(lambda x, axis: x.become(x.without([concrete(axis)])))
method(Shape, "DeleteDimensions")(lambda x, axes: x.become(x.without(numbers(axes))))
method(Shape, "mutable_dimensions")(lambda x: x.writable_sizes())
method(Shape, "mutable_layout")(lambda x: pointer_to(x.layout))
method(Layout, "mutable_minor_to_major")(lambda x: pointer_to(x.writable()))
queries(
    Shape,
    {
        "element_type": lambda x: x.type,
        "dimensions": lambda x, *index: _listed(Vector(x.sizes, INT64), *index),
        "rank dimensions_size": lambda x: len(x.sizes),
        "layout": lambda x: x.layout,
        "IsTuple": lambda x: bool(x.parts),
        "IsArray IsArrayExcludingBuffer has_layout": lambda x: not x.parts,
        "IsToken is_dynamic is_unbounded_dynamic is_bounded_dynamic is_dynamic_dimension": lambda *_: False,
        "dynamic_dimensions": lambda x: Vector([False] * len(x.sizes), BOOL),
        "is_static": lambda _: True,
        "tuple_shapes": lambda x, *index: _listed(_tuple_parts(x), *index),
        "tuple_shapes_size": lambda x: len(elements(_tuple_parts(x))),
        "ToString": lambda *_: Opaque("a string"),
    },
)
queries(
    Layout,
    {
        "minor_to_major": lambda x, *index: _listed(Vector(x.order, INT64), *index),
        "minor_to_major_size": lambda x: len(x.order),
        "tiles": lambda _, *index: _listed(Vector(), *index),
        "memory_space element_size_in_bits tiles_size": lambda _: 0,
    },
)
