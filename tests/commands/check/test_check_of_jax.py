"""`check` on what JAX writes: StableHLO, and modules that say which line of Python each op is from."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hlo_support import checked, module
from support import run_cli

import hlocheck
from hlocheck.xla.hlo.frames import python_line
from hlocheck.xla.hlo.parser import parse_module


def as_written(x):
    halves = x * np.arange(40, dtype=np.float32)
    return jnp.log(jnp.exp(halves))


def simplified(x):
    return x * np.arange(40, dtype=np.float32)


def lowered(function, dialect):
    return jax.jit(function).lower(np.ones(40, np.float32)).as_text(dialect, debug_info=True)


def test_stablehlo_is_read_and_the_first_line_has_the_verdict_and_the_line_of_python(tmp_path):
    for function in (as_written, simplified):
        (tmp_path / f"{function.__name__}.mlir").write_text(lowered(function, "stablehlo"))
    run = run_cli("check", "as_written.mlir", "simplified.mlir", "--no-confirm", cwd=tmp_path)
    place = f"{__file__}:{inspect.getsourcelines(as_written)[1] + 2}"
    assert run.stdout.startswith("fragile: ") and place in run.stdout.split("\n\n")[0].replace("\n", "")


def test_bad_stablehlo_gets_its_line():
    lines = lowered(simplified, "stablehlo").replace("stablehlo.multiply", "stablehlo.times").splitlines()
    with pytest.raises(hlocheck.InputError, match="times") as raised:
        hlocheck.check("\n".join(lines))
    assert "times" in lines[raised.value.problem.place.line - 1]


TABLES = """HloModule m
FileNames
1 "train.py"
2 "/env/site-packages/flax/linear.py"
FileLocations
1 {{file_name_id=1 line=9}}
2 {{file_name_id=1 line=4}}
3 {{file_name_id=2 line=70}}
StackFrames
1 {{file_location_id=1 parent_frame_id={0}}}
2 {{file_location_id=2 parent_frame_id={1}}}
3 {{file_location_id=3 parent_frame_id={2}}}
ENTRY e {{ ROOT x = f32[] parameter(0), metadata={{op_name="jit(f)/add" {3}}} }}
"""


@pytest.mark.parametrize(
    ("parents", "metadata", "expected"),
    [
        ((0, 1, 2), "stack_frame_id=3", ("train.py", 4)),
        ((1, 2, 3), "stack_frame_id=3", ("train.py", 4)),
        ((0, 1, 3), "stack_frame_id=3", ("/env/site-packages/flax/linear.py", 70)),
        ((0, 1, 2), 'source_file="old.py" source_line=5', ("old.py", 5)),
        ((0, 1, 2), "stack_frame_id=8", None),
    ],
)
def test_the_innermost_line_of_the_users_is_named(parents, metadata, expected):
    parsed = parse_module(TABLES.format(*parents, metadata), "m.hlo")
    found = python_line(parsed, parsed.entry.root)
    assert (found and (found.file, found.line)) == expected


def test_a_local_error_that_no_parameter_is_shown_to_reach_comes_first(tmp_path):
    call = 'y = @ custom-call(x), custom_call_target="mine"; '
    texts = module(f"{call}ROOT r = @ abs(y)"), module(f"{call}ROOT r = @ negate(y)")
    assert checked(*texts).verdict == "unknown"
    for name, text in zip("ab", texts, strict=True):
        (tmp_path / name).write_text(text)
    first = run_cli("check", "a", "b", "--no-confirm", cwd=tmp_path).stdout.splitlines()[0]
    assert first.startswith("unknown: the local rewrite `abs(A) => ")
