"""Makes the reduced program of an explanation, with inputs as small as still show the fault."""

import io
import math
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from hlocheck.commands.explain.comparison import Array, far_apart, unequal
from hlocheck.commands.explain.programs import Program, as_stored
from hlocheck.commands.explain.scripts import NotWritten, script
from hlocheck.options import Device, Options
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session
from hlocheck.runtime.workers import Worker, WorkerFailed
from hlocheck.xla.confirmation.confirmer import framework_environment

_SECONDS_A_SCRIPT = 120
_SMALLER_SIZES, _FEW_ELEMENTS = (1, 2, 4, 16), 8
_COMPILED = 'got = jax.jit(f)(*args)\nprint("got     ", *got)\n'
_OP_BY_OP = 'with jax.disable_jit():\n    expected = f(*args)\nprint("expected", *expected)\n'
_WITHOUT = 'expected = jax.jit(f, compiler_options={!r})(*args)\nprint("expected", *expected)\n'
_BY_HAND = 'print("expected", {!r})\nprint("got     ", f(*args)[{}][{}])\n'


def _outcome(source: str) -> Iterator[str]:
    """Runs a script in a worker, and says how its results differ."""
    names: dict[str, Any] = {}
    try:
        with redirect_stdout(io.StringIO()), np.errstate(all="ignore"):
            exec(source, names)
            pairs = [
                (as_stored(a), as_stored(b))
                for a, b in zip(names.get("expected", ()), names.get("got", ()), strict=False)
            ]
            yield next(
                (x.__name__ for x in (far_apart, unequal) if any(x(*each).any() for each in pairs)), "same"
            )
    except jax.errors.JaxRuntimeError:
        yield "fails"
    except Exception:
        yield "ill-formed"  # a smaller size may not fit the op's other parameters
    finally:
        jax.config.update("jax_enable_x64", False)


def _outcome_in(worker: Worker, source: str) -> str:
    try:
        (outcome,) = worker.stream(Job(_outcome, source), _SECONDS_A_SCRIPT)
        return outcome
    except WorkerFailed:
        return "fails"


@dataclass(frozen=True)
class Reproducer:
    """`index` is an element of the result `output` that goes wrong, and `mending` the options that mend it.

    `expected` is given for an op that is wrong without `jit` too.
    """

    program: Program
    arguments: list[Array]
    platform: str
    output: int = 0
    index: tuple[int, ...] = ()
    mending: Mapping[str, str] | None = None
    fails: bool = False
    expected: str | None = None

    def _script(self, sizes: Mapping[int, int], ending: str) -> str:
        """Each axis that is cut keeps the part around the element that goes wrong."""
        places = dict(zip(self.program.outputs[self.output].aval.shape, self.index, strict=False))
        starts = {size: min(places.get(size, 0), size - new) for size, new in sizes.items()}
        cuts = (
            tuple(slice(starts.get(x, 0), starts.get(x, 0) + sizes.get(x, x)) for x in y.aval.shape)
            for y in self.program.inputs
        )
        return script(
            self.program, [np.asarray(x[y]) for x, y in zip(self.arguments, cuts, strict=True)], sizes, ending
        )

    def _endings(self) -> list[str]:
        if self.fails:
            return [_COMPILED]
        return [_OP_BY_OP + _COMPILED, *[_WITHOUT.format(self.mending) + _COMPILED] * bool(self.mending)]

    def _smallest(self, worker: Worker) -> str:
        outcomes = {each: _outcome_in(worker, self._script({}, each)) for each in self._endings()}
        wanted = ("fails",) if self.fails else ("far_apart", "unequal")
        if not (found := next(((x, y) for x in wanted for y in outcomes if outcomes[y] == x), None)):
            raise NotWritten("as a script by itself, it does not show the fault")
        (outcome, ending), sizes = found, dict[int, int]()
        shapes = [each.aval.shape for step in self.program.steps for each in (*step.inputs, *step.outputs)]
        for size in sorted({each for shape in shapes for each in shape}, reverse=True):
            if max(math.prod(sizes.get(each, each) for each in shape) for shape in shapes) > _FEW_ELEMENTS:
                smaller = (sizes | {size: each} for each in _SMALLER_SIZES if each < size)
                sizes = next(
                    (x for x in smaller if _outcome_in(worker, self._script(x, ending)) == outcome), sizes
                )
        return self._script(sizes, ending)

    def __call__(self) -> str:
        try:
            if self.expected is not None:
                return self._script({}, _BY_HAND.format(self.expected, self.output, self.index))
            with Session(Options(cache=False)) as session:
                return self._smallest(
                    session.worker(framework_environment(Device(self.platform.replace("gpu", "auto"))))
                )
        except NotWritten as cause:
            raise ValueError(f"there is no reduced program: {cause}") from None
