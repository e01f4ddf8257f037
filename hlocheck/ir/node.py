"""Expressions, as a graph in which equal subexpressions are one object."""

from __future__ import annotations

import itertools
import string
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Generic, TypeAlias, TypeVar, cast
from weakref import WeakValueDictionary

from hlocheck.ir.types import ElementType
from hlocheck.ir.values import Value, literal_value, round_to, spell


class Record:
    """The base of an attribute that has fields of its own. It must be a frozen dataclass."""


Attribute: TypeAlias = "int | str | Node | Record | tuple[Attribute, ...] | None"
# The length of a tensor along one axis. In a proof for all sizes it is a `Polynomial`, which acts as an
# integer.
Size = int
Shape = tuple[Size, ...]
# In a rule as it is written only variables have a shape, and a size may be a symbol or a formula of symbols.
WrittenShape = tuple["Size | str | Node", ...]
Meaning = TypeVar("Meaning")


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """One op with its operands. Only `make` creates nodes, so that `is` compares their structure."""

    op: str
    type: ElementType
    operands: tuple[Node, ...]
    attributes: tuple[Attribute, ...]
    shape: Shape  # before the sizes of a rule are chosen, read `written_shape`

    def __reduce__(self) -> tuple[object, ...]:
        return make, (self.op, self.type, self.operands, self.attributes, self.shape)

    def __repr__(self) -> str:
        parts = [*(operand.op for operand in self.operands), *map(str, self.attributes)]
        return f"<{self.type} {self.op}({', '.join(parts)})>"

    @property
    def written_shape(self) -> WrittenShape:
        return self.shape

    @property
    def label(self) -> str:
        """A variable's name, or a literal's text."""
        return str(self.attributes[0])

    @cached_property
    def literal(self) -> Fraction | Value:
        """The ideal value of a `const` node."""
        exact = literal_value(self.type.part, self.label)
        rounded_first = isinstance(exact, Fraction) and ROUNDED in self.attributes
        return round_to(self.type.part, exact) if rounded_first else exact

    @cached_property
    def rounded_literal(self) -> Value:
        """The IEEE value of a `const` node."""
        return round_to(self.type.part, self.literal) if self.type.part.is_float else int(self.literal)

    def with_operands(self, operands: tuple[Node, ...], type_: ElementType | None = None) -> Node:
        return make(self.op, type_ or self.type, operands, self.attributes, self.shape)


# Marks a literal that is rounded to its type in ideal arithmetic too.
ROUNDED = "rounded"

_nodes: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()


def make(
    op: str,
    type_: ElementType,
    operands: tuple[Node, ...] = (),
    attributes: tuple[Attribute, ...] = (),
    shape: tuple[object, ...] = (),
) -> Node:
    key = (op, type_, operands, attributes, cast(Shape, shape))
    return _nodes.get(key) or _nodes.setdefault(key, Node(*key))


def variable(name: str, type_: ElementType, shape: WrittenShape = ()) -> Node:
    return make("var", type_, attributes=(name,), shape=shape)


def constant(text: str, type_: ElementType) -> Node:
    return make("const", type_, attributes=(text,))


def rounded_constant(type_: ElementType, value: Value) -> Node:
    """Returns a literal for a value of the type, which is the same in ideal arithmetic."""
    return make("const", type_, attributes=(spell(type_, value), ROUNDED))


def walk(*roots: Node | None, skip: Callable[[Node], bool] | None = None) -> Iterator[Node]:
    """Yields each node once, operands before their users and left to right."""
    seen: set[Node] = set()
    users: list[Node] = []
    unvisited: list[Iterator[Node]] = [filter(None, roots)]  # the roots, and the operands of each user
    while unvisited:
        for node in unvisited[-1]:
            if node not in seen and not (skip and skip(node)):
                seen.add(node)
                users.append(node)
                unvisited.append(iter(node.operands))
                break
        else:
            unvisited.pop()
            if users:
                yield users.pop()


def variables_of(*roots: Node | None) -> tuple[Node, ...]:
    return tuple(node for node in walk(*roots) if node.op == "var")


def lettered(*sides: Node) -> dict[Node, Node]:
    """Gives the variables the names A, B, C and so on, in the order in which they appear."""
    letters = string.ascii_uppercase.replace("T", "")
    names = (f"{letter}{number or ''}" for number in itertools.count() for letter in letters)
    return {
        each: variable(name, each.type, each.shape)
        for each, name in zip(variables_of(*sides), names, strict=False)
    }


def substituted(root: Node, replacements: Mapping[Node, Node]) -> Node:
    """Replaces nodes throughout an expression. Nothing is replaced inside the replacements."""
    rewriting = Rewriting(lambda node: node)
    rewriting.meanings |= replacements
    return rewriting(root)


class Interpreter(Generic[Meaning]):
    """Gives each node a meaning, once, from the meanings of its operands. It does not recurse."""

    def __init__(self) -> None:
        self.meanings: dict[Node, Meaning] = {}

    def __call__(self, root: Node) -> Meaning:
        meanings = self.meanings
        if root not in meanings:
            for node in walk(root, skip=meanings.__contains__):
                meanings[node] = self.interpret(node, [meanings[operand] for operand in node.operands])
        return meanings[root]

    def interpret(self, node: Node, operands: list[Meaning]) -> Meaning:
        raise NotImplementedError


class Rewriting(Interpreter[Node]):
    """Rebuilds expressions from the leaves up, passing each node through a function."""

    def __init__(self, rewrite: Callable[[Node], Node]) -> None:
        super().__init__()
        self._rewrite = rewrite

    def interpret(self, node: Node, operands: list[Node]) -> Node:
        return self._rewrite(node.with_operands(tuple(operands)))
