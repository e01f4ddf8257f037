"""Compiles and runs programs in a child process, and compares their results with hlocheck's own."""

import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import jax
import numpy as np

from hlocheck.commands.hunt.tensors.drawing import Reads
from hlocheck.commands.hunt.tensors.programs import Program, size_of
from hlocheck.prover.tensor.evaluating import NoValue
from hlocheck.semantics.evaluate.formats import Array
from hlocheck.semantics.tensors.positions import Ints
from hlocheck.xla.hlo.dumps import passes_in, steps_in
from hlocheck.xla.installed.compiler import (
    SIMPLIFIER_PASS,
    WITHOUT_SIMPLIFIER,
    dumping_passes_to,
    dumping_to,
    without,
)
from hlocheck.xla.installed.forking import Child, Failure

_SECONDS_A_PROGRAM = 60
_MOST_ELEMENTS, _READS_A_PROGRAM = 24, 600
_LAST_PASSES = 3


@dataclass(frozen=True)
class Fault:
    """Either an element is wrong, or the compiler fails with a `message`."""

    index: Ints = ()
    expected: Array = None
    got: Array = None
    message: str = ""


@dataclass(frozen=True)
class Outcome:
    """`steps` has the module before and after each run of the simplifier that changed it."""

    results: list[Array | Failure]
    steps: list[tuple[str, str]] = field(default_factory=list)


@lru_cache(1)
def _function(source: str, options: tuple[tuple[str, Any], ...], is_eager: bool) -> Any:
    exec(source, names := dict[str, Any]())
    return names["f"] if is_eager else jax.jit(names["f"], compiler_options=dict(options))


def _run(platform: str | None, source: str, arrays: list[Array], options: dict[str, Any] | None) -> Array:
    """With no `options`, the function is called without `jit`. With no `source`, it names the device."""
    if platform == "cpu":
        jax.config.update("jax_platforms", platform)
    if not source:
        return jax.devices(platform)[0].platform, jax.devices(platform)[0].device_kind
    return np.asarray(
        _function(source, tuple((options or {}).items()), options is None)(*jax.device_put(arrays))
    )


def differ(a: Array, b: Array) -> Array:
    """All NaNs count as equal, and so do both zeros."""
    return (a != b) & ((a == a) | (b == b))


def _some_indices(program: Program) -> list[Ints]:
    count = size_of(program.root)
    most = min(_MOST_ELEMENTS, 3 + _READS_A_PROGRAM // Reads()(program.meaning))
    drawn = np.random.default_rng(0).choice(count, min(count, most), replace=False)
    chosen = range(count) if count <= most else dict.fromkeys((0, count - 1, *drawn[2:]))
    return [tuple(map(int, np.unravel_index(each, program.root.shape))) for each in chosen]


def fault_in(program: Program, result: Array | Failure, first: Ints | None = None) -> Fault | None:
    """An element whose value XLA leaves open is passed over, as is a program that JAX or XLA refuses."""
    if isinstance(result, Failure):
        return Fault(message=result.message) if result.is_internal else None
    is_inside = first and len(first) == result.ndim and all(np.less(first, result.shape))
    for index in [first] * bool(is_inside) + _some_indices(program):
        with suppress(NoValue):
            if index is not None and differ(expected := program.element(index), result[index]):
                return Fault(index, expected, result[index])
    return None


class Compiler(closing[Child]):
    def __init__(self, platform: str | None) -> None:
        self._platform, self._child = platform, Child(_run)
        super().__init__(self._child)

    @cached_property
    def device(self) -> tuple[str, str] | Failure:
        """Its platform and its name."""
        return self._child(self._platform, "", [], None)

    def result(self, program: Program, options: dict[str, Any] | None) -> Array | Failure:
        arrays = list(program.arrays.values())
        result = self._child(self._platform, program.source, arrays, options, seconds=_SECONDS_A_PROGRAM)
        if isinstance(result, Failure) and result.is_internal:
            self._child.close()  # after an error on a GPU, every later program would fail too
        return result

    def watched(self, program: Program, *twins: Program) -> Outcome:
        """The `twins` differ from the program only in their inputs, so it is compiled once."""
        with tempfile.TemporaryDirectory() as folder:
            results = [self.result(program, dumping_to(folder))]
            results += (
                self.result(x, dumping_to(folder)) for x in twins if not isinstance(results[-1], Failure)
            )
            texts = [(x.before.read_text(), x.after.read_text()) for x in steps_in(Path(folder)) if x.after]
        return Outcome(results, [each for each in texts if each[0] != each[1]])

    def fault(
        self, program: Program, options: dict[str, Any] | None, first: Ints | None = None
    ) -> Fault | None:
        return fault_in(program, self.result(program, options), first)

    def is_right(self, program: Program, options: dict[str, Any], fault: Fault) -> bool:
        result = self.result(program, options)
        return not isinstance(result, Failure) and not fault_in(program, result, fault.index)

    def pass_at_fault(self, program: Program, fault: Fault) -> str | None:
        """The first pass without which the result is right, or else the one in which compiling fails."""
        if self.is_right(program, WITHOUT_SIMPLIFIER, fault):
            return SIMPLIFIER_PASS
        with tempfile.TemporaryDirectory() as folder:
            self.result(program, dumping_passes_to(folder, even_idle_ones=bool(fault.message)))
            ended, started = passes_in(Path(folder))
            has_ended = any(Path(folder).glob("*after_optimizations*"))
        stops_in_a_pass = bool(fault.message) and not has_ended
        names = dict.fromkeys(started[::-1][:_LAST_PASSES] if stops_in_a_pass else ended)
        mending = (each for each in names if self.is_right(program, without(each), fault))
        return next(mending, started[-1] if stops_in_a_pass and started else None)
