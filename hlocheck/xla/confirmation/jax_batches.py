"""Runs many trials on scalars with two compilations in all. This runs in a worker."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax

from hlocheck.ir.values import Value
from hlocheck.results.records import Element
from hlocheck.xla.confirmation.programs import loaded, value_at
from hlocheck.xla.confirmation.trials import Trial

_OPTIONS = {"jit": {}, "jit_without_simplifier": {"xla_disable_hlo_passes": "algsimp"}}


def _kind(result: Any, rank: int) -> str:
    return f"{result.dtype.name} {rank}"


def _one_of(functions: Sequence[Callable[..., Any]]) -> Callable[..., dict[str, Any]]:
    """Returns a function that gives the result of the one with some number, under its type and rank.

    Most of a compilation's time is for each kernel, and this makes one kernel of all results of a kind.
    """

    def chosen(number: Any, arguments: Sequence[Sequence[Any]]) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for at, (function, own) in enumerate(zip(functions, arguments, strict=True)):
            kind = _kind(result := function(*own), result.ndim)
            is_wanted = lax.eq(number, np.int32(at))
            results[kind] = lax.select(is_wanted, result, results[kind]) if kind in results else result
        return results

    return chosen


def run(platform: str, entries: Sequence[tuple[Trial, Element | None]]) -> Iterator[dict[str, Value | str]]:
    """Yields the four values of each trial, by the field names of `Run`."""
    jax.config.update("jax_default_device", jax.devices(platform)[0])
    functions, examples, given, eager = {}, {}, [], []
    for trial, _ in entries:
        namespace = loaded(trial.program, trial.arguments)
        function, values = namespace["lhs"], namespace["arguments"]
        on_device = jax.device_put(values)
        eager.append({side: namespace[side](*on_device) for side in ("lhs", "rhs")})
        if trial.axes is not None:
            function = jax.vmap(function, trial.axes, axis_size=2)
            arrays = [
                x if axis is None else np.full(2, x) for x, axis in zip(values, trial.axes, strict=True)
            ]
            on_device = jax.device_put(arrays)
        given.append(on_device)
        functions[trial.program], examples[trial.program] = function, on_device
    lowered = jax.jit(_one_of(list(functions.values()))).lower(np.int32(0), list(examples.values()))
    compiled = {name: lowered.compile(options) for name, options in _OPTIONS.items()}
    for (trial, at), values, results in zip(entries, given, eager, strict=True):
        number = np.int32(list(functions).index(trial.program))
        kind = _kind(results["lhs"], int(trial.axes is not None))
        everyones = list((examples | {trial.program: values}).values())
        results |= {name: np.ravel(each(number, everyones)[kind])[0] for name, each in compiled.items()}
        yield {name: value_at([each], at, False) for name, each in results.items()}
