"""What each back end may set the options of a pass to.

A back end sets up a pass in several places, and some settings hang on flags. So an option has a set of
values, and a rule is said to fire wherever that is not ruled out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from hlocheck.ir.rule import BACKENDS

DEFAULT = ""  # stands among an option's arguments if some object of options is left at the default


@dataclass(frozen=True)
class Setup:
    """`arguments` has what each option's setter is given, as C++. It is None if that is not known."""

    name: str
    arguments: tuple[tuple[str, tuple[str, ...]], ...] | None = None

    def arguments_of(self, option: str) -> tuple[str, ...]:
        return ("?",) if self.arguments is None else dict(self.arguments).get(option, (DEFAULT,))

    def allows(self, option: str, value: bool, default: bool) -> bool:
        meanings = {"true": True, "false": False, DEFAULT: default}
        return any(meanings.get(each, value) == value for each in self.arguments_of(option))


# Those that run a pass.
Backends = tuple[Setup, ...]
ANY_BACKEND: Backends = tuple(map(Setup, BACKENDS))


def admitting(
    backends: Backends, options: Mapping[str, bool], switched_on: frozenset[str]
) -> tuple[str, ...]:
    """Names those that may give each of these options its value."""
    return tuple(x.name for x in backends if all(x.allows(*y, y[0] in switched_on) for y in options.items()))


def gained(old: Backends, new: Backends, defaults: tuple[frozenset[str], ...]) -> set[tuple[str, bool]]:
    """The values of options that some back end allows now, and did not allow before."""
    return {
        (option, value)
        for before, after in _pairs(old, new)
        for option in _named(before, after)
        for value in (False, True)
        if after.allows(option, value, option in defaults[1])
        and not before.allows(option, value, option in defaults[0])
    }


def _pairs(old: Backends, new: Backends) -> list[tuple[Setup, Setup]]:
    return [(x, y) for x in old for y in new if x.name == y.name]


def _named(*backends: Setup) -> set[str]:
    return {option for each in backends for option, _ in each.arguments or ()}


def changed_settings(old: Backends, new: Backends) -> dict[str, set[str]]:
    """Maps each option that a back end sets differently to the arguments that are new."""
    changed: dict[str, set[str]] = {}
    for before, after in _pairs(old, new):
        for option in sorted(_named(before, after)):
            if (now := after.arguments_of(option)) != (was := before.arguments_of(option)):
                changed.setdefault(option, set()).update({*now} - {*was})
    return changed
