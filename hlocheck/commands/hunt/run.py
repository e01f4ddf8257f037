"""Runs a hunt within its budget: compiles expressions, derives rules, and verifies and confirms them."""

import itertools
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from typing import TypeVar

from hlocheck.commands.building.builds import PassBuild
from hlocheck.commands.hunt.expressions import Batch, expressions
from hlocheck.commands.hunt.reduction import minimal, one_of_each_form, rules_of
from hlocheck.commands.hunt.tensors.run import hunt_tensors
from hlocheck.commands.verify import Verification
from hlocheck.errors import InputError, InternalError
from hlocheck.ir.kinds import Level, Verdict
from hlocheck.ir.node import Node
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import ElementType
from hlocheck.results.hunt import Hunt, HuntedRule
from hlocheck.results.records import Crash, Firing, RuleResult
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session
from hlocheck.semantics.ops.instance import Instance
from hlocheck.xla.confirmation.confirmer import Confirmer
from hlocheck.xla.corpus import entry_for, shipped_rules

_BATCH_SIZE = 500
# Compiling and verifying end when these fractions of the budget have passed.
_END_OF_COMPILING, _END_OF_VERIFYING = 0.8, 0.9
_MOST_CRASHES = 10
_SECONDS_A_BATCH = 120


Answer = TypeVar("Answer")


def _simplify_batch(roots: Sequence[Node], seeks_crashes: bool) -> Iterator[Batch]:
    from hlocheck.commands.hunt.batches import simplified_batch  # only a worker loads JAX

    yield simplified_batch(roots, seeks_crashes)


def _replay_corpus() -> Iterator[tuple[Firing, ...]]:
    from hlocheck.commands.hunt.replay import replay_corpus

    return replay_corpus()


class _Hunter:
    def __init__(self, session: Session, budget: float) -> None:
        self._start, self._budget = time.monotonic(), budget
        self._session, self._options = session, session.options
        self.rewrites: dict[Node, Node] = {}
        self.crashes: dict[Node, Crash] = {}
        self.compiled = self.rewritten = 0
        self._verification = Verification(session)
        self.results: dict[Rule, RuleResult] = {}

    def seconds_until(self, part: float) -> float:
        return max(self._start + part * self._budget - time.monotonic(), 0)

    def compile(self, types: Sequence[ElementType], seed: int) -> None:
        """Takes the results of the batches in order, so a longer hunt finds all that a shorter one does."""
        supply, jobs = expressions(types, seed), deque[Future[Ending[Batch]]]()
        while True:
            while len(jobs) <= self._options.worker_count and (
                self.seconds_until(_END_OF_COMPILING) or not (jobs or self.compiled)
            ):
                if not (roots := list(itertools.islice(supply, _BATCH_SIZE))):
                    break
                job = Job(_simplify_batch, roots, len(self.crashes) < _MOST_CRASHES)
                jobs.append(self._session.submit(job, _SECONDS_A_BATCH))
            if not jobs:
                return
            batch = _answer(ending_of(jobs.popleft()))
            self.compiled += batch.size
            self.rewritten += len(batch.rewrites)
            known = self.rewrites | batch.rewrites
            self.rewrites = {each: known[each] for each in minimal(known)}
            for rule in rules_of({lhs: rhs for lhs, rhs in batch.rewrites.items() if lhs in self.rewrites}):
                self._verification.start(rule)
            self.crashes |= batch.crashes
            self._session.observer.status(f"compiled {self.compiled:,} expressions")

    def verify(self, rules: list[Rule], confirmer: Confirmer) -> None:
        verification = self._verification
        jobs = {rule: verification.start(rule) for rule in rules}
        for rule, waiting in jobs.items():
            if not wait(waiting, self.seconds_until(_END_OF_VERIFYING)).not_done and isinstance(
                result := verification.outcome(rule), RuleResult
            ):
                self.results[rule] = self._confirmed(rule, result, confirmer)
                self._session.observer.status(f"verified {len(self.results):,} of {len(rules):,} rules")

    def keep_what_is_done(self, rules: list[Rule]) -> None:
        """After Ctrl-C, this adds the verdicts that are known, and waits for no prover or compiler."""
        for rule in (each for each in rules if each not in self.results):
            if all(map(Future.done, self._verification.start(rule))):
                with suppress(InternalError):  # the signal may have ended its worker too
                    if isinstance(result := self._verification.outcome(rule), RuleResult):
                        self.results[rule] = result

    def _confirmed(self, rule: Rule, result: RuleResult, confirmer: Confirmer) -> RuleResult:
        """Confirms each error, and the warnings while the budget lasts. Notes are skipped to save time."""
        serious = tuple(each for each in result.findings if each.level is not Level.NOTE)
        is_due = result.verdict is Verdict.UNSOUND or self.seconds_until(1)
        if not (self._options.confirm and serious and is_due):
            return result
        confirmed = confirmer.confirm(rule, replace(result, findings=serious))
        return replace(result, findings=confirmed.findings + result.findings[len(serious) :])


def _answer(ending: Ending[Answer]) -> Answer:
    if ending.last is None:
        raise InputError("the installed compiler does not answer", "reinstall JAX")
    return ending.last


def _hunted(rule: Rule, result: RuleResult) -> HuntedRule:
    instance = Instance(rule, rule.types[0])
    entry = (
        entry_for(instance.written_lhs, instance.written_rhs) if result.verdict is not Verdict.EXACT else None
    )
    return HuntedRule(**vars(result), corpus=entry)


def hunt_rewrites(
    session: Session,
    budget: float,
    seed: int,
    types: Sequence[ElementType],
    build: PassBuild | None = None,
    tensors: bool = False,
) -> Hunt:
    """With a build, the corpus is replayed on that, since it takes the options that jaxlib does not."""
    if not 0 < budget < math.inf:
        raise InputError("the budget must be a positive number of seconds")
    if unusable := [each for each in types if not (each.is_float or each.is_integer)]:
        raise InputError(
            f"cannot hunt at the type {unusable[0]}", "name floats or integers; `pred` comes with those"
        )
    if tensors:
        return hunt_tensors(session, budget, seed, types)
    rules, firings = list[Rule](), tuple[Firing, ...]()
    confirmer, hunter = Confirmer(session), _Hunter(session, budget)
    with session.interruptible():
        replay = None if build else session.submit(Job(_replay_corpus), _SECONDS_A_BATCH)
        confirmer.warm_up()
        hunter.compile(types, seed)
        firings = (
            _answer(ending_of(replay)) if replay else build.record(shipped_rules()).firings if build else ()
        )
        hunter.verify(rules := rules_of(hunter.rewrites), confirmer)
    if session.was_interrupted:
        hunter.keep_what_is_done(rules := rules_of(hunter.rewrites))
    ranked = sorted(hunter.results.items(), key=lambda item: -list(Verdict).index(item[1].verdict))
    return Hunt(
        rules=tuple(_hunted(*each) for each in ranked),
        crashes=tuple(hunter.crashes[each] for each in one_of_each_form(minimal(hunter.crashes))),
        corpus=firings,
        expressions=hunter.compiled,
        rewritten=hunter.rewritten,
        unverified=len(rules) - len(ranked),
        seed=seed,
        builds=(build.record(),) if build else (),
        version=metadata.version("jaxlib"),
        ulps=session.options.ulps,
    )
