"""The part of `explain` that runs in the user's process. It lowers, and workers compile and run."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from dataclasses import replace
from typing import Any

import jax
import jaxlib.version
import numpy as np
from jax.extend import core

from hlocheck.commands.explain.bench import Bench, Case, NoReference, Results
from hlocheck.commands.explain.blame import Blame
from hlocheck.commands.explain.calling import Traced, traced
from hlocheck.commands.explain.comparison import Array, Tolerance, first, spelled
from hlocheck.commands.explain.own_check import Departure, Sample, first_departure
from hlocheck.commands.explain.programs import Program, Step, as_stored, program_of
from hlocheck.commands.explain.reproducers import Reproducer
from hlocheck.results.explain import OTHER, Explanation
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session
from hlocheck.xla.installed.compiler import WITHOUT_SIMPLIFIER
from hlocheck.xla.installed.forking import Failure

_MOST_STEPS_TO_CALL = 200
_SECONDS_TO_EVALUATE = 120
_LOOPS_COMPILED = (
    "Its loops are too long to run op by op, so in the reference each is compiled with the simplifier off."
)


def _any(masks: list[Array]) -> bool:
    return any(each.any() for each in masks)


class _Inquiry:
    def __init__(self, session: Session, traced_: Traced, tolerance: Tolerance) -> None:
        self._session, self._traced = session, traced_
        self._bench = bench = Bench(session, traced_.arguments, tolerance)
        self._blank = Explanation(differs=False, version=jaxlib.version.__version__, device=bench.platform)
        arguments = list(map(as_stored, traced_.arguments))
        self._code = bench.lowered(core.jaxpr_as_fun(traced_.closed), traced_.arguments)[0]
        self._compiled = bench.start(self._code, arguments, {})
        self._whole = Case(bench, program_of(traced_.closed), arguments, "samples")

    def _has_a_reference(self) -> bool:
        self._bench.status("running op by op")
        with suppress(NoReference):
            return self._whole.expected is not None
        program = program_of(self._traced.closed, enters_loops=False)
        with suppress(NoReference):
            if (whole := replace(self._whole, program=program)).expected is not None:
                self._whole, self._blank = whole, replace(self._blank, notes=(_LOOPS_COMPILED,))
                return True
        return False

    def _start_own_check(self) -> tuple[list[tuple[Step, Sample]], "Future[Ending[Departure]]"]:
        pairs = []
        for text, (operands, results) in self._whole.extra.items():
            step, lowered = self._bench.ops[text]
            pairs.append((step, Sample(lowered.as_text("hlo"), operands, results)))
        job = Job(first_departure, [each for _, each in pairs], self._bench.platform != "cpu")
        return pairs, self._session.submit(job, _SECONDS_TO_EVALUATE)

    def _of_an_op(self, found: Explanation, step: Step, sample: Sample, departure: Departure) -> Explanation:
        """Adds an op that is wrong when it is run alone."""
        at = f" at {list(departure.index)}" * bool(departure.index)
        fault = (
            f"`{step.name}` alone gives {departure.got}{at}, where its definition gives {departure.expected}"
        )
        if found.differs and not found.only_rounding:
            line = step.python_line
            note = f"Also, {fault}{f' ({line.file}:{line.line})' if line else ''}."
            return replace(found, wrong_without_jit=True, notes=(*found.notes, note)).reproduced_by(
                found.repro
            )
        places = [
            at
            for at, each in enumerate(step.inputs)
            if each.constant is None and each not in step.inputs[:at]
        ]
        program = Program(tuple(step.inputs[at] for at in places), (step,), step.outputs)
        reproducer = Reproducer(
            program, [sample.operands[at] for at in places], self._bench.platform,
            departure.output, departure.index, expected=departure.expected,
        )  # fmt: skip
        found = replace(self._blank, differs=found.differs, notes=found.notes)
        return replace(
            found, wrong_without_jit=True, cause=OTHER, reason=fault, python=step.python_line
        ).reproduced_by(reproducer)

    def _at(self, masks: list[Array], **results: Results) -> Explanation:
        at, index = next((at, first(mask)) for at, mask in enumerate(masks) if mask.any())
        shown: dict[str, Any] = {
            x: spelled(y[at][index]) for x, y in results.items() if not isinstance(y, Failure)
        }
        return replace(
            self._blank, differs=True, where=self._traced.names[at] + f"{list(index)}" * bool(index), **shown
        )

    def _of_tracing(self) -> Explanation | None:
        """Calls a small function in earnest, since it may do something else when it is traced."""
        whole, is_small = self._whole, len(list(self._whole.program.every_step())) <= _MOST_STEPS_TO_CALL
        # Such a call compiles ops that the program does not need, too.
        every = program_of(self._traced.closed, keeps_all=True)
        if not is_small or self._blank.notes or self._code.local or any(each.bodies for each in every.steps):
            return None
        if self._bench.survives(self._bench.op_codes(every), {}):
            return None
        with jax.disable_jit():
            called = list(map(as_stored, self._traced.flat(*self._traced.arguments)))
        reason = "the change is made on the way to HLO, before any pass: the function {} when it is traced"
        if [(x.shape, x.dtype) for x in called] != [(x.shape, x.dtype) for x in whole.expected]:
            return replace(
                self._blank, differs=True, cause=OTHER, reason=reason.format("gives other shapes or types")
            )
        if not _any(masks := whole.faults(called)):
            return None
        return replace(
            self._at(masks, eager=called, jit=whole.expected),
            cause=OTHER,
            reason=reason.format("computes something else"),
        )

    def _of_results(self, results: list[Array], minds_rounding: bool) -> Explanation:
        whole = self._whole
        self._bench.status("telling rounding from faults")
        only_rounding = not _any(masks := whole.faults(results))
        if only_rounding and (untraced := self._of_tracing()):
            return untraced
        if not _any(masks := whole.differences(results) if only_rounding else masks):
            return self._blank
        if only_rounding and not minds_rounding:
            return replace(self._blank, differs=True, only_rounding=True)
        self._bench.status("compiling with the simplifier off")
        without = self._bench.run(self._code, whole.arguments, WITHOUT_SIMPLIFIER)
        found = self._at(masks, eager=whole.expected, jit=results, jit_without_simplifier=without)
        blame = Blame(self._session, self._traced, whole, self._code, results, only_rounding)
        return blame.added_to(replace(found, only_rounding=only_rounding))

    def explanation(self, minds_rounding: bool) -> Explanation:
        has_reference = self._has_a_reference()
        samples, own_check = self._start_own_check() if has_reference else ([], None)
        self._bench.status("compiling")
        if isinstance(results := self._compiled(), Failure):
            blame = Blame(self._session, self._traced, self._whole, self._code, results, only_rounding=False)
            found = blame.added_to(replace(self._blank, differs=True, jit=results.message))
        elif has_reference:
            found = self._of_results(results, minds_rounding)
        else:
            raise RuntimeError(f"the function cannot be run op by op: {self._whole.started.result().message}")
        if own_check and (departure := ending_of(own_check).last):
            return self._of_an_op(found, *samples[departure.sample], departure)
        return found


def explain_function(
    session: Session, function: Callable[..., Any], positional: tuple[Any, ...], named: dict[str, Any],
    tolerance: Tolerance, minds_rounding: bool,
) -> Explanation:  # fmt: skip
    """Unless it `minds_rounding`, a difference that is only rounding is not traced to its pass."""
    with ExitStack() as stack:
        for setting in (jax.disable_jit, jax.debug_nans, jax.debug_infs):
            stack.enter_context(setting(False))
        stack.enter_context(np.errstate(all="ignore"))
        return _Inquiry(session, traced(function, positional, named), tolerance).explanation(minds_rounding)
