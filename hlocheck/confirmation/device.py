"""The worker's side of confirmation, and the only module that imports JAX."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import jax
import jaxlib.version
import numpy as np

from hlocheck.ir.types import TYPES
from hlocheck.ir.values import Value
from hlocheck.results import Element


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


def run(
    platform: str, program: str, arguments: str, title: str, at: Element | None, wants_shape: bool
) -> Iterator[Value | str]:
    next(choose(platform))  # again, in case this process replaces one that crashed
    namespace = _loaded(program)
    exec(arguments, namespace)
    results = list(
        map(np.asarray, jax.tree.leaves(namespace["runs"][title](*jax.device_put(namespace["arguments"]))))
    )
    if wants_shape:
        names = {type_.numpy_name: name for name, type_ in TYPES.items()}
        yield ", ".join(names[each.dtype.name] + str(list(each.shape)) * bool(each.shape) for each in results)
        return
    result = results[at.output][at.index] if at else results[0]
    result = getattr(result, at.part) if at and at.part else result
    yield int(result) if result.dtype.kind in "biu" else float(result)
