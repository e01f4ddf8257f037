"""Confirmation of findings, through a worker process that holds JAX."""

import os
from dataclasses import replace
from functools import cached_property

from hlocheck.confirmation import script
from hlocheck.confirmation.status import Measurement
from hlocheck.errors import InputError
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import TYPES
from hlocheck.ir.values import Value, read_bits, spell
from hlocheck.merge import weigh_unread
from hlocheck.ops.instance import Inputs, Instance
from hlocheck.options import Device
from hlocheck.results import NOT_REPRODUCED, Finding, RuleResult, Run
from hlocheck.workers import Worker, WorkerFailed

_DEVICE_MODULE = "hlocheck.confirmation.device"
_SECONDS_A_RUN = 60


def situate(rule: Rule, finding: Finding) -> tuple[Instance, Inputs]:
    instance = Instance(rule, TYPES[finding.type])
    return instance, {
        node.label: read_bits(node.type, finding.inputs[node.label]) for node in instance.variables
    }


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
            replace(
                finding, runs=(self._run(rule, finding),), earlier_runs=finding.earlier_runs + finding.runs
            )
            for finding in result.findings
        )
        return weigh_unread(replace(result, findings=tuple(findings)))

    def _run(self, rule: Rule, finding: Finding) -> Run:
        machine = self.machine
        instance, inputs = situate(rule, finding)
        source = script.program(instance, inputs), script.arguments(instance, inputs)
        values: dict[str, Value] = {}
        failures: dict[str, str] = {}
        for title, name in script.RUNS.items():
            try:
                task = f"{_DEVICE_MODULE}:run"
                (values[name],) = self._worker.stream(
                    task, machine.device, *source, title, seconds=_SECONDS_A_RUN
                )
            except WorkerFailed as failure:
                failures[name] = str(failure).splitlines()[0]
        status, reason = Measurement(instance, finding, self._ulps, values, failures).status()
        spelled = {
            name: spell((instance.written_rhs if name == "rhs" else instance.written_lhs).type, value)
            for name, value in values.items()
        }
        return replace(machine, status=status, reason=reason, **spelled)
