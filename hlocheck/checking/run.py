"""Checking a pair of modules on a worker, and confirming what is found."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

from hlocheck.checking.results import Check, CheckedModule
from hlocheck.checking.sources import ModuleText
from hlocheck.confirmation.confirmer import Confirmer
from hlocheck.confirmation.repro import Reproducers
from hlocheck.confirmation.trials import trial_of_modules
from hlocheck.ir.kinds import Verdict
from hlocheck.options import Device, Options
from hlocheck.results import Undecided
from hlocheck.workers import Worker, WorkerFailed, WorkerTimedOut

_MOST_ELEMENTS_TO_RUN = 1 << 27
# The time limit is for each rewrite. The worker is killed after this many of them.
_MOST_LIMITS = 60


def _verdict(
    before: ModuleText, after: ModuleText, name: str, worker: Worker, options: Options
) -> CheckedModule:
    result = CheckedModule(
        name=name, rule=f"{before.file} => {after.file}", types=(), verdict=Verdict.UNKNOWN
    )
    try:
        with suppress(WorkerTimedOut):
            for each in worker.stream(
                "hlocheck.checking.modules:check_modules",
                before,
                after,
                options,
                seconds=10 + _MOST_LIMITS * options.timeout,
            ):
                result = each
    except WorkerFailed as failure:
        # Counterexamples were checked on their own, but a verifier that fails vouches for no proof.
        verdict = Verdict.UNSOUND if result.verdict is Verdict.UNSOUND else Verdict.UNKNOWN
        question = Undecided("value", "", f"the verifier failed: {failure}")
        return replace(result, verdict=verdict, proofs=(), undecided=(question,))
    return result


def check_pair(before: ModuleText, after: ModuleText, options: Options, repro: Path | None = None) -> Check:
    first = before.read()
    after.read(first)
    with ExitStack() as stack:
        starter = stack.enter_context(ThreadPoolExecutor(1))
        worker = stack.enter_context(closing(Worker()))
        confirmer = stack.enter_context(closing(Confirmer(options.device, options.ulps)))
        jax_started = starter.submit(lambda: confirmer.machine) if options.confirm else None
        if jax_started and options.device is Device.GPU:
            jax_started.result()
        result = _verdict(before, after, first.module.name, worker, options)
        scripts, findings = Reproducers(), []
        is_runnable = all(each.type.family for each in first.parameters)
        is_runnable &= sum(math.prod(each.shape) for each in first.parameters) <= _MOST_ELEMENTS_TO_RUN
        for finding in result.findings:
            trial = (
                trial_of_modules(before.text, after.text, first.parameters, finding) if is_runnable else None
            )
            if trial:
                scripts.add(result, finding, trial)
            if jax_started:
                jax_started.result()
                finding = confirmer.confirmed(
                    finding, trial or "its parameters are too large, or of a type that is not modelled"
                )
            findings.append(finding)
    if repro:
        scripts.write(repro)
    checked = replace(
        result, findings=tuple(findings), verdict_by_type=dict.fromkeys(result.types, result.verdict)
    )
    return Check(rules=(checked,), ulps=options.ulps)
