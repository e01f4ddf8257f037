"""`explain`. What jit changes depends on the version, so each test first asks JAX."""

import os
import tempfile

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from explained_programs import FAILING, PROGRAMS, normalised_cross
from support import IS_OLDEST, SCALE

import hlocheck
from hlocheck.testing import assert_jit_agrees

QUICK = (
    "its gradient",
    "an absolute value",
    "a clamp",
    "a window",
    "in a model",
    "in a loop",
)


def changes_under_jit(function, arguments):
    arguments = jax.tree.map(jnp.asarray, arguments)
    with jax.disable_jit():
        plain = function(*arguments)
    pairs = zip(*map(jax.tree.leaves, (plain, jax.jit(function)(*arguments))), strict=True)
    return not all(np.allclose(*pair, rtol=1e-2, atol=1e-2, equal_nan=True) for pair in pairs)


@pytest.fixture(autouse=True)
def default_precision():
    """Other tests load programs that switch 64 bits on."""
    with jax.enable_x64(False):
        yield


@pytest.mark.parametrize("name", PROGRAMS if SCALE > 1 else QUICK)
def test_the_rewrite_its_line_and_a_workaround_are_named(name):
    function, arguments, ops = PROGRAMS[name]
    explanation = hlocheck.explain(function, *arguments)
    if not changes_under_jit(function, arguments):
        assert not explanation.differs or explanation.only_rounding
        return
    if jax.default_backend() == "gpu" and explanation.jit_without_simplifier == explanation.jit:
        # There a later stage makes some of these rewrites too.
        assert explanation.cause == "other" and "optimization_barrier" in explanation.workarounds[0]
        return
    (rule,) = explanation.rules
    assert (explanation.differs, explanation.cause) == (True, "simplifier")
    assert all(op in rule.rule for op in ops.split()) and len(rule.rule) < 250
    assert rule.verdict in ("unsound", "fragile") and rule.values and rule.lhs != rule.rhs
    assert rule.python.file.endswith("explained_programs.py") and rule.python.text
    assert "optimization_barrier" in explanation.workarounds[0]


def test_the_whole_explanation_of_a_mask_and_nothing_is_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    before = dict(os.environ), dict(jax.config.values)

    def masked(batch, *, keep):
        return {"sum": batch["x"] * keep.astype("float32") + 1}

    with pytest.raises(AssertionError) as raised:
        assert_jit_agrees(masked, {"x": np.float32([1, np.inf])}, keep=np.array([True, False]))
    for words in ("result['sum'][1]", "A = inf, B = false", "keep.astype", "mul_a_convert_p", "unsound"):
        assert words in str(raised.value)
    assert (dict(os.environ), dict(jax.config.values), list(tmp_path.iterdir())) == (*before, [])


@pytest.mark.parametrize("name", FAILING)
def test_a_compiler_that_fails_is_survived(name):
    function, arguments = FAILING[name]
    explanation = hlocheck.explain(function, *arguments)
    assert explanation.differs == IS_OLDEST or jax.__version__ not in ("0.10.2", "0.12.2")
    if explanation.differs:
        assert (
            explanation.cause == "simplifier" and explanation.crash_at and len(explanation.workarounds) == 2
        )
        assert explanation.crash.expression in ("abs(iota([4]))", "reinterpret(reinterpret(A, u16), u8)")


def test_the_simplifier_is_blamed_for_nothing_else():
    calls = iter(range(1, 9))
    impure = hlocheck.explain(lambda x: x / 3 + next(calls), 1.0).to_dict()
    assert (impure["differs"], impure["cause"], impure["rules"]) == (True, "other", [])
    assert hlocheck.explain(normalised_cross, np.float32([0.1, 0.2, 0.3])).cause != "simplifier"


def test_rounding_passes_a_test_and_keys_and_linear_algebra_are_taken():
    def noisy(key, matrix):
        return jnp.linalg.inv(matrix) / 10 + jax.random.uniform(key, (2, 2))

    assert_jit_agrees(noisy, jax.random.key(0), np.float32([[1, 2], [3, 5]]))


def test_a_function_that_cannot_be_traced_gets_jax_s_own_error():
    with pytest.raises(jax.errors.TracerBoolConversionError, match=r"functools\.partial"):
        hlocheck.explain(lambda x: x if x > 0 else -x, 1.0)
    with pytest.raises(TypeError, match="as you would to the function itself"):
        hlocheck.explain(lambda x, y: x + y, 1.0)
    with pytest.raises(TypeError, match="pass the function, then its arguments"):
        hlocheck.explain(np.ones(2), jnp.sin)
