"""Compiles HLO text with jaxlib, and reads the module before and after the simplifier."""

import resource
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxlib import _hlo, _jax

from hlocheck.xla.hlo.dumps import steps_in
from hlocheck.xla.hlo.text import for_jaxlib
from hlocheck.xla.installed.forking import Failure, failure_of

SIMPLIFIER_PASS = "algsimp"
# jaxlib 0.10.2 enables a pass only through its pipeline.
_SIMPLIFICATION_ONLY = {"xla_enable_hlo_passes_only": "simplification"}


def without(name: str) -> dict[str, str]:
    return {"xla_disable_hlo_passes": name}


WITHOUT_SIMPLIFIER = without(SIMPLIFIER_PASS)


def dumping_passes_to(folder: str, even_idle_ones: bool) -> dict[str, object]:
    """For the pattern `.*` alone, XLA dumps only after a pass that changes something."""
    return {"xla_dump_to": folder, "xla_dump_hlo_pass_re": ".+" if even_idle_ones else ".*"}


def dumping_to(folder: Path | str) -> dict[str, object]:
    return {"xla_dump_to": str(folder), "xla_dump_hlo_pass_re": "algsimp", "xla_dump_large_constants": True}


def stablehlo_of(text: str) -> bytes:
    module = _hlo.hlo_module_from_text(for_jaxlib(text))
    return _jax.mlir.hlo_to_stablehlo(module.as_serialized_hlo_module_proto())


def compiled(
    stablehlo: bytes | str, options: dict[str, Any], platform: str | None = None, count: int = 1
) -> Any:
    """`count` is the number of devices that the module is partitioned over."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # crashes are expected here
    settings, devices = _jax.CompileOptions(), jax.devices(platform)[:count]
    if count > 1:
        settings.num_partitions, building = count, settings.executable_build_options
        building.use_spmd_partitioning = building.use_shardy_partitioner = True
        settings.device_assignment = _jax.DeviceAssignment.create(np.array([[each.id for each in devices]]))
    settings.env_option_overrides = list(options.items())
    if b"lapack_" in (stablehlo.encode() if isinstance(stablehlo, str) else stablehlo):
        jax.jit(jax.numpy.linalg.det).lower(jax.numpy.eye(4))  # JAX registers LAPACK when it first needs it
    return devices[0].client.compile_and_load(stablehlo, devices, settings)


@dataclass(frozen=True)
class Simplified:
    """One run of the pass. `before` is None if XLA refused the module, and `after` if the pass failed on it.

    `failure` may also come from a later pass.
    """

    before: str | None
    after: str | None
    failure: Failure | None


def failure_on_the_cpu(text: str, options: dict[str, Any]) -> Failure | None:
    """Compiles a module in a child process. Starting a GPU there would add a second to each module."""

    def action() -> None:
        jax.config.update("jax_platforms", "cpu")
        compiled(stablehlo_of(text), options)

    return failure_of(action)


def simplified(text: str) -> Simplified:
    """Runs the simplifier as the CPU back end sets it up. A GPU's pipeline cannot be cut down to it."""
    with tempfile.TemporaryDirectory() as folder:
        failure = failure_on_the_cpu(text, dumping_to(folder) | _SIMPLIFICATION_ONLY)
        step = next(iter(steps_in(Path(folder))), None)
        if step is None:
            return Simplified(None, None, failure)
        return Simplified(step.before.read_text(), step.after.read_text() if step.after else None, failure)
