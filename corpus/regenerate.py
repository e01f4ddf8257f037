"""Makes corpus/xla again, from the clone of XLA that HLOCHECK_XLA names."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import hlocheck
from hlocheck.commands.extract import extract_text, write_rules
from hlocheck.ir.kinds import Level
from hlocheck.ir.rule import Expectation, Rule
from hlocheck.results.extract import Extraction

COMMIT = "183fa00cb5d82384463a1a7aed1ab06bc9026974"
FILE = "xla/hlo/transforms/simplifiers/algebraic_simplifier.cc"
FOLDER = Path(__file__).parent / "xla"
HEADING = f"# Extracted from XLA at {COMMIT[:10]} by `make corpus`. Do not edit.\n\n"


def extract_reference(clone: str) -> Extraction:
    source, header = (
        subprocess.check_output(["git", "-C", clone, "show", f"{COMMIT}:{path}"], encoding="utf-8")
        for path in (FILE, FILE.replace(".cc", ".h"))
    )
    return extract_text(source, FILE, header)


def expecting(rule: Rule, result: hlocheck.RuleResult) -> Rule:
    kinds = dict.fromkeys(each.kind for each in result.findings if each.level is not Level.NOTE)
    return replace(rule, expect=tuple(map(Expectation, (result.verdict, *kinds))))


def main() -> None:
    clone = os.environ.get("HLOCHECK_XLA") or sys.exit("set HLOCHECK_XLA to a clone of XLA")
    extraction = extract_reference(clone)
    report = hlocheck.verify(extraction.rules, confirm=False)
    rules = tuple(map(expecting, extraction.rules, report.rules))
    for stale in FOLDER.glob("*.rule"):
        stale.unlink()
    write_rules(replace(extraction, rules=rules), FOLDER, HEADING)


if __name__ == "__main__":
    main()
