"""Follows the paths through one statement of a handler, and joins them for the next.

Paths would multiply from one rewrite to the next. So those that pass a statement without changing anything
are *joined* there, and go on as one that knows only what they all knew. That admits more inputs than can
come so far, which is right for a proof. A fault that is found this way must be found again without joins.
"""

import re
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import filterfalse

from hlocheck.cpp.concolic.exploring import Paths
from hlocheck.cpp.concolic.machine.world import Knowledge, Limits
from hlocheck.cpp.concolic.runs import CHOOSING, FORGOTTEN, Ending, Handler, Outcome, Start
from hlocheck.semantics.tensors.algebra import Condition, both, either

_MOST_ALTERNATIVES_KEPT = 4
# The ways to write to the variable `x`: by its address, an assignment, a method or an algorithm.
_WRITE = (
    rb"(?<!&)&%(x)b\b(?!->)|(?<![\w.>])%(x)b\s*(\[[^]]*\]\s*)?([-+*/|&]?=(?!=)|\+\+|--|\.(?!(size|empty|dimensions|begin|end)\b))"
    rb"|(\+\+|--)%(x)b\b|(swap|sort|reverse|iota|fill|erase\w*)\([^;]*\b%(x)b\b"
)
_ROOT_STRUCTURE = (("rank", "r"), ("form", "r"), ("parts", "r"))


def common(knowledges: Sequence[Knowledge]) -> Knowledge:
    """Returns knowledge that holds of each input that any of these stands for."""
    first, *rest = knowledges
    choices = {}
    for key, value in first.choices.items():
        if all(key in each.choices for each in rest):
            values = dict.fromkeys([value, *(each.choices[key] for each in rest)])
            if key[0] == "in" and len(values) > 1:
                choices[key] = _union(list(values))
            elif len(values) == 1:
                choices[key] = value
    shared = set(first.facts).intersection(*(each.facts for each in rest))
    facts = [each for each in first.facts if each in shared]
    alternatives = {frozenset(each.facts) - shared for each in knowledges}
    if all(alternatives) and len(alternatives) <= _MOST_ALTERNATIVES_KEPT:
        ordered = sorted(
            (sorted(each, key=_digest) for each in alternatives), key=lambda x: [*map(_digest, x)]
        )
        facts += [each for each in [either(*(both(*x) for x in ordered))] if isinstance(each, Condition)]
    return Knowledge(choices, tuple(facts))


def _digest(condition: Condition) -> int:
    return condition.digest


def _union(domains: list[tuple[Hashable, ...]]) -> tuple[Hashable, ...]:
    """The largest domain has the most ordinary values first."""
    return tuple(dict.fromkeys(each for domain in sorted(domains, key=len, reverse=True) for each in domain))


def is_read_from(handler: Handler, name: str, number: int) -> bool:
    """Whether the next use of a variable, from this statement on, looks like a read."""
    rest = handler.text_of(handler.steps[number:])
    use = re.search(rb"(?<![\w.>:])(?<!&)(&?)%b\b(\s*=(?!=))?" % re.escape(name).encode(), rest)
    return bool(use and not use[1] and not use[2])


def is_written_in(code: bytes, name: str) -> bool:
    return bool(re.search(_WRITE % {b"x": name.encode()}, code))


def differing(*variables: Mapping[str, Hashable]) -> set[str]:
    """Snapshots are compared by their hashes, since `==` on sizes gives a condition."""
    return {key for key in variables[-1] if len({each.get(key) for each in variables}) > 1}


class Stage:
    """`ended` has the paths that did not come through, until they are accounted for.

    No join drops a variable that is `needed`. Whether others are read later is guessed from the text, and a
    wrong guess raises Forgotten.
    """

    def __init__(self, handler: Handler, limits: Limits, number: int, needed: set[str]) -> None:
        self.number, self.ended, self.notes = number, deque[Outcome](), set[str]()
        self.limits = limits = replace(limits, is_coarse=True)
        self.paths = Paths(lambda start: handler.run(start, limits, number + 1))
        self.starts: list[Start] = []  # those that are new since paths were last handed on
        self.is_shared = True  # as each of its starts is
        self._held: list[Start] = []  # those from which some path that comes through may not be known
        self._paused, self._unread, self._let_through = list[Outcome](), set[object](), set[object]()
        step = handler.steps[number] if number != CHOOSING else None
        code = handler.text_of([step] if step else [])
        names, earlier = handler.variables_before(number + 1), handler.variables_before(max(number, 0))
        self.declares = bool(step and step.declares)
        self._kept = {
            key for name, key in names.items() if key in needed or is_read_from(handler, name, number + 1)
        }
        self._written = {
            key for name, key in names.items() if name not in earlier or is_written_in(code, name)
        }
        # Inputs may then go on to the next statement before their paths through this one are known.
        self.keeps_to_itself = bool(step) and self._kept.isdisjoint(self._written)

    def add(self, start: Start) -> None:
        self.starts.append(start)
        self.is_shared &= start.is_shared
        self.paths.add(start)

    @property
    def is_whole(self) -> bool:
        """Whether each of its paths has been read to the end."""
        return self.paths.is_finished and not self._unread

    def _is_open(self, start: Start) -> bool:
        return self.paths.is_waiting(start.identity) or start.identity in self._unread

    @property
    def holds_inputs_back(self) -> bool:
        """Whether some input that comes through may not have been handed on."""
        return bool(self._paused or self.starts) or any(map(self._is_open, self._held))

    def _is_let_through(self, outcome: Outcome) -> bool:
        is_plain = outcome.start.identity in self._let_through and not outcome.has_changes
        return is_plain and differing(outcome.start.variables, outcome.variables) <= self._written

    def take(self, outcome: Outcome) -> None:
        if outcome.ending is Ending.PAUSED:
            self.notes |= outcome.notes
            self._paused += [outcome] * (not self._is_let_through(outcome))
        elif outcome.ending not in (Ending.NO_INPUT, Ending.NOTHING):
            self._unread |= {outcome.start.identity} if outcome.ending is Ending.NOT_READ else set()
            self.ended.append(outcome)

    def _passing(self, start: Start, sample: Outcome | None) -> Outcome | None:
        """Stands for each path from a start that comes through. A `sample` one declares its variables."""
        if not self.keeps_to_itself or start.has_changes or (self.declares and not sample):
            return None
        self._let_through.add(start.identity)
        variables = {**start.variables, **dict.fromkeys(self._written, FORGOTTEN)}
        trail = sample.trail if sample else ()
        return Outcome(Ending.PAUSED, start, start.knowledge, trail, [], set(), variables=variables)

    def _joined(self, group: list[Outcome]) -> Start:
        first = min(group, key=lambda each: len(each.trail))
        start, dropped = first.start, differing(*(each.variables for each in group))
        changed = differing(start.variables, first.variables) - dropped if self.number != CHOOSING else set()
        is_repeated = self.declares or first.has_changes or not self._kept.isdisjoint(changed)
        return Start(
            common([each.knowledge for each in group]) if group[1:] else first.knowledge,
            number=self.number + 1,
            earlier=(*start.earlier, replace(start, trail=first.trail)) if is_repeated else start.earlier,
            variables=first.variables
            | dict.fromkeys(dropped if is_repeated else dropped | changed, FORGOTTEN),
            has_changes=first.has_changes,
            is_shared=start.is_shared,
        )

    def handed_on(self) -> Iterator[Start]:
        """Yields the starts of the next statement that the paths so far give."""
        samples = {each.start.identity: each for each in reversed(self._paused) if not each.has_changes}
        starts = filter(self._is_open, (*self._held, *self.starts))
        passing = {each: self._passing(each, samples.get(each.identity)) for each in starts}
        paused = [*filter(None, passing.values()), *filterfalse(self._is_let_through, self._paused)]
        self._held, self.starts, self._paused = [x for x, y in passing.items() if not y], [], []
        groups: dict[Hashable, list[Outcome]] = {}
        for each in paused:
            root = tuple(map(each.knowledge.choices.get, _ROOT_STRUCTURE))
            key = root, each.start.is_shared, *map(each.variables.get, self._kept)
            groups.setdefault(each if each.has_changes else key, []).append(each)
        return map(self._joined, groups.values())
