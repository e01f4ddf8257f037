"""Tensor and complex ops against the installed JAX, on its default device."""

import cmath
import itertools
import math
from dataclasses import replace

import jax
import numpy as np
import pytest
from conformance import ON_A_GPU
from support import SCALE
from tensor_support import COMPLEX_OPS, assert_complex_op_conforms, evaluated, well_formed_uses

from hlocheck.commands.check.canonical import Canonical
from hlocheck.ir.node import walk
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.tensors.table import OPAQUE, TENSOR_OPS
from hlocheck.xla.confirmation.script import program
from hlocheck.xla.hlo.sources import ModuleText


def in_jax(rule, case):
    namespace = {}
    exec(program(Instance(replace(rule, lhs=case.lhs[0], rhs=case.rhs[0]), rule.types[0]), {}), namespace)
    return namespace["lhs"]


@pytest.mark.parametrize("name", TENSOR_OPS)
def test_a_tensor_op_and_its_hlo_mean_what_jax_computes(name):
    compared, uses = 0, well_formed_uses(name)
    if ON_A_GPU and name == "convolution":
        uses = (each for each in uses if each[0][2] == "f32")  # cuDNN has no convolution of s32
    for use, rule, case, arrays in itertools.islice(uses, 8 * SCALE):
        function = in_jax(rule, case)
        expected = np.asarray(function(*jax.device_put(arrays)))
        # For a GPU, JAX lowers a running sum to `scan`, which the reader leaves opaque.
        traced = jax.jit(function, keep_unused=True).trace(*arrays)
        text = traced.lower(lowering_platforms=("cpu",)).as_text("hlo")
        module = ModuleText(text, "module").read()
        assert not any(node.op == OPAQUE for node in walk(*module.results)), text
        for node, variables in (
            (case.lhs[0], case.variables),
            (module.results[0], module.parameters),
            (Canonical({}).tensor(module.results[0]), module.parameters),
        ):
            actual = evaluated(node, {each.label: x for each, x in zip(variables, arrays, strict=True)})
            tolerance = 1e-4 * name.endswith("fft")
            np.testing.assert_allclose(actual, expected, 0, tolerance, err_msg=str(use), strict=True)
        compared += expected.size
    assert compared >= 4


def is_known_departure(name, operands):
    """Where the CPU back end departs from C's rules. docs/tensors.md lists these."""
    z = operands[0]
    if name in ("sqrt", "rsqrt") and z.real < 0 and z.imag == 0 and math.copysign(1, z.imag) < 0:
        return True
    if name in ("exp", "logistic") and cmath.isinf(z.real) and not math.isfinite(z.imag):
        return True
    if name in ("pow", "rsqrt"):
        return not all(map(cmath.isfinite, operands)) or z == 0
    return name in ("sqrt", "exp", "log", "abs", "sign") and cmath.isnan(z) and cmath.isinf(z)


@pytest.mark.parametrize("name", COMPLEX_OPS)
def test_a_complex_op_means_what_jax_computes(name):
    assert_complex_op_conforms(
        name, lambda rule, case, arrays: in_jax(rule, case)(*arrays), is_known_departure
    )
