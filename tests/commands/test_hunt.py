"""`hunt`, and `check` with the installed compiler."""

import itertools
import json
import subprocess
import sys

import jax
import pytest
from hlo_support import module
from support import IS_OLDEST, ROOT, instance_of, run_cli

import hlocheck
from hlocheck.commands.hunt.expressions import expressions
from hlocheck.commands.hunt.reduction import rules_of
from hlocheck.ir.types import F32
from hlocheck.language.printer import print_expression, print_rewrite
from hlocheck.runtime.session import Observer

MASKED = module("p = pred[64] parameter(1); c = @ convert(p); ROOT r = @ multiply(x, c)")


def test_expressions_are_seeded_and_the_general_ones_come_early():
    first, again, other = (list(itertools.islice(expressions([F32], seed), 8000)) for seed in (0, 0, 1))
    assert first == again != other
    assert {"log(pow(A, B))", "exp(A) * exp(B)", "A * 0", "A - A"} <= set(map(print_expression, first))


def test_no_rule_is_an_instance_of_another_or_holds_one():
    texts = ["-(-A) => A", "abs(-(-A)) => abs(A)", "A / B / C => A / (B * C)", "A / B / A => A / (B * A)"]
    texts += ["A / 2 / B => A / (2 * B)", "A * 1 => A", "1 * A => A", "A - A => 0"]
    instances = [instance_of(text, type_) for type_ in ("f32", "s32") for text in texts]
    rules = rules_of({each.written_lhs: each.written_rhs for each in instances})
    assert set(map(print_rewrite, rules)) == {texts[0], texts[2], "A * 1 => A", "A - A => 0"}
    assert {len(rule.types) for rule in rules} == {2}


def test_a_short_hunt_finds_a_live_error_and_replays_the_corpus(monkeypatch):
    # The hunt ends with its expressions and not with its budget, so that a slow machine gets as far.
    def few(types, seed):
        early = itertools.islice(expressions(types, seed), 8000)
        wanted = ("log(pow(A, B))", "A * convert(P", "convert(P")
        return (
            each for at, each in enumerate(early) if at < 100 or print_expression(each).startswith(wanted)
        )

    monkeypatch.setattr("hlocheck.commands.hunt.run.expressions", few)
    found = hlocheck.hunt(3600, types="f32")
    hunt = found.to_dict()
    errors = {rule["rule"]: rule for rule in hunt["rules"] if rule["verdict"] == "unsound"}
    (masked,) = (rule for text, rule in errors.items() if text.endswith("=> select(P, A, 0)"))
    assert (found.exit_code, masked["findings"][0]["runs"][0]["status"]) == (1, "live")
    assert masked["corpus"]["name"] == "mul_a_convert_p"
    assert any(rule.startswith("log(pow(A, B))") for rule in errors) or not IS_OLDEST
    fires = [each["fires"] for each in hunt["corpus"]]
    assert fires.count("as extracted") > 250 and "otherwise" not in fires


@pytest.mark.slow
def test_a_hunt_that_is_interrupted_while_it_compiles_reports_its_errors():
    class Impatient(Observer):
        def status(self, text):
            if text == "compiled 6,000 expressions":
                raise KeyboardInterrupt

        def interrupted(self):
            pass

    hunt = hlocheck.hunt(600, types="f32", observer=Impatient())
    assert hunt.interrupted and hunt.expressions == 6000
    assert "unsound" in {each.verdict for each in hunt.rules}


@pytest.mark.slow
def test_a_hunt_with_no_time_compiles_one_batch_and_says_what_it_left():
    hunt = json.loads(run_cli("hunt", "--budget", 0.001, "--type", "f32", "--format", "json").stdout)
    assert hunt["expressions"] == 500 and hunt["unverified"] + len(hunt["rules"]) > 10
    assert all(rule["findings"][0]["runs"] for rule in hunt["rules"] if rule["verdict"] == "unsound")


@pytest.mark.skipif(not IS_OLDEST, reason="a later compiler may not crash here")
def test_a_crash_is_found_in_its_batch_and_the_rest_is_still_read():
    script = """
from support import instance_of
from hlocheck.commands.hunt.batches import simplified_batch
roots = [instance_of(f"{each} => A", "s32").written_lhs for each in ("A + 0", "2 / (A - A)", "A + B", "-(-A)")]
batch = simplified_batch(roots, True)
print([each.expression for each in batch.crashes.values()], len(batch.rewrites))
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT / "tests/helpers", capture_output=True, text=True
    )
    assert run.stdout.strip() == "['2 / (A - A)'] 2", run.stderr


def test_one_module_is_checked_against_the_installed_simplifier():
    (result,) = hlocheck.check(MASKED).rules
    assert (result.verdict, result.findings[0].runs[0].status) == ("unsound", "live")
    assert set(result.findings[0].inputs) == {"x", "p"}


@pytest.mark.skipif(not IS_OLDEST, reason="a later compiler may not crash here")
def test_a_module_that_aborts_the_simplifier_gets_a_reproducer(tmp_path):
    text = module("i = c64[64] iota(), iota_dimension=0; a = @ abs(i); ROOT r = @ add(a, x)")
    check = hlocheck.check(text, repro=tmp_path)
    assert (check.exit_code, check.crashes[0].expression) == (1, "abs(iota([64]))")
    assert subprocess.run([sys.executable, *tmp_path.iterdir()], capture_output=True).returncode < 0


def test_each_step_of_a_folder_of_dumps_is_checked(tmp_path):
    assert "xla_dump_hlo_pass_re" in run_cli("check", tmp_path).stderr
    lowered = jax.jit(lambda x: jax.numpy.abs(x) >= 0).lower(jax.numpy.ones(4, "float32"))
    lowered.compile({"xla_dump_to": str(tmp_path), "xla_dump_hlo_pass_re": "algsimp"})
    check = hlocheck.check(tmp_path, confirm=False)
    assert check.rules[0].verdict == "unsound"
    assert len(check.rules) + check.unchanged_steps == len(list(tmp_path.glob("*after_algsimp*"))) > 1
