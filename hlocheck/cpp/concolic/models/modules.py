"""Models of what a driver asks of its module. It has one computation, in which it finds one instruction."""

from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.machine.containers import Vector
from hlocheck.cpp.concolic.machine.registry import method, queries
from hlocheck.cpp.concolic.machine.types import POINTER
from hlocheck.cpp.concolic.machine.values import Opaque, Token
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.instructions import ENTRY, given, has_changes
from hlocheck.cpp.sweeps import COMPUTATION_LISTS, INSTRUCTION_LISTS

_ELSEWHERE = Token("another computation")


def _require_a_driver() -> None:
    if "listings" not in world.objects:
        raise NotRead("it goes over the whole module while it handles one instruction")


@method(Token, " ".join(COMPUTATION_LISTS))
def _computations(*_: Any) -> Vector:
    _require_a_driver()
    return Vector([ENTRY], POINTER)


@method(Token, " ".join(INSTRUCTION_LISTS))
def _instructions(owner: Token) -> Vector:
    """The instruction is in just one listing, since any sweep may be the first to meet it.

    A concrete run lists it each time, as XLA would, until it is rewritten.
    """
    _require_a_driver()
    if owner is not ENTRY:
        raise NotRead("it goes over the instructions of another computation")
    world.objects["listings"] = number = world.objects["listings"] + 1
    if has_changes():
        is_listed = False
    elif world.is_concrete:
        is_listed = True
    else:
        is_listed = "was listed" not in world.objects and world.choose(
            ("listed", number), lambda: (True, False)
        )
    if is_listed:
        world.objects["was listed"] = True
    return Vector([given(inputs.ROOT)] * is_listed, POINTER)


def _is_entry(_: Token) -> bool:
    return world.is_concrete or not world.guess("which computation it is in", "is not in the entry")


def _has_schedule(_: Token) -> bool:
    world.notes.add("The module is taken to have no schedule.")
    return False


queries(
    Token,
    {
        "IsEntryComputation": _is_entry,
        "entry_computation": lambda x: (
            ENTRY if "listings" not in world.objects or _is_entry(x) else _ELSEWHERE
        ),
        "has_schedule": _has_schedule,
        "name ToString": lambda *_: Opaque("a string"),
    },
)
# Fuel stops a pass early only when a flag for debugging asks for that.
queries("", {"ConsumeFuel": lambda *_: True, "HloPrintOptions": lambda: Opaque("options for printing")})
queries("sdy", {"toStringView": lambda _: Opaque("a string")})
