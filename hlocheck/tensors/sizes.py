"""Rules with symbolic sizes, at each choice of small sizes."""

import itertools
import math
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from hlocheck.ir.node import Attribute, Interpreter, Node, constant, variable, walk
from hlocheck.ir.types import PRED
from hlocheck.ops.term import truth
from hlocheck.tensors.op import ShapeError, require
from hlocheck.tensors.table import build

# A symbol that is used as a number. In an attribute, it and the ops of `SIZE_OPS` make a size.
SIZE = "size"
Sizes = dict[str, int]

_MOST_CHOICES = 20_000


def _quotient(a: int, b: int) -> int:
    require(b, "a size is divided by 0")
    return math.trunc(a / b)


SIZE_OPS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _quotient,
    "rem": lambda a, b: a - b * _quotient(a, b),
    "neg": operator.neg,
    "abs": abs,
    "max": max,
    "min": min,
}


def _value(attribute: Attribute, sizes: Sizes) -> Attribute:
    if isinstance(attribute, tuple):
        return tuple(_value(each, sizes) for each in attribute)
    if not isinstance(attribute, Node):
        return attribute
    if attribute.op in SIZE_OPS:
        return SIZE_OPS[attribute.op](*_value(attribute.operands, sizes))
    return sizes[attribute.label] if attribute.op == SIZE else int(attribute.literal)


def symbols_in(attribute: Attribute) -> Iterator[str]:
    if isinstance(attribute, tuple):
        for each in attribute:
            yield from symbols_in(each)
    elif isinstance(attribute, Node):
        yield from (node.label for node in walk(attribute) if node.op == SIZE)


def symbols_of(*roots: Node | None) -> dict[str, bool]:
    """Each symbol, and whether it is a size of a variable. Any other may be negative."""
    nodes = list(walk(*roots))
    sizes = [size for node in nodes for size in node.shape if isinstance(size, str)]
    others = [name for node in nodes for name in symbols_in(node if node.op == SIZE else node.attributes)]
    return {name: name in sizes for name in (*sizes, *others)}


class Shaping(Interpreter[Node]):
    """Gives every node its shape. `culprit` is the one that raised ShapeError."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self._sizes = sizes
        self.culprit: Node | None = None

    def interpret(self, node: Node, operands: list[Node]) -> Node:
        if node.op == "var":
            return variable(node.label, node.type, tuple(self._sizes.get(each, each) for each in node.shape))
        if node.op == SIZE:
            value = self._sizes[node.label]
            return truth(bool(value)).node if node.type is PRED else constant(str(value), node.type)
        self.culprit = node
        try:
            return build(node.op, node.type, operands, _value(node.attributes, self._sizes))
        except ShapeError as error:
            shapes = ", ".join(str(list(each.shape)) for each in operands)
            raise ShapeError(f"`{node.op}`{f' of {shapes}' * bool(shapes)} is ill-formed: {error}") from None


@dataclass(frozen=True)
class Choices:
    """`bound` is the largest size, and None if there is no symbol."""

    sizes: list[Sizes]
    bound: int | None


def small_sizes(symbols: dict[str, bool], bound: int) -> Choices:
    """The smallest first. With many symbols, the bound is lowered."""

    def values() -> list[range]:
        return [range(0 if is_size else -bound, bound + 1) for is_size in symbols.values()]

    while bound and math.prod(map(len, values())) > _MOST_CHOICES:
        bound -= 1
    choices = sorted(
        itertools.product(*values()), key=lambda each: sum(abs(size) + (size < 0) / 2 for size in each)
    )
    return Choices([dict(zip(symbols, each, strict=True)) for each in choices], bound if symbols else None)
