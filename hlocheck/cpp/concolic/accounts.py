"""Judges each path of a handler that rewrites or crashes, and keeps the account of its sites."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice

from hlocheck.cpp.concolic.exploring import precise_paths
from hlocheck.cpp.concolic.graph.graphs import Rewrite, walk
from hlocheck.cpp.concolic.judging import Claim, Judge, Judgement
from hlocheck.cpp.concolic.machine.world import Knowledge, Limits
from hlocheck.cpp.concolic.models.options import LAYOUT_SENSITIVE
from hlocheck.cpp.concolic.operands import Operands
from hlocheck.cpp.concolic.runs import Ending, Outcome
from hlocheck.cpp.concolic.source import Source
from hlocheck.cpp.concolic.witnesses import Witness, Witnesses, place_of
from hlocheck.ir.kinds import Verdict
from hlocheck.options import Options
from hlocheck.results.records import worst

_SECONDS_A_PATH, _SECONDS_TO_SAMPLE = 8, 1
_MOST_REFINED_PATHS = 400
_MOST_SAMPLINGS, _MOST_SAMPLED_PATHS = 3, 4
_MOST_WARNING_SEARCHES = 2
_MOST_EXAMPLE_SEARCHES = 12
USUAL = "No op is taken to give an empty tensor, and each reduction to start from its identity."
_OPERANDS_FIRST = "The operands are taken to have been simplified first."
EARLIER = "Another rewrite always changes an operand of such an input first."
UNUSUAL = "It needs an empty tensor, which an earlier pass removes, or a reduction from no identity."


@dataclass
class Tally:
    """What is known of one site, or of a statement that crashes. It was explored in full up to `max_rank`."""

    paths: int = 0
    verdict: Verdict | None = None  # the worst of its proofs
    error: Witness | None = None
    warning: Witness | None = None
    example: Witness | None = None
    max_rank: int | None = None
    gaps: dict[str, None] = field(default_factory=dict)
    notes: set[str] = field(default_factory=set)
    outer: set[int] = field(default_factory=set)  # the sites that call it, if it is in a helper
    patience: float = math.inf  # the seconds that are left for its paths that are not proved
    samplings: int = 0
    warning_searches: int = 0
    example_searches: int = 0
    backends: set[str] = field(default_factory=set)
    is_reached_elsewhere: bool = False  # than in the back end that was asked for

    @property
    def is_given_up(self) -> bool:
        """Whether its further paths are not judged."""
        return bool(self.error) or (self.patience < 0 and self.samplings >= _MOST_SAMPLINGS)

    def add(self, proof: Judgement, path: Outcome) -> None:
        self.verdict = worst([*filter(None, (self.verdict, proof.verdict))])
        self.notes |= proof.notes | path.notes


def _with_layouts(outcome: Outcome) -> Outcome:
    """A bitcast needs layouts. So if the path has not asked, the pass is taken to be one that keeps them."""
    if not outcome.rewrite or all(each.opcode != "bitcast" for each in walk(*outcome.rewrite.before)):
        return outcome
    choices = {("option", LAYOUT_SENSITIVE): True, **outcome.knowledge.choices}
    return replace(outcome, knowledge=Knowledge(choices, outcome.knowledge.facts))


class Account:
    """`has_values` says of a site whether its values are to be proved too, or only its shapes."""

    def __init__(
        self, source: Source, name: str, options: Options, has_values: Callable[[int], bool]
    ) -> None:
        handler, judge = source.handlers[name], Judge(options)
        self.handler, self._handlers, self._judge, self._has_values = (
            handler,
            source.by_opcode,
            judge,
            has_values,
        )
        self._unit, self._written = handler.program.unit, handler.program.written
        self.tallies: dict[int, Tally] = {}
        self._backend = options.backend
        self._searched: set[Claim] = set()  # for a counterexample, in vain
        self.limits, self._deadline, self._patience = Limits(0), 0.0, 0.0
        self.witnesses, self._operands = Witnesses(handler, judge, 0), Operands(self._handlers, self.limits)

    def begin(self, max_rank: int, seconds: float, patience: float) -> None:
        """A site is given up when its paths that are not proved have taken `patience` seconds."""
        self.limits, self._deadline, self._patience = Limits(max_rank), time.monotonic() + seconds, patience
        self.witnesses = Witnesses(self.handler, self._judge, max_rank)
        self._operands = Operands(self._handlers, self.limits)
        for tally in self.tallies.values():
            tally.paths, tally.gaps, tally.patience, tally.samplings = 0, {}, patience, 0

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def tally(self, offset: int) -> Tally:
        return self.tallies.setdefault(offset, Tally(patience=self._patience))

    def line_of(self, offset: int) -> int:
        return self._written.line_at(self._unit.origin(offset))

    def sites_between(self, start: int, end: int) -> set[int]:
        """The sites that the code in this span may reach."""
        unit, summarised = self._unit, self.handler.program.summarised
        called = (
            each
            for name in unit.names_between(start, end)
            if name not in summarised
            for each in unit.overloads(name)
        )
        functions = set(unit.reachable_from(called))
        return {
            unit.origin(x) for x, site in unit.sites.items() if start <= x < end or site.function in functions
        }

    def _sites_after(self, outcome: Outcome, number: int) -> set[int]:
        if outcome.sites:
            return {each[0] for each in outcome.sites}
        last = self.handler.steps[number].end if number >= 0 else self.handler.function.end
        functions = map(self._unit.function_at, outcome.offsets)
        ends = (last if each is self.handler.function else each.end if each else 0 for each in functions)
        return set().union(*map(self.sites_between, outcome.offsets, ends))

    def _is_in_backend(self, outcome: Outcome) -> bool:
        return self._backend.is_among(self.handler.defaults.backends_for(outcome.knowledge.choices))

    def _refined(self, outcome: Outcome, number: int) -> Iterator[Outcome | str]:
        """Yields the real paths to the place of an outcome, and a reason if there may be others."""
        paths = precise_paths(self.handler, outcome.knowledge, self.limits, number + 1)
        doubt = None
        for each in islice(paths, _MOST_REFINED_PATHS):
            if place_of(each) == place_of(outcome):
                yield from [_with_layouts(each)] * self._is_in_backend(each)
            elif each.ending is Ending.NOT_READ:
                doubt = f"line {self.line_of(each.offsets[-1])} is not read: {each.message}"
            if time.monotonic() > self._judge.last_start:
                break
        if doubt or not paths.is_finished:
            yield doubt or "too many paths lead to it"

    def is_as_before(self, outcome: Outcome) -> bool:
        """An audit does not hold a path against a patch if the old code did the same there."""
        return False

    def postpones(self, outcome: Outcome) -> bool:
        """Whether a path that is not proved will be taken again later."""
        return False

    def record(self, tally: Tally, witness: Witness) -> bool:
        """Returns whether the site needs no further judging."""
        tally.error = witness
        return True

    def _proof_or_fault(
        self, outcome: Outcome, claim: Claim, tally: Tally, number: int
    ) -> tuple[list[Judgement], list[str]]:
        """Follows up a usual claim that was not proved."""
        proofs, doubts = list[Judgement](), list[str]()
        for real in self._refined(outcome, number):
            if isinstance(real, str):
                doubts.append(real)
                continue
            assert real.rewrite
            first = self._judge(own := replace(claim, rewrite=real.rewrite))
            if not first.is_open or self.is_as_before(real):
                proofs += [first] * (not first.is_open)
                continue
            survivors, is_whole = self._operands.survivors(real)
            has_fault = False
            for known in [*survivors, *[real.knowledge] * (not is_whole)]:
                narrow = replace(own, rewrite=replace(real.rewrite, facts=frozenset(known.facts)))
                if not (judgement := self._judge(narrow)).is_open:
                    proofs.append(judgement)
                    continue
                has_fault, is_new = True, narrow not in self._searched
                self._searched.add(narrow)
                found = is_new and self.witnesses.of_a_fault(
                    replace(real, knowledge=known), narrow, judgement.assignment or {}
                )
                if found and self.record(tally, found):
                    return [], []
                doubts += [judgement.reason] * (not found)
                break
            if not has_fault:
                tally.notes.add(_OPERANDS_FIRST)
                self._warn(real, own, first, tally, EARLIER)
        return proofs, doubts

    def _samples_a_fault(
        self, outcome: Outcome, claim: Claim, tally: Tally, number: int, failed: Judgement
    ) -> bool:
        if not self._operands.survivors(outcome)[0]:
            return False
        tally.samplings += 1
        self._judge.last_start = max(self._judge.last_start, time.monotonic() + _SECONDS_TO_SAMPLE)
        reals = (each for each in self._refined(outcome, number) if not isinstance(each, str))
        # The joined path comes first, since its real ones may be slow to find.
        for real in chain([_with_layouts(outcome)], islice(reals, _MOST_SAMPLED_PATHS)):
            assert real.rewrite
            if self.is_as_before(real) or not self._operands.survivors(real)[0]:
                continue
            given = failed.assignment or {}
            assignment = {
                x: given[x] if given.get(x) in values else values[0] for x, values in real.rewrite.domains
            }
            for run, found in self.witnesses.sampled(real, replace(claim, rewrite=real.rewrite), assignment):
                if self._operands.survivors(run, found.sizes)[0] and self.record(tally, found):
                    return True
        return False

    def _warn(self, real: Outcome, claim: Claim, failed: Judgement, tally: Tally, why: str) -> None:
        if not tally.warning and tally.warning_searches < _MOST_WARNING_SEARCHES:
            tally.warning_searches += 1
            if found := self.witnesses.of_a_fault(real, claim, failed.assignment or {}):
                tally.warning = found.having(replace(found.result, assumptions=(why,)))

    def _follow_unusual(self, outcome: Outcome, claim: Claim, tally: Tally, number: int) -> None:
        """Follows up a claim that is proved only for usual inputs."""
        for real in self._refined(outcome, number):
            if isinstance(real, str):
                tally.notes.add(USUAL)
            elif (
                real.rewrite and (failed := self._judge(own := replace(claim, rewrite=real.rewrite))).is_open
            ):
                tally.notes.add(USUAL)
                if not self.is_as_before(real):
                    self._warn(real, own, failed, tally, UNUSUAL)
                return

    def _add_example(self, outcome: Outcome, claim: Claim, tally: Tally, number: int) -> None:
        tally.example_searches += 1
        for real in islice((x for x in self._refined(outcome, number) if not isinstance(x, str)), 3):
            own = replace(claim, rewrite=real.rewrite)  # type: ignore[arg-type]
            for each in (replace(own, is_usual=True), own):
                if (proof := self._judge(each)).assignment is not None and not proof.is_open:
                    tally.example = self.witnesses.example(real, each, proof.assignment)
                    if tally.example:
                        return

    def _outer_sites(self, outcome: Outcome) -> list[int]:
        return [each[0] for each in outcome.sites] or [self._unit.origin(outcome.offsets[-1])]

    def counted(self, outcome: Outcome) -> Tally | None:
        """Returns the tally that a path is judged in, unless it is of another back end."""
        tally = self.tally((outers := self._outer_sites(outcome))[0])
        for each in outcome.sites:
            for inner in each:
                self.tally(inner).outer |= {outers[0]} - {inner}
        if not self._is_in_backend(outcome):
            tally.is_reached_elsewhere = True
            return None
        tally.paths += 1
        tally.backends.update(self.handler.defaults.backends_for(outcome.knowledge.choices))
        return tally

    def _judge_path(self, outcome: Outcome, rewrite: Rewrite, number: int) -> None:
        if not (tally := self.counted(outcome)) or tally.is_given_up:
            return
        started = time.monotonic()
        self._judge.last_start = min(started + _SECONDS_A_PATH, max(self._deadline, started + 1))
        claim = Claim(rewrite, USUAL in tally.notes, any(map(self._has_values, self._outer_sites(outcome))))
        proofs, doubts = [self._judge(claim)], list[str]()
        if proofs[0].is_open and not claim.is_usual:
            proofs = [self._judge(replace(claim, is_usual=True))]
            if not proofs[0].is_open:
                self._follow_unusual(outcome, claim, tally, number)
        if proofs[0].is_open and self._operands.always_change(outcome):
            tally.notes.add(_OPERANDS_FIRST)
            if not self.is_as_before(outcome):
                self._warn(_with_layouts(outcome), replace(claim, is_usual=True), proofs[0], tally, EARLIER)
            return
        if proofs[0].is_open and self.postpones(outcome):
            tally.paths -= 1
            return
        if proofs[0].is_open:
            usual = replace(claim, is_usual=True)
            if tally.samplings < _MOST_SAMPLINGS and self._samples_a_fault(
                outcome, usual, tally, number, proofs[0]
            ):
                return
            proofs, doubts = self._proof_or_fault(outcome, usual, tally, number)
        tally.gaps |= dict.fromkeys(doubts)
        tally.patience -= (time.monotonic() - started) * bool(doubts)
        for proof in (each for each in proofs if each.verdict):
            tally.add(proof, outcome)
        if (
            claim.has_values
            and tally.verdict
            and not tally.example
            and tally.example_searches < _MOST_EXAMPLE_SEARCHES
        ):
            self._add_example(outcome, claim, tally, number)

    def take(self, outcome: Outcome, number: int) -> None:
        """Accounts for a path that has ended in the statement of this number."""
        if outcome.ending is Ending.NOT_READ and self._is_in_backend(outcome):
            for site in self._sites_after(outcome, number) or {self._unit.origin(outcome.offsets[-1])}:
                self.tally(site).gaps[
                    f"line {self.line_of(outcome.offsets[-1])} is not read: {outcome.message}"
                ] = None
        elif outcome.rewrite:
            self._judge_path(outcome, outcome.rewrite, number)
