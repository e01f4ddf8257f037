"""Compares the model of an op with another implementation of it."""

import math

import jax
import numpy as np
from support import special_points, uses_of

from hlocheck.ir.types import F32, F64, TYPES
from hlocheck.ir.values import close, identical
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.evaluate.point import UNDETERMINED
from hlocheck.semantics.ops.table import FUNCTIONS, OPS

APPROXIMATE = {*FUNCTIONS, "pow", "atan2", "hypot"} - {"sqrt"}
ON_A_GPU = jax.default_backend() == "gpu"
# On an H100, division and square roots in f32 are off by up to this many steps.
F32_STEPS_ON_A_GPU = {"div": 2, "sqrt": 1}


def as_array(type_, bits):
    dtype = jax.numpy.dtype(type_.numpy_name)
    return np.array(bits, f"uint{max(type_.bits, 8)}").view(dtype)


def is_flushed(node, operands, result):
    """The CPU flushes subnormals, even inside an op, and computes the narrower types in f32."""
    if ON_A_GPU:
        return False
    values = zip((*node.operands, node), (*operands, result), strict=True)
    return any(
        each.type.is_float and 0 < abs(value) <= (F64 if each.type is F64 else F32).smallest_normal
        for each, value in values
    )


def agrees(name, type_, expected, actual):
    if ON_A_GPU and type_ is F32 and name in F32_STEPS_ON_A_GPU and 0 < abs(expected) < math.inf:
        return close(type_, expected, actual, F32_STEPS_ON_A_GPU[name])
    if name not in APPROXIMATE or not type_.is_float:
        return identical(expected, actual)
    if expected == 0 or not math.isfinite(expected):
        return identical(expected, actual)
    return close(type_, expected, actual, ulps=8) or math.isclose(
        expected, actual, rel_tol=2 ** (10 - type_.precision) if type_.bits >= 32 else 0
    )


def assert_conforms(name, type_name, compute, is_left_out):
    """`compute` gives an instance's left side for arrays of inputs, and `is_left_out` picks points to skip."""
    wrong, compared = [], 0
    for instance in uses_of(OPS[name], TYPES[type_name]):
        points, node = special_points(instance, 1200), instance.written_lhs
        arrays = [as_array(each.type, [point[each.label] for point in points]) for each in instance.variables]
        results = np.broadcast_to(compute(instance, arrays), len(points))
        assert results.dtype == jax.numpy.dtype(node.type.numpy_name)
        for point, result in zip(points, results, strict=True):
            evaluate = IeeeEvaluator(point)
            expected, operands = evaluate(instance.lhs), [evaluate(each) for each in node.operands]
            if expected is not UNDETERMINED and not is_left_out(node, operands, expected):
                actual = float(result) if node.type.is_float else int(result)
                compared += 1
                if not agrees(name, node.type, expected, actual):
                    wrong.append((node, operands, expected, actual))
    assert compared >= 2
    assert not wrong, (len(wrong), wrong[:: len(wrong) // 5 + 1])
