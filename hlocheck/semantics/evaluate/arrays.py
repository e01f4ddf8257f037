"""Evaluates many inputs at once in IEEE arithmetic, with NumPy. Callers silence NumPy's warnings.

It equals the reference evaluator, except that transcendental functions in f64 may be a little off.
"""

from collections.abc import Callable
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np

from hlocheck.ir.node import Interpreter, Node, walk
from hlocheck.ir.types import F64, PRED, ElementType
from hlocheck.semantics.evaluate.formats import Array, decode, dtype_of, encode, round_array, unsigned_dtype
from hlocheck.semantics.evaluate.ieee import correctly_rounded
from hlocheck.semantics.ops.lower import rounds
from hlocheck.semantics.ops.op import Trait
from hlocheck.semantics.ops.reduce_precision import reduce_bits
from hlocheck.semantics.ops.table import EVALUATED_OPS, ops_with

_NUMPY: dict[str, Callable[..., Array]] = {
    op.name: getattr(np, op.numpy) if isinstance(op.numpy, str) else partial(op.numpy, np)
    for op in EVALUATED_OPS
    if op.numpy
}
_EXACT, _BASIC, _NEVER_UNDERFLOWS = map(ops_with, (Trait.EXACT, Trait.BASIC, Trait.NEVER_UNDERFLOWS))
# Far more than the error of NumPy's float64 functions.
_LIBRARY_ERROR = 2.0**-44
_NOISE = 2.0**-40


def _remainder(type_: ElementType, a: Array, b: Array) -> Array:
    return np.where(b == 0, a, np.fmod(a, np.where(b == 0, 1, b)))


def _divide(type_: ElementType, a: Array, b: Array) -> Array:
    return np.where(b == 0, ~np.zeros_like(a), (a - _remainder(type_, a, b)) // np.where(b == 0, 1, b))


def _integer_power(type_: ElementType, base: Array, exponent: Array) -> Array:
    result, square = np.ones_like(base), base
    for bit in range(type_.bits):
        result, square = np.where(exponent >> bit & 1, result * square, result), square * square
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, result)


def _shift(operation: Callable[..., Array], signed: bool) -> Callable[..., Array]:
    def shift(type_: ElementType, a: Array, amount: Array) -> Array:
        dtype = np.dtype(f"{'int' if signed else 'uint'}{type_.bits}")
        amount = amount.astype(unsigned_dtype(type_))
        shifted = operation(a.astype(dtype), np.minimum(amount, type_.bits - 1).astype(dtype))
        return shifted if signed else np.where(amount < type_.bits, shifted, 0)

    return shift


def _leading_zeros(type_: ElementType, a: Array) -> Array:
    smeared = a.astype(unsigned_dtype(type_))
    for doubling in range(type_.bits.bit_length() - 1):
        smeared = smeared | smeared >> (1 << doubling)
    return np.bitwise_count(~smeared)


def _high_product(type_: ElementType, a: Array, b: Array) -> Array:
    wide = object if type_.bits == 64 else f"{'int' if type_.is_signed else 'uint'}64"
    return a.astype(wide) * b.astype(wide) >> type_.bits


# On integers, these differ from the NumPy function in the op's record. The caller casts each result.
_INTEGER_OPS: dict[str, Callable[..., Array]] = {
    "add": lambda _, a, b: a + b,
    "mul": lambda _, a, b: a * b,
    "div": _divide,
    "rem": _remainder,
    "pow": _integer_power,
    "mulhi": _high_product,
    "shift_left": _shift(np.left_shift, signed=False),
    "shift_right_logical": _shift(np.right_shift, signed=False),
    "shift_right_arithmetic": _shift(np.right_shift, signed=True),
    "clz": _leading_zeros,
    "popcnt": lambda type_, a: np.bitwise_count(a.astype(unsigned_dtype(type_))),
    "convert": lambda _, a: a,
}


def _saturate(type_: ElementType, a: Array) -> Array:
    too_high, too_low = a >= float(type_.max_integer + 1), a <= float(type_.min_integer)
    result = np.where(too_high | too_low | np.isnan(a), 0, a).astype(dtype_of(type_))
    result[too_high], result[too_low] = type_.max_integer, type_.min_integer
    return result


def _integer_to_float(type_: ElementType, a: Array) -> Array:
    """Returns float64 values that round to the type just as the integers would."""
    if a.dtype.itemsize < 8 or type_ is F64:
        return a.astype(np.float64)
    size = np.abs(a).astype(np.uint64)
    sticky = (size >> 11 | (size & 0x7FF != 0)) << 11
    return np.where(a < 0, -1.0, 1.0) * np.where(size >> 53, sticky, size).astype(np.float64)


class Column(NamedTuple):
    values: Array
    undetermined: Any = np.False_  # where the value depends on the bits of a computed NaN


class ArrayEvaluator(Interpreter[Column]):
    def __init__(self, inputs: dict[str, Array], count: int) -> None:
        """`inputs` holds `count` bit patterns for each variable."""
        super().__init__()
        self.inputs = inputs
        self.count = count

    def interpret(self, node: Node, operands: list[Column]) -> Column:
        values = self.compute(node, [operand.values for operand in operands])
        if node.op == "computed_bits":
            return Column(values, operands[0].undetermined | np.isnan(operands[0].values))
        if all(operand.undetermined is np.False_ for operand in operands):
            return Column(values)
        if node.op == "select":
            condition, on_true, on_false = operands
            chosen = np.where(condition.values, on_true.undetermined, on_false.undetermined)
            return Column(values, condition.undetermined | chosen)
        undetermined = reduce(np.logical_or, (operand.undetermined for operand in operands))
        if node.type is PRED and node.op in ("and", "or"):
            for operand in operands:
                undetermined = undetermined & (operand.undetermined | (operand.values != (node.op == "or")))
        return Column(values, undetermined)

    def compute(self, node: Node, operands: list[Array]) -> Array:
        type_ = node.type
        source = node.operands[0].type if operands else type_
        match node.op:
            case "var":
                return decode(type_, self.inputs[node.label])
            case "const":
                return np.full(
                    self.count, node.rounded_literal, np.float64 if type_.is_float else dtype_of(type_)
                )
            case "select":
                return np.where(*operands)
            case "input_bits":
                return self.inputs[node.operands[0].label].astype(dtype_of(type_))
            case "computed_bits":
                return encode(source, operands[0])
            case "from_bits":
                return decode(type_, operands[0])
            case "convert" if type_.is_integer and source.is_float:
                return _saturate(type_, operands[0])
            case op if type_.is_integer and op in _INTEGER_OPS:
                return _INTEGER_OPS[op](source, *operands).astype(dtype_of(type_))
            case op if op in _EXACT or not type_.is_float:
                return _NUMPY[op](*operands)
        return self.float_op(node, operands)

    def float_op(self, node: Node, operands: list[Array]) -> Array:
        type_, a = node.type, operands[0]
        if node.op == "convert":
            return round_array(type_, a if node.operands[0].type.is_float else _integer_to_float(type_, a))
        if node.op == "reduce_precision":
            return np.where(np.isnan(a), a, decode(type_, reduce_bits(node, encode(type_, a), np.where)))
        nearly = _NUMPY[node.op](*operands)
        if node.op in _BASIC:
            return round_array(type_, nearly)
        if type_ is F64:
            return nearly
        result = round_array(type_, nearly * (1 - _LIBRARY_ERROR))
        above = round_array(type_, nearly * (1 + _LIBRARY_ERROR))
        near_ties = np.flatnonzero((result != above) & ~np.isnan(result))
        if not len(near_ties):
            return result
        points, repeats = np.unique(
            np.stack([each[near_ties] for each in operands], 1), axis=0, return_inverse=True
        )
        settled = [correctly_rounded(node.op, type_, *point)[0] for point in points.tolist()]
        result[near_ties] = np.array(settled)[repeats.ravel()]
        return result

    def depends_on_device(self) -> Array:
        found = np.zeros(self.count, bool)
        for node, (values, _) in self.meanings.items():
            if rounds(node):
                found |= (values != 0) & (np.abs(values) < node.type.smallest_normal)
            elif node.op in ("div", "rem") and node.type.is_integer:
                found |= self.meanings[node.operands[1]].values == 0
        return found

    def _limits(self, type_: ElementType) -> tuple[float, bool]:
        """Returns the smallest normal number of a step's result, and whether it overflows to infinity."""
        return type_.smallest_normal, type_.has_infinity

    def out_of_range(self, *roots: Node) -> Array:
        """Marks, roughly, the inputs at which some step overflowed or underflowed."""
        found = np.zeros(self.count, bool)

        @cache
        def is_ordinary(node: Node) -> Array:
            return np.isfinite(values := self(node).values) & (values != 0)

        for node in filter(rounds, walk(*roots)):
            values, (smallest_normal, has_infinity) = self(node).values, self._limits(node.type)
            leaves = np.isinf(values) if has_infinity else np.isnan(values)
            if node.op not in _NEVER_UNDERFLOWS:
                leaves |= np.abs(values) < smallest_normal
            found |= reduce(np.logical_and, map(is_ordinary, node.operands), leaves)
        return found


class WideEvaluator(ArrayEvaluator):
    """Guesses the ideal values quickly, in NumPy's widest floats and without rounding to the type."""

    def _limits(self, type_: ElementType) -> tuple[Any, bool]:
        return np.finfo(np.longdouble).smallest_normal, True

    def compute(self, node: Node, operands: list[Array]) -> Array:
        values = super().compute(node, operands)
        return values.astype(np.longdouble) if node.type.is_float else values

    def float_op(self, node: Node, operands: list[Array]) -> Array:
        if node.op in ("convert", "reduce_precision"):
            return operands[0]
        return _NUMPY[node.op](*operands)


class ShakenEvaluator(WideEvaluator):
    """Disturbs each step a little. A result that then moves far cannot be trusted."""

    def float_op(self, node: Node, operands: list[Array]) -> Array:
        exact = super().float_op(node, operands)
        return exact * (1 + _NOISE * (1 + len(self.meanings) % 7)) if rounds(node) else exact
