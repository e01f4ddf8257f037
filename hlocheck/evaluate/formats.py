"""Arrays of values of an element type. Floats of every type are held exactly in float64."""

from typing import Any

import ml_dtypes
import numpy as np

from hlocheck.ir.types import ElementType
from hlocheck.ir.values import tolerance

Array = Any  # np.ndarray, of a dtype that depends on the element type


def dtype_of(type_: ElementType) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, type_.numpy_name, type_.numpy_name))


def unsigned_dtype(type_: ElementType) -> np.dtype[Any]:
    return np.dtype(f"uint{max(type_.bits, 8)}")


def decode(type_: ElementType, bits: Array) -> Array:
    values = bits.astype(unsigned_dtype(type_)).view(dtype_of(type_))
    return values.astype(np.float64) if type_.is_float else values


def encode(type_: ElementType, values: Array) -> Array:
    """The bits of values that the type holds exactly."""
    return values.astype(dtype_of(type_)).view(unsigned_dtype(type_))


def round_array(type_: ElementType, values: Array) -> Array:
    """Round once, from float64. The casts of ml_dtypes pass through float32, which rounds twice."""
    if type_.bits >= 32:
        return values.astype(dtype_of(type_)).astype(np.float64)
    step = np.maximum(np.frexp(values)[1] - 1, type_.min_exponent) - (type_.precision - 1)
    rounded = np.ldexp(np.rint(np.ldexp(values, -step)), step)
    overflowed = np.copysign(np.inf, values) if type_.has_infinity else np.nan
    return np.where(np.abs(rounded) > type_.largest, overflowed, rounded)


def identical_arrays(type_: ElementType, left: Array, right: Array) -> Array:
    if not type_.is_float:
        return left == right
    return ((left == right) & (np.signbit(left) == np.signbit(right))) | (np.isnan(left) & np.isnan(right))


def close_arrays(type_: ElementType, left: Array, right: Array, ulps: int) -> Array:
    if not type_.is_float:
        return left == right
    a, b = (encode(type_, np.abs(side)).astype(np.uint64) for side in (left, right))
    distance = np.where((left < 0) == (right < 0), np.maximum(a, b) - np.minimum(a, b), a + b)
    left_nan, right_nan = np.isnan(left), np.isnan(right)
    return np.where(left_nan | right_nan, left_nan & right_nan, distance <= tolerance(type_, ulps) + 1)
