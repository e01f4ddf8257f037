"""One result for a rule, from its results at each type."""

import re

from hlocheck.dsl.printer import declared_variables, print_expression, print_rewrite
from hlocheck.errors import Problem
from hlocheck.ir.kinds import Kind, Level
from hlocheck.ir.rule import Rule
from hlocheck.policy import TypeResult
from hlocheck.results import Finding, RuleResult, Source, worst

_FAMILIAR_TYPES = ("f32", "s32", "u32", "f64")


def _reading_order(finding: Finding) -> tuple[int, ...]:
    familiarity = (*_FAMILIAR_TYPES, finding.type).index(finding.type)
    return list(Level).index(finding.level), list(Kind).index(finding.kind), familiarity


def _source(rule: Rule) -> Source | None:
    if not rule.source:
        return Source(rule.place.file, rule.place.line) if rule.place else None
    match = re.fullmatch(r"(.+):([0-9]{1,9})", rule.source)
    return Source(match[1], int(match[2])) if match else Source(rule.source)


def merge(rule: Rule, results: list[TypeResult]) -> RuleResult | Problem:
    if all(result.is_met is False for result in results):
        message = f"no input of {' or '.join(result.type for result in results)} meets the precondition"
        return Problem(message, "it would make any rule hold; look for a contradiction", rule.when_place)
    return RuleResult(
        name=rule.name,
        rule=print_rewrite(rule),
        when=print_expression(rule.when) if rule.when else None,
        types=tuple(result.type for result in results),
        vars=declared_variables(rule),
        const=rule.const,
        requires=rule.requires,
        allow=rule.allow,
        source=_source(rule),
        verdict=worst([result.verdict for result in results]),
        verdict_by_type={result.type: result.verdict for result in results},
        findings=tuple(sorted((each for result in results for each in result.findings), key=_reading_order)),
        proofs=tuple(each for result in results for each in result.proofs),
        undecided=tuple(each for result in results for each in result.undecided),
    )
