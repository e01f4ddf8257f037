"""`extract`, `verify` and `audit` take expanders, drivers and visitors, and know which back ends run them."""

from pathlib import Path

import pytest
from cpp_support import edited
from git_support import commit, git
from pass_cpp import CHECKOUT, CPU, GPU, OWN_HANDLER
from support import run_cli

import hlocheck

QUICK = {"confirm": False, "jobs": 1}


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-q")
    commit(tmp_path, "start", CHECKOUT)
    return tmp_path


def audit(repo, path, *changes, **options):
    commit(repo, "change", {path: edited(CHECKOUT[path], *changes)})
    return hlocheck.audit("change", repo=repo, **QUICK, **options)


def backends_by_pass(report):
    return {Path(each.source.file).stem: each.backends for each in report.rules}


def test_each_pass_of_a_folder_is_proved_and_says_where_it_runs(repo):
    report = hlocheck.verify(repo / "xla/passes", **QUICK)
    assert (report.exit_code, [each.verdict for each in report.sites]) == (0, ["exact"] * 3)
    assert backends_by_pass(report) == {
        "doubler": ("cpu",),
        "remaker": ("cpu", "gpu"),
        "unreverser": ("gpu",),
    }
    assert set(backends_by_pass(hlocheck.verify(repo / "xla/passes", backend="gpu", **QUICK))) == {
        "remaker",
        "unreverser",
    }


def test_the_rule_of_an_expander_is_written_with_its_back_ends(repo):
    hlocheck.extract(repo / "xla/passes", output=repo / "rules")
    (rule,) = hlocheck.parse(repo / "rules/doubler.rule")
    assert "-A => 0 - A" in (text := hlocheck.format_rule(rule)) and "backends: cpu\n" in text


def test_a_file_with_no_pass_is_told_so(repo):
    run = run_cli("verify", repo / "xla/passes/numbers.cc")
    assert run.returncode == 2 and "no pass" in run.stderr


@pytest.mark.parametrize(
    ("name", "old", "new", "exit_code"),
    [
        ("doubler", "kSubtract", "kAdd", 1),
        ("doubler", "kNegate", "kAbs", 1),
        ("doubler", "MakeScalarLike(x, 0), x", "MakeScalarLike(hlo, 0), x", 0),
        ("doubler", "MakeScalarLike(x, 0)", "Mystery(x)", 3),
        ("unreverser", "== 1", "<= 2", 1),
        ("unreverser", "c_all_of", "c_any_of", 1),
        ("unreverser", "> most_axes_", ">= most_axes_", 0),
        ("unreverser", "|| hlo->dimensions().size() > most_axes_", "|| changed", 3),
        ("remaker", "hlo->opcode(), hlo", "HloOpcode::kAbs, hlo", 1),
    ],
)
def test_an_edit_of_a_pass_gets_its_exit_code(repo, name, old, new, exit_code):
    result = audit(repo, f"xla/passes/{name}.cc", old, new)
    assert result.exit_code == exit_code
    assert exit_code != 3 or all(each.file.endswith(f"{name}.cc") and each.reason for each in result.unread)


def test_an_op_that_loses_its_own_handler_falls_to_the_general_one(repo):
    assert audit(repo, "xla/passes/remaker.cc", OWN_HANDLER, "").exit_code in (1, 3)
    assert hlocheck.verify(repo / "xla/passes/remaker.cc", **QUICK).exit_code == 1


@pytest.mark.parametrize(("path", "backend", "other"), [(CPU, "cpu", "gpu"), (GPU, "gpu", "cpu")])
def test_a_back_end_that_turns_a_wrong_rule_on_fails(repo, path, backend, other):
    result = audit(repo, path, "abs(false)", "abs(true)")
    assert (result.exit_code, {each.backends for each in result.rules}) == (1, {(backend,)})
    assert hlocheck.audit("change", repo=repo, backend=other, **QUICK).exit_code == 0


def test_a_default_matters_only_where_no_back_end_sets_the_option(repo):
    unset = {CPU: edited(CHECKOUT[CPU], "options.set_enable_drop_abs(false);", "")}
    commit(repo, "unset", unset)
    result = audit(repo, "xla/algebraic_simplifier.h", "{false}", "{true}")
    assert (result.exit_code, {each.backends for each in result.rules}) == (1, {("cpu",)})
