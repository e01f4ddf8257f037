"""The syntax tree of an HLO module: its computations, instructions and shapes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from hlocheck.errors import Place
from hlocheck.language.source import Span

# The attributes that name other computations.
CALLEES = (
    "to_apply",
    "calls",
    "condition",
    "body",
    "select",
    "scatter",
    "true_computation",
    "false_computation",
    "branch_computations",
    "called_computations",
)
UNBOUNDED = -1  # the size that HLO writes as `?`


@dataclass(frozen=True)
class ArrayShape:
    """An array's shape. `layout` is minor to major, and `storage` is what follows its colon, such as tiles.
    `dynamic` lists the dimensions whose size is only a bound. A buffer is mutable memory."""

    type: str
    sizes: tuple[int, ...]
    layout: tuple[int, ...] | None = None
    dynamic: tuple[int, ...] = ()
    storage: str = ""
    is_buffer: bool = False


HloShape = ArrayShape | tuple["HloShape", ...]
TOKEN = ArrayShape("token", ())


def arrays_in(shape: HloShape | None) -> Iterator[ArrayShape]:
    if isinstance(shape, ArrayShape):
        yield shape
    else:
        for each in shape or ():
            yield from arrays_in(each)


def are_compatible(a: HloShape, b: HloShape) -> bool:
    """Whether two shapes are equal, ignoring their layouts and which of their sizes are dynamic."""
    if isinstance(a, ArrayShape) and isinstance(b, ArrayShape):
        sizes = (x == y or UNBOUNDED in (x, y) for x, y in zip(a.sizes, b.sizes, strict=True))
        return a.type == b.type and len(a.sizes) == len(b.sizes) and all(sizes)
    return (
        isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b) and all(map(are_compatible, a, b))
    )


@dataclass(eq=False, slots=True)
class Instruction:
    """`shape` is None if the text leaves it to be inferred. `literal` is what a constant or a parameter has
    in its brackets, and `predecessors` are the instructions that must run first."""

    name: str
    offset: int
    opcode: str
    shape: HloShape | None
    operands: list[Instruction] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    literal: str = ""
    predecessors: tuple[Instruction, ...] = ()


@dataclass(eq=False)
class Computation:
    """A computation, whose `instructions` are ordered so that each comes after its operands."""

    name: str
    offset: int
    instructions: list[Instruction]
    root: Instruction

    def needed_by(self, *results: Instruction) -> list[Instruction]:
        """Returns `results` and the instructions that they are computed from, in order."""
        needed = set(results)
        for each in reversed(self.instructions):
            if each in needed:
                needed.update(each.operands)
        return [each for each in self.instructions if each in needed]


@dataclass(frozen=True)
class Module:
    name: str
    source: Span
    computations: dict[str, Computation]
    entry: Computation
    attributes: dict[str, str] = field(default_factory=dict)
    tables: dict[str, dict[str, str]] = field(default_factory=dict)  # the rows of each debug table, by number

    def place(self, part: Instruction | Computation) -> Place:
        return self.source.place(part.offset)
