"""The ops of a batch, which share their kernels, give what JAX gives for each by itself."""

import random

import jax
import numpy as np
import pytest
from conformance import ON_A_GPU, as_array
from support import ops_at, special_points, uses_of

from hlocheck.ir.types import TYPES
from hlocheck.prover.scalar.plain import nearest_bits
from hlocheck.semantics.ops.table import OPS
from hlocheck.xla.confirmation.jax_steps import Stepper
from hlocheck.xla.confirmation.script import program

QUICK, SLOW = ("f32", "s8"), ("f64", "f16", "bf16", "f8e5m2", "u64", "pred")


def calls_of(instance):
    namespace, chance = {}, random.Random(0)
    exec(program(instance, {}), namespace)
    ordinary = [
        {each.label: nearest_bits(each.type, chance.uniform(-4, 4)) for each in instance.variables}
        for _ in range(20)
    ]
    for point in [*special_points(instance, 20), *ordinary]:
        yield namespace["lhs"], [as_array(each.type, point[each.label]) for each in instance.variables]


@pytest.mark.parametrize("type_", [*QUICK, *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW)])
def test_every_op_gives_the_same_among_the_others(type_):
    # The helper for an op that `lax` lacks compiles at every call, and a GPU has only some such ops.
    names = [name for name, _ in ops_at(type_) if name != "stochastic_convert"]
    names = [name for name in names if not (ON_A_GPU and name == "erf" and type_.startswith("f8"))]
    instances = [each for name in names for each in uses_of(OPS[name], TYPES[type_])]
    calls = [(each.written_lhs, call) for each in instances for call in calls_of(each)]
    wrong = []
    for (node, (function, arguments)), got in zip(
        calls, Stepper().results([x for _, x in calls]), strict=True
    ):
        expected = np.asarray(function(*jax.device_put(arguments)))
        if got.dtype != expected.dtype or repr(got.item()) != repr(expected.item()):
            wrong.append((node, arguments, expected, got))
    assert len(calls) > 400 and not wrong, wrong[:: len(wrong) // 5 + 1]
