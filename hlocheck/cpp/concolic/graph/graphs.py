"""Graphs of HLO as they are at the start or the end of a run. Equal ones are one object."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

from hlocheck.cpp.concolic.machine.values import Lazy
from hlocheck.semantics.tensors.algebra import Condition, Integer

# Gives each type and each reducer that a run left open one of its possible values.
Assignment = Mapping[Any, Any]  # the value of each open type or reducer


class Array(NamedTuple):
    type: str | Lazy
    sizes: tuple[Integer, ...]
    layout: tuple[int, ...] | None = None  # kept only where it matters


@dataclass(frozen=True, eq=False)
class Graph:
    """One instruction with its operands. `arrays` has one entry unless it `is_tuple`.

    An input has a `name` in place of operands. The fields of an attribute are attributes themselves.
    """

    opcode: str
    arrays: tuple[Array, ...]
    is_tuple: bool
    operands: tuple["Graph", ...]
    pairs: tuple[tuple[str, Any], ...]
    name: str

    @cached_property
    def attributes(self) -> dict[str, Any]:
        return dict(self.pairs)


_graphs: WeakValueDictionary[tuple[object, ...], Graph] = WeakValueDictionary()


def graph(
    opcode: str,
    arrays: tuple[Array, ...],
    operands: tuple[Graph, ...] = (),
    attributes: Mapping[str, Any] | None = None,
    name: str = "",
    is_tuple: bool = False,
) -> Graph:
    key = (
        opcode,
        arrays,
        is_tuple,
        operands,
        tuple(sorted((attributes or {}).items(), key=lambda x: x[0])),
        name,
    )
    return _graphs.get(key) or _graphs.setdefault(key, Graph(*key))


def walk(*roots: Graph, into_computations: bool = False) -> Iterator[Graph]:
    """Yields each instruction once, operands first."""
    seen: set[Graph] = set()

    def visit(node: Graph) -> Iterator[Graph]:
        if node not in seen:
            seen.add(node)
            applied = node.attributes.get("to_apply") if into_computations else None
            for each in (*node.operands, *[applied] * isinstance(applied, Graph)):
                yield from visit(each)  # type: ignore[arg-type]
            yield node

    return (each for root in roots for each in visit(root))


@dataclass(frozen=True)
class Rewrite:
    """Each value that was `before` is now `after`, at all sizes that meet the `facts`.

    A crash has no `after`.

    `domains` has the possible values of each open type and reducer, and `unlike` the pairs of those that
    differ. `nonnegative` are the instructions of which an analysis said so. If it `has_stand_ins`, some
    opcode or direction of a comparison stands for any of its kind. `casts` says of pairs of types whether the
    second holds every value of the first.
    """

    before: tuple[Graph, ...]
    after: tuple[Graph, ...]
    facts: frozenset[Condition]
    domains: tuple[tuple[Lazy, tuple[str, ...]], ...] = ()
    unlike: frozenset[tuple[Lazy, Lazy]] = frozenset()
    nonnegative: tuple[Graph, ...] = ()
    has_stand_ins: bool = False
    is_fast_math: bool = False
    is_of_a_simplifier: bool = True  # any other pass comes after one, which has removed all empty tensors
    casts: frozenset[tuple[Any, Any, bool]] = frozenset()
