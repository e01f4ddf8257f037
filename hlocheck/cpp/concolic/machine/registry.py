"""The tables through which the machine finds the model of a function, a method, a class or a constant."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from hlocheck.cpp.concolic.machine.values import read
from hlocheck.cpp.concolic.machine.world import NotRead, world

Function = TypeVar("Function", bound=Callable[..., Any])

# A name in one of these is looked up without it too.
_OPEN_SCOPES = ("", "std", "absl", "tsl", "primitive_util", "window_util", "hlo_instruction_utils")


@dataclass(frozen=True)
class Model:
    """Only a model that `is_query` may run ahead of its condition, since it changes no more than scalars.

    One that `is_template` gets the template's arguments first. One that `takes_places` gets lvalues as they
    are.
    """

    run: Callable[..., Any]
    is_query: bool = False
    is_template: bool = False
    takes_places: bool = False

    def __call__(self, name: str, templates: list[Any], arguments: list[Any]) -> Any:
        if not self.is_query:
            world.forbid_running_ahead()
        values = arguments if self.takes_places else list(map(read, arguments))
        try:
            if world.limits.is_shapeless and name in SHAPELESS:
                return SHAPELESS[name](self.run, *values)
            return self.run(templates, *values) if self.is_template else self.run(*values)
        except (TypeError, AttributeError, KeyError, ValueError) as error:
            raise NotRead(f"`{name}` is not modelled for these arguments") from error


FUNCTIONS: dict[str, Model] = {}
METHODS: dict[tuple[type, str], Model] = {}
CLASSES: dict[str, Callable[..., Any]] = {}  # each makes a value of a constructor's arguments
CONSTANTS: dict[str, Any] = {}
SHAPELESS: dict[str, Callable[..., Any]] = {}  # these go before the others of their names in a shapeless run
# Each of these finds the model for a whole family of names, or gives None.
FUNCTION_FAMILIES: list[Callable[[str, str], Model | None]] = []
METHOD_FAMILIES: dict[type, Callable[[Any, str], Model | None]] = {}
CONSTANT_FAMILIES: list[Callable[[str, str], Any]] = []


def function(names: str, **traits: bool) -> Callable[[Function], Function]:
    def register(run: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names.split(), Model(run, **traits)))
        return run

    return register


def method(owner: type, names: str, **traits: bool) -> Callable[[Function], Function]:
    def register(run: Function) -> Function:
        METHODS.update({(owner, name): Model(run, **traits) for name in names.split()})
        return run

    return register


def queries(scope: type | str, table: dict[str, Callable[..., Any]]) -> None:
    """Registers methods of a class, or functions of a scope, that only read."""
    for names, run in table.items():
        if isinstance(scope, type):
            method(scope, names, is_query=True)(run)
        else:
            function(re.sub(r"(?<!\S)(?=\S)", f"{scope}::" * bool(scope), names), is_query=True)(run)


def _looked_up(table: dict[str, Any], scope: str, name: str) -> Any:
    return table.get(f"{scope}::{name}", table.get(name) if scope in _OPEN_SCOPES else None)


def function_named(scope: str, name: str) -> Model | None:
    families = (each(scope, name) for each in FUNCTION_FAMILIES)
    return _looked_up(FUNCTIONS, scope, name) or next(filter(None, families), None)


def constant_named(scope: str, name: str) -> Any:
    found = (_looked_up(CONSTANTS, scope, name), *(each(scope, name) for each in CONSTANT_FAMILIES))
    return next((each for each in found if each is not None), None)


def method_of(value: Any, name: str) -> Model:
    if model := METHODS.get((type(value), name)):
        return model
    for owner in type(value).__mro__:
        family = METHOD_FAMILIES.get(owner)
        if model := METHODS.get((owner, name)) or (family and family(value, name)):
            return model
    raise NotRead(f"the method `{name}` has no model")
