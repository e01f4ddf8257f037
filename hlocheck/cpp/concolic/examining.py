"""Shares a handler's time among its statements, so that as many as can be are examined in full."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

from hlocheck.cpp.concolic.accounts import USUAL, Account
from hlocheck.cpp.concolic.exploring import precise_paths
from hlocheck.cpp.concolic.machine.world import Knowledge, NotRead
from hlocheck.cpp.concolic.runs import CHOOSING, Ending, Forgotten, Outcome, Start
from hlocheck.cpp.concolic.shapeless import GivenUp, shapeless_proof
from hlocheck.cpp.concolic.source import Source
from hlocheck.cpp.concolic.stages import Stage
from hlocheck.options import Options

# Before anything is judged, each statement gets so many runs to tell which inputs come through it.
_FIRST_RUNS, _FIRST_RUNS_A_START, _RUNS_FOR_A_SAMPLE = 100, 8, 4
_SHARE_OF_FIRST_RUNS, _SHARE_IF_OTHERS_WAIT = 0.1, 0.4  # of the time that is left
_SHARE_OF_A_FAIR_TRY = 0.06  # of all the time
_SECONDS_A_TURN = 0.5
_SHARE_OF_A_SUSPECT = 0.04  # at each rank
_SHARE_WITHOUT_SHAPES, _SHARE_OF_EXAMPLES, _RANK_OF_EXAMPLES = 0.8, 0.06, 2
_LONGEST_USUAL_PATH = 0.3  # in seconds. A slower one proves a law or finds an example, which is done once.


@dataclass(eq=False)
class Work:
    """A statement, with the `sites` that it may reach and the time that its `paths` have taken so far."""

    stage: Stage
    sites: set[int]
    seconds: float = 0
    usual_seconds: float = 0
    paths: int = 0
    postponed: list[Outcome] = field(default_factory=list)  # until its other paths have been run
    is_stuck: bool = False  # some paths are due, but there was no room to keep them

    @property
    def is_finished(self) -> bool:
        return self.stage.paths.is_finished and not self.stage.ended and not self.postponed

    @property
    def seconds_to_finish(self) -> float:
        """This is mostly too low, since the paths that are due will fork."""
        return (
            (self.stage.paths.due + len(self.stage.ended) + len(self.postponed))
            * self.usual_seconds
            / (self.paths or 1)
        )


class Examination(Account):
    def __init__(
        self, source: Source, name: str, options: Options, has_values: Callable[[int], bool]
    ) -> None:
        super().__init__(source, name, options, has_values)
        self.missed: set[int] = set()  # the statements that the last run did not examine in full
        self.is_shared = False  # as for a `Start`
        self._needed: set[str] = set()
        self._fair_try = 0.0
        self._work: Work | None = None  # the one whose turn it is
        self._long: set[int] = set()  # the statements whose first runs did not finish them at some rank

    def needs(self, start: Start) -> bool:
        """Whether the paths from this start are to be followed."""
        return True

    def is_of_interest(self, stage: Stage) -> bool:
        """If not, it is run only to tell which inputs come through it."""
        return True

    def ran(self, outcome: Outcome, stage: Stage) -> None:
        stage.take(outcome)

    def postpones(self, outcome: Outcome) -> bool:
        """One whose operands seem to be rewritten first is slow to prove, and will show no error."""
        work = self._work
        if not work or work.stage.paths.is_finished or self._operands.survivors(outcome)[0]:
            return False
        work.postponed.append(outcome)
        return True

    def is_done(self, work: Work) -> bool:
        return work.is_finished

    def is_wanted(self, work: Work) -> bool:
        """After a fair try, a statement gets more time only if finishing it may still decide a site."""
        has_hope = not work.sites or any(not (x.gaps or x.error) for x in map(self.tally, work.sites))
        is_useful = has_hope or work.stage.holds_inputs_back
        return work.seconds < self._fair_try or (is_useful and work.seconds_to_finish < self.seconds_left)

    def _span(self, number: int) -> tuple[int, int]:
        step = self.handler.steps[number]
        return (step.start, step.end) if number != CHOOSING else (0, 0)

    def _first_runs(self, stage: Stage) -> None:
        count = _FIRST_RUNS + _FIRST_RUNS_A_START * len(stage.starts) if stage.keeps_to_itself else None
        if count and stage.number in self._long and not self.is_of_interest(stage):
            count = _RUNS_FOR_A_SAMPLE * len(stage.starts) * stage.declares
        share = _SHARE_OF_FIRST_RUNS if stage.keeps_to_itself else _SHARE_IF_OTHERS_WAIT
        end = self.seconds_left * (1 - share)
        for outcome in islice(stage.paths.with_dead_ends(), count):
            self.ran(outcome, stage)
            if self.seconds_left < end:
                break
        self._long |= set() if stage.paths.is_finished else {stage.number}

    def _turn(self, work: Work) -> None:
        stage, end = work.stage, min(time.monotonic() + _SECONDS_A_TURN, self._deadline)
        outcomes, self._work = stage.paths.with_dead_ends(), work
        while (started := time.monotonic()) < end and not work.is_finished and not work.is_stuck:
            if stage.paths.is_finished:
                stage.ended += work.postponed
                work.postponed.clear()
            if not stage.ended:
                if outcome := next(outcomes, None):
                    self.ran(outcome, stage)
                work.is_stuck = not outcome
            if stage.ended:
                self.take(stage.ended.popleft(), stage.number)
            seconds = time.monotonic() - started
            work.seconds, work.paths = work.seconds + seconds, work.paths + 1
            work.usual_seconds += min(seconds, _LONGEST_USUAL_PATH)

    def _hand_on(self, stages: list[Stage]) -> None:
        """Takes what has come through the first of these statements on to the last."""
        for stage, following in zip(stages, [*stages[1:], None], strict=True):
            if stage.starts:
                self._first_runs(stage)
            for start in stage.handed_on():
                if following and self.needs(start):
                    following.add(start)

    def priority(self, work: Work) -> tuple[bool, float]:
        is_trying = work.seconds < self._fair_try
        return not is_trying, work.seconds if is_trying else work.seconds_to_finish

    def _explored(self) -> list[Work]:
        numbers = range(CHOOSING, len(self.handler.steps))
        stages = [Stage(self.handler, self.limits, each, self._needed) for each in numbers]
        works = [Work(each, self.sites_between(*self._span(each.number))) for each in stages]
        stages[0].add(Start(Knowledge(), is_shared=self.is_shared))
        self._hand_on(stages)
        while self.seconds_left > 0:
            wanted = (x for x in works if not (x.is_finished or x.is_stuck) and self.is_wanted(x))
            if not (work := min(wanted, key=self.priority, default=None)):
                break
            self._turn(work)
            if work.stage.paths.is_finished or not self.is_wanted(work):
                self._hand_on(stages[works.index(work) :])
        return works

    def _unfinished_sites(self, works: list[Work]) -> set[int]:
        """Also records the statements that were missed, and what the later ones take for granted."""
        unfinished, notes, is_lost = set[int](), set[str](), False
        for work in works:
            stage = work.stage
            for each in work.sites & self.tallies.keys():
                self.tally(each).notes |= notes
            if is_lost or not self.is_done(work):
                self.missed.add(stage.number)
                unfinished |= work.sites
            is_lost |= stage.holds_inputs_back
            notes |= stage.notes
            if not (stage.is_whole or is_lost):
                line = self.line_of(self._span(stage.number)[0])
                notes.add(
                    f"Line {line} was not followed in full, and is taken to change nothing unless it returns."
                )
        return unfinished

    def _seek_an_error(self, suspect: Knowledge, rank: int, seconds: float) -> None:
        """Tries some inputs ahead of their turn. Only what it finds is kept."""
        self.begin(rank, seconds, seconds)
        for outcome in precise_paths(self.handler, suspect, replace(self.limits, is_coarse=True)):
            if self.seconds_left < 0 or any(each.error for each in self.tallies.values()):
                break
            if outcome.rewrite and (outcome.sites or outcome.ending is Ending.CRASH):
                self.take(outcome, 0)
        self.begin(rank, 0, 0)

    def prove_without_shapes(self, max_rank: int, seconds: float) -> bool:
        """If it succeeds, a few runs with shapes follow, since only those give examples and warnings."""
        if not self.handler.is_a_whole_pass:
            return False
        try:
            paths = shapeless_proof(self.handler, self._judge, max_rank, seconds * _SHARE_WITHOUT_SHAPES)
        except GivenUp as failure:
            if failure.suspect:
                for rank in range(1, max_rank + 1):
                    self._seek_an_error(failure.suspect, rank, seconds * _SHARE_OF_A_SUSPECT)
            return False
        self.run(min(max_rank, _RANK_OF_EXAMPLES), seconds * _SHARE_OF_EXAMPLES)
        function, self.missed = self.handler.function, set()
        for each in {*self.sites_between(function.start, function.end), *self.tallies}:
            tally = self.tally(each)
            tally.paths, tally.gaps, tally.max_rank = 0, {}, max_rank
        for path in paths:
            if (counted := self.counted(path.outcome)) and path.proof.verdict:
                counted.add(path.proof, path.outcome)
                counted.notes |= {USUAL} if path.is_usual else set()
        return True

    def run(self, max_rank: int, seconds: float, patience: float | None = None) -> None:
        """Examines the handler on graphs up to this rank. Lower ranks come first, if at all."""
        function, deadline = self.handler.function, time.monotonic() + seconds
        sites = self.sites_between(function.start, function.end)
        earlier, self._fair_try = (
            {at: each.gaps for at, each in self.tallies.items()},
            seconds * _SHARE_OF_A_FAIR_TRY,
        )
        while True:
            self.begin(
                max_rank, deadline - time.monotonic(), self._fair_try if patience is None else patience
            )
            try:
                self.missed = set()
                unfinished = self._unfinished_sites(self._explored())
                break
            except Forgotten as error:
                if error.args[0] in self._needed:
                    unfinished, self.missed = sites, set(range(CHOOSING, len(self.handler.steps)))
                    break
                self._needed.add(error.args[0])
            except NotRead as error:
                for each in sites or {self._unit.origin(function.start)}:
                    self.tally(each).gaps[str(error)] = None
                return
        # A rank has the inputs of all lower ones, so where it is finished it alone has the say.
        for each in earlier.keys() - (sites - unfinished):
            self.tally(each).gaps |= earlier[each]
        for each in sites - unfinished:
            self.tally(each).max_rank = max_rank
        for each in unfinished:
            self.tally(each)
