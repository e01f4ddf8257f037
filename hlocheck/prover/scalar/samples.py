"""Batches of inputs to try. They are seeded, so a rule always gets the same ones."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hlocheck.ir.node import walk
from hlocheck.ir.types import ElementType
from hlocheck.ir.values import Value
from hlocheck.prover.scalar.plain import landmarks, nearest_bits, oddness, plainest_first, round_numbers
from hlocheck.semantics.evaluate.formats import Array, decode, encode, round_array
from hlocheck.semantics.ops.instance import Inputs, Instance

_GRID_POINTS = 30_000
_RANDOM_POINTS = 4_000
_MOST_LITERALS = 12
# Values held at once, over all nodes of a rule.
_MOST_CELLS = 8_000_000
_ODDNESS_OF_RANDOM = 30.0


@dataclass(frozen=True)
class Batch:
    inputs: dict[str, Array]
    oddness: Array

    def __len__(self) -> int:
        return len(self.oddness)

    def point(self, index: int) -> Inputs:
        return {name: int(bits[index]) for name, bits in self.inputs.items()}

    def subset(self, indices: Array) -> "Batch":
        return Batch({name: bits[indices] for name, bits in self.inputs.items()}, self.oddness[indices])


# Many rules have the same types and literals, and so the same sweep.
_batches: dict[object, Batch] = {}
_MOST_BATCHES_KEPT = 48


def batch_limit(instance: Instance) -> int:
    return max(_MOST_CELLS // len(list(walk(instance.lhs, instance.rhs, instance.when))), 64)


def _near_literals(instance: Instance, type_: ElementType) -> list[int]:
    nodes = walk(instance.written_when, instance.written_lhs, instance.written_rhs)
    literals = (node.rounded_literal for node in nodes if node.op == "const")
    sizes = sorted(
        list(dict.fromkeys(abs(each) for each in literals if 0 < abs(each) < 1e300))[:_MOST_LITERALS]
    )
    values: list[Value] = [a / 2 + b / 2 for a, b in itertools.pairwise(sizes)]
    values += [near for size in sizes for near in (size, size + 1, size - 1, size * 2, size / 2, 1 / size)]
    bits = [nearest_bits(type_, sign * value) for value in values for sign in (1, -1)]
    neighbours = [
        nearest_bits(type_, sign * size) + step for size in sizes for sign in (1, -1) for step in (1, -1)
    ]
    return bits + [each % (1 << type_.bits) for each in neighbours]


@lru_cache(256)
def _oddness_of_each(type_: ElementType, pool: tuple[int, ...]) -> Array:
    return np.array([oddness(type_, bits) for bits in pool])


class Sampler:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._random = np.random.default_rng(0)
        self._types = {node.label: node.type for node in instance.variables}
        # A rule with very many variables gets fewer points, so that a sweep's memory has a limit.
        most = _MOST_CELLS // max(len(self._types), 1)
        self._grid_points, self._points = min(_GRID_POINTS, most), min(_RANDOM_POINTS, most // 10)

    def sweep(self) -> Batch:
        """Returns special values in all combinations, then round numbers, then random ones."""
        types = dict.fromkeys(self._types.values())
        near = {each: frozenset(_near_literals(self._instance, each)) for each in types}
        return self._limited(self._remembered(tuple(near.values()), lambda x: x._special_and_random(near)))

    def _remembered(self, key: object, make: Callable[["Sampler"], Batch]) -> Batch:
        """A new sampler makes the batch, so that it does not depend on what else was drawn."""
        key = key, *self._types.values()
        batch = _batches[key] = _batches.pop(key) if key in _batches else make(Sampler(self._instance))
        if len(_batches) > _MOST_BATCHES_KEPT:
            del _batches[next(iter(_batches))]
        return Batch(dict(zip(self._types, batch.inputs.values(), strict=True)), batch.oddness)

    def _special_and_random(self, near: dict[ElementType, frozenset[int]]) -> Batch:
        pools = {type_: plainest_first(type_, [*landmarks(type_), *each]) for type_, each in near.items()}
        batches = [self._grid([pools[type_] for type_ in self._types.values()])]
        if self._types:
            wider = {type_: [*pool, *round_numbers(type_)] for type_, pool in pools.items()}
            batches += [self._drawn_from(pools), self._drawn_from(wider), self._diagonal(wider)]
            batches.append(self._remembered(None, Sampler._random_values))
        return self._joined(batches)

    def _random_values(self) -> Batch:
        return self._joined([self._related(self._random_batch(spread)) for spread in (3, 12, None)])

    def around(self, inputs: Inputs) -> Batch:
        """Returns inputs at every distance from the given one, for a precondition that few inputs meet."""
        moved = {}
        for name, type_ in self._types.items():
            reach = self._random.integers(1, type_.bits + 1, self._points).astype(np.uint64)
            steps = self._random_bits(type_) >> np.uint64(type_.bits) - reach
            steps = np.where(self._random.random(self._points) < 0.5, steps, -steps)
            steps[self._random.random(self._points) < 0.3] = 0
            moved[name] = (np.uint64(inputs[name]) + steps) & np.uint64((1 << type_.bits) - 1)
        return self._limited(Batch(moved, np.full(self._points, _ODDNESS_OF_RANDOM)))

    def _joined(self, batches: list[Batch]) -> Batch:
        inputs = {name: np.concatenate([batch.inputs[name] for batch in batches]) for name in self._types}
        return Batch(inputs, np.concatenate([batch.oddness for batch in batches]))

    def _limited(self, whole: Batch) -> Batch:
        limit = batch_limit(self._instance)
        return (
            whole
            if len(whole) <= limit
            else whole.subset(self._random.choice(len(whole), limit, replace=False))
        )

    def _picked(self, pools: Sequence[Sequence[int]], picks: Sequence[Array]) -> Batch:
        inputs, total = {}, np.zeros(len(picks[0]) if picks else 1)
        for (name, type_), pool, indices in zip(self._types.items(), pools, picks, strict=True):
            inputs[name] = np.array(pool, np.uint64)[indices]
            total += _oddness_of_each(type_, tuple(pool))[indices]
        return Batch(inputs, total)

    def _grid(self, pools: list[list[int]]) -> Batch:
        # Even with two values each, only so many variables can vary.
        sizes = [len(pool) for pool in pools[-self._grid_points.bit_length() :]]
        while math.prod(sizes) > self._grid_points:
            sizes[sizes.index(max(sizes))] -= 1
        sizes = [1] * (len(pools) - len(sizes)) + sizes
        return self._picked(pools, _digits(np.arange(math.prod(sizes)), sizes))

    def _drawn_from(self, pools: dict[ElementType, list[int]]) -> Batch:
        chosen = [pools[type_] for type_ in self._types.values()]
        count = self._points * min(len(chosen), 3)
        return self._picked(chosen, [self._random.integers(len(pool), size=count) for pool in chosen])

    def _diagonal(self, pools: dict[ElementType, list[int]]) -> Batch:
        chosen = [pools[type_] for type_ in self._types.values()]
        return self._picked(chosen, [np.arange(max(map(len, chosen))) % len(pool) for pool in chosen])

    def _random_bits(self, type_: ElementType) -> Array:
        return self._random.integers(1 << type_.bits, size=self._points, dtype=np.uint64)

    def _random_batch(self, spread: int | None) -> Batch:
        """Draws sizes up to 2^spread, and for floats down to its inverse. With no spread, any bits do."""
        inputs = {}
        for name, type_ in self._types.items():
            inputs[name] = self._random_bits(type_)
            if spread and type_.bits > 1:
                sizes = 2 ** self._random.uniform(-spread * type_.is_float, spread, self._points)
                values = sizes * self._random.choice([-1, 1], self._points)
                values = round_array(type_, values) if type_.is_float else values.astype(np.int64)
                inputs[name] = encode(type_, values).astype(np.uint64)
        return Batch(inputs, np.full(self._points, _ODDNESS_OF_RANDOM))

    def _related(self, batch: Batch) -> Batch:
        """Makes some variables equal, opposite or nearly so, since cancellation seldom comes by chance."""
        for (first, type_), (second, other_type) in itertools.permutations(list(self._types.items())[:5], 2):
            if type_ is other_type and type_.bits > 1:
                rows = np.flatnonzero(self._random.random(len(batch)) < 0.3 / len(self._types) ** 2)
                values = decode(type_, batch.inputs[first][rows])
                signed = encode(type_, np.where(self._random.random(len(rows)) < 0.5, values, -values))
                batch.inputs[second][rows] = signed + self._random.choice([0, 0, 1, 9], len(rows)).astype(
                    signed.dtype
                )
        return batch


def _digits(indices: Array, sizes: list[int]) -> list[Array]:
    digits = []
    for size in sizes:
        indices, digit = np.divmod(indices, size)
        digits.append(digit)
    return digits


def every_input(instance: Instance) -> Iterator[Batch]:
    total, limit = 1 << instance.input_bits, min(batch_limit(instance), 1 << 16)
    for start in range(0, total, limit):
        indices = np.arange(start, min(start + limit, total), dtype=np.uint64)
        columns = _digits(indices, [1 << node.type.bits for node in instance.variables])
        inputs = {node.label: bits for node, bits in zip(instance.variables, columns, strict=True)}
        yield Batch(inputs, np.full(len(indices), _ODDNESS_OF_RANDOM))
