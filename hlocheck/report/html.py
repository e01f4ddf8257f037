"""Renders a result as one HTML file that needs no network, or as a fragment for a notebook."""

import itertools
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

import jinja2
from rich.text import Text

from hlocheck.ir.kinds import Level, Verdict
from hlocheck.options import DEFAULT_ULPS
from hlocheck.report import audit, builds, coverage, explanation, guards, hunt, modules, text
from hlocheck.report.pictures import COLOURS, Picture, picture_of
from hlocheck.report.style import printable
from hlocheck.results.audit import Audit, AuditedRule
from hlocheck.results.check import Check, CheckedModule
from hlocheck.results.explain import Explanation
from hlocheck.results.guard import STATIC, GuardedRule, Guards
from hlocheck.results.hunt import Hunt
from hlocheck.results.records import Finding, Report, Result, RuleResult
from hlocheck.version import __version__

# Above this many findings, each kind is drawn at one type, and a note only if it is the rule's worst finding.
_MOST_PICTURES = 150


@dataclass(frozen=True)
class _Shown:
    finding: Finding
    text: str
    picture: Picture | None


@dataclass(frozen=True)
class _Entry:
    """One rule's section of the page. `kinds` groups its findings by kind, most familiar type first."""

    rule: RuleResult
    kinds: list[list[_Shown]]
    proofs: str
    remarks: list[str]


@dataclass
class _Document:
    title: str
    rules: Sequence[RuleResult]
    summary: list[str] = field(default_factory=list)
    preface: str = ""
    appendix: str = ""


def _plain(lines: Iterable[Text]) -> str:
    return textwrap.dedent("\n".join(each.plain for each in lines)).strip("\n")


def _remarks(rule: RuleResult) -> Iterator[str]:
    if isinstance(rule, AuditedRule):
        yield _plain(audit.history_lines(rule))
    if isinstance(rule, GuardedRule):
        yield f"No proposal: {rule.reason}." if rule.reason else ""
        yield from (_plain(guards.proposal_lines(rule, each)) for each in rule.proposals)
        yield rule.test_f or rule.regression_test or ""


def _guarded(rule: RuleResult, finding: Finding) -> RuleResult:
    """Returns the static proposal that keeps the most inputs, or the rule itself if it has none."""
    proposals = rule.proposals if isinstance(rule, GuardedRule) else ()
    static = (
        each
        for each in proposals
        if each.style == STATIC and each.when != rule.when and finding.type in each.types
    )
    return max(static, key=lambda each: each.share, default=rule)


def _entry(rule: RuleResult, ulps: int, draws_all: bool) -> _Entry:
    kinds: list[list[_Shown]] = []
    for _, group in itertools.groupby(rule.findings, key=lambda each: (each.kind, each.preexisting)):
        shown: list[_Shown] = []
        for finding in group:
            is_drawn = draws_all or not (shown or (kinds and finding.level is Level.NOTE))
            picture = (
                picture_of(rule, finding, _guarded(rule, finding), ulps)
                if is_drawn and not isinstance(rule, CheckedModule)
                else None
            )
            shown.append(_Shown(finding, _plain(text.detail_lines(finding)), picture))
        kinds.append(shown)
    return _Entry(
        rule, kinds, _plain(text.proof_lines(rule, verbose=False)), list(filter(None, _remarks(rule)))
    )


def _document(result: Result) -> _Document | None:
    match result:
        case Hunt(tensors=True):
            reports = _plain(hunt.tensor_lines(result, verbose=True))
            return _Document("hunt", result.rules, [hunt.hunt_sentence(result)], appendix=reports)
        case Hunt():
            summary = [hunt.hunt_sentence(result), f"{text.tally(result)}."]
            summary += [hunt.corpus_sentence(result)] if result.corpus else []
            departures = hunt.departure_lines(result, verbose=True)
            return _Document("hunt", result.rules, summary, appendix=_plain(departures))
        case Check():
            rules = [each for module in result.rules for each in (module, *module.rewrites)]
            return _Document("check", rules, appendix=_plain(modules.check_summary_lines(result)))
        case Report():
            skipped = coverage.skipped_lines(result, shows_all=False)
            appendix = _plain(
                [*skipped, *builds.build_lines(result.builds, verbose=False), *coverage.total_lines(result)]
            )
            return _Document("verify", result.rules, [f"{text.tally(result)}."], appendix=appendix)
        case Audit():
            summary = [each.plain for each in audit.summary_lines(result, len(result.commits) > 1)]
            unverified = audit.unverified_lines(result, verbose=False)
            return _Document("audit", result.rules, summary, appendix=_plain(unverified))
        case Guards():
            summary = [each.plain.removeprefix("# ") for each in guards.summary_lines(result)]
            return _Document("guard", result.rules, summary)
        case Explanation():
            return _Document("explain", result.rules, preface=explanation.plain_text(result))
        case RuleResult():
            return _Document("verify", [result])
    return None


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hlocheck.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["printable"] = printable
    environment.globals |= {
        "text": text,
        "colours": COLOURS,
        "verdicts": list(reversed(Verdict)),
        "version": __version__,
    }
    return environment


def _rendered(template: str, result: Result) -> str | None:
    if (document := _document(result)) is None:
        return None
    draws_all = sum(len(each.findings) for each in document.rules) <= _MOST_PICTURES
    entries = [_entry(each, getattr(result, "ulps", DEFAULT_ULPS), draws_all) for each in document.rules]
    problems = [printable(str(each)) for each in getattr(result, "errors", ())]
    return _templates().get_template(template).render(document=document, entries=entries, problems=problems)


def page(result: Result) -> str:
    return _rendered("page.html", result) or ""


def fragment(result: Result) -> str | None:
    """Returns the HTML for a notebook cell, or None if this class of result has no HTML view."""
    return _rendered("fragment.html", result)
