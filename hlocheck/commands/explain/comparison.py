"""Finds where two arrays differ, and whether by more than rounding."""

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

Array = Any

_SPREADS, _STEPS = 4, 4  # an element may be off by this many times its spread, and this many steps more


@dataclass(frozen=True)
class Tolerance:
    """A difference within this is taken for rounding, whatever its cause."""

    rtol: float = 0
    atol: float = 0


def is_inexact(array: Array) -> bool:
    return array.dtype.kind in "fc" or (array.dtype.kind == "V" and "float" in array.dtype.name)


def _wide(array: Array) -> Array:
    return np.asarray(array).astype(complex if array.dtype.kind == "c" else float)


def _parts(array: Array) -> list[Array]:
    return [_wide(each) for each in ((array.real, array.imag) if array.dtype.kind == "c" else (array,))]


def unequal(a: Array, b: Array) -> Array:
    """Marks the elements that differ. All NaNs count as equal, and zeros of different sign do not."""
    if not is_inexact(a):
        return np.asarray(a != b)
    same = (
        (np.isnan(x) & np.isnan(y)) | ((x == y) & (np.signbit(x) == np.signbit(y)))
        for x, y in zip(_parts(a), _parts(b), strict=True)
    )
    return ~np.all(list(same), axis=0)


def distance(a: Array, b: Array) -> Array:
    """How far apart the elements are. It is 0 for those that are not both finite floats."""
    return np.nan_to_num(np.abs(_wide(a) - _wide(b)), posinf=0) if is_inexact(a) else np.zeros(a.shape)


def plainly_wrong(expected: Array, got: Array) -> Array:
    """Marks the differences that no rounding excuses: of integers, predicates, NaNs and infinities."""
    is_float = np.isfinite(_wide(expected)) & np.isfinite(_wide(got)) if is_inexact(expected) else False
    return unequal(expected, got) & ~np.asarray(is_float)


def beyond_rounding(expected: Array, got: Array, spread: Array, tolerance: Tolerance) -> Array:
    """`spread` is how far rounding was seen to move each element."""
    if not is_inexact(expected):
        return unequal(expected, got)
    format_, size = ml_dtypes.finfo(expected.dtype), np.nan_to_num(np.abs(_wide(expected)))
    allowed = _SPREADS * spread + _STEPS * float(format_.eps) * size + float(format_.smallest_normal)
    allowed = np.maximum(allowed, tolerance.atol + tolerance.rtol * size)
    return plainly_wrong(expected, got) | (distance(expected, got) > allowed)


def far_apart(a: Array, b: Array) -> Array:
    """Marks the elements that differ in over half their digits."""
    rtol = float(ml_dtypes.finfo(a.dtype).eps) ** 0.5 if is_inexact(a) else 0
    return beyond_rounding(a, b, 0, Tolerance(rtol))


def any_marked(masks: list[Array]) -> bool:
    return any(each.any() for each in masks)


def first(mask: Array) -> tuple[int, ...]:
    return tuple(map(int, np.argwhere(mask)[0]))


def spelled(values: Array) -> str:
    text = np.array2string(np.asarray(values), threshold=12, separator=", ", formatter={"all": str})
    return " ".join(text.lower().split())
