"""Models of XLA's analyses of layouts, for layouts that are only an order of axes."""

from itertools import pairwise
from typing import Any

from hlocheck.cpp.concolic.machine.containers import Optional, Vector, numbers
from hlocheck.cpp.concolic.machine.operators import concrete, decided, equal
from hlocheck.cpp.concolic.machine.registry import function, queries
from hlocheck.cpp.concolic.machine.types import INT64
from hlocheck.cpp.concolic.machine.values import OK, at, read
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.reshapes import common_factors
from hlocheck.cpp.concolic.models.shape_functions import element_count, is_empty
from hlocheck.cpp.concolic.models.shapes import Shape, fixed_layout
from hlocheck.semantics.tensors.algebra import Integer, product
from hlocheck.semantics.tensors.shapes import equal_sizes


def _long_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape.sizes) if not world.holds(size == 1)]


def _runs(shape: Shape) -> list[tuple[Integer, Integer]]:
    """Returns the runs of axes that are stored as in row-major order, the most minor first.

    Each has the distance between its elements in row-major order, and their number.
    """
    axes, runs, last = _long_axes(shape), list[tuple[Integer, Integer]](), None
    for axis in (each for each in shape.layout.order if each in axes):
        if last is not None and axes.index(axis) + 1 == axes.index(last):
            runs[-1] = runs[-1][0], runs[-1][1] * shape.sizes[axis]
        else:
            runs.append((product(shape.sizes[axis + 1 :]), shape.sizes[axis]))
        last = axis
    return runs


def reshape_is_bitcast(a: Shape, b: Shape, ignores_types: Any = False) -> bool:
    """Whether each element has the same place in memory before and after a reshape."""
    if not (ignores_types or decided(equal(a.type, b.type))) or not world.holds(
        element_count(a) == element_count(b)
    ):
        return False
    if world.holds(is_empty(a)):
        return True
    first, second = ([size for run in _runs(each) for size in run] for each in (a, b))
    return world.holds(equal_sizes(first, second))


def _transpose_is_bitcast(a: Shape, b: Shape, permutation: Any, ignores_types: Any = False) -> bool:
    stored = tuple(at(numbers(permutation), each) for each in b.layout.order)
    return (ignores_types or decided(equal(a.type, b.type))) and a.layout.equals(fixed_layout(stored)) is True


def _deduced_transpose(a: Shape, b: Shape) -> Optional:
    if len(a.sizes) != len(b.sizes):
        return Optional()
    axes = [a.layout.order[b.layout.order.index(each)] for each in range(len(b.sizes))]
    fits = world.holds(equal_sizes(b.sizes, [a.sizes[each] for each in axes]))
    return Optional(Vector(axes, INT64)) if fits else Optional()


def _aligned(given: Shape, wanted: Shape) -> Optional:
    """Gives `wanted` a layout under which the reshape from `given` is a bitcast, if there is one."""
    if world.holds(is_empty(given)):
        raise NotRead("`AlignLayouts` is not modelled for empty arrays")
    source, target = _long_axes(given), _long_axes(wanted)
    stored = [source.index(each) for each in given.layout.order if each in source]
    cuts = common_factors([given.sizes[x] for x in source], [wanted.sizes[x] for x in target])
    runs = {}
    for (i, j), (end, other_end) in pairwise(cuts):
        if stored[stored.index(end - 1) :][: end - i] != list(range(end - 1, i - 1, -1)):
            return Optional()
        runs[end - 1] = target[j:other_end][::-1]
    ones = [each for each in range(len(wanted.sizes)) if each not in target][::-1]
    return Optional(
        wanted.with_layout(fixed_layout([*(x for each in stored for x in runs.get(each, ())), *ones]))
    )


def _default(shape: Shape) -> Shape:
    return shape.with_layout(fixed_layout(range(len(shape.sizes) - 1, -1, -1)))


@function("LayoutUtil::CopyLayoutBetweenShapes")
def _copy_layout(source: Shape, pointer: Any) -> Any:
    target = read(pointer.target())
    world.require(
        len(source.sizes) == len(target.sizes), "`CopyLayoutBetweenShapes` gets shapes of two ranks"
    )
    target.become(target.with_layout(source.layout.copy()))
    return OK


function("LayoutUtil::SetToDefaultLayout")(lambda x: read(x.target()).become(_default(read(x.target()))))
queries(
    "ShapeUtil",
    {
        "ReshapeIsBitcast": reshape_is_bitcast,
        "TransposeIsBitcast": _transpose_is_bitcast,
        "DeduceTransposeDimensionsForBitcast": _deduced_transpose,
        "AlignLayouts": _aligned,
        "LastDimIsMinorMost": lambda x: x.layout.order[:1] == (len(x.sizes) - 1,),
    },
)
queries(
    "LayoutUtil",
    {
        "HasLayout": lambda _: True,
        "Equal": equal,
        "Minor": lambda x, place: at(x.order, concrete(place)),
        "Major": lambda x, place: at(x.order[::-1], concrete(place)),
        "MinorToMajor": lambda x: Vector((x.layout if isinstance(x, Shape) else x).order, INT64),
        "GetWithDefaultLayout": _default,
        "GetDefaultLayoutForShape": lambda x: _default(x).layout,
        "MakeDescendingLayout": lambda rank: fixed_layout(range(concrete(rank) - 1, -1, -1)),
        "IsMonotonicWithDim0Major": lambda x: list(x.order) == sorted(x.order, reverse=True),
    },
)
