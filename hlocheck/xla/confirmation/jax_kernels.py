"""Compiles many small functions as one program. This runs in a worker."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax


class Together:
    """Most of a compilation's time is for each kernel. With `shares_kernels`, all results of a type and rank
    come from one, which picks among them by a number."""

    def __init__(
        self,
        functions: Sequence[Callable[..., Any]],
        examples: Sequence[Sequence[Any]],
        shares_kernels: bool = True,
    ) -> None:
        self._examples = jax.device_put(list(map(list, examples)))
        self._outputs: list[tuple[str, np.dtype[Any]]] = []  # where each result is, and its own type

        def every(number: Any, arguments: Sequence[Sequence[Any]]) -> dict[str, Any]:
            results: dict[str, Any] = {}
            for at, (function, own) in enumerate(zip(functions, arguments, strict=True)):
                dtype = (result := function(*own)).dtype
                # Integers and predicates can share a kernel. One for all floats would take longer to compile.
                result = lax.convert_element_type(result, np.uint64) if dtype.kind in "biu" else result
                place = f"{result.dtype} {result.ndim}" if shares_kernels else str(at)
                if place in results:
                    result = lax.select(lax.eq(number, np.int32(at)), result, results[place])
                results[place] = result
                self._outputs.append((place, dtype))
            return results

        self._lowered = jax.jit(every).lower(np.int32(0), self._examples)

    def compiled(self, options: Mapping[str, str]) -> Callable[..., Any]:
        """Returns a function of a function's number and its arguments, which must be on the device."""
        program, examples = self._lowered.compile(dict(options)), self._examples

        def run(number: int, *arguments: Any) -> Any:
            place, dtype = self._outputs[number]
            everyones = [*examples[:number], list(arguments), *examples[number + 1 :]]
            return np.asarray(program(np.int32(number), everyones)[place]).astype(dtype)

        return run
