"""The worker's side of confirmation, and the only module that imports JAX."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jax
import jaxlib.version
import numpy as np

from hlocheck.ir.values import Value


def choose(platform: str) -> Iterator[dict[str, str]]:
    """Make the platform's first device the default. `auto` is the GPU if JAX has one."""
    if platform == "auto":
        platform = "gpu" if jax.default_backend() == "gpu" else "cpu"
    device = jax.devices(platform)[0]
    jax.config.update("jax_default_device", device)
    yield {
        "version": jaxlib.version.__version__,
        "jax_version": jax.__version__,
        "device": device.platform,
        "device_name": device.device_kind,
    }


@lru_cache(maxsize=8)
def _loaded(program: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(program, namespace)
    return namespace


def run(platform: str, program: str, arguments: str, title: str) -> Iterator[Value]:
    next(choose(platform))  # again, in case this process replaces one that crashed
    namespace = _loaded(program)
    exec(arguments, namespace)
    result = np.asarray(namespace["runs"][title](*jax.device_put(namespace["arguments"])))
    yield int(result) if result.dtype.kind in "biu" else float(result)
