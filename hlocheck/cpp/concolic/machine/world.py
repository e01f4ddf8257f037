"""What one run of the C++ has decided about its input.

A run repeats the answers of a *trail*, then finds its own.
"""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from hlocheck.prover.smt.indices import Oracle, linked
from hlocheck.prover.tensor.paths import DeadEnd
from hlocheck.semantics.tensors.algebra import Condition, Integer, Truth, conjuncts, negated, symbol

Chosen = TypeVar("Chosen")
Key = tuple[Any, ...]
Trail = tuple[int, ...]

# The answers to a condition. The first two are the sides of a fork.
_TRUE, _FALSE, _ALWAYS, _NEVER, _OPEN = range(5)


class NotRead(Exception):
    """Why the C++ cannot be followed any further."""


class Crash(Exception):
    """Why the C++ aborts, has undefined behaviour or returns an error."""

    @property
    def is_status(self) -> bool:
        """Whether it is an error that is returned, and so one that the caller may handle."""
        return str(self).startswith(("`Make", "`Convert", "`Infer", "`Replace", "`TF_RET", "`RET"))


class NeedsFork(Exception):
    """Code that was being run ahead of its condition did something that cannot be merged."""


@dataclass(frozen=True, eq=False)
class Knowledge:
    """Stands for every input that has these `choices` of structure, and whose sizes meet these `facts`."""

    choices: Mapping[Key, Any] = field(default_factory=dict)
    facts: tuple[Condition, ...] = ()

    def adding(self, choices: Mapping[Key, Any] | None = None, facts: Iterable[Truth] = ()) -> "Knowledge":
        """Raises DeadEnd if a fact is plainly false."""
        parts = [part for each in facts for part in conjuncts(each)]
        if any(each is False for each in parts):
            raise DeadEnd
        news = (each for each in parts if isinstance(each, Condition))
        return Knowledge({**self.choices, **(choices or {})}, tuple(dict.fromkeys([*self.facts, *news])))


@dataclass(frozen=True)
class Limits:
    """If it `is_plain`, a run takes the first of any alternatives of structure, and forks only on sizes.

    With `sizes` too, the run is on one concrete input. One that `is_coarse` saves forks by admitting more
    inputs than can take its path: a match may fail for no reason, and one opcode may stand for its kind.
    One that `is_shapeless` decides no rank, and answers the functions that are `guessed` both ways.
    """

    max_rank: int
    is_plain: bool = False
    sizes: Mapping[str, int] | None = None
    is_coarse: bool = False
    is_shapeless: bool = False
    guessed: frozenset[Any] = frozenset()


@dataclass(frozen=True)
class Fork:
    """After these `answers`, a run took the first of `count` alternatives. `label` says what it asked."""

    answers: Trail
    count: int
    label: Hashable
    steps_left: int = 0  # the statements of the handler that the run had yet to start


class World:
    """There is one, which `start` resets for each run."""

    def start(self, oracle: Oracle, limits: Limits) -> None:
        self.oracle, self.limits = oracle, limits
        self.adopt(Knowledge(), ())
        self.objects: dict[Hashable, Any] = {}  # what the models keep for the length of the run
        self.offset = self.moment = self.steps = self.steps_left = self.epoch = 0
        self.is_in_cpp = False  # false while the graphs of a run that has ended are read
        self.calls: list[int] = []  # the offsets of the statements that called the running function
        self.sites: list[int] = []  # the replacing calls that are under way
        self.notes: set[str] = set()  # what the run took for granted
        # While code runs ahead of its condition, this has the old value of each place that it wrote.
        self.undo: dict[Any, Any] | None = None

    def adopt(self, known: Knowledge, trail: Trail) -> None:
        """Goes on with other knowledge, along a new trail."""
        self._trail, self.answers, self.forks = trail, list[int](), list[Fork]()
        self.choices, self.facts = dict(known.choices), dict.fromkeys(known.facts)
        self.derived: dict[Key, Any] = {}
        self._implied: dict[Condition, bool] = {}

    @property
    def knowledge(self) -> Knowledge:
        return Knowledge(dict(self.choices), tuple(self.facts))

    @property
    def is_replaying(self) -> bool:
        return len(self.answers) < len(self._trail)

    @property
    def is_concrete(self) -> bool:
        return self.limits.sizes is not None

    def symbol(self, name: str) -> Integer:
        return symbol(name) if self.limits.sizes is None else self.limits.sizes.get(name, 1)

    def _fork(self, count: int, label: Hashable) -> int:
        if self.is_replaying:
            self.answers.append(self._trail[len(self.answers)])
        else:
            self.forks.append(Fork(tuple(self.answers), count, (self.offset, label), self.steps_left))
            self.answers.append(0)
        return self.answers[-1]

    def pick(self, count: int, label: Hashable = None) -> int:
        """Splits the run in this many. The first alternative should be the most ordinary."""
        if not count:
            raise DeadEnd
        if count == 1 or self.limits.is_plain:
            return 0
        if self.undo is not None:
            raise NeedsFork
        return self._fork(count, label)

    def choose(self, key: Key, options: Callable[[], Sequence[Chosen]]) -> Chosen:
        if key not in self.choices:
            self.choices[key] = (some := options())[self.pick(len(some), key)]
        return self.choices[key]

    def guess(self, what: str, question: Hashable = None) -> bool:
        """Answers what is not modelled, both ways. The same `question` gets the same answer again."""
        if self.is_concrete:
            raise NotRead(f"it depends on {what}")
        if ("guess", question) in self.choices:
            return self.choices["guess", question]
        if self.undo is not None:
            raise NeedsFork
        answer = bool(self._fork(2, None))
        if question is not None:
            self.choices["guess", question] = answer
        return answer

    def is_possible(self, condition: Truth) -> bool:
        """False is a proof. True may also mean that the solver gave up."""
        if not isinstance(condition, Condition):
            return condition
        return self.oracle.is_possible([*linked(self.facts, condition.names), condition])

    def _answer(self, condition: Condition) -> int:
        if self.is_replaying:
            answer = self._trail[len(self.answers)]
        elif not self.is_possible(condition):
            answer = _NEVER
        elif not self.is_possible(negated(condition)):
            answer = _ALWAYS
        elif self.undo is None:
            return self._fork(2, None)
        else:
            answer = _OPEN
        self.answers.append(answer)
        return answer

    def holds(self, condition: Truth) -> bool:
        if not isinstance(condition, Condition):
            return condition
        if condition in self.facts:
            return True
        if condition not in self._implied:
            if (answer := self._answer(condition)) == _OPEN:
                raise NeedsFork
            self._implied[condition] = answer in (_TRUE, _ALWAYS)
            if answer in (_TRUE, _FALSE):
                self.facts |= dict.fromkeys(conjuncts(negated(condition) if answer else condition))  # type: ignore[arg-type]
        return self._implied[condition]

    def assume(self, *facts: Truth) -> None:
        """Raises DeadEnd if no input is left."""
        parts = [each for fact in facts for each in conjuncts(fact) if each is not True]
        if any(each is False for each in parts):
            raise DeadEnd
        if news := [each for each in parts if isinstance(each, Condition) and each not in self.facts]:
            self.facts |= dict.fromkeys(news)
            names = frozenset[str]().union(*(each.names for each in news))
            if not self.is_replaying and not self.oracle.is_possible(linked(self.facts, names)):
                raise DeadEnd

    def require(self, condition: Truth, fault: str) -> None:
        if not self.holds(condition):
            raise Crash(fault)

    def forbid_running_ahead(self) -> None:
        """Whatever changes something other than a scalar calls this first."""
        if self.undo is not None:
            raise NeedsFork


world = World()
