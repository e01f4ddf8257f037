"""Renders the result of `check`: the verdict on a pair of modules, then each local rewrite."""

from collections.abc import Iterator
from dataclasses import replace

from rich.text import Text

from hlocheck.ir.kinds import Level, Verdict
from hlocheck.report import text
from hlocheck.report.builds import build_lines
from hlocheck.report.style import label, line
from hlocheck.results.check import REWRITE_BY_REWRITE, Check, CheckedModule, Rewrite
from hlocheck.results.records import Crash, counted

_MOST_PARAMETERS = 8
_MOST_PLACES = 3


def _places(rewrite: Rewrite) -> str:
    places = list(dict.fromkeys(f"{each.file}:{each.line}" for each in rewrite.python))
    return ", ".join(places[:_MOST_PLACES]) + f" and {len(places) - _MOST_PLACES} more" * bool(
        places[_MOST_PLACES:]
    )


def _rewrite_lines(rewrite: Rewrite, verbose: bool) -> Iterator[Text]:
    places = [line(2, ("from ", "dim"), _places(rewrite))] * bool(rewrite.python)
    if verbose:
        yield from (*text.rule_lines(rewrite, verbose), *places)
        return
    times = f"  ({rewrite.count} times)" * (rewrite.count > 1)
    yield line(1, text.verdict_label(rewrite), f"  {rewrite.rule}", (times, "dim"))
    if fields := text.fields_of(replace(rewrite, types=())):
        yield line(2, (fields, "dim"))
    yield from places
    for finding in text.first_of_each_kind(rewrite)[:1]:
        yield line(2, f"{finding.kind}: {text.counterexample(finding)}")
    if rewrite.verdict is Verdict.UNKNOWN:
        yield line(2, next((each.reason for each in rewrite.undecided if each.level is Level.ERROR), ""))


def crash_lines(crash: Crash) -> Iterator[Text]:
    yield line(0, ("crash", "bold red"), f"  {crash.expression}", (f"  {crash.type}", "dim"))
    yield line(1, crash.message)


def check_summary_lines(check: Check) -> Iterator[Text]:
    for crash in check.crashes:
        yield from crash_lines(crash)
    yield from build_lines(check.builds, verbose=False)
    for assumption in check.assumptions:
        yield line(0, ("assumed", "bold yellow"), f": {assumption}")
    if check.unchanged_steps or len(check.rules) > 1:
        yield line(0, (f"{text.tally(check, 'step')}; {check.unchanged_steps} more changed nothing", "bold"))


def _worst_thing(module: CheckedModule) -> str:
    """A local rewrite may be worse than what is known of the whole. The rewrites come worst first."""
    worst = module.rewrites[0] if module.rewrites else None
    at = f" from {_places(worst)}" if worst and worst.python else ""
    if worst and worst.verdict is Verdict.UNSOUND and module.verdict is Verdict.UNKNOWN:
        return (
            f"the local rewrite `{worst.rule}`{at} is unsound: {text.counterexample(worst.findings[0])}. "
            "No values of the parameters were found that show it, and none are ruled out."
        )
    if module.basis != REWRITE_BY_REWRITE:
        return text.sentence(module) + f" Its worst rewrite is{at}." * bool(at and module.findings)
    whole = "but a search of it found no error" if module.was_searched else "and could not be searched"
    warned = (x for each in (module, *module.rewrites) for x in text.first_of_each_kind(each))
    warning = next((f"{each.kind}: {text.counterexample(each)}. Otherwise " for each in warned), "")
    return f"{warning}it holds rewrite by rewrite. The whole is not proved, {whole}."


def module_lines(module: CheckedModule, verbose: bool) -> Iterator[Text]:
    parameters = module.vars if len(module.vars) <= _MOST_PARAMETERS else {}
    yield line(0, label(module.verdict), f": {_worst_thing(module)}")
    yield Text()
    yield from text.heading_lines(replace(module, types=(), vars=parameters))
    yield Text()
    yield from text.evidence_lines(module, verbose)
    if module.opaque:
        yield line(1, (f"{'not modelled':13} ", "dim"), ", ".join(module.opaque))
    if module.rewrites:
        yield Text()
        yield line(
            0,
            (counted(len(module.rewrites), "local rewrite"), "bold"),
            (", whose variables may be any values", "dim"),
        )
    for rewrite in module.rewrites:
        yield from _rewrite_lines(rewrite, verbose)
