"""Relates the shapes of instructions in a *shapeless* run, which decides no rank and no size.

An *extent* stands for the dimensions of a shape: those of some input, in the order that some *turns* give
them. A turn is the permutation of one of the input's transposes, or its inverse.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.opcodes import ELEMENTWISE
from hlocheck.cpp.concolic.machine.world import NotRead, world

_KEEP_SIZES = frozenset(ELEMENTWISE) - {"bitcast-convert"}


class Turn(NamedTuple):
    transpose: str
    is_inverse: bool = False

    @property
    def inverse(self) -> "Turn":
        return Turn(self.transpose, not self.is_inverse)

    @property
    def is_known_to_be_idle(self) -> bool:
        return bool(world.choices.get(("guess", ("identity", self.transpose))))

    def is_idle(self) -> bool:
        return world.guess("the order of a transpose", ("identity", self.transpose))


class Extent(NamedTuple):
    input: str
    turns: tuple[Turn, ...] = ()


def _lowest_terms(extent: Extent) -> Extent:
    """Goes up to the last user whose dimensions give those of the extent, and cancels its turns."""
    name, turns = extent
    while (step := inputs.parsed(name))[1] == ".":
        possible = inputs.opcode(step[0]).possible
        if possible == ("transpose",):
            turns = (Turn(step[0], is_inverse=True), *turns)
        elif not _KEEP_SIZES.issuperset(possible):
            break
        name = step[0]
    kept = list[Turn]()
    for each in (x for x in turns if not x.is_known_to_be_idle):
        kept = kept[:-1] if kept[-1:] == [each.inverse] else [*kept, each]
    return Extent(name, tuple(kept))


def _source_of_rank(extent: Extent) -> str:
    return _lowest_terms(extent).input


def _source_of_count(extent: Extent) -> str:
    owner, mark, _ = inputs.parsed(name := _source_of_rank(extent))
    is_reshaped = mark == "." and inputs.opcode(owner).possible == ("reshape",)
    return _source_of_count(Extent(owner)) if is_reshaped else name


# Each gives equal values for two extents only if they agree in that respect.
_RESPECTS: dict[str, Callable[[Extent], Hashable]] = {
    "sizes": _lowest_terms,
    "rank": _source_of_rank,
    "count": _source_of_count,
}


def class_of(respect: str, extent: Extent) -> frozenset[Hashable]:
    """Two extents with one class are known to agree in their sizes, their rank or their count of elements."""
    value_of = _RESPECTS[respect]
    links = [
        {value_of(key[2]), value_of(key[3])}
        for key in world.choices
        if key[0] == "alike" and key[1] in (respect, "sizes")
    ]
    found = {value_of(extent)}
    for _ in links:
        found = found.union(*(each for each in links if each & found))
    return frozenset(found)


def are_known_alike(respect: str, a: Extent, b: Extent) -> bool:
    return class_of(respect, a) == class_of(respect, b)


def require_alike(respect: str, a: Extent, b: Extent) -> None:
    if not are_known_alike(respect, a, b):
        raise NotRead(f"two shapes may differ in their {respect}")


def guess_alike(respect: str, a: Extent, b: Extent, question: Hashable = None) -> bool:
    """Answers both ways what is not known. A `question` is a stricter one, which may always get a no."""
    if question is None and are_known_alike(respect, a, b):
        return True
    if answer := world.guess("the sizes of a shape", question or (respect, frozenset((a, b)))):
        world.choices["alike", respect, a, b] = True
    return answer


def turned(extent: Extent, turn: Turn) -> Extent:
    require_alike("rank", extent, Extent(turn.transpose))
    return Extent(extent.input, (*extent.turns, turn))
