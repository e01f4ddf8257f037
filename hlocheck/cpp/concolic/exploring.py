"""Follows every path from some starts, by running the code again with one answer changed."""

import heapq
import random
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace

from hlocheck.cpp.concolic.machine.world import Fork, Knowledge, Limits
from hlocheck.cpp.concolic.runs import Ending, Handler, Outcome, Start

_MOST_DEAD_ENDS = 2000
_FORKS_IN_ORDER, _COST_OF_A_STEP = 200, 3
# These bound the memory of the forks that wait. So many could not be run in time in any case.
_MOST_WAITING, _ALWAYS_KEPT = 100_000, 1


def _tie_breakers() -> Iterator[float]:
    """The first forks are the most ordinary. Among many, a fault is met sooner in a random order."""
    yield from range(_FORKS_IN_ORDER)
    draw = random.Random(0)
    while True:
        yield _FORKS_IN_ORDER + draw.random()


class Paths:
    """Iterates over the outcomes from some starts, the least tried forks first.

    It may be left and taken up again.
    """

    def __init__(self, run: Callable[[Start], Outcome], starts: Iterable[Start] = ()) -> None:
        self._run, self._tried, self._order = run, Counter[Hashable](), _tie_breakers()
        # An entry ends with its start, and with the fork and the alternative that it is to take, if any.
        self._waiting: list[tuple[int, float, Start, Fork | None, int]] = []
        self._left, self.due = Counter[object](), 0  # the runs that are still due, by start and in all
        for each in starts:
            self.add(each)

    @property
    def is_finished(self) -> bool:
        return not self.due

    def is_waiting(self, identity: object) -> bool:
        """Whether some path from a start with this identity has not been run."""
        return self._left[identity] > 0

    def _count(self, start: Start, runs: int) -> None:
        self._left[start.identity] += runs
        self.due += runs

    def add(self, start: Start) -> None:
        self._count(start, 1)
        heapq.heappush(self._waiting, (-1, next(self._order), start, None, 0))

    def _cost(self, fork: Fork, at: int) -> int:
        """A fork in a later statement goes first, since its run has got past the earlier rewrites."""
        return self._tried[fork.label, at] + _COST_OF_A_STEP * fork.steps_left

    def _add_fork(self, start: Start, fork: Fork) -> None:
        """What there is no room for stays due, so these paths are never finished."""
        self._count(start, fork.count - 1)
        room = max(_MOST_WAITING - len(self._waiting), _ALWAYS_KEPT)
        for at in range(min(fork.count - 1, room), 0, -1):
            heapq.heappush(self._waiting, (self._cost(fork, at), next(self._order), start, fork, at))

    def with_dead_ends(self) -> Iterator[Outcome]:
        """Yields the runs that have no input too, so that the caller can keep to its time."""
        while self._waiting:
            count, _, start, fork, at = heapq.heappop(self._waiting)
            if fork and self._cost(fork, at) - count > self._tried[fork.label, at] // 2 + 1:
                heapq.heappush(self._waiting, (self._cost(fork, at), next(self._order), start, fork, at))
                continue
            self._tried[fork and fork.label, at] += 1
            outcome = self._run(replace(start, trail=(*fork.answers, at)) if fork else start)
            self._count(start, -1)
            for each in outcome.forks:
                self._add_fork(start, each)
            yield outcome

    def __iter__(self) -> Iterator[Outcome]:
        dead_ends = 0
        for outcome in self.with_dead_ends():
            if outcome.ending is not Ending.NO_INPUT:
                yield outcome
            elif (dead_ends := dead_ends + 1) > _MOST_DEAD_ENDS:
                return


def precise_paths(
    handler: Handler, known: Knowledge, limits: Limits, stop: int | None = None, root: str = "r"
) -> Paths:
    """The paths of the inputs that some knowledge stands for, with no joins."""
    return Paths(lambda start: handler.run(start, limits, stop, root), [Start(known)])
