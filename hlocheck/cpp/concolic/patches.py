"""Examines what a patch changes in one handler.

Both versions of each changed statement are run from the same state. Only the inputs for which they differ
are judged, there and in the statements that follow.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from hlocheck.cpp.concolic.accounts import Tally
from hlocheck.cpp.concolic.counterparts import Counterpart, Pairing
from hlocheck.cpp.concolic.examining import Examination, Work
from hlocheck.cpp.concolic.exploring import Paths, precise_paths
from hlocheck.cpp.concolic.machine.world import Knowledge, NotRead
from hlocheck.cpp.concolic.ranks import examined_lines
from hlocheck.cpp.concolic.runs import CHOOSING, Ending, Outcome, Start
from hlocheck.cpp.concolic.stages import Stage
from hlocheck.cpp.concolic.versions import Version, version_of
from hlocheck.cpp.concolic.witnesses import Witness
from hlocheck.ir.kinds import IDEAL_KINDS, Level, Verdict
from hlocheck.options import MAX_RANK, Options
from hlocheck.prover.recheck import judged_again
from hlocheck.results.backends import gained
from hlocheck.results.sites import ChangedSource, ExaminedPatch

_MOST_OLD_PATHS = 200
_SHARE_OF_PATIENCE = 0.3  # of a rank's time, for the paths of one site that are not proved
_SHARE_WITHOUT_HOPE = 0.3  # of all the time, for seeking an error once a lower rank has a gap
_SHARE_OF_HIGHER_RANKS = 0.5  # of all the time
_WEIGHT_OF_UNCHANGED_CODE = 3  # it gets this many times less time than changed code


def _is_narrower(known: Knowledge, other: Knowledge) -> bool:
    has_choice = any(other.choices.get(key) is not value for key, value in known.choices.items())
    return has_choice or len(known.facts) > len(other.facts)


class _Audit(Examination):
    def __init__(self, old: Version, new: Version, name: str, options: Options, new_only: bool) -> None:
        super().__init__(new.source, name, options, lambda _: True)
        self._versions, self._options, self._new_only = (old, new), options, new_only
        self._old, self._counterparts = old.source.handlers.get(name), dict[int, Counterpart]()
        self._unread: dict[int, str] = {}  # why an unchanged statement was not read, by its number
        self.doubts: dict[int, str] = {}  # by line
        if self._old:
            self._counterparts = Pairing(self._old, self.handler, old.is_changed, new.is_changed).counterparts
            before, after = self._old.defaults, self.handler.defaults
            self._switched = {(x, x in after.switched_on) for x in before.switched_on ^ after.switched_on}
            self._switched |= gained(before.backends, after.backends, (before.switched_on, after.switched_on))
            self.is_shared = True

    @property
    def has_new_error(self) -> bool:
        errors = (x for each in self.tallies.values() if each.error for x in each.error.result.findings)
        return any(not (self._new_only and x.preexisting) for x in errors if x.level is Level.ERROR)

    @property
    def has_unseen_code(self) -> bool:
        return any(each.has_unseen_code(self.handler.function.name) for each in self._versions)

    def needs(self, start: Start) -> bool:
        return not start.is_shared or start.number <= max(self._counterparts, default=CHOOSING)

    def is_of_interest(self, stage: Stage) -> bool:
        return not stage.is_shared or stage.number in self._counterparts

    def is_done(self, work: Work) -> bool:
        return work.is_finished or not self.is_of_interest(work.stage)

    def is_wanted(self, work: Work) -> bool:
        return not self.has_new_error and (self.is_of_interest(work.stage) or work.stage.holds_inputs_back)

    def priority(self, work: Work) -> tuple[bool, float]:
        is_changed = work.stage.number in self._counterparts
        return False, work.seconds * (1 if is_changed else _WEIGHT_OF_UNCHANGED_CODE)

    def _sets_a_switched_option(self, known: Knowledge) -> bool:
        """Whether an option has its new default, or a value that is new to a back end.

        The old code did not run so for some users.
        """
        return any(known.choices.get(("option", name)) is value for name, value in self._switched)

    def _differences(self, new: Outcome, stage: Stage, counterpart: Counterpart) -> Iterator[Start]:
        """Yields starts that stand for the inputs of a path for which the old code does something else."""
        start = replace(new.start, knowledge=new.knowledge, trail=(), identity=object())
        paths = Paths(
            lambda x: self.handler.run(x, stage.limits, stage.number + 1, instead=counterpart.stretch),
            [start],
        )
        olds = list(islice(paths, _MOST_OLD_PATHS))
        if new.ending is Ending.NOTHING:
            return
        differences = [(each.knowledge, counterpart.difference(new, each)) for each in olds]
        is_all = all(each is True for _, each in differences)
        if not paths.is_finished or is_all or self._sets_a_switched_option(new.knowledge):
            yield replace(start, is_shared=False)
            return
        stage.take(new)
        for known, difference in (each for each in differences if self.handler.allows(*each)):
            if _is_narrower(known, new.knowledge):
                # The old run has asked more, so a coarse new run may now take another path.
                yield replace(start, knowledge=known)
            else:
                yield replace(start, knowledge=known.adding(facts=[difference]), is_shared=False)

    def ran(self, outcome: Outcome, stage: Stage) -> None:
        counterpart = self._counterparts.get(stage.number) if outcome.start.is_shared else None
        if not counterpart or outcome.ending is Ending.NO_INPUT:
            stage.take(outcome)
        elif outcome.ending is not Ending.NOTHING or self.has_unseen_code:
            for each in self._differences(outcome, stage, counterpart):
                stage.paths.add(each)

    def take(self, outcome: Outcome, number: int) -> None:
        line = self.line_of(outcome.offsets[-1]) if outcome.offsets else 0
        if outcome.start.is_shared:
            if outcome.ending is Ending.NOT_READ:
                self._unread[number] = f"line {line} is not read: {outcome.message}"
            return
        if outcome.ending is Ending.NOT_READ:
            self.doubts.setdefault(line, outcome.message)
        elif outcome.has_changes and not outcome.sites:
            self.doubts.setdefault(line, "it edits an instruction in place")
        super().take(outcome, number)

    def is_as_before(self, outcome: Outcome) -> bool:
        if not self._old or not outcome.rewrite or self._sets_a_switched_option(outcome.knowledge):
            return False
        paths = precise_paths(self._old, outcome.knowledge, self.limits)
        mine, count = (outcome.ending, outcome.rewrite.before, outcome.rewrite.after), 0
        for each in islice(paths, _MOST_OLD_PATHS):
            if not each.rewrite or (each.ending, each.rewrite.before, each.rewrite.after) != mine:
                return False
            count += 1
        return bool(count) and paths.is_finished

    def _was_wrong(self, witness: Witness) -> bool | None:
        """Runs the old code on the module of a counterexample. None means that the answer is not known."""
        if not self._old:
            return False
        run = self.witnesses.run(witness.knowledge, witness.sizes, self._old)
        if not run.rewrite:
            return False if run.ending is Ending.NOTHING else None
        old = self.witnesses.described(run, witness.sizes)
        if not old or old.example.module != witness.example.module:
            return None
        if self._sets_a_switched_option(witness.knowledge):
            return None
        if not old.example.rule or not witness.example.rule:
            return old.result.verdict is Verdict.UNSOUND
        finding, ulps = witness.result.findings[0], self._options.ulps
        return any(judged_again(old.example.rule, replace(finding, kind=each), ulps) for each in IDEAL_KINDS)

    def record(self, tally: Tally, witness: Witness) -> bool:
        was_wrong = self._was_wrong(witness)
        findings = (
            replace(x, preexisting=was_wrong) if x.level is Level.ERROR else x
            for x in witness.result.findings
        )
        labelled = witness.having(replace(witness.result, findings=tuple(findings)))
        if was_wrong is not False and self._new_only:
            tally.gaps["it is wrong for an input for which the old code may have been wrong too"] = None
            return False
        return super().record(tally, labelled)

    def gaps_at(self, rank: int) -> dict[int, str]:
        """Why the examination that has just ended is no proof, by line."""
        gaps, at = dict[int, str](), self.handler.program.written.line_at
        if self.missed:
            first = max(min(self.missed), 0)
            reason = self._unread.get(first - 1, f"its paths at rank {rank} were not all followed")
            gaps[self.line_of(self.handler.steps[first].start)] = reason
        gaps |= {at(x): next(iter(each.gaps)) for x, each in self.tallies.items() if each.gaps}
        return gaps | self.doubts


def examine_patch(
    old: ChangedSource, new: ChangedSource, name: str, options: Options, new_only: bool, seconds: float
) -> Iterator[ExaminedPatch]:
    """Yields the report so far after each rank.

    It goes past the rank of the options only to reach changed code.
    """
    deadline, before, after = time.monotonic() + seconds, version_of(old), version_of(new)
    try:
        audit = _Audit(before, after, name, options, new_only)
    except NotRead as error:
        line = after.source.program.written.line_at(min(new.tokens, default=0))
        yield ExaminedPatch(gaps={line: str(error)})
        return
    if audit.prove_without_shapes(options.rank, seconds):
        yield ExaminedPatch(
            options.rank, tuple(examined_lines(audit)), {}, after.coverage(), before.coverage()
        )
        return
    for rank in range(min(options.rank, 1), MAX_RANK + 1):
        if rank == options.rank + 1:
            deadline = min(deadline, time.monotonic() + seconds * _SHARE_OF_HIGHER_RANKS)
        left = deadline - time.monotonic()
        if rank > options.rank and (left <= 0 or audit.missed or not audit.has_unseen_code):
            return
        # A rank that cannot be finished rules out a proof, so it gets most of the time to show a fault.
        share = left * (1 if rank >= options.rank else 0.7)
        audit.run(rank, share, share * _SHARE_OF_PATIENCE)
        lines = tuple(examined_lines(audit))
        yield ExaminedPatch(rank, lines, gaps := audit.gaps_at(rank), after.coverage(), before.coverage())
        if audit.has_new_error:
            return
        if gaps:
            deadline = min(deadline, time.monotonic() + seconds * _SHARE_WITHOUT_HOPE)
