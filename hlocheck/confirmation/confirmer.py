"""Confirmation of findings, through a worker process that holds JAX."""

import os
from dataclasses import replace
from functools import cached_property
from typing import Any

from hlocheck.confirmation import script
from hlocheck.confirmation.status import Measurement
from hlocheck.confirmation.trials import Trial, trial_of_rule
from hlocheck.errors import InputError
from hlocheck.ir.kinds import Kind
from hlocheck.ir.rule import Rule
from hlocheck.ir.values import spell
from hlocheck.merge import weigh_unread
from hlocheck.options import Device
from hlocheck.results import NOT_REPRODUCED, Finding, RuleResult, Run
from hlocheck.workers import Worker, WorkerFailed

_DEVICE_MODULE = "hlocheck.confirmation.device"
_SECONDS_A_RUN = 60


class Confirmer:
    def __init__(self, device: Device, ulps: int) -> None:
        self._device, self._ulps = device, ulps
        # JAX would otherwise take most of a GPU's memory for a few scalars.
        environment = {
            "XLA_PYTHON_CLIENT_PREALLOCATE": os.environ.get("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        }
        # With jit switched off, every compiler would look innocent.
        environment["JAX_DISABLE_JIT"] = environment["JAX_DEBUG_NANS"] = environment["JAX_DEBUG_INFS"] = "0"
        self._worker = Worker(environment | ({"JAX_PLATFORMS": "cpu"} if device is Device.CPU else {}))

    def close(self) -> None:
        self._worker.close()

    @cached_property
    def machine(self) -> Run:
        """A run with only the device and the versions filled in."""
        try:
            (found,) = self._worker.stream(
                f"{_DEVICE_MODULE}:choose", str(self._device), seconds=_SECONDS_A_RUN
            )
        except WorkerFailed as failure:
            if self._device is Device.GPU:
                hint = "install JAX for CUDA with `pip install 'jax[cuda12]'`, or use --device cpu"
                raise InputError("JAX finds no GPU", hint) from None
            raise InputError(f"JAX does not start: {failure}", "reinstall it, or use --no-confirm") from None
        return Run(framework="jax", status=NOT_REPRODUCED, **found)

    def confirm(self, rule: Rule, result: RuleResult) -> RuleResult:
        findings = (
            self.confirmed(finding, trial_of_rule(rule, finding) or "the right side is ill-formed")
            for finding in result.findings
        )
        return weigh_unread(replace(result, findings=tuple(findings)))

    def confirmed(self, finding: Finding, trial: Trial | str) -> Finding:
        """A text in place of the trial says why there is none."""
        if isinstance(trial, str):
            run = replace(self.machine, reason=f"it cannot be run, since {trial}")
        else:
            run = self._run(finding, trial)
        return replace(finding, runs=(run,), earlier_runs=finding.earlier_runs + finding.runs)

    def _run(self, finding: Finding, trial: Trial) -> Run:
        machine, is_shape = self.machine, finding.kind is Kind.SHAPE
        values: dict[str, Any] = {}
        failures: dict[str, str] = {}
        for title, name in script.RUNS.items():
            arguments = machine.device, trial.program, trial.arguments, title, finding.element, is_shape
            try:
                (values[name],) = self._worker.stream(
                    f"{_DEVICE_MODULE}:run", *arguments, seconds=_SECONDS_A_RUN
                )
            except WorkerFailed as failure:
                failures[name] = str(failure).splitlines()[0]
        status, reason = Measurement(
            trial.lhs_type, finding, self._ulps, values, failures, trial.requires
        ).status()
        reason = (status == NOT_REPRODUCED and not failures and trial.caveat) or reason
        spelled = {
            name: value if is_shape else spell(trial.rhs_type if name == "rhs" else trial.lhs_type, value)
            for name, value in values.items()
        }
        return replace(machine, status=status, reason=reason, **spelled)
