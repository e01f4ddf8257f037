"""Reading a JSON report, and getting its rules back."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from hlocheck.dsl.load import Loader
from hlocheck.dsl.source import read_text
from hlocheck.errors import InputError, Place
from hlocheck.ir.rule import Rule
from hlocheck.merge import rule_text
from hlocheck.results import FORMAT, Finding, Report, RuleResult
from hlocheck.tensors.op import ShapeError

MAX_REPORT_BYTES = 200_000_000
_HINT = "make one with `hlocheck verify --format json`"


def read_report(path: Path) -> Report:
    text = read_text(path, MAX_REPORT_BYTES)
    try:
        data = json.loads(text)
    except json.JSONDecodeError as error:
        place = Place(str(path), error.lineno, error.colno, text.split("\n")[error.lineno - 1])
        raise InputError(f"this is not JSON: {error.msg}", _HINT, place) from None
    except (RecursionError, ValueError):
        raise InputError("this JSON is too deep, or has too long a number", _HINT, Place(str(path))) from None
    return report_from_dict(data, Place(str(path)))


def report_from_dict(data: Any, place: Place | None = None) -> Report:
    if not isinstance(data, dict) or "format" not in data:
        raise InputError("this is not a report", _HINT, place)
    if data["format"] != FORMAT:
        raise InputError(
            f"the report is of format {data['format']!r}, not {FORMAT}", "upgrade hlocheck", place
        )
    if isinstance(rules := data.get("rules"), list) and any(
        isinstance(each, dict) and "basis" in each for each in rules
    ):
        raise InputError(
            "a report of `check` does not hold its modules", "run `hlocheck check` on them here", place
        )
    try:
        return msgspec.convert(data, Report)
    except msgspec.ValidationError as error:
        raise InputError(f"the report is damaged: {error}", _HINT, place) from None


def rule_of(result: RuleResult) -> Rule:
    loader = Loader()
    loader.add_text(rule_text(replace(result, source=None, allow=())), "report")
    if loader.problems or len(loader.rules) != 1:
        cause = loader.problems[0].message if loader.problems else "it is more than one rule"
        raise InputError(f"the report's rule `{result.name}` cannot be read: {cause}", _HINT)
    return replace(loader.rules[0], name=result.name)


def recheck(rule: Rule, finding: Finding, ulps: int) -> Finding:
    """A report may have been edited, so its counterexamples are evaluated again before they are shown."""
    from hlocheck.verifier.recheck import judged_again  # slow to import

    subject = f"the {finding.kind} finding of `{rule.name}`"
    try:
        if finding.type not in map(str, rule.types):
            raise KeyError(finding.type)
        fresh = judged_again(rule, finding, ulps)
    except (LookupError, ValueError, ShapeError):
        raise InputError(f"{subject} has a wrong type, or a missing or unreadable input", _HINT) from None
    if fresh is None:
        raise InputError(f"{subject} is no such counterexample", _HINT)
    return replace(
        finding, inputs=fresh.inputs, lhs=fresh.lhs, rhs=fresh.rhs, steps=fresh.steps, element=fresh.element
    )
