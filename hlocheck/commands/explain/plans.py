"""Runs a program op by op, inside its loops too. A *plan* is a program in a form that a worker can be sent.

A *nudged* run moves each result that may have been rounded by about one step. How far an element then moves
says how much of a difference rounding can explain. Its decisions stay those of the plain run, so a changed
integer, predicate or `floor` is never explained.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np

from hlocheck.commands.explain.comparison import Array, is_inexact

_EXACT = frozenset(
    """abs broadcast_in_dim clamp complex concatenate conj copy copy_p cummax cummin device_put dynamic_slice
    dynamic_update_slice gather imag iota max min neg optimization_barrier pad real reduce_max reduce_min
    reduce_window_max reduce_window_min reshape reshard rev scatter scatter-max scatter-min select_n
    sharding_constraint slice sort split squeeze stack stop_gradient tile top_k transpose unstack""".split()  # noqa: SIM905
)
_DECIDING = ("floor", "ceil", "round", "sign", "bitcast_convert_type", "nextafter")
_PRODUCTS = ("dot_general", "conv_general_dilated")
_MOST_OPS = 300_000
_MOST_WATCHED = 200
TF32_EPSILON = 2.0**-10


class TooLong(Exception):
    """The program's loops run for too long to be followed op by op."""


@dataclass(frozen=True, eq=False)
class Code:
    """A lowered function. One with callbacks, or for several devices, can only be run through `local`."""

    stablehlo: str
    local: Callable[[Mapping[str, Any]], Callable[..., list[Array]]] | None = None
    devices: int = 1


@dataclass(frozen=True, eq=False)
class Instruction:
    """An op with `code` or a shortcut, or a loop or conditional with `bodies`. Values are numbered."""

    name: str
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    code: Code | None = None
    bodies: tuple["Plan", ...] = ()
    numbers: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Plan:
    inputs: tuple[int, ...]
    constants: Mapping[int, Array]
    instructions: tuple[Instruction, ...]
    outputs: tuple[int, ...]
    is_eager: bool = False  # whether each op is compiled as in an eager call, with the simplifier on


Execute = Callable[[Instruction, list[Array]], list[Array]]


class PlainRun:
    """`samples` has the first operands and results of each op, and `decisions` what a nudged run is to keep.

    `calls` has the body and the arguments of each call that the outermost loops and conditionals make.
    """

    def __init__(self, execute: Execute) -> None:
        self._execute, self._ops, self._depth = execute, 0, 0
        self.decisions: list[list[Array | None]] = []
        self.samples: dict[str, tuple[list[Array], list[Array]]] = {}
        self.calls: list[tuple[int, list[Array]]] = []

    def _op(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        self._ops += 1
        if self._ops > _MOST_OPS:
            raise TooLong
        results = self._execute(instruction, operands)
        if instruction.code:
            self.samples.setdefault(instruction.code.stablehlo, (operands, results))
        if any(map(is_inexact, operands)):
            decides = instruction.name in _DECIDING
            self.decisions.append([each if decides or not is_inexact(each) else None for each in results])
        return results

    def _body(self, instruction: Instruction, number: int, arguments: list[Array]) -> list[Array]:
        if not self._depth:
            if len(self.calls) == _MOST_WATCHED:
                del self.calls[_MOST_WATCHED // 2]  # the first calls are kept, and the latest
            self.calls.append((number, arguments))
        self._depth += 1
        results = self(instruction.bodies[number], arguments)
        self._depth -= 1
        return results

    def _while(self, loop: Instruction, operands: list[Array]) -> list[Array]:
        first, second = (
            loop.numbers["cond_nconsts"],
            loop.numbers["cond_nconsts"] + loop.numbers["body_nconsts"],
        )
        state = operands[second:]
        while (goes_on := self._body(loop, 0, [*operands[:first], *state])[0]).any():
            new = self._body(loop, 1, [*operands[first:second], *state])
            # Under `vmap` each lane has its own test, and keeps its state once that fails.
            masks = (goes_on.reshape(goes_on.shape + (1,) * (each.ndim - goes_on.ndim)) for each in state)
            state = list(map(np.where, masks, new, state)) if goes_on.ndim else new
        return state

    def _scan(self, loop: Instruction, operands: list[Array]) -> list[Array]:
        first, count = loop.numbers["num_consts"], loop.numbers["num_carry"]
        state, rows, order = operands[first : first + count], [], -1 if loop.numbers["reverse"] else 1
        for at in range(loop.numbers["length"])[::order]:
            results = self._body(
                loop, 0, [*operands[:first], *state, *(x[at, ...] for x in operands[first + count :])]
            )
            state = results[:count]
            rows.append(results[count:])
        return [*state, *(np.stack(each[::order]) for each in zip(*rows, strict=True))]

    def __call__(self, plan: Plan, arguments: Sequence[Array]) -> list[Array]:
        known = {**plan.constants, **dict(zip(plan.inputs, arguments, strict=True))}
        for each in plan.instructions:
            operands = [known[number] for number in each.inputs]
            if not each.bodies:
                results = self._op(each, operands)
            elif each.name == "cond":
                results = self._body(each, int(np.clip(operands[0], 0, len(each.bodies) - 1)), operands[1:])
            else:
                results = (self._scan if each.name == "scan" else self._while)(each, operands)
            known.update(zip(each.outputs, results, strict=True))
        return [known[number] for number in plan.outputs]


class NudgedRun(PlainRun):
    def __init__(self, execute: Execute, plain: PlainRun, seed: int, has_tf32: bool) -> None:
        super().__init__(execute)
        self._decided: Iterator[list[Array | None]] = iter(plain.decisions)
        self._random, self._has_tf32 = np.random.default_rng(seed), has_tf32

    def _nudged(self, array: Array, least_epsilon: float = 0) -> Array:
        if not is_inexact(array):
            return array
        epsilon = max(float(ml_dtypes.finfo(array.dtype).eps), least_epsilon if array.itemsize == 4 else 0)
        factors = 1 + epsilon * self._random.integers(-1, 2, array.shape)
        moved = np.asarray(array.astype(complex if array.dtype.kind == "c" else float) * factors).astype(
            array.dtype
        )
        return np.where(np.isfinite(moved), moved, array)

    def _op(self, instruction: Instruction, operands: list[Array]) -> list[Array]:
        if not any(map(is_inexact, operands)):
            results = self._execute(instruction, operands)
            return results if instruction.name in _EXACT else list(map(self._nudged, results))
        decided = next(self._decided)
        if all(each is not None for each in decided):
            return decided
        rounds = instruction.name not in _EXACT
        # The error of a sum goes with the size of its terms, and not with that of its result.
        if rounds and not instruction.numbers.get("is_elementwise"):
            least = TF32_EPSILON * (self._has_tf32 and instruction.name in _PRODUCTS)
            operands = [self._nudged(each, least) for each in operands]
        results = self._execute(instruction, operands)
        if instruction.name == "convert_element_type":
            rounds = results[0].itemsize <= operands[0].itemsize and results[0].dtype != operands[0].dtype
        results = list(map(self._nudged, results)) if rounds else results
        return [new if old is None else old for old, new in zip(decided, results, strict=True)]
