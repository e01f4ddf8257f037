"""Finds the first step of a program that goes wrong when compiled, and the fewest steps that show it.

A part is compiled by itself, at the values that the op-by-op run gave it. That can change what is fused or
rewritten, so each part is tested, and nothing is inferred from a larger one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from hlocheck.commands.explain.bench import Case
from hlocheck.commands.explain.comparison import any_marked, is_inexact
from hlocheck.commands.explain.programs import Program, Step, Value
from hlocheck.xla.installed.forking import Failure

_FEWEST_STEPS_TO_GALLOP, _CONTEXT = 24, 24
_DEPTHS = (0, 1, 2, 3, 5, 8, 13)
_MOST_STEPS_TO_THIN, _MOST_ORIGINS = 16, 4

Shows = Callable[[Case], bool]


@dataclass(frozen=True)
class Reduced:
    """A small case that shows the fault, and the step of it that is to blame."""

    case: Case
    step: Step


def _first_wrong(cases: Sequence[Case], shows: Shows, is_known: bool) -> tuple[Case, Case, int] | None:
    """Returns one of the cases, a part of it that shows the fault, and the number of steps that it needs.

    The cases are of one program. If it `is_known` to show the fault, it is not compiled again as a whole.
    """
    program, clean = cases[0].program, 0
    count = len(program.steps)
    for end in (*(x for x in (count // 16, count // 6, count // 2) if x >= _FEWEST_STEPS_TO_GALLOP), count):
        prefix = program.between(0, end)
        pairs = ((each, each.of(prefix)) for each in cases)
        if found := next((x for x in pairs if (is_known and end == count) or shows(x[1])), None):
            break
        clean = end
    if not found or not count:
        return None
    whole, best = found
    while end - clean > 1:
        middle = (clean + end) // 2
        if shows(part := whole.of(program.between(max(clean - _CONTEXT, 0), middle))):
            best, end = part, middle
        else:
            clean = middle
    return whole, best, end


def _near(program: Program, last: Step, depth: int) -> Program:
    makers, steps = {value: step for step in program.steps for value in step.outputs}, {last}
    for _ in range(depth):
        steps |= {makers[each] for step in steps for each in step.inputs if each in makers}
    return program.part(steps, last.outputs)


def _smallest(whole: Case, best: Case, last: Step, shows: Shows) -> Case | None:
    parts = {part.steps: part for part in (_near(whole.program, last, each) for each in _DEPTHS)}
    if not (found := next(filter(shows, (*map(whole.of, parts.values()), best)), None)):
        return None
    steps = [each for each in found.program.steps if each is not last and each not in whole.program.fixed]
    for step in steps if len(steps) <= _MOST_STEPS_TO_THIN else ():
        if step in (program := found.program).steps:
            outputs = [each for each in program.outputs if each not in step.outputs]
            thinner = whole.of(whole.program.part({*program.steps} - {step}, outputs))
            found = thinner if shows(thinner) else found
    return found


def _inside(whole: Case, step: Step, shows: Shows, loses_a_nan: bool) -> Reduced | None:
    calls = whole.of(whole.program.part({step}, step.outputs), "calls").extra
    for number, body in reversed(list(enumerate(step.bodies))):
        cases = [Case(whole.bench, body, arguments) for called, arguments in calls if called == number]
        if cases and (found := reduced(cases, shows, False, loses_a_nan)):
            return found
    return None


def _where_numbers_end(case: Case, shows: Shows) -> Reduced | None:
    """Tries the few steps around each of the first that make a NaN or an infinity of numbers."""

    def are_numbers(values: Sequence[Value]) -> bool:
        arrays = (case.values[each] for each in values if each.constant is None)
        return all(np.isfinite(each).all() for each in arrays if is_inexact(each))

    steps = [each for each in case.program.steps if not each.bodies and each not in case.program.fixed]
    origins = (each for each in steps if are_numbers(each.inputs) and not are_numbers(each.outputs))
    for origin in islice(origins, _MOST_ORIGINS):
        users = (each for each in steps if not set(origin.outputs).isdisjoint(each.inputs))
        for step in (origin, *islice(users, _MOST_ORIGINS)):
            if shows(near := case.of(_near(case.program, step, 2))):
                return Reduced(_smallest(case, near, step, shows) or near, step)
    return None


def reduced(
    cases: Sequence[Case], shows: Shows, is_known: bool = True, loses_a_nan: bool = False
) -> Reduced | None:
    """If compiling `loses_a_nan` or an infinity of a large program, the search starts where it arises."""
    if loses_a_nan and cases[0].bench.is_large and (quick := _where_numbers_end(cases[0], shows)):
        return quick
    if not (found := _first_wrong(cases, shows, is_known)):
        return None
    whole, best, end = found
    last = whole.program.steps[end - 1]
    if last.bodies and (inner := _inside(whole, last, shows, loses_a_nan)):
        return inner
    small = _smallest(whole, best, last, shows)
    return Reduced(small, last) if small else None


def set_off_by(found: Reduced) -> Reduced:
    """Blames an earlier step, if its rounding alone makes the rest go wrong when they are run op by op."""
    case, program = found.case, found.case.program
    for end, step in enumerate(program.steps[:-1], 1) if len(program.steps) <= _MOST_STEPS_TO_THIN else ():
        head = case.of(program.between(0, end))
        if step in program.fixed or isinstance(results := head.compiled({}), Failure):
            continue
        if any_marked(head.differences(results)):
            known = case.values | dict(zip(head.program.outputs, results, strict=True))
            tail = program.part(set(program.steps[end:]), program.outputs)
            ending = Case(case.bench, tail, [known[each] for each in tail.inputs]).expected
            if any_marked(case.faults(ending)):
                return replace(found, step=step)
    return found
