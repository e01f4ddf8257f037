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
from hlocheck.commands.explain.comparison import Array, Tolerance, any_marked, first, spelled
from hlocheck.commands.explain.own_check import Departure, Sample, first_departure
from hlocheck.commands.explain.programs import Program, Step, as_stored, program_of
from hlocheck.commands.explain.reproducers import Reproducer
from hlocheck.results.explain import OTHER, SIMPLIFIER, Explanation
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Ending, Job
from hlocheck.runtime.session import Session
from hlocheck.xla.installed.compiler import WITHOUT_SIMPLIFIER
from hlocheck.xla.installed.forking import Failure

_MOST_STEPS_OF_A_SMALL_PROGRAM = 200
_SECONDS_TO_EVALUATE = 120
_EAGER_TOO = (
    "The reference here is an eager call. The simplifier changes the result of that too, "
    "by rewriting single ops."
)
_LOOPS_COMPILED = (
    "Its loops are too long to run op by op, so in the reference each is compiled with the simplifier off."
)


class _Inquiry:
    def __init__(self, session: Session, traced_: Traced, tolerance: Tolerance) -> None:
        self._session, self._traced = session, traced_
        self._bench = bench = Bench(session, traced_.arguments, tolerance)
        self._blank = Explanation(differs=False, version=jaxlib.version.__version__, device=bench.platform)
        arguments = list(map(as_stored, traced_.arguments))
        self._code = bench.lowered(core.jaxpr_as_fun(traced_.closed), traced_.arguments)[0]
        self._compiled = bench.start(self._code, arguments, {})
        self._whole = Case(bench, program_of(traced_.closed), arguments, "samples")
        bench.is_large = len(list(self._whole.program.every_step())) > _MOST_STEPS_OF_A_SMALL_PROGRAM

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

    def _of_an_op(
        self, results: list[Array], step: Step, sample: Sample, departure: Departure
    ) -> Explanation:
        """Describes an op that is wrong when it is run alone. The reference is then of no further use."""
        at = f" at {list(departure.index)}" * bool(departure.index)
        fault = (
            f"`{step.name}` alone gives {departure.got}{at}, where its definition gives {departure.expected}"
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
        found = replace(self._blank, differs=any_marked(self._whole.differences(results)))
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
        whole = self._whole
        if self._bench.is_large or self._blank.notes or self._code.local:
            return None
        # Such a call compiles ops that the program does not need, too.
        every = program_of(self._traced.closed, keeps_all=True)
        if any(each.bodies for each in every.steps) or self._bench.survives(self._bench.op_codes(every), {}):
            return None
        with jax.disable_jit():
            called = list(map(as_stored, self._traced.flat(*self._traced.arguments)))
        reason = "the change is made on the way to HLO, before any pass: the function {} when it is traced"
        if [(x.shape, x.dtype) for x in called] != [(x.shape, x.dtype) for x in whole.expected]:
            return replace(
                self._blank, differs=True, cause=OTHER, reason=reason.format("gives other shapes or types")
            )
        if not any_marked(masks := whole.faults(called)):
            return None
        return replace(
            self._at(masks, eager=called, jit=whole.expected),
            cause=OTHER,
            reason=reason.format("computes something else"),
        )

    def _of_results(self, results: list[Array], minds_rounding: bool) -> Explanation:
        whole = self._whole
        self._bench.status("telling rounding from faults")
        only_rounding = not any_marked(masks := whole.faults(results))
        if only_rounding and (untraced := self._of_tracing()):
            return untraced
        if not any_marked(masks := whole.differences(results) if only_rounding else masks):
            return self._blank
        if only_rounding and not minds_rounding:
            return replace(self._blank, differs=True, only_rounding=True)
        self._bench.status("compiling with the simplifier off")
        without = self._bench.run(self._code, whole.arguments, WITHOUT_SIMPLIFIER)
        found = self._at(masks, eager=whole.expected, jit=results, jit_without_simplifier=without)
        blame = Blame(self._session, self._traced, whole, self._code, results, only_rounding)
        found = blame.added_to(replace(found, only_rounding=only_rounding))
        is_of_the_simplifier = found.cause == SIMPLIFIER and not only_rounding and not self._bench.is_large
        return (is_of_the_simplifier and self._against_an_eager_call(results, without)) or found

    def _against_an_eager_call(self, results: list[Array], without: Results) -> Explanation | None:
        """The simplifier runs on single ops too. If it changes those, `jit` may add another's fault."""
        self._bench.is_eager, eager = True, replace(self._whole)
        with suppress(NoReference):
            if any_marked(self._whole.differences(eager.expected)) and any_marked(
                masks := eager.faults(results)
            ):
                found = self._at(masks, eager=eager.expected, jit=results, jit_without_simplifier=without)
                blame = Blame(self._session, self._traced, eager, self._code, results, only_rounding=False)
                found = blame.added_to(replace(found, notes=(*found.notes, _EAGER_TOO)))
                return found if found.cause == OTHER and found.compiler_pass and found.workarounds else None
        return None

    def explanation(self, minds_rounding: bool) -> Explanation:
        has_reference = self._has_a_reference()
        samples, own_check = self._start_own_check() if has_reference else ([], None)
        self._bench.status("compiling")
        if isinstance(results := self._compiled(), Failure):
            blame = Blame(self._session, self._traced, self._whole, self._code, results, only_rounding=False)
            return blame.added_to(replace(self._blank, differs=True, jit=results.message))
        if not own_check:
            raise RuntimeError(f"the function cannot be run op by op: {self._whole.started.result().message}")
        if departure := ending_of(own_check).last:
            return self._of_an_op(results, *samples[departure.sample], departure)
        return self._of_results(results, minds_rounding)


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
