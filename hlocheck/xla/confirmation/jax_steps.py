"""Runs functions of scalars op by op, with one compilation for most of their ops. This runs in a worker."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from hlocheck.xla.confirmation.jax_kernels import Together

Call = tuple[Callable[..., Any], Sequence[Any]]
Step = Any  # an equation of a jaxpr


def _name(step: Step) -> str:
    return f"{step.primitive} {step.params} {[each.aval for each in step.invars]}"


def _apply(step: Step, *operands: Any) -> Any:
    result = step.primitive.bind(*operands, **step.params)
    return result[0] if step.primitive.multiple_results else result


def _may_fuse(step: Step) -> bool:
    """Whether it has products and sums inside. What else is in its kernel decides which are fused."""
    if inner := step.params.get("jaxpr"):
        return len(inner.eqns) > 1 or any(map(_may_fuse, inner.eqns))
    is_complex = any(each.aval.dtype.kind == "c" for each in step.invars)
    return is_complex and step.primitive.name not in ("add", "sub", "neg", "eq", "ne", "select_n")


class _Traced:
    def __init__(self, function: Callable[..., Any], arguments: Sequence[Any]) -> None:
        self._program = jax.make_jaxpr(function)(*arguments)
        self.steps = [(_name(each), each) for each in self._program.eqns]

    def result(self, arguments: Sequence[Any], apply: Callable[[str, list[Any]], Any]) -> Any:
        program, constants = self._program.jaxpr, self._program.consts
        values = dict(zip((*program.constvars, *program.invars), (*constants, *arguments), strict=True))

        def read(atom: Any) -> Any:
            return np.asarray(atom.val if isinstance(atom, Literal) else values[atom], atom.aval.dtype)

        for name, step in self.steps:
            values[step.outvars[0]] = apply(name, list(map(read, step.invars)))
        return read(program.outvars[0])


class Stepper:
    """Each op has operands of its own in the compiled program, so that the compiler cannot combine two."""

    def __init__(self) -> None:
        self._ops: dict[str, Callable[..., Any]] = {}

    def _learn(self, steps: dict[str, Step]) -> None:
        new = {name: step for name, step in steps.items() if name not in self._ops}
        self._ops |= {name: partial(_apply, step) for name, step in new.items()}
        if shared := {name: step for name, step in new.items() if not _may_fuse(step)}:
            zeros = [[np.zeros((), each.aval.dtype) for each in step.invars] for step in shared.values()]
            together = Together([self._ops[name] for name in shared], zeros)
            run = together.compiled({})
            self._ops |= {name: partial(run, number) for number, name in enumerate(shared)}

    def results(self, calls: Sequence[Call]) -> list[Any]:
        traced = {function: _Traced(function, arguments) for function, arguments in dict(calls).items()}
        self._learn(dict(step for each in traced.values() for step in each.steps))
        known: dict[object, Any] = {}

        def apply(name: str, operands: list[Any]) -> Any:
            if (key := (name, *(each.tobytes() for each in operands))) not in known:
                known[key] = self._ops[name](*jax.device_put(operands))
            return known[key]

        return [traced[function].result(arguments, apply) for function, arguments in calls]


@cache
def stepper(platform: str) -> Stepper:
    """What it has compiled serves later batches on the same platform."""
    return Stepper()
