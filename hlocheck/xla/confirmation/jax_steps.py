"""Runs functions of scalars op by op, with one compilation for all their ops. This runs in a worker."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from hlocheck.xla.confirmation.jax_kernels import one_of, picked

Call = tuple[Callable[..., Any], Sequence[Any]]


def _key(step: Any) -> str:
    return f"{step.primitive} {step.params} {[each.aval for each in step.invars]}"


def _apply(step: Any, *operands: Any) -> Any:
    result = step.primitive.bind(*operands, **step.params)
    return result[0] if step.primitive.multiple_results else result


def _may_fuse(step: Any) -> bool:
    """A complex op has products and sums inside, and what else is in its kernel decides which are fused."""
    is_complex = any(each.aval.dtype.kind == "c" for each in step.invars)
    return is_complex and step.primitive.name not in ("add", "sub", "neg", "eq", "ne", "select_n")


class Stepper:
    """Each op has operands of its own in the compiled program, so that the compiler cannot combine two."""

    def __init__(self) -> None:
        self._ops: dict[str, Callable[..., Any]] = {}

    def _compile(self, steps: dict[str, Any]) -> None:
        examples = jax.device_put(
            [[np.zeros(x.aval.shape, x.aval.dtype) for x in each.invars] for each in steps.values()]
        )
        functions = [partial(_apply, each) for each in steps.values()]
        compiled = jax.jit(one_of(functions)).lower(np.int32(0), examples).compile()

        def run(number: int, result: Any, *operands: Any) -> Any:
            arguments = [*examples[:number], list(operands), *examples[number + 1 :]]
            return picked(compiled(np.int32(number), arguments), result.dtype, result.ndim)

        for number, (key, step) in enumerate(steps.items()):
            (result,) = step.outvars
            self._ops[key] = partial(run, number, result.aval)

    def _result(
        self, traced: Any, keys: list[str], arguments: Sequence[Any], known: dict[object, Any]
    ) -> Any:
        program = traced.jaxpr
        values = dict(zip((*program.constvars, *program.invars), (*traced.consts, *arguments), strict=True))

        def read(operand: Any) -> Any:
            return np.asarray(
                operand.val if isinstance(operand, Literal) else values[operand], operand.aval.dtype
            )

        for step, key in zip(program.eqns, keys, strict=True):
            operands = list(map(read, step.invars))
            if (call := (key, *(each.tobytes() for each in operands))) not in known:
                known[call] = self._ops[key](*operands)
            values[step.outvars[0]] = known[call]
        return read(program.outvars[0])

    def results(self, calls: Sequence[Call]) -> list[Any]:
        traces = {
            function: jax.make_jaxpr(function)(*arguments) for function, arguments in dict(calls).items()
        }
        keys = {function: list(map(_key, traced.eqns)) for function, traced in traces.items()}
        steps = {
            key: step for each in traces for key, step in zip(keys[each], traces[each].eqns, strict=True)
        }
        self._ops |= {key: partial(_apply, step) for key, step in steps.items() if _may_fuse(step)}
        if new := {key: step for key, step in steps.items() if key not in self._ops}:
            self._compile(new)
        known: dict[object, Any] = {}
        return [
            self._result(traces[function], keys[function], arguments, known) for function, arguments in calls
        ]


@cache
def stepper(platform: str) -> Stepper:
    """What it has compiled serves later batches on the same platform."""
    return Stepper()
