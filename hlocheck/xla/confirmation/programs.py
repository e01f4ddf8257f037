"""Loads a trial's program in a worker, and reads its result."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from hlocheck.ir.types import TYPES
from hlocheck.ir.values import Value
from hlocheck.results.records import Element


@lru_cache(maxsize=1024)
def _defined_by(program: str) -> dict[str, Any]:
    namespace: dict[str, Any] = {}
    exec(program, namespace)
    return namespace


def loaded(program: str, arguments: str) -> dict[str, Any]:
    exec(arguments, namespace := _defined_by(program))
    return namespace


def value_at(results: Sequence[Any], at: Element | None, wants_shape: bool) -> Value | str:
    arrays = list(map(np.asarray, results))
    if wants_shape:
        names = {type_.numpy_name: name for name, type_ in TYPES.items()}
        return ", ".join(names[each.dtype.name] + str(list(each.shape)) * bool(each.shape) for each in arrays)
    # A rule from C++ has only the result that differs, of all that its module has.
    result = arrays[at.output if arrays[1:] else 0][at.index] if at else arrays[0]
    result = getattr(result, at.part) if at and at.part else result
    return int(result) if result.dtype.kind in "biu" else float(result)
