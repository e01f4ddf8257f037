"""Puts many functions into few kernels, since most of a compilation's time is for each kernel."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jax import lax


def _shared_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """Integers and predicates can share one kernel. One for all floats would take longer to compile."""
    return np.dtype(np.uint64) if dtype.kind in "biu" else dtype


def _place(dtype: np.dtype[Any], rank: int) -> str:
    return f"{_shared_type(dtype).name} {rank}"


def one_of(functions: Sequence[Callable[..., Any]]) -> Callable[..., dict[str, Any]]:
    """Returns a function of a number and of the arguments of all. `picked` reads its result."""

    def chosen(number: Any, arguments: Sequence[Sequence[Any]]) -> dict[str, Any]:
        results: dict[str, Any] = {}
        for at, (function, own) in enumerate(zip(functions, arguments, strict=True)):
            result = function(*own)
            result = lax.convert_element_type(result, _shared_type(result.dtype))
            place, is_wanted = _place(result.dtype, result.ndim), lax.eq(number, np.int32(at))
            results[place] = lax.select(is_wanted, result, results[place]) if place in results else result
        return results

    return chosen


def picked(results: dict[str, Any], dtype: np.dtype[Any], rank: int) -> Any:
    """The result of the function whose number was given, which has this type and rank."""
    return np.asarray(results[_place(dtype, rank)]).astype(dtype)
