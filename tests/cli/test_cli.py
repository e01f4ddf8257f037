"""The commands and the Python API, as users call them."""

import dataclasses
import json
import os
import pty
import signal
import subprocess
import sys
from contextlib import suppress

import pytest
from support import ROOT, run_cli

import hlocheck

QUICK = "--no-confirm", "--type", "f32"
UNKNOWN = "signbit(-A) => not signbit(A)"


@pytest.mark.parametrize(
    ("rules", "code"),
    [
        (["A * 1 => A", "A + 0 => A", "log(exp(A)) => A"], 0),
        (["A * 1 => A", UNKNOWN], 3),
        ([UNKNOWN, "A - A => 0"], 1),
        (["A - A => 0", "A +"], 2),
    ],
)
def test_exit_codes(rules, code):
    assert run_cli("verify", *QUICK, *(part for rule in rules for part in ("-e", rule))).returncode == code


def test_the_readme_shows_real_output():
    result = run_cli("verify", "rules/log_pow.rule", "--no-confirm", cwd=ROOT)
    shown = (ROOT / "README.md").read_text()
    assert result.returncode == 1 and result.stderr == "" and "\x1b" not in result.stdout
    assert "\n".join(result.stdout.splitlines()[:13]) in shown


def test_json_holds_the_contract_and_does_not_depend_on_jobs():
    arguments = "verify", "rules/log_pow.rule", "--no-confirm", "--format", "json", "--jobs"
    one, three = (json.loads(run_cli(*arguments, jobs, cwd=ROOT).stdout) for jobs in (1, 3))
    assert one == three and one["format"] == 1
    (rule,) = one["rules"]
    expected = {"name": "log_pow", "rule": "log(pow(A, B)) => B * log(abs(A))", "when": None, "requires": []}
    assert rule.items() >= (expected | {"source": {"file": "rules/log_pow.rule", "line": 2}}).items()
    assert (
        rule["findings"][0].items()
        >= {"kind": "domain", "inputs": {"A": "-2.0", "B": "0.5"}, "runs": []}.items()
    )
    assert {"kind", "type", "method", "bound", "ignores_order", "max_rank"} == rule["proofs"][0].keys()


def test_bad_files_are_named_and_the_rest_is_verified(tmp_path):
    files = {"empty.rule": b"", "binary.rule": b"\x7fELF\0\0\xff", "wide.rule": "A => A".encode("utf-16")}
    files |= {
        "typo.rule": b"\n\tlgo(A) => A",
        "never.rule": b"when: A < A\nA => A",
        "good.rule": b"A - A => 0",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    result = run_cli("verify", *files, "missing.rule", *QUICK, cwd=tmp_path)
    assert result.returncode == 2 and "Traceback" not in result.stderr and "unsound" in result.stdout
    for place in (
        "empty.rule:1:1",
        "binary.rule:1:7",
        "wide.rule:1:1",
        "typo.rule:2:2",
        "never.rule:1:7",
        "missing.rule",
    ):
        assert place in result.stderr
    assert result.stderr.count("hint:") == 6


@pytest.mark.parametrize(
    "arguments",
    [[], ["--type", "f31"], ["--deny", "rang"], ["--jobs", "0"], ["--timeout", "nan"], ["--when", "A >"]],
)
def test_bad_options(arguments):
    result = run_cli("verify", *(["-e", "A => A", *arguments] if arguments else []))
    assert result.returncode == 2 and "error" in result.stderr and "Traceback" not in result.stderr


def test_the_test_command(tmp_path):
    (tmp_path / "good.rule").write_text("types: f32\nexpect: sound, zero_sign, no value\nA + 0 => A")
    assert run_cli("test", tmp_path).returncode == 0
    (tmp_path / "bad.rule").write_text("types: f32\nexpect: exact, range, no zero_sign\nA + 0 => A")
    result = run_cli("test", tmp_path)
    assert result.returncode == 1 and result.stdout.endswith("1 passed, 1 failed\n")
    for words in ("the verdict is sound", "expected range, but it is proved absent", "it occurs in f32"):
        assert words in result.stdout


def test_users_text_is_neither_markup_nor_an_escape_sequence():
    result = run_cli("verify", *QUICK, "-e", "rule [red]x[/blue]\x1b[2J\n  A => A")
    assert "[red]x[/blue]?[2J" in result.stdout


@pytest.mark.parametrize("arguments", [["--help"], ["verify", "-e", "A + => A"]])
def test_help_and_syntax_errors_import_no_solver_and_no_jax(arguments):
    # Workers inherit the setting, but their output is not ours: there must be none to start.
    code = "import subprocess, hlocheck.cli; subprocess.Popen = None; hlocheck.cli.main()"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", code, *arguments], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "hlocheck.cli" in imported and not imported & {"jax", "z3", "bitwuzla", "numpy", "gmpy2"}
    assert "Traceback" not in result.stderr


def test_a_terminal_gets_colour_and_a_progress_bar():
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"} | {
        "TERM": "xterm"
    }
    command = [sys.executable, "-m", "hlocheck", "verify", "-e", "A - A => 0", *QUICK]
    output = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment), suppress(OSError):
        os.close(theirs)
        while chunk := os.read(ours, 4096):
            output += chunk
    os.close(ours)
    assert b"\x1b[1;31munsound" in output and b"checking" in output


def test_ctrl_c_prints_what_is_done_and_leaves_no_worker():
    hard = "types: u64\nmulhi(A, B) % 1000003 == 7 and mulhi(A * B, A + 1) == A * A * B + 99 => false"
    command = [sys.executable, "-m", "hlocheck", "verify", "-e", "types: f32\nA - A => 0", "-e", hard]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--no-confirm", "--timeout", "600"], **options) as process:
        assert process.stdout.readline().startswith("rule")
        listing = subprocess.run(["ps", "-A", "-o", "ppid=,pid="], capture_output=True, text=True).stdout
        workers = [
            int(line.split()[1]) for line in listing.splitlines() if int(line.split()[0]) == process.pid
        ]
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=60)
    assert process.returncode == 130 and "1 unsound; interrupted" in output and errors == ""
    assert workers
    for pid in workers:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_the_api_takes_rules_texts_and_paths_and_returns_frozen_results():
    (rule,) = hlocheck.parse("A - A => 0")
    report = hlocheck.verify([rule, "A * 1 => A", ROOT / "rules/log_pow.rule"], types="f32", confirm=False)
    assert [result.verdict for result in report.rules] == ["unsound", "exact", "unsound"]
    assert (report.verdict, report.exit_code) == ("unsound", 1)
    assert json.loads(json.dumps(report.to_dict())) == report.to_dict()
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.rules[0].verdict = "exact"
    with pytest.raises(hlocheck.InputError, match="meets the precondition"):
        hlocheck.verify(rule, when="A < A", confirm=False)


def test_a_json_report_holds_a_file_name_that_is_not_utf_8(tmp_path):
    (path := tmp_path / "\udcff.rule").write_text("A + 0 => A\n")
    result = run_cli("verify", tmp_path, "--no-confirm", "--type", "s8", "--format", "json")
    assert result.returncode == 0 and json.loads(result.stdout)["rules"][0]["source"]["file"] == str(path)
