"""`explain` on faults of other passes, and on functions as people have them. A line with `# <-` is to blame."""

import json
import os
import pickle
import runpy
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from support import IS_OLDEST

import hlocheck
from hlocheck.commands.explain import examiner, plans
from hlocheck.testing import assert_jit_agrees

pytestmark = pytest.mark.slow
f32, i32 = np.float32, np.int32
ON_THE_OLDEST_CPU = pytest.mark.skipif(
    not IS_OLDEST or jax.default_backend() != "cpu", reason="the fault is one of jaxlib 0.10.2's CPU"
)


@pytest.fixture(autouse=True)
def default_precision():
    with jax.enable_x64(False):
        yield


def loop_with_a_long_stride(x):
    x = jnp.tanh(x)
    _, total = lax.while_loop(lambda s: s[0] < 1, lambda s: (s[0] + 5, s[1] * 3), (i32(0), x))  # <-
    return total - 1


def distance_to_a_circle(x, r2):
    square = x * x
    gap = square - r2  # <-
    return jnp.sqrt(gap).sum()


def deep_in_loops(xs):
    def inner(_, value):
        scaled = value * 1.0
        return jnp.log(jnp.power(scaled, value))  # <-

    def outer(total, x):
        return total + lax.cond(x < 0, lambda: lax.fori_loop(0, 1, inner, x), lambda: x), None

    return lax.scan(outer, 0.0, xs)[0]


def cropping_window(x):
    y = jnp.cos(x)
    return lax.reduce_window(y, f32(0), lax.add, (1, 1), (1, 1), ((0, -1), (0, 0))) + 1  # <-


def pool_with_holes(x):
    return lax.reduce_window(x, -jnp.inf, lax.max, (2, 1), (2, 1), "VALID", base_dilation=(1, 2))  # <-


def bins(a, b):
    quotient = a / b  # <-
    return jnp.floor(quotient) + 1


STEPS = np.linspace(0.1, 3, 40, dtype=f32)
FAULTS = {
    "a loop": (loop_with_a_long_stride, [f32([1, 2])], "simplify-while-loops"),
    "a fused product": (distance_to_a_circle, [STEPS, STEPS * STEPS], "fusion"),
    "deep in loops": (deep_in_loops, [f32([1, 2, -1.5, 3])], "algsimp"),
    "a floor": (bins, [f32([41, 41]), f32(41)], "algsimp"),
}


def printed_by(source, folder):
    (path := folder / "repro.py").write_text(source)
    assert "hlocheck" not in source and len(source.splitlines()) < 40 and len(source) < 1500
    return subprocess.run([sys.executable, path], capture_output=True, text=True, check=False)


@ON_THE_OLDEST_CPU
@pytest.mark.parametrize("name", FAULTS)
def test_the_pass_the_line_a_workaround_and_a_reduced_program_are_given(name, tmp_path):
    function, arguments, at_fault = FAULTS[name]
    found = hlocheck.explain(function, *arguments)
    assert (found.differs, found.only_rounding, found.wrong_without_jit) == (True, False, False)
    assert (found.compiler_pass, found.cause) == (
        at_fault,
        "simplifier" if at_fault == "algsimp" else "other",
    )
    assert found.python.file == __file__ and found.python.text.endswith("# <-")
    assert repr(at_fault) in found.workarounds[-1] and f"{__file__}:{found.python.line}" in str(found)
    expected, got = (
        each[9:] for each in printed_by(found.repro(), tmp_path).stdout.replace("\n ", "").splitlines()
    )
    assert expected != got
    assert (
        json.loads(json.dumps(found.to_dict()))["compiler_pass"]
        == pickle.loads(pickle.dumps(found)).compiler_pass
    )


@ON_THE_OLDEST_CPU
def test_a_compiler_that_aborts_in_an_eager_call_too_is_a_finding(tmp_path):
    found = hlocheck.explain(cropping_window, np.ones((5, 3), f32))
    assert (found.differs, found.compiler_pass) == (True, "algsimp") and found.python.text.endswith("# <-")
    assert printed_by(found.repro(), tmp_path).returncode


@ON_THE_OLDEST_CPU
def test_an_op_that_is_wrong_by_itself_is_found():
    x = np.arange(1, 8193, dtype=f32).reshape(64, 128)
    found = hlocheck.explain(pool_with_holes, x)
    assert found.wrong_without_jit and found.python.text.endswith("# <-") and "arange" in found.repro()
    with pytest.raises(AssertionError, match="wrong with and without jit"):
        assert_jit_agrees(pool_with_holes, x)


def test_a_compiler_that_hangs_is_stopped(monkeypatch):
    def for_ever(x):
        return lax.while_loop(lambda x: x > 0, lambda x: x * x, x)

    monkeypatch.setattr(examiner, "SECONDS_A_JOB", 1.0)
    monkeypatch.setattr("hlocheck.commands.explain.blame.Blame.added_to", lambda _, found: found)
    assert "does not end in 1 s" in hlocheck.explain(for_ever, 1.0).jit


def test_only_what_happened_is_said():
    folded = hlocheck.explain(lambda a: a + 1e8 - 1e8, f32(1))
    assert folded.only_rounding == folded.differs
    assert all(not each.corpus or "fast_math" not in each.corpus.name for each in folded.rules)
    twice = hlocheck.explain(lambda v: 1 / (1 / v), f32(7))
    assert "overflow" not in str(twice) and [each.kind for each in twice.rules] in ([], ["rounding"])
    assert twice.only_rounding == twice.differs == bool(twice.compiler_pass)


def test_a_small_element_is_judged_by_itself_and_a_tolerance_excuses_only_numbers():
    def beside_a_large_one(x):
        return jnp.stack([jnp.where(jnp.abs(x) >= 0, 1.0, 1.5), -1e9])

    if jax.jit(beside_a_large_one)(f32("nan"))[0] == 1.5:
        pytest.skip("this jaxlib does not make the rewrite")
    with pytest.raises(AssertionError, match=r"result\[0\]"):
        assert_jit_agrees(beside_a_large_one, f32("nan"))
    assert_jit_agrees.within(atol=0.6)(beside_a_large_one, f32("nan"))
    with pytest.raises(AssertionError):
        assert_jit_agrees.within(rtol=1e9, atol=1e9)(
            lambda x, rtol: jnp.log(lax.rsqrt(x)) * rtol, -0.0, rtol=2
        )


def test_static_arguments_and_results_that_are_no_arrays_are_taken():
    @partial(jax.jit, static_argnums=1, static_argnames="mode")
    def chosen(x, is_training, scale, *, mode):
        return jnp.log(lax.rsqrt(x)) * scale if is_training and mode == "odd" else x  # <-

    found = hlocheck.explain(lambda *x: (chosen(x[0], True, x[1], mode="odd"), "a text"), f32([-0.0]), 2.0)
    direct = hlocheck.explain(chosen, f32([-0.0]), True, 2.0, mode="odd")
    assert found.python.line == direct.python.line and direct.python.text.endswith("# <-")


def test_a_function_with_callbacks_is_explained():
    def logged(x):
        doubled = jax.pure_callback(lambda y: y * 2, jax.ShapeDtypeStruct(x.shape, x.dtype), x)
        jax.debug.print("")
        return jnp.log(lax.rsqrt(doubled))  # <-

    found = hlocheck.explain(logged, f32([-0.0]))
    assert found.compiler_pass == "algsimp" and found.python.text.endswith("# <-")


_SHARDED = """
import jax, jax.numpy as jnp, numpy as np, hlocheck
jax.config.update("jax_num_cpu_devices", 2)
for kind in jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit:
    mesh = jax.make_mesh((2,), ("x",), axis_types=(kind,))
    x = jax.device_put(np.float32([1, 2, -0.0, 3]), jax.NamedSharding(mesh, jax.P("x")))
    with jax.set_mesh(mesh):
        found = hlocheck.explain(lambda x: jnp.log(jax.lax.rsqrt(x)).sum(), x)
    print(found.compiler_pass, found.python.op, found.eager, len(found.workarounds))
"""


def test_arrays_on_a_mesh_are_taken(tmp_path):
    (path := tmp_path / "sharded.py").write_text(_SHARDED)
    run = subprocess.run(
        [sys.executable, path],
        capture_output=True,
        text=True,
        env=os.environ | {"JAX_PLATFORMS": "cpu"},
        check=False,
    )
    assert run.stdout.splitlines() == ["algsimp log nan 2"] * 2, run.stderr[-3000:]


def test_each_construct_is_run_op_by_op_as_jax_runs_it():
    def everything(key, x, i):
        rows = lax.scan(lambda c, r: (c + r, c * r), x[0], x, reverse=True)[1]
        lanes = jax.vmap(
            lambda n: lax.while_loop(lambda s: s[0] < n, lambda s: (s[0] + 1, s[1] * 2), (0, 1))[1]
        )
        picked = lax.switch(i, [jnp.sin, jnp.cos, jnp.abs], rows)
        noise = jax.random.randint(jax.random.fold_in(key, 1), (3,), 0, 9)
        return (
            jax.grad(lambda y: jax.checkpoint(jax.nn.relu)(y).sum())(picked),
            lanes(noise),
            jnp.argsort(x, 1),
            x.at[i].add(1),
            key,
        )

    found = hlocheck.explain(everything, jax.random.key(0), f32([[1, -2, 3], [0.5, 4, -1]]), 7)
    assert not (found.differs or found.wrong_without_jit)
    with pytest.raises(ValueError, match="no reduced program"):
        found.repro()


def test_a_nudged_run_keeps_its_decisions():
    floor = plans.Instruction("floor", (1,), (2,), numbers={"is_elementwise": True})
    plan = plans.Plan(
        (0,), {}, (plans.Instruction("mul", (0, 0), (1,), numbers={"is_elementwise": True}), floor), (1, 2)
    )

    def execute(op, operands):
        return [{"mul": np.multiply, "floor": np.floor}[op.name](*operands)]

    (plain := plans.PlainRun(execute))(plan, [ones := np.ones(50, f32)])
    product, whole = plans.NudgedRun(execute, plain, 0, False)(plan, [ones])
    assert product.min() < 1 < product.max() and (whole == 1).all()


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16])
def test_a_clean_training_step_passes_and_a_bad_line_of_its_loop_is_named(dtype):
    model = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/explain_model.py"))
    step, _, state, batches = model["set_up"](dtype, has_bug=False)
    assert_jit_agrees(step, state, batches[0])
    if dtype is jnp.float32 and IS_OLDEST:
        _, train, state, batches = model["set_up"](dtype)
        assert hlocheck.explain(train, state, batches).python.text.endswith("# the bad line")
