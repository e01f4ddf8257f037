"""NumPy's form of the ops that have just one right result. With these, a large program has few to compile."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hlocheck.commands.explain.comparison import Array

Parameters = Mapping[str, Any]

_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "add": np.add, "add_any": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide,
    "sqrt": np.sqrt,
    "square": np.square, "max": np.maximum, "min": np.minimum, "lt": np.less, "le": np.less_equal,
    "gt": np.greater, "ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal,
}  # fmt: skip
_TYPES = ("bool", "int32", "uint32", "int64", "float16", "bfloat16", "float32", "float64")


def _broadcast(p: Parameters, x: Array) -> Array:
    sizes = dict(zip(p["broadcast_dimensions"], x.shape, strict=True))
    return np.broadcast_to(x.reshape([sizes.get(axis, 1) for axis in range(len(p["shape"]))]), p["shape"])


def _select(_: Parameters, which: Array, *cases: Array) -> Array:
    return np.where(which, cases[1], cases[0])


_MOVING: dict[str, Callable[..., Array]] = {
    "broadcast_in_dim": _broadcast,
    "reshape": lambda p, x: x.transpose(p["dimensions"] or range(x.ndim)).reshape(p["new_sizes"]),
    "squeeze": lambda p, x: x.squeeze(p["dimensions"]),
    "transpose": lambda p, x: x.transpose(p["permutation"]),
    "select_n": _select,
    "neg": lambda _, x: -x,
    "stop_gradient": lambda _, x: x,
}
PARAMETERS = ("shape", "broadcast_dimensions", "dimensions", "new_sizes", "permutation", "new_dtype")


def has_shortcut(name: str, operands: list[str], result: str) -> bool:
    """Takes the names of the element types."""
    if not {*operands, result} <= {*_TYPES}:
        return False
    if name == "select_n":
        return operands[0] == "bool" and len(operands) == 3
    if name in _ARITHMETIC:
        return "float" in operands[0] and result in (operands[0], "bool")
    return name in _MOVING or (name == "convert_element_type" and "float" in result)


def _flushed(array: Array) -> Array:
    if array.dtype.name not in ("bfloat16", "float32", "float64"):
        return array
    least = np.finfo(np.float64 if array.itemsize == 8 else np.float32).smallest_normal
    is_tiny = (np.abs(array) < least) & (array != 0)
    return np.where(is_tiny, array * array.dtype.type(0), array) if is_tiny.any() else array


def by_numpy(name: str, parameters: Parameters, operands: list[Array], flushes: bool) -> Array:
    """If it `flushes`, arithmetic takes subnormal numbers for zeros, as on XLA's CPU."""
    if name in _MOVING:
        return np.asarray(_MOVING[name](parameters, *operands))
    if name == "convert_element_type":
        return operands[0].astype(parameters["new_dtype"])
    if not flushes:
        return np.asarray(_ARITHMETIC[name](*operands))
    return _flushed(np.asarray(_ARITHMETIC[name](*map(_flushed, operands))))
