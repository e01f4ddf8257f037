"""Compares some elements of compiled results with hlocheck's own evaluation. This runs in a worker."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import ml_dtypes
import numpy as np

from hlocheck.commands.explain.comparison import Array, is_inexact, spelled
from hlocheck.commands.explain.plans import TF32_EPSILON
from hlocheck.errors import InputError
from hlocheck.ir.node import Node, walk
from hlocheck.prover.tensor.evaluating import NoValue, element_of
from hlocheck.semantics.tensors.table import OPAQUE
from hlocheck.xla.hlo.sources import ModuleText

_MOST_NODES = 30  # a longer formula for one op, such as that of `lgamma`, has an accuracy of its own
_MOST_ELEMENTS, _MOST_READS = 32, 200
_STEPS_OF_A_FUNCTION = {2: 8, 4: 1024, 8: 1024}  # by the size of the type
_SUMS = ("reduce", "reduce_window", "dot", "convolution", "cumsum", "scatter")


@dataclass(frozen=True)
class Sample:
    hlo: str
    operands: list[Array]
    results: list[Array]


@dataclass(frozen=True)
class Departure:
    """An element of the result number `output`, of the sample number `sample`."""

    sample: int
    output: int
    index: tuple[int, ...]
    expected: str
    got: str


def _indices(shape: tuple[int, ...]) -> list[tuple[int, ...]]:
    count, random = math.prod(shape), np.random.default_rng(0)
    chosen = (
        range(count)
        if count <= _MOST_ELEMENTS
        else (count - 1, 0, count - 2, 1, count - 3, 2, *random.integers(0, count, _MOST_ELEMENTS - 6))
    )
    return [tuple(map(int, np.unravel_index(each, shape))) for each in chosen]


def _is_subnormal(value: Array) -> bool:
    return is_inexact(value) and 0 < abs(float(value)) < float(ml_dtypes.finfo(value.dtype).smallest_normal)


def _departs(
    node: Node, arrays: dict[str, Array], index: tuple[int, ...], got: Array, has_tf32: bool
) -> tuple[Array | None, int]:
    """Returns the right value if `got` is too far from it, and how many elements were read for it."""
    expected, read = element_of(node, arrays, index)
    ops = {each.op for each in walk(node)}
    if not is_inexact(got):
        is_open = any(map(_is_subnormal, read)) or ("pow" in ops and max(map(int, read), default=0) >= 64)
        return (None if is_open or expected == got else expected), len(read)
    a, b, format_ = float(expected), float(got), ml_dtypes.finfo(got.dtype)
    if a == b or (math.isnan(a) and math.isnan(b)) or any(map(_is_subnormal, read)) or got.itemsize < 2:
        return None, len(read)
    size, steps, epsilon = abs(a), _STEPS_OF_A_FUNCTION[got.itemsize], float(format_.eps)
    if not ops.isdisjoint(_SUMS) and len(read) > 1:
        size = float(element_of(node, {name: np.abs(each) for name, each in arrays.items()}, index)[0])
        steps, epsilon = (
            len(read) + 4,
            max(epsilon, TF32_EPSILON * (has_tf32 and bool(ops & {"dot", "convolution"}))),
        )
        if not size < float(format_.max) and all(np.isfinite(float(each)) for each in read):
            return None, len(read)  # whether it overflows depends on the order
    allowed = steps * epsilon * (size if math.isfinite(size) else 0) + 2 * float(format_.smallest_normal)
    is_at_the_edge = min(abs(a), abs(b)) > float(format_.max) / 2 and a * b > 0
    return (None if abs(a - b) <= allowed or is_at_the_edge else expected), len(read)


def _departures(number: int, sample: Sample, has_tf32: bool) -> Iterator[Departure]:
    program = ModuleText(sample.hlo, "op").read()
    nodes = list(walk(*program.results))
    if any(each.op == OPAQUE or each.type.is_complex for each in nodes) or len(nodes) > _MOST_NODES:
        return
    arrays = {x.label: y for x, y in zip(program.parameters, sample.operands, strict=True)}
    for output, (node, result) in enumerate(zip(program.results, sample.results, strict=True)):
        reads = 0
        # Windows go wrong at their edges, so more of their elements are looked at.
        has_windows = any(each.op in ("convolution", "reduce_window") for each in nodes)
        for index in _indices(node.shape):
            expected, count = _departs(node, arrays, index, result[index], has_tf32)
            if expected is not None:
                yield Departure(number, output, index, spelled(expected), spelled(result[index]))
            if (reads := reads + count + 4) > _MOST_READS * (8 if has_windows else 1):
                break


def first_departure(samples: Sequence[Sample], has_tf32: bool) -> Iterator[Departure]:
    """An op that is not modelled, or whose value the documents leave open, is passed over."""
    np.seterr(all="ignore")
    for number, sample in enumerate(samples):
        with suppress(InputError, NoValue):
            if found := next(_departures(number, sample, has_tf32), None):
                yield found
                return


def gives(sample: Sample, output: int, index: tuple[int, ...]) -> Iterator[bool]:
    """Yields whether the module, as it is written, has exactly this element as its result."""
    np.seterr(all="ignore")
    with suppress(InputError, NoValue, ValueError):
        program = ModuleText(sample.hlo, "module").read()
        arrays = {x.label: y for x, y in zip(program.parameters, sample.operands, strict=True)}
        yield spelled(element_of(program.results[output], arrays, index)[0]) == spelled(
            sample.results[output][index]
        )
