"""Finds the pass, the step and the rewrite that make a compiled program go wrong, and what mends it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.extend import core

from hlocheck.commands.explain.bench import Case, NoReference, Results
from hlocheck.commands.explain.calling import Traced
from hlocheck.commands.explain.comparison import Array, any_marked, first, is_inexact
from hlocheck.commands.explain.lines import Call, with_barriers
from hlocheck.commands.explain.own_check import Sample, gives
from hlocheck.commands.explain.passes import mending, passes_run_on
from hlocheck.commands.explain.plans import Code
from hlocheck.commands.explain.reduction import Reduced, reduced, set_off_by
from hlocheck.commands.explain.reproducers import Reproducer
from hlocheck.commands.explain.rewrites import find_suspects, judge, reduced_failure
from hlocheck.results.explain import OTHER, SIMPLIFIER, Culprit, Explanation
from hlocheck.results.records import Source
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session
from hlocheck.xla.installed.compiler import SIMPLIFIER_PASS, dumping_to, without
from hlocheck.xla.installed.forking import Failure

_MOST_STEPS_TO_SEARCH_WHOLE, _MOST_BARRIERS = 300, 3
_SECONDS_A_JOB = 120


def _switch_off(name: str) -> str:
    what = "the simplifier" if name == SIMPLIFIER_PASS else f"the pass `{name}`"
    return f"Switch {what} off, which may cost speed: jax.jit(fn, compiler_options={without(name)!r})"


def _barrier_advice(call: Call, op: str) -> str:
    place = f"`{call.inside or op}` at {call.file}:{call.line}"
    return f"Pass the operands of {place} through jax.lax.optimization_barrier, with scalars broadcast first"


class Blame:
    """`whole` is the user's program, and `code` that program as `jit` compiles it, with these `results`."""

    def __init__(
        self, session: Session, traced: Traced, whole: Case, code: Code, results: Results, only_rounding: bool
    ) -> None:
        self._session, self._traced, self._whole, self._code, self._results = (
            session,
            traced,
            whole,
            code,
            results,
        )
        self._bench, self._only_rounding, self._fails = (
            whole.bench,
            only_rounding,
            isinstance(results, Failure),
        )

    def marks(self, case: Case, results: list[Array]) -> list[Array]:
        return case.differences(results) if self._only_rounding else case.faults(results)

    def _is_wrong(self, case: Case, results: Results) -> bool:
        if self._fails or isinstance(results, Failure):
            return self._fails and isinstance(results, Failure)
        return any_marked(self.marks(case, results))

    def _is_right(self, case: Case, results: Results) -> bool:
        with suppress(NoReference):
            return not isinstance(results, Failure) and not any_marked(self.marks(case, results))
        return self._fails  # an op that cannot be run alone has no right result

    def _whole_without(self, name: str) -> Results:
        return self._bench.run(self._code, self._whole.arguments, without(name))

    @cached_property
    def _needs_the_simplifier(self) -> bool:
        return self._is_right(self._whole, self._whole_without(SIMPLIFIER_PASS))

    def _shows(self, case: Case) -> bool:
        self._bench.status(f"compiling a part of {len(case.program.steps)} ops")
        with suppress(NoReference):
            _ = self._fails or case.started
            if case.program.steps and self._is_wrong(case, case.compiled({})):
                return not self._needs_the_simplifier or not self._is_wrong(
                    case, case.compiled(without(SIMPLIFIER_PASS))
                )
        return False

    def _loses_a_nan(self) -> bool:
        if isinstance(self._results, Failure):
            return False
        output, index = self._element(self._whole, self._results)
        return is_inexact(expected := self._whole.expected[output]) and not np.isfinite(expected[index])

    @cached_property
    def _reduced(self) -> Reduced | None:
        with suppress(NoReference):
            found = reduced([self._whole], self._shows, loses_a_nan=self._loses_a_nan())
            return set_off_by(found) if found and not (self._fails or self._only_rounding) else found
        last = self._whole.program.steps[-1:]
        return Reduced(self._whole, last[0]) if len(self._whole.program.steps) == 1 else None

    def _mending(self, case: Case, code: Code, skipped: Any = ()) -> Iterator[str]:
        names = [x for x in passes_run_on(self._bench, code, case.arguments, self._fails) if x not in skipped]
        return mending(
            self._bench, code, case.arguments, names, lambda results: self._is_right(case, results)
        )

    def _other_pass(self) -> tuple[str | None, bool]:
        """Returns the pass at fault, and whether the whole result is right without it."""
        skipped, local = [SIMPLIFIER_PASS] * self._needs_the_simplifier, list[str]()
        if found := self._reduced:
            for name in self._mending(found.case, self._bench.code_of(found.case.program), skipped):
                if self._is_right(self._whole, self._whole_without(name)):
                    return name, True
                local.append(name)
                if self._only_rounding:
                    return name, False  # other values are rounded differently for reasons of their own
        if len(list(self._whole.program.every_step())) <= _MOST_STEPS_TO_SEARCH_WHOLE or not found:
            for name in self._mending(self._whole, self._code, (*skipped, *local)):
                return name, True
        return next(iter(local), None), False

    def _dumped(self, options: Callable[[Path], dict[str, Any]]) -> tuple[Path, Case]:
        folder = Path(self._session.enter_context(tempfile.TemporaryDirectory()))
        case = self._reduced.case if self._reduced else self._whole
        self._bench.run(
            self._bench.code_of(case.program) if self._reduced else self._code,
            case.arguments,
            options(folder),
        )
        return folder, case

    @cached_property
    def _suspects(self) -> list[Any]:
        self._bench.status("looking for the rewrite")
        folder, case = self._dumped(dumping_to)
        found = self._bench.compiler.all_of(find_suspects, folder, case.arguments, self._bench.platform)
        return [None if isinstance(each, Failure) else each for each in found]

    def _culprits(self) -> tuple[Culprit, ...]:
        likeliest = sorted(filter(None, self._suspects), key=lambda each: not each.is_far)[:1]
        line = self._reduced.step.python_line if self._reduced else None
        judged = (
            x
            for each in likeliest
            for x in self._bench.compiler.all_of(judge, each)
            if isinstance(x, Culprit)
        )
        return tuple(
            replace(x, python=line, source=Source(line.file, line.line) if line else None) for x in judged
        )

    def _is_before_any_pass(self) -> bool:
        """Whether the HLO that XLA is first given has the wrong result already."""
        folder, case = self._dumped(
            lambda folder: {"xla_dump_to": str(folder), "xla_dump_large_constants": True}
        )
        results = case.compiled({}) if self._reduced else self._results
        dumps = sorted(folder.glob("*before_optimizations.txt"))
        if isinstance(results, Failure) or not dumps:
            return False
        job = Job(gives, Sample(dumps[0].read_text(), case.arguments, results), *self._element(case, results))
        return bool(ending_of(self._session.submit(job, _SECONDS_A_JOB)).last)

    def _element(self, case: Case, results: list[Array]) -> tuple[int, tuple[int, ...]]:
        return next(((at, first(x)) for at, x in enumerate(self.marks(case, results)) if x.any()), (0, ()))

    def _barriers(self) -> Iterator[str]:
        found = self._reduced
        steps = (
            (
                found.step,
                *(x for x in reversed(found.case.program.steps) if x not in found.case.program.fixed),
            )
            if found
            else ()
        )
        calls = {step.call: step.name for step in reversed(steps) if step.call}
        for call in list(dict.fromkeys(step.call for step in steps if step.call))[:_MOST_BARRIERS]:
            self._bench.status(f"trying a barrier at line {call.line}")
            try:
                function = core.jaxpr_as_fun(with_barriers(self._traced.closed, [call]))
                code = self._bench.lowered(function, self._traced.arguments)[0]
            except (TypeError, ValueError, NotImplementedError, jax.errors.JAXTypeError):
                continue  # not every op takes a barrier
            if self._is_right(self._whole, self._bench.run(code, self._whole.arguments, {})):
                yield _barrier_advice(call, calls[call])
                return

    def _reproducer(self, name: str | None) -> Reproducer:
        case = self._reduced.case if self._reduced else self._whole
        results = case.compiled({}) if self._reduced else self._results
        element = (0, ()) if isinstance(results, Failure) else self._element(case, results)
        return Reproducer(
            case.program,
            case.arguments,
            self._bench.platform,
            *element,
            without(name) if name else None,
            self._fails,
        )

    def _of_the_simplifier(self, found: Explanation) -> Explanation:
        found = replace(found, cause=SIMPLIFIER, compiler_pass=SIMPLIFIER_PASS)
        if isinstance(self._results, Failure):
            job = Job(reduced_failure, self._dumped(dumping_to)[0], self._results.message)
            crash = ending_of(self._session.submit(job, _SECONDS_A_JOB)).last
            return replace(found, reason="the function compiles with the simplifier off", crash=crash)
        culprits, reason = self._culprits(), "the difference disappears with the simplifier off"
        return replace(
            found, reason=reason + ", but the rewrite was not found" * (not culprits), rules=culprits
        )

    def added_to(self, found: Explanation) -> Explanation:
        name: str | None = SIMPLIFIER_PASS
        is_mended = self._needs_the_simplifier
        # The simplifier may only open the way for a later pass.
        if not is_mended or not (self._fails or self._suspects):
            other, is_whole = self._other_pass()
            name, is_mended = (other, is_whole) if is_whole or not is_mended else (name, True)
        if name == SIMPLIFIER_PASS and (self._fails or self._suspects):
            found = self._of_the_simplifier(found)
        else:
            found = replace(found, cause=OTHER, compiler_pass=name, reason=self._reason(name))
        line = self._reduced.step.python_line if self._reduced else None
        workarounds = (*self._barriers(), *[_switch_off(str(name))] * is_mended)
        found = replace(found, python=line, crash_at=line if self._fails else None, workarounds=workarounds)
        return found.reproduced_by(self._reproducer(name))

    def _reason(self, name: str | None) -> str:
        if name == SIMPLIFIER_PASS:
            return "its rewrites change no value themselves, but lead later code to change one"
        if name:
            return (
                "the function compiles without it" if self._fails else "the difference disappears without it"
            )
        if not self._fails and self._is_before_any_pass():
            return "the change is made on the way to HLO, before any pass"
        return "no pass mends it by being switched off, so it may lie in the making of machine code"
