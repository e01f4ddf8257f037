"""Confirms findings, through worker processes that hold the framework."""

import importlib.util
import os
import platform
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from hlocheck.errors import InputError, missing_extra
from hlocheck.ir.kinds import Kind
from hlocheck.ir.rule import Rule
from hlocheck.ir.values import Value, spell
from hlocheck.language.printer import print_rule
from hlocheck.options import Device, Framework, Options
from hlocheck.results.merge import weigh_unread
from hlocheck.results.records import NOT_REPRODUCED, Element, Finding, RuleResult, Run
from hlocheck.runtime.cache import installed_versions
from hlocheck.runtime.jobs import Item, Job
from hlocheck.runtime.session import Session
from hlocheck.runtime.workers import Worker, WorkerFailed
from hlocheck.xla.confirmation import script
from hlocheck.xla.confirmation.status import Measurement
from hlocheck.xla.confirmation.trials import Trial, trial_of_rule

_SECONDS_A_RUN = 60
_FEWEST_IN_A_BATCH = 8  # programs. Fewer are each compiled alone, just as their scripts are.
_NO_CUDA = "Unable to initialize backend 'cuda'"
_GPU_FAILS = "JAX cannot start on the GPU, which may be out of memory"
_DISTRIBUTIONS = ("jax", "jaxlib", "jax-cuda12-plugin", "jax-cuda13-plugin", "tensorflow", "tensorflow-cpu")
# These spare JAX work that changes no result: keys for its cache, source lines, and a thread for each call.
_FOR_SMALL_PROGRAMS = dict.fromkeys(
    ("JAX_ENABLE_COMPILATION_CACHE", "JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "JAX_CPU_ENABLE_ASYNC_DISPATCH"), "0"
)
_SETTINGS = ("XLA_", "JAX_", "TF_", "CUDA_", "NVIDIA_")


def framework_environment(device: Device) -> dict[str, str]:
    # If the user's environment switched jit off, no compiler would ever show a difference.
    environment = dict.fromkeys(("JAX_DISABLE_JIT", "JAX_DEBUG_NANS", "JAX_DEBUG_INFS"), "0")
    # Without JAX's own frames, its exceptions would seem to come from hlocheck.
    environment["JAX_TRACEBACK_FILTERING"] = "off"
    return environment | (
        {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""} if device is Device.CPU else {}
    )


def _backend(framework: Framework) -> ModuleType:
    """Imports the framework's module on demand, so that only a worker loads a framework."""
    if framework is Framework.JAX:
        from hlocheck.xla.confirmation import jax_device

        return jax_device
    from hlocheck.xla.confirmation import tensorflow_device

    return tensorflow_device


def _list_machines(options: Options) -> Iterator[dict[str, str]]:
    return _backend(options.framework).machines(options.device)


def _run_trial(machine: Run, trial: Trial, title: str, finding: Finding) -> Iterator[Value | str]:
    run, wants_shape = _backend(Framework(machine.framework)).run, finding.kind is Kind.SHAPE
    return run(machine.device, trial.program, trial.arguments, title, finding.element, wants_shape)


def _run_batch(machine: Run, entries: list[tuple[Trial, Element | None]]) -> Iterator[dict[str, Any]]:
    from hlocheck.xla.confirmation import jax_batches

    return jax_batches.run(machine.device, entries)


class Confirmer:
    """Runs findings on each machine. Raises InputError if a requested framework or device is missing."""

    def __init__(self, session: Session) -> None:
        self._options = options = session.options
        self._cache = session.cache
        environment = _FOR_SMALL_PROGRAMS | framework_environment(options.device)
        self._workers = dict.fromkeys(script.RUNS.values(), session.worker(environment))
        if options.framework is Framework.TENSORFLOW:
            # TensorFlow has no options for a single compilation, so this run needs a worker of its own.
            flags = f"{os.environ.get('XLA_FLAGS', '')} --xla_disable_hlo_passes=algsimp".strip()
            self._workers["jit_without_simplifier"] = session.worker(environment | {"XLA_FLAGS": flags})
        self._locks = {worker: threading.Lock() for worker in self._workers.values()}
        self._setup: object = None
        self._machines: list[Run] | None = None
        self._observer = session.observer
        self._trials: dict[Rule, list[Trial | str]] = {}  # those of the last batch
        self._measured: dict[tuple[str, Trial, Element | None], dict[str, Any]] = {}
        if (
            options.confirm
            and options.framework is Framework.TENSORFLOW
            and not importlib.util.find_spec("tensorflow")
        ):
            raise missing_extra("TensorFlow", "tensorflow")
        if options.confirm and options.device is Device.GPU:
            try:
                _ = self.machines
            except InputError as error:
                session.report(error.problem)
                self._machines = []  # the verdicts need no device

    def _ask(self, worker: Worker, job: Job[Item]) -> list[Item]:
        with self._locks[worker]:
            return list(worker.stream(job, _SECONDS_A_RUN))

    def warm_up(self) -> None:
        """Loads the framework while the verifier works."""

        def load(worker: Worker) -> None:
            try:
                self._ask(worker, Job(_list_machines, self._options))
            except WorkerFailed as failure:
                # JAX raises this only once, and then goes on with the CPU.
                if _NO_CUDA in str(failure) and self._options.device is Device.AUTO:
                    self._observer.note(f"{_GPU_FAILS}, so only the CPU is used")

        for worker in self._locks if self._options.confirm else ():
            threading.Thread(target=load, args=(worker,), daemon=True).start()

    def _key(self, *parts: object) -> object:
        if self._setup is None:
            settings = sorted(each for each in os.environ.items() if each[0].startswith(_SETTINGS))
            host = platform.node(), platform.machine(), Path("/dev/nvidiactl").exists()
            self._setup = self._options.framework, installed_versions(*_DISTRIBUTIONS), settings, host
        return self._setup, parts

    def _find_machines(self) -> list[Run]:
        framework = self._options.framework
        try:
            found = self._ask(self._workers["lhs"], Job(_list_machines, self._options))
        except WorkerFailed as failure:
            if failure.is_own:
                raise
            if _NO_CUDA in str(failure):
                raise InputError(
                    _GPU_FAILS, "see `nvidia-smi` for what uses it, or use --device cpu"
                ) from None
            message = f"{framework.title_} does not start: {failure}"
            raise InputError(message, "reinstall it, or use --no-confirm") from None
        if not found:
            package = "jax[cuda12]" if framework is Framework.JAX else "tensorflow[and-cuda]"
            hint = f"install it for CUDA with `pip install '{package}'`, or use --device cpu"
            raise InputError(f"{framework.title_} finds no GPU", hint)
        return [Run(framework=str(framework), status=NOT_REPRODUCED, **each) for each in found]

    @property
    def machines(self) -> list[Run]:
        """A blank `Run` for each machine, with only the device and the versions filled in. A GPU is first."""
        if self._machines is None:
            self._machines = self._cache.remembered(self._key(self._options.device), self._find_machines)
        return self._machines

    def _key_of(self, rule: Rule, result: RuleResult) -> object:
        return self._key(self.machines, print_rule(rule), result.findings, self._options.ulps)

    def _trials_of(self, rule: Rule, result: RuleResult) -> list[Trial | str]:
        return [trial_of_rule(rule, each, self._options.framework) for each in result.findings]

    def run_together(self, results: Sequence[tuple[Rule, RuleResult]]) -> None:
        """Runs the findings of some rules ahead of `confirm`. If that fails, each is run alone there."""
        due = [(x, y) for x, y in results if y.findings and not self._cache.get(self._key_of(x, y))]
        self._trials = {rule: self._trials_of(rule, result) for rule, result in due}
        trials = (
            (x, y.element) for rule, of in due for x, y in zip(self._trials[rule], of.findings, strict=True)
        )
        batch = [(trial, at) for trial, at in trials if isinstance(trial, Trial) and trial.joins_a_batch]
        is_worth_it, self._measured = len({each.program for each, _ in batch}) >= _FEWEST_IN_A_BATCH, {}
        for machine in self.machines if is_worth_it else ():
            with suppress(WorkerFailed):
                values = self._ask(self._workers["lhs"], Job(_run_batch, machine, batch))
                for each, found in zip(batch, values, strict=True):
                    self._measured[machine.device, *each] = found

    def confirm(self, rule: Rule, result: RuleResult) -> RuleResult:
        if not result.findings:
            return result
        key = self._key_of(rule, result)
        if not (findings := self._cache.get(key)):
            trials = self._trials.pop(rule, None) or self._trials_of(rule, result)
            findings = tuple(map(self.confirmed, result.findings, trials))
            # A failed run is not cached, since it may succeed next time.
            if all(
                run.jit and run.jit_without_simplifier and run.lhs and run.rhs
                for each in findings
                for run in each.runs
            ):
                self._cache.put(key, findings)
        return weigh_unread(replace(result, findings=findings))

    def confirmed(self, finding: Finding, trial: Trial | str) -> Finding:
        """Adds a run on each machine to the finding. A string for `trial` says why it cannot be run."""
        runs = (
            replace(machine, reason=f"it cannot be run, since {trial}")
            if isinstance(trial, str)
            else self._run(machine, finding, trial)
            for machine in self.machines
        )
        return replace(finding, runs=tuple(runs), earlier_runs=finding.earlier_runs + finding.runs)

    def _run(self, machine: Run, finding: Finding, trial: Trial) -> Run:
        is_shape = finding.kind is Kind.SHAPE
        values = dict(self._measured.get((machine.device, trial, finding.element), {}))
        failures: dict[str, str] = {}
        for title, name in () if values else script.RUNS.items():
            try:
                (values[name],) = self._ask(
                    self._workers[name], Job(_run_trial, machine, trial, title, finding)
                )
            except WorkerFailed as failure:
                if failure.is_own:
                    raise
                failures[name] = str(failure).splitlines()[0]
        measurement = Measurement(
            trial.lhs_type, finding, self._options.ulps, values, failures, trial.requires, trial.library_call
        )
        status, reason = replace(measurement, may_flush=machine.device != Device.GPU).status()
        reason = (status == NOT_REPRODUCED and not failures and trial.caveat) or reason
        spelled = {
            name: value if is_shape else spell(trial.rhs_type if name == "rhs" else trial.lhs_type, value)
            for name, value in values.items()
        }
        return replace(machine, status=status, reason=reason, **spelled)
