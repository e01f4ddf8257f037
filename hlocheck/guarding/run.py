"""Guarding many rules, each on a worker."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from queue import LifoQueue

from hlocheck.errors import Problem
from hlocheck.guarding.results import GuardedRule, Guards
from hlocheck.ir.rule import Rule
from hlocheck.merge import merge
from hlocheck.options import Options
from hlocheck.policy import Policy, nothing_decided
from hlocheck.workers import Worker, WorkerFailed, WorkerTimedOut

Outcome = GuardedRule | Problem

_GRACE_SECONDS = 4
# The matrices are small, and there is a worker for each core already.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def _guard_in(idle: "LifoQueue[Worker]", rule: Rule, options: Options) -> Outcome:
    best: Outcome | None = None
    worker, cause = idle.get(), options.out_of_time
    try:
        for each in worker.stream(
            "hlocheck.guarding.search:propose", rule, options, seconds=options.timeout + _GRACE_SECONDS
        ):
            best = each
    except WorkerTimedOut:
        pass
    except WorkerFailed as failure:
        cause = f"the search failed: {failure}"
        if isinstance(best, GuardedRule):
            best = replace(best, reason=None if best.proposals else cause, out_of_time=False)
    finally:
        idle.put(worker)
    if best is None:
        unknown = merge(
            rule, [nothing_decided(Policy(rule, options), each.name, cause) for each in rule.types]
        )
        return GuardedRule(**vars(unknown), reason=cause)
    return best


def guard_rules(
    rules: Sequence[Rule], options: Options, listener: Callable[[Outcome], None] = lambda _: None
) -> Guards:
    """`options.timeout` is for one rule. After Ctrl-C the report has the rules that were done."""
    outcomes: list[Outcome] = []
    interrupted = False
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor(options.worker_count))
        idle: LifoQueue[Worker] = LifoQueue()
        for _ in range(min(options.worker_count, len(rules))):
            idle.put(stack.enter_context(closing(Worker(_ONE_THREAD))))
        stack.callback(threads.shutdown, wait=False, cancel_futures=True)
        try:
            for outcome in threads.map(lambda rule: _guard_in(idle, rule, options), rules):
                outcomes.append(outcome)
                listener(outcome)
        except KeyboardInterrupt:
            interrupted = True
    return Guards(
        rules=tuple(each for each in outcomes if isinstance(each, GuardedRule)),
        errors=tuple(each for each in outcomes if isinstance(each, Problem)),
        ulps=options.ulps,
        interrupted=interrupted,
    )
