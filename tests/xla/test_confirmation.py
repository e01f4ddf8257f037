"""Confirmation on the installed JAX, the statuses, and the reproducers."""

import json
import math
import os
import subprocess
import sys

import jax
import numpy as np
import pytest
from support import instance_of, run_cli

import hlocheck
from hlocheck.runtime.session import Observer
from hlocheck.runtime.workers import WorkerFailed
from hlocheck.xla.confirmation.confirmer import Confirmer
from hlocheck.xla.confirmation.status import Measurement

LOG_POW = "log(pow(A, B)) => B * log(abs(A))"


def run_of(report, kind, rule=0):
    return next(each for each in report.rules[rule].findings if each.kind == kind).runs[0]


@pytest.fixture(scope="module")
def report():
    rules = [
        LOG_POW,
        "abs(A) >= 0 => true",
        "when: nonnegative(A)\nA >= 0 => true",
        "const: C\nA / C => A * (1 / C)",
        "1 / (1 / A) => A",
        "when: A > 0 and A < 1e-40\nA * 2 => A * 3",
        "A - A => 1",
        "convert(A, f16) => A",
    ]
    return hlocheck.verify(rules, types="f32", device="cpu")


def test_the_flagship_status_is_what_this_jax_does(report):
    with jax.default_device(jax.devices("cpu")[0]):
        compiled = jax.jit(lambda a, b: jax.lax.log(jax.lax.pow(a, b)))(np.float32(-2), np.float32(0.5))
    run = run_of(report, "domain")
    assert run.status == ("reproduced" if math.isnan(compiled) else "live")
    assert (run.framework, run.device, run.jax_version) == ("jax", "cpu", jax.__version__)
    assert (run.lhs, run.rhs, run.jit_without_simplifier) == ("nan", "0.3465736", "nan")


def test_a_nonnegative_variable_is_known_to_the_compiler_as_such(report):
    assert run_of(report, "nonfinite", 2).status == run_of(report, "nonfinite", 1).status


def test_a_constant_reaches_the_simplifier_as_one(report):
    assert run_of(report, "rounding", 3).status == "live"


def test_a_flushed_subnormal_is_named(report):
    run = run_of(report, "value", 5)
    assert run.status == "not_reproduced" and "subnormal" in run.reason


def test_a_rule_that_no_compiler_has_is_only_reproduced(report):
    assert run_of(report, "value", 6).status == run_of(report, "shape", 7).status == "reproduced"


@pytest.mark.parametrize(
    ("lhs", "rhs", "jit", "without", "status", "words"),
    [
        (math.nan, 0.35, 0.35, math.nan, "live", ""),
        (math.nan, 0.35, 0.35000002, math.nan, "live", ""),
        (math.nan, 0.35, math.nan, math.nan, "reproduced", "does not apply"),
        (math.nan, 0.35, 0.35, 0.35, "reproduced", "something else"),
        (math.nan, 0.35, 7.0, math.nan, "reproduced", "in another way"),
        (math.nan, 0.35, None, math.nan, "reproduced", "Aborted"),
        (0.35, 0.35, 0.35, 0.35, "not_reproduced", "left side should be nan"),
        (None, 0.35, 0.35, 0.35, "not_reproduced", "could not be run"),
    ],
)
def test_statuses(report, lhs, rhs, jit, without, status, words):
    runs = {"lhs": lhs, "rhs": rhs, "jit": jit, "jit_without_simplifier": without}
    values = {name: float(np.float32(value)) for name, value in runs.items() if value is not None}
    failures = dict.fromkeys(runs.keys() - values.keys(), "Aborted")
    outcome, reason = Measurement(
        instance_of(LOG_POW).type, report.rules[0].findings[0], 4, values, failures
    ).status()
    assert outcome == status and words in reason


def test_a_report_is_replayed_and_its_scripts_stand_alone(tmp_path):
    hostile = (
        'rule a"""\\/../b\n  vars: lambda: pred\n  select(lambda, np, jax) + pow(np, jax) => np\n  types: s8'
    )
    stored = hlocheck.verify([f"types: f32\n{LOG_POW}", hostile], confirm=False).to_dict()
    (tmp_path / "report.json").write_text(json.dumps(stored))
    replayed = run_cli(
        "confirm", "report.json", "--repro", "out", "--format", "json", "--device", "cpu", cwd=tmp_path
    )
    assert replayed.returncode == 1
    for rule, name in zip(
        json.loads(replayed.stdout)["rules"], ["rule_domain_f32", "a________b_value_s8"], strict=True
    ):
        (run,) = rule["findings"][0]["runs"]
        script = tmp_path / "out" / f"{name}.py"
        assert "import hlocheck" not in script.read_text()
        environment = os.environ | {"JAX_PLATFORMS": "cpu"}
        output = subprocess.run(
            [sys.executable, script], capture_output=True, text=True, check=True, env=environment
        )
        printed = [line.split()[-1] for line in output.stdout.splitlines()[1:]]
        assert printed == [run["lhs"], run["rhs"], run["jit"], run["jit_without_simplifier"]]


def minimal_report(**changes):
    finding = {
        "kind": "domain",
        "type": "f32",
        "inputs": {"A": "-2.0", "B": "0.5"},
        "lhs": "nan",
        "rhs": "0.3465736",
    }
    finding["runs"] = [{"framework": "jax", "version": "0.0", "device": "gpu", "status": "live"}]
    rule = {
        "name": "log_pow",
        "rule": LOG_POW,
        "types": ["f32"],
        "verdict": "unsound",
        "findings": [finding | changes],
    }
    return {"format": 1, "rules": [rule]}


def test_a_report_with_only_the_required_fields_opens_and_keeps_its_runs():
    (finding,) = hlocheck.confirm(minimal_report(), device="cpu").rules[0].findings
    assert [run.device for run in finding.runs] == ["cpu"]
    assert [run.device for run in finding.earlier_runs] == ["gpu"]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (minimal_report(inputs={"A": "2.0", "B": "2.0"}), "not a counterexample of that kind"),
        (minimal_report(inputs={"A": "__import__('os')", "B": "2.0"}), "unreadable input"),
        (minimal_report(type="s32"), "wrong type"),
        (minimal_report(kind="odd"), "damaged"),
        ({"format": 2, "rules": []}, "format 2"),
        ({}, "not a report"),
    ],
)
def test_a_damaged_report_is_refused(data, words):
    with pytest.raises(hlocheck.InputError, match=words):
        hlocheck.confirm(data, device="cpu")


def test_a_gpu_that_is_out_of_memory_is_named_and_the_verdicts_still_come(monkeypatch):
    class Patient(Observer):
        def problem(self, problem):
            pass

    def failing(*_):
        raise WorkerFailed("RuntimeError: Unable to initialize backend 'cuda': CUDA_ERROR_OUT_OF_MEMORY")

    monkeypatch.setattr(Confirmer, "_ask", failing)
    report = hlocheck.verify("A + 1 => A", types="s32", device="gpu", cache=False, observer=Patient())
    assert [each.verdict for each in report.rules] == ["unsound"] and not report.rules[0].findings[0].runs
    assert "out of memory" in report.errors[0].message and report.exit_code == 2


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="this machine has a GPU")
def test_a_missing_gpu_is_bad_input_and_not_a_run_on_the_cpu():
    result = run_cli("verify", "-e", "A => A", "-e", "A + 1 => A", "--type", "s32", "--device", "gpu")
    assert "unsound" in result.stdout and "CPU" not in result.stdout
    assert result.returncode == 2 and "no GPU" in result.stderr and "exact" in result.stdout
