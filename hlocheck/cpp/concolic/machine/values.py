"""The values of C++.

An integer is an `Integer`, a `bool` is a `Truth`, an enumerator is a text, and null is None.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import contains
from typing import Any, Self

from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.prover.tensor.paths import DeadEnd
from hlocheck.semantics.tensors.algebra import Integer, Polynomial, Truth

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")


class Value:
    """The base of all other values. Each operator that a subclass does not define is not read."""

    __slots__ = ()

    def _refuse(self, what: str) -> Any:
        raise NotRead(f"{what} is not modelled for a value of the kind `{type(self).__name__}`")

    def truth(self) -> Truth:
        return self._refuse("a test")

    def integer(self) -> Integer:
        return self._refuse("a conversion to an integer")

    def equals(self, other: Any) -> Truth:
        return self._refuse("`==`")

    def binary(self, operator: str, other: Any, is_right: bool) -> Any:
        return self._refuse(f"`{operator}`")

    def target(self) -> Any:
        """What `*` and `->` give.

        An owning pointer and a `StatusOr` are not told apart from what they hold.
        """
        return self

    def item(self, index: Any) -> Any:
        return self._refuse("`[]`")

    def member(self, name: str) -> Any:
        return self._refuse(f"the member `{name}`")

    def call(self, arguments: list[Any]) -> Any:
        return self._refuse("a call")

    def snapshot(self) -> Hashable:
        """Two runs in which a variable has the same snapshot go on alike."""
        return self


class Mutable(Value):
    """A value that references may share, and that initialising a variable copies."""

    __slots__ = ()

    def copy(self) -> Self:
        raise NotImplementedError

    def become(self, other: Self) -> None:
        vars(self).update(vars(other))


def copied(value: Any) -> Any:
    return value.copy() if isinstance(value, Mutable) else value


def snapshot(value: Any) -> Hashable:
    kind: Any = type(value)
    return value.snapshot() if isinstance(value, Value) else (kind, value)


class Unset(Value):
    def __init__(self, error: Exception) -> None:
        self.error = error


UNINITIALISED = Unset(NotRead("it reads a variable that has no value yet"))


class Place:
    """What an lvalue names. A value must be converted to its `type` before it is stored."""

    __slots__ = ()
    type: Any

    def peek(self) -> Any:
        raise NotImplementedError

    def put(self, value: Any) -> None:
        raise NotImplementedError

    def get(self) -> Any:
        if type(value := self.peek()) is Unset:
            raise value.error.with_traceback(None)
        return value

    def set(self, value: Any) -> None:
        old = self.peek()
        if isinstance(old, Mutable) and isinstance(old, type(value)):
            world.forbid_running_ahead()
            old.become(value)
            return
        if world.undo is not None and getattr(self, "epoch", -1) != world.epoch:
            world.undo.setdefault(self, old)
        self.put(value)


class Cell(Place):
    __slots__ = ("epoch", "type", "value")

    def __init__(self, value: Any, type_: Any = None, is_local: bool = False) -> None:
        self.value, self.type, self.epoch = value, type_, world.epoch if is_local else -1

    def peek(self) -> Any:
        return self.value

    def put(self, value: Any) -> None:
        self.value = value


class Item(Place):
    __slots__ = ("index", "items", "type")

    def __init__(self, items: list[Any], index: int, type_: Any = None) -> None:
        self.items, self.index, self.type = items, index, type_

    def __hash__(self) -> int:
        return hash((id(self.items), self.index))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Item) and self.items is other.items and self.index == other.index

    def peek(self) -> Any:
        if not 0 <= self.index < len(self.items):
            raise Crash(f"it takes element {self.index} of a list of {len(self.items)}")
        return self.items[self.index]

    def put(self, value: Any) -> None:
        self.items[self.index] = value


def read(value: Any) -> Any:
    return value.get() if isinstance(value, Place) else value


def at(items: Sequence[Any], index: int) -> Any:
    if not 0 <= index < len(items):
        raise Crash(f"it takes element {index} of a list of {len(items)}")
    return items[index]


@dataclass(frozen=True, eq=False, slots=True)
class Pointer(Value):
    place: Place

    def truth(self) -> Truth:
        return True

    def equals(self, other: Any) -> Truth:
        if other is not None and not isinstance(other, Pointer):
            return self._refuse("`==`")
        mine = self.place.peek()
        return bool(
            other
            and (self.place == other.place or (isinstance(mine, Mutable) and mine is other.place.peek()))
        )

    def target(self) -> Any:
        return self.place

    def snapshot(self) -> Hashable:
        return Pointer, snapshot(self.place.peek())


def pointer_to(value: Any) -> Pointer:
    return Pointer(value if isinstance(value, Place) else Cell(value))


@dataclass(frozen=True, eq=False, slots=True)
class Unsigned(Value):
    """An unsigned integer of 64 bits, such as a `size_t`. It makes the other operand unsigned too."""

    value: Integer

    def truth(self) -> Truth:
        return self.value != 0

    def integer(self) -> Integer:
        return self.value if world.holds(self.value < 1 << 63) else self.value - (1 << 64)

    def snapshot(self) -> Hashable:
        return Unsigned, self.value


@dataclass(frozen=True, slots=True)
class Opaque(Value):
    """A value that is not modelled, and cannot change the graph. Any test of it is answered both ways.

    Its `term` says how it was computed from the input, if that is known. Two with one term are equal.
    """

    what: str
    term: Hashable = None

    def derived(self, operator: str, *operands: Any) -> "Opaque":
        """The result of an operator on numbers, or on values like this one."""
        is_known = all(
            x.term is not None
            if isinstance(x, Opaque)
            else isinstance(x, int | float | Polynomial | Unsigned)
            for x in operands
        )
        return Opaque(self.what, (operator, *map(snapshot, operands)) if is_known else None)

    def truth(self) -> Truth:
        return world.guess(self.what, self.term)

    def integer(self) -> Integer:
        raise NotRead(f"it depends on {self.what}")

    def equals(self, other: Any) -> Truth:
        return self.binary("==", other, False)

    def binary(self, operator: str, other: Any, is_right: bool) -> Any:
        result = self.derived(operator, *((other, self) if is_right else (self, other)))
        return result.truth() if operator in COMPARISONS else result


@dataclass(frozen=True, slots=True)
class Token(Value):
    """A value with no state, such as a status that is OK."""

    name: str

    def equals(self, other: Any) -> Truth:
        return self is other if isinstance(other, Token) else self._refuse("`==`")


@dataclass(frozen=True, slots=True)
class Failed(Value):
    """A status that is an error, in a variable that the code may test."""

    message: str


def unless_failed(value: Any) -> Any:
    """Raises the error of a status that the code passes on."""
    if isinstance(held := value.peek() if isinstance(value, Place) else value, Failed):
        raise Crash(held.message)
    return value


OK, NULLOPT, IGNORE = Token("ok"), Token("nullopt"), Token("ignore")


def _is_worth_remembering(values: tuple[Any, ...]) -> bool:
    """Lists of numbers are short, and a cache would take `(0, 1)` for `(False, True)`."""
    return isinstance(values[0], str)


@lru_cache(1 << 14)
def _among(values: tuple[Any, ...], allowed: Collection[Any]) -> tuple[Any, ...]:
    return tuple(each for each in values if each in allowed)


@lru_cache(1 << 14)
def _groups(values: tuple[Any, ...], classify: Any) -> tuple[tuple[Any, ...], ...]:
    groups: dict[Hashable, list[Any]] = {}
    for each in values:
        groups.setdefault(classify(each), []).append(each)
    return tuple(map(tuple, groups.values()))


@dataclass(frozen=True, slots=True)
class Pure:
    """Marks a function that depends only on its arguments, so that a split by it can be remembered."""

    function: Callable[..., Any]
    argument: Hashable = None

    def __call__(self, value: Any) -> Any:
        return self.function(value) if self.argument is None else self.function(self.argument, value)


class Lazy(Value):
    """One of finitely many values, such as an opcode. It is narrowed only as far as the code asks.

    The `domain` has the most ordinary values first.
    """

    __slots__ = ("domain", "key")

    def __init__(self, key: Hashable, domain: tuple[Any, ...]) -> None:
        self.key, self.domain = key, domain

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lazy) and self.key == other.key

    @property
    def leader(self) -> "Lazy":
        """The one that stands for all that are known to equal this."""
        link = world.choices.get(("is", self.key))
        return link.leader if link else self

    @property
    def possible(self) -> tuple[Any, ...]:
        leader = self.leader
        return world.choices.get(("in", leader.key), leader.domain)

    def restrict(self, values: Iterable[Any]) -> None:
        allowed = values if isinstance(values, frozenset | tuple) else frozenset(values)
        before = self.possible
        if not (kept := (_among if _is_worth_remembering(before) else _among.__wrapped__)(before, allowed)):
            raise DeadEnd
        if len(kept) < len(before):
            world.choices["in", self.leader.key] = kept
            self.leader.narrowed(kept)

    def narrowed(self, kept: tuple[Any, ...]) -> None:
        for other in world.choices.get(("not", self.key), ()) if len(kept) == 1 else ():
            other.restrict(each for each in other.possible if each != kept[0])

    def among(self, groups: Sequence[tuple[Any, ...]]) -> tuple[Any, ...]:
        """Forks into groups of values, and returns the one that this run takes."""
        group = groups[world.pick(len(groups), self.key)]
        self.restrict(group)
        return group

    def split(self, classify: Any) -> Any:
        """Forks on what a function gives for the value, and returns that."""
        if len(possible := self.possible) == 1:
            return classify(possible[0])
        is_remembered = isinstance(classify, Pure) and _is_worth_remembering(possible)
        groups = (_groups if is_remembered else _groups.__wrapped__)(possible, classify)
        return classify(self.among(groups)[0] if len(groups) > 1 else possible[0])

    def insist(self, values: tuple[Any, ...]) -> None:
        """Like a test for these values, but with no fork for its failure."""
        self.restrict(values)

    def value(self) -> Any:
        return self.split(lambda each: each)

    def join(self, other: "Lazy") -> None:
        mine, theirs = self.leader, other.leader
        if mine != theirs:
            unlike = world.choices.get(("not", theirs.key), ())
            world.assume(all(each.leader != mine for each in unlike))
            mine.restrict(theirs.possible)
            theirs.restrict(mine.possible)
            world.choices["is", theirs.key] = mine
            if unlike:
                world.choices["not", mine.key] = (*world.choices.get(("not", mine.key), ()), *unlike)

    def equals(self, other: Any) -> Truth:
        if not isinstance(other, Lazy):
            return other in self.possible and self.split(Pure(contains, (other,)))
        mine, theirs = self.leader, other.leader
        for a, b in ((mine, theirs), (theirs, mine)):
            if len(b.possible) == 1:
                return a.equals(b.possible[0])
        if mine == theirs:
            return True
        unlike = world.choices.get(("not", mine.key), ())
        if set(mine.possible).isdisjoint(theirs.possible) or any(each.leader == theirs for each in unlike):
            return False
        if world.pick(2, (mine.key, theirs.key)) == 0:
            mine.join(theirs)
            return True
        for a, b in ((mine, theirs), (theirs, mine)):
            world.choices["not", a.key] = (*world.choices.get(("not", a.key), ()), b)
        return False

    def truth(self) -> Truth:
        return self.split(bool) if isinstance(self.domain[0], int) else self._refuse("a test")

    def integer(self) -> Integer:
        return int(self.value()) if isinstance(self.domain[0], int) else self._refuse("arithmetic")


def forced(value: Any) -> Any:
    return value.value() if isinstance(value, Lazy) else value


def classified(value: Any, classify: Any) -> Any:
    """Applies a function to a value that may be lazy, with no more forks than it has results."""
    return value.split(classify) if isinstance(value, Lazy) else classify(value)
