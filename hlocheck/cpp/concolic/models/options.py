"""Models of the simplifier's options, and of its two analyses of signs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.machine.operators import REAL
from hlocheck.cpp.concolic.machine.registry import CONSTANTS, METHOD_FAMILIES, Model, function, queries
from hlocheck.cpp.concolic.machine.values import Opaque, Value
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.element_types import is_of
from hlocheck.cpp.concolic.models.instructions import Instruction
from hlocheck.cpp.concolic.models.layouts import reshape_is_bitcast
from hlocheck.cpp.defaults import member_defaults, options_on_by_default
from hlocheck.ir.types import Family

LAYOUT_SENSITIVE = "is_layout_sensitive"
# These are the defaults of XLA 183fa00cb5. They serve for a file that comes without its header.
_NUMBERS = {
    "very_small_gather_size": "4",
    "associative_reordering_threshold": "2.0",
    "raise_slice_and_reduce_through_dot_threshold": "2.0",
}


@dataclass(frozen=True)
class Defaults:
    switched_on: frozenset[str]
    numbers: Mapping[str, str]

    @staticmethod
    def of(header: str, source: str) -> "Defaults":
        numbers = {x: y for x, y in member_defaults(header).items() if re.fullmatch(r"-?[\d.]+", y)}
        return Defaults(options_on_by_default(header, source), _NUMBERS | numbers)

    def changed_in(self, choices: Mapping[Any, Any]) -> tuple[str, ...]:
        """The options that a run has set against their defaults, as a rule's `requires:` names them."""
        options = sorted((key[1], value) for key, value in choices.items() if key[0] == "option")
        return tuple(
            f"{name}={value}" if name in self.numbers else "not " * (not value) + name
            for name, value in options
            if name in self.numbers or value != (name in self.switched_on)
        )


class SimplifierOptions(Value):
    pass


def option(accessor: str, *_: Any) -> Any:
    name, defaults = accessor.removeprefix("enable_"), world.objects["defaults"]
    if number := defaults.numbers.get(name):
        if "." not in number:
            world.notes.add(f"The option `{name}` is taken to have its default, {number}.")
            return int(number)
        # A threshold may have any value, so a comparison with it goes both ways.
        if world.is_concrete:
            return world.choices.get(("option", name), float(number))
        return Opaque(REAL.what, ("option", name))
    if re.search(r"^get_|callback|threshold|size|limit|count", name):
        return Opaque(f"the option `{name}`")
    is_on = name in defaults.switched_on
    return world.choose(("option", name), lambda: (is_on, not is_on))


def _accessor(_: Any, name: str) -> Model | None:
    return (
        Model(partial(option, name), is_query=True)
        if name.islower() and not name.startswith("set_")
        else None
    )


CONSTANTS["options_"] = OPTIONS = SimplifierOptions()
METHOD_FAMILIES[SimplifierOptions] = _accessor
queries(
    SimplifierOptions,
    {"ReshapeIsBitcast": lambda _, a, b: option(LAYOUT_SENSITIVE) and reshape_is_bitcast(a, b)},
)
queries("", {"IsValidLayout": lambda _: True})


@function("IsNonNegative IsPositive")
def _analysis(instruction: Instruction, _: Any) -> bool:
    """Each case of an analysis is a rule of its own, so here its answer only becomes a precondition."""
    if not instruction.name:
        raise NotRead("it asks for the sign of an instruction that it has made")
    if says_yes := world.choose(("nonnegative", inputs.canonical(instruction.name)), lambda: (False, True)):
        if world.is_concrete:
            raise NotRead("it depends on an analysis of signs")
        world.assume(not is_of(Family.COMPLEX, instruction.shape.type))
    return says_yes
