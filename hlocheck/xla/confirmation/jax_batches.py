"""Runs many trials on scalars with few compilations. This runs in a worker."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from hlocheck.ir.values import Value, identical
from hlocheck.results.records import Element
from hlocheck.xla.confirmation.jax_kernels import Together
from hlocheck.xla.confirmation.jax_steps import Call, stepper
from hlocheck.xla.confirmation.programs import loaded, value_at
from hlocheck.xla.confirmation.trials import Trial

_OPTIONS = {
    "jit": {},
    "jit_without_simplifier": {"xla_disable_hlo_passes": "algsimp"},
}


@dataclass
class _Entry:
    """`function` and `arguments` are those of the compiled runs."""

    program: str
    at: Element | None
    function: Callable[..., Any]
    arguments: list[Any]
    results: dict[str, Any]

    def value(self, name: str) -> Any:
        return value_at([self.results[name]], self.at, False)

    @property
    def is_explained(self) -> bool:
        """Whether the compiled runs give just what a side gives op by op."""
        lhs, rhs, jit, without = map(self.value, ("lhs", "rhs", *_OPTIONS))
        return identical(without, lhs) and (identical(jit, lhs) or identical(jit, rhs))


def _entry(trial: Trial, at: Element | None, lhs: Call, eager: dict[str, Any]) -> _Entry:
    function, arguments = lhs
    if trial.axes is not None:
        function = jax.vmap(function, trial.axes, axis_size=2)
        arguments = [
            x if axis is None else np.full(2, x) for x, axis in zip(arguments, trial.axes, strict=True)
        ]
    return _Entry(trial.program, at, function, jax.device_put(arguments), eager)


def _run_compiled(entries: Sequence[_Entry], shares_kernels: bool) -> None:
    programs = {each.program: each for each in entries}
    numbers = {program: number for number, program in enumerate(programs)}
    functions, examples = zip(*((each.function, each.arguments) for each in programs.values()), strict=True)
    together = Together(functions, examples, shares_kernels)
    with ThreadPoolExecutor() as threads:
        for name, run_one in zip(_OPTIONS, threads.map(together.compiled, _OPTIONS.values()), strict=True):
            for each in entries:
                each.results[name] = run_one(numbers[each.program], *each.arguments).flat[0]


def run(platform: str, trials: Sequence[tuple[Trial, Element | None]]) -> Iterator[dict[str, Value | str]]:
    """Yields the four values of each trial, by the field names of `Run`."""
    jax.config.update("jax_default_device", jax.devices(platform)[0])
    calls = []
    for trial, _ in trials:
        namespace = loaded(trial.program, trial.arguments)
        calls += [(namespace[side], namespace["arguments"]) for side in ("lhs", "rhs")]
    eager = stepper(platform).results(calls)
    entries = [
        _entry(*each, call, {"lhs": lhs, "rhs": rhs})
        for each, call, lhs, rhs in zip(trials, calls[::2], eager[::2], eager[1::2], strict=True)
    ]
    _run_compiled(entries, shares_kernels=True)
    # Where fusing the ops changes a result, the other programs in the kernel may change it too.
    if fused := [x for x in entries if not x.is_explained]:
        _run_compiled(fused, shares_kernels=False)
    for each in entries:
        yield {name: each.value(name) for name in each.results}
