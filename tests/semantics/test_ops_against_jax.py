"""Every op, at every type, against the installed JAX on its default device."""

import jax
import pytest
from conformance import ON_A_GPU, assert_conforms, is_flushed
from support import ops_at

from hlocheck.xla.confirmation.script import program


def is_known_departure(name, node, operands):
    """Where XLA's back ends depart from the specification. docs/verdicts.md lists these."""
    type_ = node.operands[0].type
    if name == "pow" and type_.is_integer:
        return operands[1] >= 64
    if name == "reduce_precision" and ON_A_GPU and type_.bits == 8:
        # On the GPU, a value outside the narrower range may stay finite and nonzero.
        exponent_bits = node.attributes[0]
        is_in_range = (
            2.0 ** (2 - 2 ** (exponent_bits - 1)) <= abs(operands[0]) < 2 ** (2 ** (exponent_bits - 1) - 1)
        )
        return not is_in_range and operands[0] != 0
    if name == "reduce_precision" and not type_.has_infinity:
        # jaxlib 0.10.2 narrows the range to that of an IEEE format with as many exponent bits.
        return (
            node.attributes[0] == type_.exponent_bits and not type_.smallest_normal <= abs(operands[0]) <= 240
        )
    if name == "hypot":
        # JAX 0.12.2 scales small operands by 32 and adds their squares in the type itself, which overflows.
        if not type_.has_infinity and all(abs(each) == 0.5 for each in operands):
            return True
        return max(map(abs, operands)) == type_.largest  # JAX's formula does not overflow there
    if name == "logistic" and type_.name == "f32" and jax.default_backend() == "gpu":
        return operands[0] < -88  # exp(-x) overflows, so a result that is subnormal becomes 0
    # JAX computes it as 1 / (1 + exp(-x)) in the type itself, where the overflow of exp is a NaN.
    return name == "logistic" and not type_.has_infinity and operands[0] < -6


def in_jax(instance, arrays):
    namespace = {}
    exec(program(instance, {}), namespace)
    return namespace["lhs"](*jax.device_put(arrays))


@pytest.mark.parametrize(("name", "type_name"), ops_at())
def test_op_means_what_jax_computes(name, type_name):
    def is_left_out(node, operands, expected):
        return is_flushed(node, operands, expected) or is_known_departure(name, node, operands)

    if ON_A_GPU and (name == "stochastic_convert" or (name == "erf" and type_name.startswith("f8"))):
        pytest.skip("a GPU plugin takes only StableHLO, which cannot express this")
    assert_conforms(name, type_name, in_jax, is_left_out)
