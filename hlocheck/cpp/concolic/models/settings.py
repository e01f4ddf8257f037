"""Models of what a pass is given when it is made. Each such *setting* may have any value of its type."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from hlocheck.cpp.concolic.graph.opcodes import TYPE_NAMES
from hlocheck.cpp.concolic.machine.containers import Span, tuple_of
from hlocheck.cpp.concolic.machine.registry import FUNCTIONS, Model
from hlocheck.cpp.concolic.machine.values import Lazy, Value, forced
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.ir.types import TYPES
from hlocheck.semantics.tensors.algebra import Integer, Truth

_REAL_TYPES = tuple(each for each in TYPE_NAMES if not TYPES[each].is_complex)
_LIST = re.compile(r"(?:std|absl)::(?:vector|Span|InlinedVector)<(?:const)?(.*?)(?:,\d+)?>")
_LARGEST = (1 << 31) - 1


@dataclass(frozen=True)
class _Filter(Value):
    """A function that the pass asks. On one concrete input it is missing, as it is by default."""

    name: str

    def truth(self) -> Truth:
        return not world.is_concrete and world.guess(f"`{self.name}`", ("is given", self.name))

    def equals(self, other: Any) -> Truth:
        return not self.truth() if other is None else self._refuse("`==`")

    def call(self, arguments: list[Any]) -> Any:
        return world.guess(f"the answer of `{self.name}`")


@dataclass(frozen=True)
class _Group(Value):
    """A struct of settings."""

    fields: tuple[tuple[str, str], ...]

    def member(self, name: str) -> Any:
        return setting(name, dict(self.fields)[name], lambda _: None)


def _number(name: str) -> Integer:
    value, default = world.symbol(f"{name}$"), world.objects["defaults"].of_settings.get(name, "")
    if is_positive := bool(re.fullmatch(r"[1-9]\d*", default)):
        world.notes.add(f"The setting `{name}` is taken to be positive, as its default is.")
    world.assume(value >= (1 if is_positive else -_LARGEST), value <= _LARGEST)
    if world.is_concrete:
        world.choices["setting", name] = value
    return value


def _element_type(name: str, place: int) -> Any:
    world.notes.add(f"The setting `{name}` is taken to name no complex type.")
    lazy = Lazy(("type", f"{name}$", place), _REAL_TYPES)
    if world.is_concrete:
        world.choices["setting", name] = " ".join(
            [*world.choices.get(("setting", name), "").split()[:place], forced(lazy)]
        )
    return lazy


def _list(name: str, element: str) -> Span:
    world.notes.add(f"The setting `{name}` is taken to have one entry at most.")
    if ("list", name) not in world.objects:
        items = []
        if world.choose(("has an entry", name), lambda: (False, True)):
            is_pair = element == "std::pair<PrimitiveType,PrimitiveType>"
            pair = (_element_type(name, each) for each in range(2))
            items.append(tuple_of(*pair) if is_pair else setting(name, element, lambda _: None))
        world.objects["list", name] = items
        world.objects.setdefault("settings", set()).add(id(items))
    return Span(world.objects["list", name])


def setting(member: str, type_: str, fields_of: Callable[[str], Mapping[str, str] | None]) -> Any:
    name = member.removesuffix("_").removeprefix("enable_")
    if type_ == "bool":
        is_on = world.objects["defaults"].of_settings.get(name) == "true"
        return world.choose(("setting", name), lambda: (is_on, not is_on))
    if re.fullmatch(r"int|int32_t|int64_t", type_):
        return _number(name)
    if type_ == "PrimitiveType":
        return _element_type(name, 0)
    if re.fullmatch(r"HloPredicate|std::function<\s*bool\s*\((?s:.*)>", type_):
        return _Filter(member)
    if element := _LIST.fullmatch(type_):
        return _list(name, element[1])
    if fields := fields_of(type_):
        return _Group(tuple(fields.items()))
    raise NotRead(f"the type of the setting `{member}` is not modelled")


FUNCTIONS["read a setting"] = Model(setting)
