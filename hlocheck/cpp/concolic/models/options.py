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
from hlocheck.cpp.defaults import member_defaults, options_on_by_default, setting_defaults
from hlocheck.ir.types import Family
from hlocheck.results.backends import Backends, admitting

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
    of_settings: Mapping[str, str]
    backends: Backends
    is_of_a_simplifier: bool

    @staticmethod
    def of(header: str, source: str, backends: Backends, is_of_a_simplifier: bool) -> "Defaults":
        numbers = {x: y for x, y in member_defaults(header).items() if re.fullmatch(r"-?[\d.]+", y)}
        switched_on = options_on_by_default(header, source)
        return Defaults(
            switched_on, _NUMBERS | numbers, setting_defaults(header, source), backends, is_of_a_simplifier
        )

    def backends_for(self, choices: Mapping[Any, Any]) -> tuple[str, ...]:
        """Names the back ends that may set the options as a run has."""
        options = {key[1]: x for key, x in choices.items() if key[0] == "option" and isinstance(x, bool)}
        return admitting(self.backends, options, self.switched_on)

    def changed_in(self, choices: Mapping[Any, Any]) -> tuple[str, ...]:
        """The options that a run has set against their defaults, as a rule's `requires:` names them."""
        options = sorted((key[1], value) for key, value in choices.items() if key[0] == "option")
        changed = [(x, y) for x, y in options if x in self.numbers or y != (x in self.switched_on)]
        settings = sorted((key[1], value) for key, value in choices.items() if key[0] == "setting")
        changed += [(x, y) for x, y in settings if str(y).lower() != self.of_settings.get(x)]
        return tuple(
            "not " * (not value) + name if isinstance(value, bool) else f"{name}={value}".replace(" ", ":")
            for name, value in changed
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
