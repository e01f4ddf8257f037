"""What an instruction gives: an array, or a tuple of such values."""

from collections.abc import Iterator
from functools import cache

from hlocheck.hlo.syntax import ArrayShape, HloShape
from hlocheck.ir.node import Node, make
from hlocheck.ir.types import TYPES, ElementType, Family
from hlocheck.tensors.table import OPAQUE

Value = Node | tuple["Value", ...]


def leaves(value: Value) -> Iterator[Node]:
    if isinstance(value, Node):
        yield value
    else:
        for each in value:
            yield from leaves(each)


def nesting_of(value: Value) -> object:
    return None if isinstance(value, Node) else tuple(map(nesting_of, value))


@cache
def _unmodelled_type(name: str) -> ElementType:
    return ElementType(name, Family(0), 0, "")


def type_of(shape: ArrayShape) -> ElementType:
    if shape.is_dynamic:
        return _unmodelled_type(f"dynamic {shape.type}")
    return TYPES.get(shape.type) or _unmodelled_type(shape.type)


def arrays_in(shape: HloShape | None) -> Iterator[ArrayShape]:
    if isinstance(shape, ArrayShape):
        yield shape
    else:
        for each in shape or ():
            yield from arrays_in(each)


def opaque_value(shape: HloShape, operands: tuple[Node, ...], *key: object) -> Value:
    if isinstance(shape, ArrayShape):
        return make(OPAQUE, type_of(shape), operands, key, shape.sizes)
    return tuple(opaque_value(each, operands, *key, at) for at, each in enumerate(shape))


def described(value: Value | HloShape) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(described, value))})"
    type_, sizes = (value.type, value.shape) if isinstance(value, Node) else (type_of(value), value.sizes)
    return f"{type_}[{','.join(map(str, sizes))}]"
