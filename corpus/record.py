"""Runs the demo, both corpora, the tests of ops and of `explain`, and both hunts, for corpus/evidence.

A file is named for the device and the version of jaxlib. Where JAX has a GPU, the CPU gets its file too.
"""

import json
import os
import platform
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import date
from pathlib import Path
from xml.etree import ElementTree

import hlocheck
from hlocheck.ir.kinds import Level

ROOT = Path(__file__).parent.parent
CONFORMANCE = ("tests/semantics/test_ops_against_jax.py", "tests/semantics/test_tensor_ops.py")
EXPLAIN = ("tests/commands/test_explain.py", "tests/commands/test_explain_passes.py")
SECONDS_A_HUNT = 45
RULES = {"xla": "corpus/xla", "bugs": "corpus/bugs", "demo": "rules/log_pow.rule"}


def tested(device: str, files: tuple[str, ...]) -> dict[str, object]:
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    environment |= {"JAX_PLATFORMS": "cpu"} if device == "cpu" else {}
    with tempfile.TemporaryDirectory() as folder:
        workers = "-n", "auto", "--maxprocesses", "8"
        command = [sys.executable, "-m", "pytest", "-q", *workers, f"--junitxml={folder}/tests.xml", *files]
        subprocess.run(command, cwd=ROOT, env=environment, stdout=subprocess.DEVNULL, check=False)
        cases = list(ElementTree.parse(f"{folder}/tests.xml").iter("testcase"))
    failed = {
        case.get("name"): fault.get("message", "")[:300]
        for case in cases
        for fault in case
        if fault.tag in ("failure", "error")
    }
    skipped = sum(case.find("skipped") is not None for case in cases)
    return {"passed": len(cases) - len(failed) - skipped, "skipped": skipped, "failed": failed}


def hunted(device: str, tensors: bool) -> dict[str, object]:
    found = hlocheck.hunt(SECONDS_A_HUNT, tensors=tensors, device=device, cache=False)
    errors = [
        {"rule": rule.rule, "runs": [f"{x.device} {x.status}" for x in rule.findings[0].runs]}
        | ({"pass": rule.compiler_pass, "script": rule.script} if tensors else {})
        for rule in found.rules
        if rule.verdict == "unsound"
    ]
    crashes = [{"expression": each.expression, "message": each.message} for each in found.crashes]
    return {"seconds": SECONDS_A_HUNT, "programs": found.expressions, "errors": errors, "crashes": crashes}


def main() -> None:
    reports = {name: hlocheck.verify(ROOT / path, cache=False) for name, path in RULES.items()}
    rows: dict[tuple[str, ...], list[dict[str, object]]] = {}
    for corpus, report in reports.items():
        for rule in report.rules:
            for finding in (each for each in rule.findings if each.level is not Level.NOTE):
                for run in finding.runs:
                    row = {
                        "corpus": corpus,
                        "rule": rule.name,
                        "kind": finding.kind,
                        "type": finding.type,
                        "inputs": finding.inputs,
                    }
                    row |= {
                        name: getattr(run, name)
                        for name in ("status", "lhs", "rhs", "jit", "jit_without_simplifier")
                    }
                    rows.setdefault((run.device, run.device_name, run.version, run.jax_version), []).append(
                        row
                    )
    for (device, name, jaxlib, jax), runs in sorted(rows.items(), reverse=True):
        head = {
            "device": device,
            "device_name": name,
            "machine": platform.machine(),
            "jaxlib": jaxlib,
            "jax": jax,
        }
        head |= {
            "python": platform.python_version(),
            "hlocheck": hlocheck.__version__,
            "date": str(date.today()),
        }
        summary = head | {
            "statuses": Counter(each["status"] for each in runs),
            "conformance": tested(device, CONFORMANCE),
            "explain": tested(device, EXPLAIN),
            "hunt": hunted(device, tensors=False),
            "hunt of tensors": hunted(device, tensors=True),
        }
        # Each run gets one line, so that two files are easy to diff.
        text = (
            f'{json.dumps(summary, indent=1)[:-2]},\n "runs": [\n  '
            + ",\n  ".join(map(json.dumps, runs))
            + "\n ]\n}\n"
        )
        (path := ROOT / f"corpus/evidence/{device}-jaxlib-{jaxlib}.json").write_text(text)
        print(
            path.relative_to(ROOT),
            json.dumps({key: summary[key] for key in ("statuses", "conformance", "explain")}),
        )


if __name__ == "__main__":
    main()
