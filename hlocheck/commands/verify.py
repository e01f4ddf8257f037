"""The commands `verify`, `test` and `confirm`: rules go to the prover, and counterexamples to a compiler."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace

from hlocheck.commands.examples import confirmed_without_a_rule, with_modules
from hlocheck.errors import InputError, InternalError, Problem
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import ElementType
from hlocheck.language.printer import print_rule
from hlocheck.options import Options
from hlocheck.results.expectations import hold_to_expectations
from hlocheck.results.merge import merge
from hlocheck.results.policy import Policy, TypeResult, nothing_decided
from hlocheck.results.records import NO_RESULT, Report, RuleResult, is_an_example
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session
from hlocheck.xla.confirmation.confirmer import Confirmer
from hlocheck.xla.confirmation.stored import Locate, rechecked

# A worker may take this long past its time limit to wind up, before it is killed.
GRACE_SECONDS = 4
_MOST_DAMAGED_RULES = 20
_MOST_IN_A_BATCH, _SECONDS_BETWEEN_BATCHES = 300, 4

Pending = Future[Ending[TypeResult]]


def _verify_at_type(rule: Rule, type_: ElementType, options: Options) -> Iterator[TypeResult]:
    from hlocheck.prover.verify import verify_at_type  # only a worker loads the solvers

    return verify_at_type(rule, type_, options)


class Verification:
    """Verifies rules so that no question is asked twice, in one run or, with the cache, in two."""

    def __init__(self, session: Session) -> None:
        self._session, self._options = session, session.options
        self._answers: dict[object, TypeResult | Pending] = {}

    def _keys(self, rule: Rule) -> dict[ElementType, object]:
        """Each key holds all that the result at its type depends on."""
        expect = rule.expect if self._options.pursue_expectations else ()
        bare = print_rule(
            Rule("rule", rule.lhs, rule.rhs, rule.when, (), (), rule.requires, rule.allow, expect)
        )
        return {type_: ("verdict", bare, self._options.for_verdicts, type_.name) for type_ in rule.types}

    def start(self, rule: Rule) -> list[Pending]:
        """Starts on the rule, and returns the jobs that its outcome waits for."""
        keys, session = self._keys(rule), self._session
        for type_, key in keys.items():
            if key not in self._answers:
                job, seconds = Job(_verify_at_type, rule, type_, self._options), self._options.timeout
                job.name += f" of `{rule.name}` in {type_}"
                self._answers[key] = session.cache.get(key) or session.submit(job, seconds + GRACE_SECONDS)
        return [each for each in map(self._answers.get, keys.values()) if isinstance(each, Future)]

    def _result(self, rule: Rule, type_: ElementType, key: object) -> TypeResult:
        if isinstance(answer := self._answers[key], TypeResult):
            return answer
        try:
            ending = ending_of(answer)
        except InternalError as error:
            raise InternalError(f"the verifier failed on `{rule.name}` in {type_}: {error}") from error
        policy = Policy(rule, self._options)
        result = ending.last or nothing_decided(policy, type_.name, self._options.out_of_time)
        if not ending.timed_out and not result.was_cut_short:
            self._session.cache.put(key, result)
        self._answers[key] = result
        return result

    def outcome(self, rule: Rule) -> RuleResult | Problem:
        outcome = merge(rule, [self._result(rule, *each) for each in self._keys(rule).items()])
        if isinstance(outcome, Problem):
            return outcome
        outcome = with_modules(rule, outcome)
        return hold_to_expectations(rule, outcome) if self._options.pursue_expectations else outcome


def _batches(
    verification: Verification, rules: Sequence[Rule], jobs: list[list[Pending]], confirms: bool
) -> Iterator[list[tuple[Rule, RuleResult | Problem]]]:
    """Yields the outcomes in order. One with findings to confirm waits a little for others."""
    batch, findings, since = list[tuple[Rule, RuleResult | Problem]](), 0, time.monotonic()
    for rule, waiting in zip(rules, jobs, strict=True):
        is_due = not findings or findings >= _MOST_IN_A_BATCH
        seconds_left = max(since + _SECONDS_BETWEEN_BATCHES - time.monotonic(), 0)
        if batch and (is_due or wait(waiting, seconds_left).not_done):
            since = time.monotonic() if findings else since
            yield batch
            batch, findings = [], 0
        batch.append((rule, outcome := verification.outcome(rule)))
        findings += len(outcome.findings) if confirms and isinstance(outcome, RuleResult) else 0
    yield batch


def verify_rules(
    session: Session,
    rules: Sequence[Rule],
    on_a_build: Callable[[Rule, RuleResult], RuleResult] | None = None,
) -> Report:
    """After Ctrl-C, the report has the rules that were done. `on_a_build` adds runs to a rule's findings."""
    verification, results, jobs = Verification(session), list[RuleResult](), list[list[Pending]]()
    session.observer.begin(len(rules))
    delivered = 0
    with session.interruptible():
        confirmer = Confirmer(session)
        jobs += map(verification.start, rules)
        if any(jobs):
            confirmer.warm_up()
        for batch in _batches(verification, rules, jobs, session.options.confirm):
            if session.options.confirm:
                confirmer.run_together([(x, y) for x, y in batch if isinstance(y, RuleResult)])
            for rule, outcome in batch:
                if session.options.confirm and isinstance(outcome, RuleResult):
                    outcome = confirmer.confirm(rule, outcome)
                    outcome = on_a_build(rule, outcome) if on_a_build else outcome
                delivered += 1
                session.deliver(outcome, results)
    for rule, waiting in list(zip(rules, jobs, strict=False))[delivered:]:
        if all(map(Future.done, waiting)):
            with suppress(InternalError):  # the signal may have ended its worker too
                session.deliver(verification.outcome(rule), results)
    return Report(rules=tuple(results), ulps=session.options.ulps)


def _without_runs(result: RuleResult) -> RuleResult:
    """The language cannot state every rewrite of C++, such as one whose result reads another operand."""
    findings = (replace(x, runs=(), earlier_runs=x.earlier_runs + x.runs) for x in result.findings)
    return replace(result, findings=tuple(findings))


def confirm_report(session: Session, report: Report, locate: Locate) -> Report:
    """Runs a report's counterexamples again. The runs that it had become `earlier_runs`."""
    results: list[RuleResult] = []
    session.observer.begin(len(report.rules))
    with session.interruptible():
        confirmer = Confirmer(session.with_options(ulps=report.ulps))
        if any(result.findings for result in report.rules):
            _ = confirmer.machines  # a framework that does not start is no fault of a rule
        for number in range(len(report.rules)):
            try:
                if report.rules[number].rule.endswith(NO_RESULT):
                    result = confirmed_without_a_rule(session, confirmer, report.rules[number])
                else:
                    result = confirmer.confirm(*rechecked(report, number, locate))
                session.deliver(result, results)
            except InputError as error:
                if is_an_example(report.rules[number]):
                    session.deliver(_without_runs(report.rules[number]), results)
                else:
                    session.report(error.problem)
            if len(session.problems) == _MOST_DAMAGED_RULES:
                break
    confirmed = Report(rules=tuple(results), ulps=report.ulps)
    return replace(
        confirmed, sites=report.sites, cases=report.cases, unread=report.unread, builds=report.builds
    )
