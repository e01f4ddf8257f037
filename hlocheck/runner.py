"""Running many rules: verification on a pool of workers, and confirmation beside it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from queue import LifoQueue

from hlocheck.confirmation.confirmer import Confirmer
from hlocheck.confirmation.stored import recheck, rule_of
from hlocheck.errors import InputError, Problem
from hlocheck.expectations import hold_to_expectations
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import ElementType
from hlocheck.merge import merge
from hlocheck.options import Device, Options
from hlocheck.policy import Policy, TypeResult, nothing_decided
from hlocheck.results import Report, RuleResult
from hlocheck.workers import Worker, WorkerFailed, WorkerTimedOut

Outcome = RuleResult | Problem
Listener = Callable[[Outcome], None]

# How long past its time limit a worker may take to wind up before it is killed.
_GRACE_SECONDS = 4
_VERIFIER = "hlocheck.verifier.verify:verify_at_type"


def _verify_in(idle: "LifoQueue[Worker]", rule: Rule, type_: ElementType, options: Options) -> TypeResult:
    policy = Policy(rule, options)
    result = nothing_decided(policy, type_.name, options.out_of_time)
    worker = idle.get()
    try:
        for progress in worker.stream(
            _VERIFIER, rule, type_, options, seconds=options.timeout + _GRACE_SECONDS
        ):
            result = progress
    except WorkerTimedOut:
        pass
    except WorkerFailed as failure:
        # Counterexamples were checked on their own, but a verifier that fails vouches for no proof.
        failed = nothing_decided(policy, type_.name, f"the verifier failed: {failure}")
        found = {finding.kind for finding in result.findings}
        questions = tuple(question for question in failed.undecided if question.kind not in found)
        result = replace(failed, findings=result.findings, undecided=questions)
    finally:
        idle.put(worker)
    return result


def _report(outcomes: Sequence[Outcome], ulps: int, interrupted: bool) -> Report:
    return Report(
        rules=tuple(outcome for outcome in outcomes if isinstance(outcome, RuleResult)),
        errors=tuple(outcome for outcome in outcomes if isinstance(outcome, Problem)),
        ulps=ulps,
        interrupted=interrupted,
    )


def verify_rules(rules: Sequence[Rule], options: Options, listener: Listener = lambda _: None) -> Report:
    """`listener` hears of each rule in order. After Ctrl-C the report has the rules that were done."""
    outcomes: dict[int, Outcome] = {}
    jobs: list[list[Future[TypeResult]]] = []
    finished_before_interrupt: list[int] | None = None

    def merged(index: int) -> Outcome:
        outcome = merge(rules[index], [job.result() for job in jobs[index]])
        if options.pursue_expectations and isinstance(outcome, RuleResult):
            return hold_to_expectations(rules[index], outcome)
        return outcome

    # Unwinds in reverse: queued jobs are dropped, then the processes killed, then the threads joined.
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(options.worker_count))
        starter = stack.enter_context(ThreadPoolExecutor(1))
        idle: LifoQueue[Worker] = LifoQueue()
        for _ in range(min(options.worker_count, sum(len(rule.types) for rule in rules))):
            idle.put(stack.enter_context(closing(Worker())))
        confirmer = stack.enter_context(closing(Confirmer(options.device, options.ulps)))
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        try:
            jax_started = starter.submit(lambda: confirmer.machine) if options.confirm and rules else None
            if jax_started and options.device is Device.GPU:
                jax_started.result()
            for rule in rules:
                jobs.append([threads.submit(_verify_in, idle, rule, type_, options) for type_ in rule.types])
            for index, rule in enumerate(rules):
                outcome = merged(index)
                if jax_started and isinstance(outcome, RuleResult) and outcome.findings:
                    jax_started.result()
                    outcome = confirmer.confirm(rule, outcome)
                outcomes[index] = outcome
                listener(outcome)
        except KeyboardInterrupt:
            finished_before_interrupt = [
                index for index, each in enumerate(jobs) if all(map(Future.done, each))
            ]
    for index in finished_before_interrupt or ():
        if index not in outcomes:
            outcomes[index] = merged(index)
            listener(outcomes[index])
    return _report(list(outcomes.values()), options.ulps, finished_before_interrupt is not None)


def confirm_report(report: Report, device: Device, listener: Listener = lambda _: None) -> Report:
    """Run a report's counterexamples again. Its runs so far become `earlier_runs`."""
    outcomes: list[Outcome] = []
    with closing(Confirmer(device, Options(ulps=report.ulps).ulps)) as confirmer:
        try:
            if device is Device.GPU or any(result.findings for result in report.rules):
                _ = confirmer.machine
            for result in report.rules:
                try:
                    rule = rule_of(result)
                    findings = tuple(recheck(rule, finding, report.ulps) for finding in result.findings)
                    outcomes.append(confirmer.confirm(rule, replace(result, findings=findings)))
                except InputError as error:
                    outcomes.append(error.problem)
                listener(outcomes[-1])
        except KeyboardInterrupt:
            return _report(outcomes, report.ulps, interrupted=True)
    return replace(_report(outcomes, report.ulps, interrupted=False), sites=report.sites, cases=report.cases)
