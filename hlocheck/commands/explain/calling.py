"""Traces a function as people have it: plain or jitted, and given arrays, numbers and static values."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

_NUMBERS = (bool, int, float, complex)
_HINT = (
    "hlocheck traces the function as `jax.jit` does. Pass arrays and numbers that it may trace, and bind any "
    "value that steers Python's control flow with `functools.partial`, or with `static_argnums` of `jax.jit`."
)
_MISFIT = "hlocheck calls the function with these arguments. Pass them as you would to the function itself."


def _is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) or (
        isinstance(leaf, np.ndarray | np.generic) and leaf.dtype.kind not in "OSU"
    )


@dataclass(frozen=True)
class Traced:
    """`flat` takes the `arguments` and gives a list of arrays, which the user knows by their `names`."""

    flat: Callable[..., list[Any]]
    arguments: list[jax.Array]
    closed: Any
    names: list[str]


def _as_array(leaf: Any) -> jax.Array:
    return leaf if isinstance(leaf, jax.Array) else jax.device_put(leaf)


def _traced(function: Callable[..., Any], given: Any, static: Collection[int]) -> Traced:
    leaves, tree = jax.tree.flatten(given)
    places = [
        at for at, x in enumerate(leaves) if at not in static and (_is_array(x) or isinstance(x, _NUMBERS))
    ]
    names = list[str]()

    def flat(*arrays: Any) -> list[Any]:
        filled = dict(enumerate(leaves)) | dict(zip(places, arrays, strict=True))
        positional, named = jax.tree.unflatten(tree, filled.values())
        results = jax.tree.leaves_with_path(function(*positional, **named))
        results = [(path, each) for path, each in results if _is_array(each) or isinstance(each, _NUMBERS)]
        names[:] = (f"result{jax.tree_util.keystr(path)}" for path, _ in results)
        return [each for _, each in results]

    arguments = [_as_array(leaves[at]) for at in places]
    return Traced(flat, arguments, jax.make_jaxpr(flat)(*arguments), list(names))


def _with_static_numbers(function: Callable[..., Any], given: Any, keeps_all: bool) -> Traced:
    """A jitted function refuses a tracer for a static argument. That is how those are told from the rest."""
    static = {
        at
        for at, each in enumerate(jax.tree.leaves(given))
        if isinstance(each, _NUMBERS) and not _is_array(each)
    }
    found = _traced(function, given, static)
    for at in () if keeps_all else sorted(static):
        try:
            found = _traced(function, given, static - {at})
            static.remove(at)
        except (TypeError, ValueError):
            continue
    return found


def _attempt(function: Callable[..., Any], given: Any) -> Traced:
    if type(function).__module__.startswith("equinox") and hasattr(function, "__wrapped__"):
        return _with_static_numbers(function, given, keeps_all=True)  # as `filter_jit` has them
    try:
        return _traced(function, given, ())
    except (TypeError, ValueError) as error:
        if not isinstance(function, jax.stages.Wrapped) and "static" not in str(error):
            raise
        if "compiler_options" in str(error):
            return _attempt(function.__wrapped__, given)  # type: ignore[attr-defined]
    return _with_static_numbers(function, given, keeps_all=False)


def traced(function: Callable[..., Any], positional: tuple[Any, ...], named: dict[str, Any]) -> Traced:
    """The function's errors, and JAX's, are passed on with a note that says what to pass."""
    if not callable(function):
        raise TypeError(
            f"the first argument is a {type(function).__name__}; pass the function, then its arguments"
        )
    try:
        return _attempt(function, (positional, named))
    except Exception as error:
        error.add_note(
            _HINT if isinstance(error, jax.errors.JAXTypeError | jax.errors.JAXIndexError) else _MISFIT
        )
        raise
