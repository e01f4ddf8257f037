"""Models of the functions of `ShapeUtil` that need no more than a shape's sizes and type."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hlocheck.cpp.concolic.machine.containers import elements, numbers
from hlocheck.cpp.concolic.machine.operators import concrete, decided, equal, integer, truth
from hlocheck.cpp.concolic.machine.registry import queries
from hlocheck.cpp.concolic.machine.values import Value, at, read
from hlocheck.cpp.concolic.machine.world import world
from hlocheck.cpp.concolic.models.algorithms import inverse, permutation_of
from hlocheck.cpp.concolic.models.element_types import asked, is_of
from hlocheck.cpp.concolic.models.shapes import Shape, are_alike, fixed_layout, require_static
from hlocheck.ir.types import Family
from hlocheck.semantics.tensors.algebra import Integer, Truth, both, choose, either, product


def element_count(shape: Shape) -> Integer:
    return product(shape.sizes)


def is_scalar(shape: Shape) -> bool:
    return not shape.parts and not shape.sizes


def is_effective_scalar(shape: Shape) -> Truth:
    return not shape.parts and both(*(each == 1 for each in shape.sizes))


def is_empty(shape: Shape) -> Truth:
    return not shape.parts and either(*(each == 0 for each in shape.sizes))


def made(type_: Any, sizes: Any, order: Any = None) -> Shape:
    whole = list(map(integer, elements(sizes)))
    world.require(both(*(each >= 0 for each in whole)), "it makes a shape with a negative size")
    return Shape.of(type_, whole, order and fixed_layout(permutation_of(order)))


def without_ones(shape: Shape) -> Shape:
    return shape.without([axis for axis, size in enumerate(shape.sizes) if world.holds(size == 1)])


def _permuted(permutation: Any, shape: Shape) -> Shape:
    axes = permutation_of(permutation)
    world.require(len(axes) == len(shape.sizes), "a permutation has another length than its shape")
    layout = shape.layout.changed(lambda order: (inverse(axes)[each] for each in order), ("permute", *axes))
    return Shape.of(shape.type, (shape.sizes[each] for each in axes), layout)


def _filtered(keeps: Value, shape: Shape) -> Shape:
    return shape.without([x for x in range(len(shape.sizes)) if not decided(truth(read(keeps.call([x]))))])


def _size_along(shape: Shape, number: Any) -> Integer:
    return at(shape.sizes, (axis := concrete(number)) + len(shape.sizes) * (axis < 0))


def tuple_element(shape: Any, index: Any) -> Shape:
    return at(shape.parts.items, concrete(index))


def _byte_count(shape: Shape) -> Integer:
    return element_count(shape) * asked(lambda each: max(each.bits // 8, 1), shape.type)


def _any_type(*_: Any) -> bool:
    return True


def _same_but_for_precision(a: Any, b: Any) -> Truth:
    return decided(equal(a, b)) or (is_of(Family.FLOAT, a) and is_of(Family.FLOAT, b))


def compatible(a: Shape, b: Shape) -> Truth:
    return are_alike(a, b, layouts=False)


@dataclass
class Equality(Value):
    """`Shape::Equal`, whose methods each leave something out of the comparison."""

    types: Any = equal
    layouts: bool = True

    def call(self, arguments: list[Any]) -> Any:
        a, b = map(read, arguments)
        return are_alike(a, b, self.types, self.layouts)

    def ignoring(self, **changes: Any) -> "Equality":
        vars(self).update(vars(replace(self, **changes)))
        return self

    def snapshot(self) -> Any:
        return self.types, self.layouts


queries(
    Equality,
    {
        "IgnoreLayout": lambda x: x.ignoring(layouts=False),
        "IgnoreElementType": lambda x: x.ignoring(types=_any_type),
        "IgnoreFpPrecision": lambda x: x.ignoring(types=_same_but_for_precision),
        """IgnoreTilesInLayout IgnoreMemorySpaceInLayout IgnoreElementSizeInLayout IgnoreDynamicDimension
        MinorToMajorOnlyInLayout""": lambda x: x,
    },
)
queries("Shape", {"Equal": lambda: Equality()})
_ELEMENTS = {
    "Integral": Family.INTEGER,
    "Floating": Family.FLOAT,
    "Complex": Family.COMPLEX,
    "Signed": Family.SIGNED | Family.FLOAT,
}
queries(
    "ShapeUtil", {f"ElementIs{name}": lambda x, of=of: is_of(of, x.type) for name, of in _ELEMENTS.items()}
)
queries(
    "ShapeUtil",
    {
        "ElementsIn": element_count,
        "ByteSizeOf ByteSizeOfElements ArraySize": _byte_count,
        "IsScalar": is_scalar,
        "IsEffectiveScalar": is_effective_scalar,
        "IsZeroElementArray HasZeroElements": is_empty,
        "Rank": lambda x: len(x.sizes),
        "IsTuple": lambda x: bool(x.parts),
        "ElementHasBitWidth": lambda x, bits: not x.parts and equal(asked(lambda y: y.bits, x.type), bits),
        "IsInitialized": lambda x: x.type != "invalid",
        "HasDegenerateDimensions": lambda x: either(*(each == 1 for each in x.sizes)),
        "TrueNumDimensions TrueRank": lambda x: sum((choose(each != 1, 1, 0) for each in x.sizes), 0),
        "HasPrimitiveType": lambda x, type_: any(
            decided(equal(y.type, type_)) for y in (x.parts.items if x.parts else [x])
        ),
        "GetDimension": _size_along,
        "TupleElementCount": lambda x: len(x.parts.items),
        "SameElementType": lambda a, b: equal(a.type, b.type),
        "SameRank": lambda a, b: len(a.sizes) == len(b.sizes),
        "Equal": are_alike,
        "EqualIgnoringElementType": partial(are_alike, types=_any_type),
        "Compatible": compatible,
        "SameDimensions CompatibleIgnoringElementType": partial(are_alike, types=_any_type, layouts=False),
        "CompatibleIgnoringFpPrecision": partial(are_alike, types=_same_but_for_precision, layouts=False),
        "MakeShape MakeValidatedShape MakeShapeWithDescendingLayout": lambda type_, sizes, dynamic=None: (
            require_static(elements(dynamic) if dynamic else ()) or made(type_, sizes)  # type: ignore[func-returns-value]
        ),
        "MakeShapeWithDenseLayout MakeShapeWithLayout": made,
        "MakeScalarShape": lambda type_: Shape.of(type_, ()),
        "MakeTupleShape": lambda parts: Shape.tuple_of(elements(parts)),
        "MakeStaticShape": Shape.copy,
        "ChangeElementType": Shape.with_type,
        "DeleteDimension": lambda axis, x: x.without([concrete(axis)]),
        "DeleteDimensions": lambda axes, x: x.without(numbers(axes)),
        "DropDegenerateDimensions": without_ones,
        "FilterDimensions": _filtered,
        "PermuteDimensions": _permuted,
        "PermuteDimensionsIgnoringLayout": lambda axes, x: Shape.of(x.type, _permuted(axes, x).sizes),
        "GetTupleElementShape": tuple_element,
        "MakeMaybeTupleShape MakeValidatedMaybeTupleShape": lambda xs: (
            xs.values[0].copy() if len(xs.values) == 1 else Shape.tuple_of(xs.values)
        ),
    },
)
