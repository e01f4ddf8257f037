"""The graph that a handler is given. Each question about it is answered when it is first asked, by a fork.

An instruction is named by the way to it from the one that is handled, `r`: `r.1` is its second operand, `r^0`
its first user, and `r@` the root of the computation that it applies.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import permutations
from typing import Any

from hlocheck.cpp.concolic.graph.forms import MOST_FORMS, Form, Sizes, filled_in, forms_of
from hlocheck.cpp.concolic.graph.meaning import TENSOR_MEANINGS, is_index, sizes_of
from hlocheck.cpp.concolic.graph.opcodes import (
    ARITIES,
    ATTRIBUTES,
    BARRIER,
    ELEMENTWISE,
    INDEX_TYPES,
    OPCODES,
    TYPE_NAMES,
    kind_of,
    result_types,
    taken_types,
)
from hlocheck.cpp.concolic.machine.values import Lazy, Pure, forced
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.ir.types import GROUPS, TYPES
from hlocheck.semantics.tensors.algebra import Truth
from hlocheck.semantics.tensors.shapes import ShapeError, equal_sizes, gathered

ROOT = "r"
LONGEST_CHAIN = 2
CHAINS = f"A loop or a recursion over operands is followed through {LONGEST_CHAIN} instructions."
_ARITIES = tuple(range(8))
_MOST_SLOTS = 3
_KIND = Pure(kind_of)
_PARTS = {"reduce": (0, 1, 2), "reduce-window": (0, 1, 2), "sort": (0, 2), "tuple": (2,), BARRIER: (0, 2)}


@cache
def parsed(name: str) -> tuple[str, str, int]:
    """Returns the instruction from which this one is reached, the mark of the last step, and its number."""
    match = re.fullmatch(r"(.+)([.^@])(\d*)", name)
    return (match[1], match[2], int(match[3] or 0)) if match else ("", "", 0)


def canonical(name: str) -> str:
    """One instruction may be reached in several ways. This gives the name that stands for them all."""
    while other := world.choices.get(("alias", name)):
        name = other
    return name


def ancestors(name: str) -> Iterator[str]:
    while (step := parsed(name))[1] == ".":
        yield (name := step[0])


def is_user(name: str) -> bool:
    return parsed(name)[1] == "^"


class Opcode(Lazy):
    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        super().__init__(("opcode", name), OPCODES)
        self.name = name

    def narrowed(self, kept: tuple[Any, ...]) -> None:
        super().narrowed(kept)
        if len(kept) == 1 and self.name.endswith("@") and kept[0] in ELEMENTWISE:
            world.assume(not parts(self.name))  # a reduction of several tensors computes a tuple
        if len(kept) == 1 and not is_user(self.name) and _has_known_type(self.name):
            world.assume(bool(parts(self.name)) or kept[0] != "tuple")
            type_of(self.name).restrict(result_types(kept[0]))

    def split(self, classify: Any) -> Any:
        if "parameter" not in self.possible:
            world.objects.setdefault(("asked", self.name, world.offset), world.moment)
        result = super().split(classify)
        if "parameter" not in self.possible:
            world.objects.setdefault(("asked", self.name, world.offset), world.moment)
        return result

    def _ends_a_chain(self) -> bool:
        """A statement that walks down the graph would never end, so after some rounds it meets a
        parameter."""
        moments = {world.objects.get(("asked", each, world.offset)) for each in ancestors(self.name)}
        if is_last := len(moments - {None, world.moment}) >= LONGEST_CHAIN and "parameter" in self.possible:
            world.notes.add(CHAINS)
        return is_last

    def among(self, groups: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        return super().among(groups[:1] if self._ends_a_chain() else groups)

    def insist(self, values: tuple[Any, ...]) -> None:
        world.assume("parameter" in values or not self._ends_a_chain())
        super().insist(values)
        world.objects.setdefault(("asked", self.name, world.offset), world.moment)


def _has_known_type(name: str) -> bool:
    """Whether asking for the type needs no fork on the opcode of its user."""
    owner, mark, _ = parsed(name)
    return mark != "." or (len(set(map(kind_of, opcode(owner).possible))) == 1 and _has_known_type(owner))


_opcode = cache(Opcode)


@cache
def _opcodes_taking(counts: tuple[int, ...]) -> frozenset[str]:
    return frozenset(each for each in OPCODES if not set(counts).isdisjoint(ARITIES[each]))


@cache
def _arities_of(opcodes: tuple[str, ...]) -> frozenset[int]:
    return frozenset(count for each in opcodes for count in ARITIES[each])


@cache
def _types_of(opcodes: tuple[str, ...]) -> frozenset[str]:
    return frozenset[str]().union(*map(result_types, opcodes))


def opcode(name: str) -> Opcode:
    own = _opcode(name)
    if (counts := world.choices.get(("in", ("arity", name)))) and ("fits", name, counts) not in world.derived:
        world.derived["fits", name, counts] = True
        own.restrict(_opcodes_taking(counts))
    return own


def kind(name: str) -> str:
    return opcode(name).split(_KIND)


def arity(name: str) -> int | Lazy:
    if is_user(name):
        slot_of(name)
    possible = opcode(name).possible
    if len(counts := _arities_of(possible)) == 1:
        return min(counts)
    if len(possible) == 1 and possible[0] in ATTRIBUTES:
        if possible[0] in ("reduce", "reduce-window"):
            return 2 * max(parts(name), 1)
        if not world.limits.is_shapeless:
            return len(structure(name).form.ranks)
    (count := Lazy(("arity", name), _ARITIES)).restrict(counts)
    return count


def parts(name: str) -> int:
    """The number of arrays in a tuple, or 0 for an array. The arrays of an input all have the same sizes."""
    owner, mark, _ = parsed(name)
    if mark == "@" or (mark == "." and opcode(owner).possible == (BARRIER,)):
        return parts(owner)
    if mark == ".":
        return 2 * (opcode(owner).possible == ("get-tuple-element",))
    return 0 if mark else world.choose(("parts", name), lambda: _PARTS.get(kind(name), (0,)))


def _fixed(type_name: str) -> Lazy:
    return Lazy(("type", type_name), (type_name,))


def _operand_type(owner: str, slot: int, part: int) -> Lazy:
    own, shared = (Lazy(("type", f"{owner}.{each}", part), TYPE_NAMES) for each in (slot, 0))
    match what := kind(owner):
        case "compare" | "is-finite":
            shared.restrict(taken_types(what))
            return shared
        case "stochastic-convert":
            shared.restrict(each.name for each in GROUPS["float"])
            return _fixed(f"u{shared.split(lambda x: TYPES[x].bits)}") if slot else shared
        case "convert" | "bitcast-convert" | "map":
            own.restrict(result_types(what))
            return own
        case "select" if slot == 0:
            return _fixed("pred")
        case "complex":
            return _fixed(TYPES[type_of(owner).value()].part.name)
        case "part" if world.choose(("is complex", owner), lambda: (False, True)):
            type_of(owner).restrict(("f32", "f64"))
            return _fixed(str(TYPES[type_of(owner).value()].whole))
        case "get-tuple-element":
            return type_of(owner) if tuple_index(owner).equals(part) else own
        case "tuple" | "sort" | "reduce" | "reduce-window":
            return type_of(owner, slot % max(parts(owner), 1))
    if what == BARRIER:
        return type_of(owner, part)
    if what not in ATTRIBUTES and not what.startswith(("elementwise", "part")):
        return own
    return Lazy(("type", f"{owner} indices"), INDEX_TYPES) if is_index(what, slot) else type_of(owner)


def tuple_index(name: str) -> Lazy:
    return Lazy(("tuple index", name), (0, 1))


def type_of(name: str, part: int = 0) -> Lazy:
    if ("type", name, part) not in world.derived:
        owner, mark, slot = parsed(name)
        if mark == ".":
            found = _operand_type(owner, slot, part)
        else:
            found = type_of(owner, part) if mark == "@" else Lazy(("type", name, part), TYPE_NAMES)
        world.derived["type", name, part] = found
        if mark == "^":
            structure(name)
    return world.derived["type", name, part]


def _symbols(name: str, count: int) -> Sizes:
    return tuple(world.symbol(f"{name}:{axis}") for axis in range(count))


def _own_sizes(name: str) -> Sizes:
    """The sizes of an instruction that is no operand."""
    ranks = range(world.limits.max_rank + 1)
    own = () if "@" in name else _symbols(name, world.choose(("rank", name), lambda: ranks))
    world.assume(*(each >= 0 for each in own))
    return own


def _require_shapes() -> None:
    if world.limits.is_shapeless:
        raise NotRead("it needs shapes")


def sizes(name: str) -> Sizes:
    _require_shapes()
    if ("sizes", name) not in world.derived:
        owner, mark, slot = parsed(name)
        if mark == ".":
            world.assume(slot < len(operands := structure(owner).operands))
        world.derived["sizes", name] = operands[slot] if mark == "." else _own_sizes(name)
        if mark == "^":
            structure(name)
    return world.derived["sizes", name]


@cache
def layouts(rank: int) -> tuple[tuple[int, ...], ...]:
    return tuple(permutations(range(rank - 1, -1, -1)))


def layout(name: str) -> Lazy:
    return Lazy(("layout", name, rank := len(sizes(name))), layouts(rank))


@dataclass(frozen=True, eq=False)
class Structure:
    form: Form
    attributes: dict[str, Any]
    operands: list[Sizes]
    facts: tuple[Truth, ...]


def _made(name: str, form: Form, shape: Sizes) -> Structure:
    def symbols(what: str | int, count: int) -> Sizes:
        return _symbols(f"{name}.{what}" if isinstance(what, int) else f"{name}:{what}", count)

    attributes, operands = filled_in(form, shape, symbols)
    with gathered() as facts:
        facts += (size >= 0 for each in operands for size in each)
        try:
            if form.kind in TENSOR_MEANINGS:
                forwards = {"window_reversal": ()} | attributes
                facts.append(equal_sizes(sizes_of(form.kind, forwards, shape, operands), shape))
        except ShapeError:
            facts.append(False)
    return Structure(form, attributes, operands, tuple(facts))


_remembered = lru_cache(20_000)(_made)


def slot_of(user: str) -> int:
    """Decides which operand of a user is the instruction that it uses."""
    slot = world.choose(("slot", user), lambda: range(_MOST_SLOTS))
    if ("alias", f"{user}.{slot}") not in world.choices:
        world.choices["alias", f"{user}.{slot}"] = parsed(user)[0]
        Lazy(("arity", user), _ARITIES).restrict(_ARITIES[slot + 1 :])
    return slot


@cache
def _forms_taking(counts: tuple[int, ...], what: str, rank: int, most: int, arrays: int) -> Sequence[Form]:
    if len(every := forms_of(what, rank, most, arrays)) == MOST_FORMS:
        raise NotRead(f"a `{what}` of rank {rank} has too many forms")
    return [each for each in every if len(each.ranks) in counts]


def _forms(name: str, what: str, rank: int) -> Sequence[Form]:
    counts = Lazy(("arity", name), _ARITIES).possible
    forms = _forms_taking(
        counts, what, rank, 0 if "@" in name else world.limits.max_rank, max(parts(name), 1)
    )
    if is_user(name):
        ranks = {slot: (len(sizes(used)),) for slot, used in _uses(name).items()}
        return [each for each in forms if all(each.ranks[x : x + 1] == rank for x, rank in ranks.items())]
    return forms


def _uses(user: str) -> dict[int, str]:
    """The operands of a user that are known to be other instructions."""
    slot_of(user)
    return {x: canonical(f"{user}.{x}") for x in _ARITIES if ("alias", f"{user}.{x}") in world.choices}


def _fit_widths(name: str, made: Structure, shape: Sizes) -> None:
    """A `bitcast-convert` between two widths adds or takes a last axis."""
    result, given = (type_of(each).split(lambda x: TYPES[x].bits) for each in (name, f"{name}.0"))
    narrow, wide = (shape, made.operands[0]) if result < given else (made.operands[0], shape)
    world.assume(
        equal_sizes(narrow, (*wide, *[max(result, given) // min(result, given)] * (result != given)))
    )


def structure(name: str) -> Structure:
    """Decides the form of an instruction, and assumes that it is well-formed."""
    _require_shapes()
    if ("structure", name) not in world.derived:
        uses = _uses(name) if is_user(name) else {}
        what = kind(name)
        if what not in ATTRIBUTES and what in ARITIES:
            raise NotRead(f"`{what}` is not modelled")
        world.assume(not parts(name) or what in _PARTS or what == "parameter")
        shape = _own_sizes(name) if uses else sizes(name)
        form = world.choose(("form", name), lambda: _forms(name, what, len(shape)))
        world.assume((form.kind, form.rank) == (what, len(shape)))
        world.derived["structure", name] = made = (_made if world.is_concrete else _remembered)(
            name, form, shape
        )
        world.assume(*made.facts)
        type_of(name).restrict(_types_of(opcode(name).possible))
        if what == "bitcast-convert":
            _fit_widths(name, made, shape)
        for slot, used in uses.items():
            _share_shapes(f"{name}.{slot}", used)
    return world.derived["structure", name]


def _share_shapes(a: str, b: str) -> None:
    world.assume(parts(a) == parts(b), equal_sizes(sizes(a), sizes(b)))
    type_of(a).join(type_of(b))
    layout(a).join(layout(b))


def _flat(attributes: dict[str, Any]) -> list[Any]:
    return [x for each in attributes.values() for x in (each if isinstance(each, tuple) else [each])]


def _share_values(a: tuple[Any, ...], b: tuple[Any, ...]) -> None:
    if not (a[0] == b[0] == "value") or any(isinstance(each[1], str) for each in (a, b)):
        raise NotRead("it asks whether two constants that it has read are one instruction")
    world.assume(a[1] == b[1])


def unify(a: str, b: str) -> None:
    """Makes two instructions one. Raises DeadEnd if what is known of them does not allow that."""
    if (a := canonical(a)) == (b := canonical(b)):
        return
    world.assume(
        a not in ancestors(b), b not in ancestors(a), ("apart", *sorted((a, b))) not in world.choices
    )
    for first, second in ((a, b), (b, a)):
        # The shapes are shared when the user's form is decided, which most code never needs.
        is_late = (
            is_user(user := parsed(first)[0]) and ("form", user) not in world.choices and "^" not in second
        )
        if is_late and len(opcode(first).possible) == len(OPCODES):
            world.choices["alias", first] = second
            return
    is_open = {each: "parameter" in opcode(each).possible for each in (a, b)}
    a, b = sorted(
        (a, b), key=lambda each: (is_open[each], ("content", each) not in world.choices, len(each), each)
    )
    _share_shapes(a, b)
    opcode(a).join(opcode(b))
    if not is_open[b] and opcode(a).possible == ("constant",):
        contents = {found for each in (a, b) if (found := world.choices.get(("content", each)))}
        if len(contents) > 1:
            _share_values(*contents)
    elif not is_open[b] and kind(a) in (*ATTRIBUTES, "part", *(f"elementwise {n}" for n in (1, 2, 3))):
        one, other = structure(a), structure(b)
        world.assume(one.form == other.form, equal_sizes(_flat(one.attributes), _flat(other.attributes)))
        for slot in range(forced(arity(a))):
            unify(f"{a}.{slot}", f"{b}.{slot}")
    world.choices["alias", b] = a


def _is_other_user(user: str, other: str) -> bool:
    """Whether both are in the list of one instruction's users, which has none twice."""
    used = parsed(user)[0]
    return is_user(user) and (parsed(used)[:2] == (other, ".") or parsed(other)[:2] == (used, "^"))


def are_one(a: str, b: str) -> bool:
    if (a := canonical(a)) == (b := canonical(b)):
        return True
    key = "apart", *sorted((a, b))
    if (
        key in world.choices
        or a in ancestors(b)
        or b in ancestors(a)
        or _is_other_user(a, b)
        or _is_other_user(b, a)
    ):
        return False
    if world.limits.is_shapeless:
        # Even if they are one, a proof may take them for two values.
        if is_one := world.guess("whether two instructions are one", key):
            opcode(a).join(opcode(b))
        return is_one
    if world.pick(2, key):
        unify(a, b)
        return True
    world.choices[key] = True
    return False


def other_users(name: str) -> Lazy:
    """How many users an instruction has besides those through which it was reached."""
    return Lazy(("users", name), (0, 1) if parsed(name)[1] == "." else (0, 1, 2))
