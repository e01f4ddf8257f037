"""`hunt --tensors`: its programs mean what JAX computes, and what it reports shows in a script of its own."""

import json
import signal
import subprocess
import sys
import time
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from support import IS_OLDEST, run_cli

import hlocheck
from hlocheck.commands.hunt.tensors import drawing
from hlocheck.commands.hunt.tensors.compiler import fault_in
from hlocheck.commands.hunt.tensors.programs import Loop, Program
from hlocheck.ir.node import constant, variable
from hlocheck.ir.types import TYPES
from hlocheck.results.merge import rule_text
from hlocheck.semantics.tensors.table import build
from hlocheck.xla.installed.forking import Failure

F32, S32 = TYPES["f32"], TYPES["s32"]


def programs(count):
    random = Random(0)
    return list(filter(None, (drawing.program_of(drawing.fresh(random, [F32, S32])) for _ in range(count))))


def test_every_kind_of_op_is_drawn_and_inputs_vary_without_the_source():
    drawn = programs(600)
    ops = {each.op for program in drawn for each in program.steps}
    assert ops >= drawing.OPS.keys() - {"arithmetic", "division"} | {"iota", "rem", "mul"}
    assert any(each.loop for each in drawn)
    recipe = drawing.Recipe(S32, 1, (("dynamic_slice", 2), ("reverse", 3)), is_large=True)
    first, second = (drawing.program_of(recipe, seed) for seed in range(2))
    assert first.source == second.source and first.spelled_inputs != second.spelled_inputs


def test_a_program_that_may_round_is_not_used():
    a = variable("A", F32, (2,))
    square = build("mul", F32, [a, a])
    values = ([3, np.inf], [3, 0.5], [3, 4097])
    assert [drawing.never_rounds(Program(square, {a: np.float32(x)})) for x in values] == [True, False, False]


def test_a_loop_means_its_steps_and_a_wrong_element_is_seen():
    a, count = variable("A", S32, (3,)), variable("I", S32)
    step = build("add", S32, [build("mul", S32, [a, constant("2", S32)]), count])
    program = Program(step, {a: np.int32([1, 2, 3])}, Loop(a, count, 1, "<=", 4, 3))
    exec(program.source.replace('jax.config.update("jax_enable_x64", True)', ""), names := {})
    result = np.array(names["f"](*program.arrays.values()))
    assert result.tolist() == [10, 14, 18] and not fault_in(program, result)
    assert fault_in(program, result + np.int32([0, 0, 1])).index == (2,)
    assert fault_in(program, Failure("INTERNAL: no", False)) and not fault_in(
        program, Failure("bad type", False)
    )


@pytest.mark.parametrize("flags", [("--type", "bf16"), ("--build", "a.cc"), ("--framework", "tensorflow")])
def test_what_it_cannot_do_is_refused(flags):
    run = run_cli("hunt", "--tensors", *flags)
    assert run.returncode == 2 and "Traceback" not in run.stderr


@pytest.mark.slow
@pytest.mark.skipif(not IS_OLDEST, reason="later versions may have no fault that is found so soon")
def test_each_cause_shows_in_its_script_and_has_a_rule(tmp_path):
    found = hlocheck.hunt(45, tensors=True, repro=tmp_path, device="cpu")
    assert found.exit_code == 1 and len(list(tmp_path.glob("*.md"))) == len(found.rules) + len(found.crashes)
    for cause in (*found.rules[:3], *found.crashes[:2]):
        run = subprocess.run(
            [sys.executable, "-c", cause.script], capture_output=True, text=True, check=False
        )
        assert cause.script in cause.report and "hlocheck" not in cause.script
        if cause in found.crashes:
            assert run.returncode
        else:
            expected, got = (line.split()[-1] for line in run.stdout.splitlines()[:2])
            assert expected == cause.findings[0].lhs != got
            assert hlocheck.parse(rule_text(replace(cause, source=None)))


@pytest.mark.slow
def test_an_interrupted_hunt_reports_what_it_has():
    command = [
        sys.executable,
        "-m",
        "hlocheck",
        "hunt",
        "--tensors",
        "--budget=600",
        "--format=json",
        "--debug",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as hunt:
        next(line for line in hunt.stderr if "search_for took" in line)
        time.sleep(1)
        hunt.send_signal(signal.SIGINT)
        report = json.loads(hunt.communicate()[0])
    assert hunt.returncode == 130 and report["interrupted"] and report["expressions"]
