"""Merges a rule's results at each type into one result."""

import re
from collections.abc import Iterable
from dataclasses import replace

from hlocheck.errors import Problem
from hlocheck.ir.kinds import Kind, Level, Verdict
from hlocheck.ir.rule import Rule
from hlocheck.language.printer import backends_text, declared_variables, print_expression, print_rewrite
from hlocheck.results.policy import TypeResult
from hlocheck.results.records import LIVE, Finding, RuleDescription, RuleResult, Source, Undecided, worst

_FAMILIAR_TYPES = ("f32", "s32", "u32", "f64")


def _reading_order(finding: Finding) -> tuple[int, ...]:
    familiarity = (*_FAMILIAR_TYPES, finding.type).index(finding.type)
    return (
        list(Level).index(finding.level),
        bool(finding.preexisting),
        list(Kind).index(finding.kind),
        familiarity,
    )


def in_reading_order(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=_reading_order))


def _source(rule: Rule) -> Source | None:
    if not rule.source:
        return Source(rule.place.file, rule.place.line) if rule.place else None
    match = re.fullmatch(r"(.+):([0-9]{1,9})", rule.source)
    return Source(match[1], int(match[2])) if match else Source(rule.source)


def describe(rule: Rule, longest: int | None = None) -> RuleDescription:
    return RuleDescription(
        name=rule.name,
        rule=print_rewrite(rule, longest),
        when=print_expression(rule.when) if rule.when else None,
        types=tuple(type_.name for type_ in rule.types),
        vars=declared_variables(rule),
        const=rule.const,
        broadcast=rule.broadcast,
        requires=rule.requires,
        allow=rule.allow,
        unread=rule.unread,
        source=_source(rule),
        backends=rule.backends,
    )


def rule_text(rule: RuleDescription) -> str:
    """Returns the rule in the rule language, without its name."""
    source = rule.source if rule.source and rule.source.line else None
    fields = {
        "source": source and f"{' '.join(source.file.splitlines())}:{source.line}",
        "types": " ".join(rule.types),
        "vars": ", ".join(f"{name}: {type_}" for name, type_ in rule.vars.items()),
        "const": ", ".join(rule.const),
        "broadcast": ", ".join(rule.broadcast),
        "when": rule.when,
        "requires": ", ".join(rule.requires),
        "backends": backends_text(rule.backends),
        "allow": ", ".join(rule.allow),
    }
    return "".join(f"{key}: {value}\n" for key, value in fields.items() if value) + rule.rule


def merge(rule: Rule, results: list[TypeResult], longest: int | None = None) -> RuleResult | Problem:
    if all(result.is_met is False for result in results):
        if fault := results[0].fault:
            return Problem(fault, "it would make any rule hold; check its shapes and attributes", rule.place)
        message = f"no input of {' or '.join(result.type for result in results)} meets the precondition"
        return Problem(message, "it would make any rule hold; look for a contradiction", rule.when_place)
    merged = RuleResult(
        **vars(describe(rule, longest)),
        verdict=worst([result.verdict for result in results]),
        verdict_by_type={result.type: result.verdict for result in results},
        findings=in_reading_order(each for result in results for each in result.findings),
        proofs=tuple(each for result in results for each in result.proofs),
        undecided=tuple(each for result in results for each in result.undecided),
        bound=min((result.bound for result in results if result.bound is not None), default=None),
        max_rank=min((result.max_rank for result in results if result.max_rank is not None), default=None),
        assumptions=tuple(dict.fromkeys(each for result in results for each in result.assumptions)),
    )
    return weigh_unread(merged)


def weigh_unread(result: RuleResult) -> RuleResult:
    """If part of a rule's C++ condition was not read, an error counts only where the compiler shows it."""
    if not result.unread:
        return result
    reason = f"there is a counterexample, but it may not meet what was not read: {result.unread}"
    errors = [finding for finding in result.findings if finding.level is Level.ERROR]
    shown = {
        each.type for each in errors if any(run.status == LIVE for run in (*each.runs, *each.earlier_runs))
    }
    verdicts = result.verdict_by_type | {
        each.type: Verdict.UNSOUND if each.type in shown else Verdict.UNKNOWN for each in errors
    }
    doubts = (Undecided(each.kind, each.type, reason) for each in errors if each.type not in shown)
    undecided = (*(each for each in result.undecided if each.reason != reason), *doubts)
    return replace(
        result, verdict=worst(list(verdicts.values())), verdict_by_type=verdicts, undecided=undecided
    )
