"""Renders a rule's result for a terminal: the verdict, the counterexamples, and what was proved."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from rich.text import Text

from hlocheck.ir.kinds import PROVED, Kind, Level, Verdict
from hlocheck.language.printer import backends_text
from hlocheck.report.style import COLOURS, MANY_RULES, label, line
from hlocheck.results.records import (
    BUILD,
    Element,
    Finding,
    Gap,
    Report,
    RuleDescription,
    RuleResult,
    Run,
    Step,
    counted,
    inputs_text,
    shown,
)

_WIDEST_EXPRESSION = 56
_MOST_STEPS_A_SIDE = 12
_MOST_DIGITS_OF_A_ROUND_NUMBER = 4


def _place(at: Element) -> str:
    """Names the element in which the sides differ. It is empty if the result is one real scalar."""
    words = [f"the {'real' if at.part == 'real' else 'imaginary'} part"] * bool(at.part)
    words += [f"element {list(at.index)}"] if at.index else []
    return " of ".join([*words, *([f"result {at.output}"] if at.output else [])])


def counterexample(finding: Finding) -> str:
    lhs, rhs, at = shown(finding.lhs), shown(finding.rhs), inputs_text(finding)
    if finding.kind is Kind.SHAPE:
        types = {step.side: step.type for step in finding.steps}
        lhs, rhs = types.get("lhs", lhs), types.get("rhs", rhs)
        at = inputs_text(replace(finding, inputs={}))
    where = ""
    if finding.element and finding.element.index and isinstance(finding.lhs, str):
        where = f", in {_place(replace(finding.element, part=None))}"
    return f"{f'at {at} ' * bool(at)}the left side is {lhs} and the right side is {rhs}{where}"


def verdict_label(result: RuleResult) -> tuple[str, str]:
    """Returns the styled verdict, with its bound if the proof covers only small sizes or ranks."""
    word, style = label(result.verdict)
    limits = {"size": result.bound, "rank": result.max_rank} if result.verdict in PROVED else {}
    words = " and ".join(f"{name} {most}" for name, most in limits.items() if most is not None)
    return word + f" up to {words}" * bool(words), style


def age_of(finding: Finding) -> str:
    return {True: ", there before the patch", False: ", new with the patch", None: ""}[finding.preexisting]


def first_of_each_kind(result: RuleResult) -> list[Finding]:
    """Returns the first finding of each kind of error and warning."""
    findings = (each for each in result.findings if each.level is not Level.NOTE)
    return [next(group) for _, group in groupby(findings, key=lambda each: (each.kind, each.preexisting))]


def widest_change(result: RuleResult) -> Finding | None:
    """Returns a proved rule's finding whose sides are furthest apart, if by more than the last bits."""
    gaps = (Gap.EVERY_DIGIT, Gap.SOME_DIGITS) if result.verdict in PROVED else ()
    return next((each for gap in gaps for each in result.findings if each.gap is gap), None)


def size_of_change(result: RuleResult) -> str:
    """Returns the sentence that warns that a proved rule may change more than the last bits, if any."""
    widest, is_sound = widest_change(result), result.verdict is Verdict.SOUND
    if widest and widest.gap is Gap.EVERY_DIGIT and (is_sound or widest is not result.findings[0]):
        return f" The sides can differ in every digit: in {widest.type}, {counterexample(widest)}."
    if widest and is_sound:
        return (
            f" The sides can differ by more than their last bits: in {widest.type}, {counterexample(widest)}."
        )
    is_open = any(each.kind not in (Kind.ZERO_SIGN, Kind.ROUNDING) for each in result.undecided)
    if is_sound and (is_open or any(each.ignores_order for each in result.proofs)):
        return " A large difference was not found, but it is not ruled out."
    return ""


def sentence(result: RuleResult) -> str:
    if result.verdict is Verdict.EXACT:
        return "the sides are proved identical, bit for bit."
    if result.verdict is Verdict.UNKNOWN and any(each.level is Level.ERROR for each in result.findings):
        return f"{counterexample(result.findings[0])}, but a condition that was not read may rule that out."
    if result.verdict is Verdict.UNKNOWN:
        kinds = dict.fromkeys(each.kind for each in result.undecided if each.level is Level.ERROR)
        return f"no error was found, but {_listed(kinds)} could not be ruled out."
    if result.verdict is Verdict.SOUND or not result.findings:
        is_excused = any(each.kind not in (Kind.ZERO_SIGN, Kind.ROUNDING) for each in result.findings)
        errors = "every error that is not allowed" if is_excused or result.allow else "every error"
        return f"{errors} is proved absent, and no warning was found.{size_of_change(result)}"
    opening = "every error is proved absent, but " if result.verdict is Verdict.FRAGILE else ""
    return f"{opening}{counterexample(result.findings[0])}.{size_of_change(result)}"


def _listed(words: Iterable[str]) -> str:
    *others, last = list(words) or ["it"]
    return f"{', '.join(others)} and {last}" if others else last


def _remark_on(step: Step, shows_ideal: bool) -> str:
    """Notes that a step rounds, if the finding is about rounding or the value would look exact."""
    digits = re.sub(r"e.*|\D", "", step.value).strip("0")
    looks_exact = step.stored or len(digits) <= _MOST_DIGITS_OF_A_ROUND_NUMBER or step.value.endswith(".0")
    remarks = ["rounds"] * bool(step.rounds and step.fault != "rounds" and (shows_ideal or looks_exact))
    is_off = step.ideal not in (None, step.value) or (step.ideal and step.stored and step.rounds)
    remarks += [f"ideally {step.ideal}"] if is_off and (shows_ideal or (step.rounds and step.stored)) else []
    return f"  ({'; '.join(remarks)})" if remarks else ""


def _step_lines(finding: Finding) -> Iterator[Text]:
    width = min(max((len(step.expression) for step in finding.steps), default=0), _WIDEST_EXPRESSION)
    value_width = max((len(step.stored or step.value) for step in finding.steps), default=0)
    shows_ideal = finding.kind in (Kind.RANGE, Kind.UNSTABLE, Kind.ROUNDING)
    for side, group in groupby(finding.steps, key=lambda step: step.side):
        steps, title = list(group), "left" if side == "lhs" else "right"
        first_to_round = next((step for step in steps if step.rounds and shows_ideal), None)
        kept = [
            step
            for index, step in enumerate(steps)
            if step.fault or step is first_to_round or len(steps) - index <= _MOST_STEPS_A_SIDE
        ]
        if len(kept) < len(steps):
            yield line(2, (f"{title:7}({counted(len(steps) - len(kept), 'earlier step')} left out)", "dim"))
            title = ""
        for step in kept:
            text = step.expression if len(step.expression) <= width else step.expression[: width - 3] + "..."
            remark = _remark_on(step, shows_ideal)
            value = (step.stored or step.value).ljust(value_width if remark or step.fault else 0)
            fault = f"  <- {step.fault}" if step.fault else ""
            value_style = "bold" if step is steps[-1] else ""
            parts = (f"{title:7}", "dim"), f"{text:{width}} = ", (value, value_style), (remark, "dim")
            yield line(2, *parts, (fault, f"bold {COLOURS[finding.level]}"))
            title = ""


def machine(run: Run) -> str:
    if run.framework == BUILD:
        return f"the build, against TensorFlow {run.version}"
    name = f" ({run.device_name})" if run.device_name not in ("", run.device) else ""
    return f"{run.device.upper()}{name}, {'jaxlib' if run.framework == 'jax' else 'TensorFlow'} {run.version}"


def _where(run: Run) -> str:
    return " on the build" if run.framework == BUILD else f" on {run.device.upper()}"


def _run_lines(run: Run) -> Iterator[Text]:
    yield line(2, label(run.status), f" on {machine(run)}: {run.reason}")
    if run.framework == BUILD and run.lhs and run.rhs:
        yield line(
            3,
            ("evaluated  ", "dim"),
            f"left {run.lhs}, right {run.rhs}; after the pass, left {run.jit or 'failed'}",
        )
    elif run.lhs and run.rhs:
        yield line(3, ("op by op   ", "dim"), f"left {run.lhs}, right {run.rhs}")
        without = run.jit_without_simplifier or "failed"
        yield line(
            3, ("under jit  ", "dim"), f"left {run.jit or 'failed'}, and {without} with the simplifier off"
        )


def detail_lines(finding: Finding) -> Iterator[Text]:
    if finding.inputs or finding.sizes:
        yield line(2, ("input  ", "dim"), (inputs_text(finding), "bold"))
    if finding.element and (place := _place(finding.element)):
        yield line(2, ("in     ", "dim"), place)
    if finding.remark:
        yield line(2, ("note   ", "dim"), finding.remark)
    yield from _step_lines(finding)
    for at, each in enumerate(filter(None, (finding.module or "").splitlines())):
        yield line(2, ("module " if not at else " " * 7, "dim"), (each, "dim"))
    for run in finding.runs:
        yield from _run_lines(run)


def _finding_lines(findings: list[Finding], in_full: bool) -> Iterator[Text]:
    """Renders the findings of one kind: the first as the example, and the others by their types."""
    first, *others = findings
    also = f" (also in {', '.join(each.type for each in others)})" if others else ""
    heading = label(first.level), " ", (first.kind, "bold"), f" in {first.type}{also}{age_of(first)}: "
    if not in_full:
        status = [
            part
            for run in first.runs
            for part in (
                ", ",
                label(run.status),
                _where(run) * (run.framework == BUILD or len(first.runs) > 1),
            )
        ]
        yield line(
            1,
            *heading,
            f"{inputs_text(first) or 'it'} gives {shown(first.lhs)} and {shown(first.rhs)}",
            *status,
        )
        return
    yield line(1, *heading, first.kind.meaning)
    yield from detail_lines(first)
    statuses = {(_where(run), run.status) for run in first.runs}
    for other in others:
        for run in (run for run in other.runs if (_where(run), run.status) not in statuses):
            yield line(
                2,
                f"in {other.type}: ",
                label(run.status),
                _where(run) * (len(other.runs) > 1),
                f", {run.reason}",
            )
    yield Text()


def _answers(
    title: str, answers: Iterable[tuple[str, str, str]], all_types: tuple[str, ...]
) -> Iterator[Text]:
    """Lists answers of the form (kind, type, method or reason). Answers that agree share a line."""
    types: dict[tuple[str, str], list[str]] = {}
    for kind, type_, why in answers:
        types.setdefault((why, kind), []).append(type_)
    kinds: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for (why, kind), where in types.items():
        kinds.setdefault((why, tuple(where)), []).append(kind)
    for (why, where_), what in kinds.items():
        scope = "" if where_ == all_types else f" in {', '.join(where_)}"
        subject = "any difference" if len(what) >= len(Kind) - 1 else ", ".join(what)
        yield line(1, (f"{title:13} ", "dim"), f"{subject}{scope}{why}")


def proof_lines(result: RuleResult, verbose: bool) -> Iterator[Text]:
    proofs = [each for each in result.proofs if verbose or each.method not in ("the types", "the shapes")]
    bound = f" up to size {result.bound}" * (result.bound is not None)
    yield from _answers(
        "proved absent",
        ((each.kind, each.type, f"{bound}, by {each.method}") for each in proofs),
        result.types,
    )
    errors = [each for each in result.undecided if each.level is Level.ERROR]
    yield from _answers(
        "undecided", ((each.kind, each.type, f": {each.reason}") for each in errors), result.types
    )
    others = [each for each in result.undecided if each.level is not Level.ERROR and not errors]
    yield from _answers(
        "not found",
        ((each.kind, each.type, " (searched for, not proved absent)") for each in others),
        result.types,
    )


def place_of(rule: RuleDescription) -> str:
    source = rule.source
    return f"  {source.file}" + (f":{source.line}" if source.line else "") if source else ""


def fields_of(rule: RuleDescription) -> str:
    fields = {
        "when": rule.when,
        "types": " ".join(rule.types),
        "vars": ", ".join(f"{name}: {type_}" for name, type_ in rule.vars.items()),
        "const": ", ".join(rule.const),
        "broadcast": ", ".join(rule.broadcast),
        "requires": ", ".join(rule.requires),
        "backends": backends_text(rule.backends),
        "unread": rule.unread,
    }
    return "; ".join(f"{key}: {value}" for key, value in fields.items() if value)


def heading_lines(rule: RuleDescription) -> Iterator[Text]:
    yield line(0, (rule.name, "bold"), (place_of(rule), "dim"))
    yield line(1, rule.rule)
    yield line(1, (fields_of(rule), "dim"))


def _one_line(result: RuleResult) -> Text:
    padding = " " * (max(map(len, Verdict)) - len(result.verdict))
    at = f"line {result.source.line}  " if result.source and result.source.line else ""
    widest = widest_change(result)
    warning = "  (the sides can differ in every digit)" * bool(widest and widest.gap is Gap.EVERY_DIGIT)
    rule = f"  {result.rule}{warning}"
    return line(0, verdict_label(result), f"{padding}  ", (at, "dim"), (result.name, "bold"), rule)


def _is_an_example(result: RuleResult) -> bool:
    """Whether it stands for a site of C++. Those share their assumptions, which `--verbose` shows."""
    return result.max_rank is not None and bool(result.source and result.source.file.endswith(".cc"))


def brief_lines(result: RuleResult) -> Iterator[Text]:
    if result.verdict in (Verdict.EXACT, Verdict.SOUND) and (
        not result.assumptions or _is_an_example(result)
    ):
        yield _one_line(result)
    else:
        yield from (Text(), *rule_lines(result))


def rule_lines(result: RuleResult, verbose: bool = False) -> Iterator[Text]:
    yield from heading_lines(result)
    yield Text()
    yield line(1, verdict_label(result), f": {sentence(result)}")
    yield Text()
    yield from evidence_lines(result, verbose)
    yield Text()


def evidence_lines(result: RuleResult, verbose: bool) -> Iterator[Text]:
    for assumption in result.assumptions:
        yield line(1, ("assumed", "bold yellow"), f": {assumption}")
    yield from [Text()] * bool(result.assumptions)
    for (level, *_), group in groupby(
        result.findings, key=lambda each: (each.level, each.kind, each.preexisting)
    ):
        in_full = verbose or (level is result.findings[0].level and level is not Level.NOTE)
        for findings in [[each] for each in group] if verbose else [list(group)]:
            yield from _finding_lines(findings, in_full)
    yield from proof_lines(result, verbose)


def test_lines(result: RuleResult) -> Iterator[Text]:
    bound = f" (up to size {result.bound})" * (result.bound is not None)
    if not result.expect:
        yield line(
            0, ("skip", "yellow"), f"  {result.name}: it has no `expect:` line; it is {result.verdict}"
        )
    elif not result.mismatches:
        yield line(0, ("pass", "green"), f"  {result.name}: {', '.join(result.expect)}{bound}")
    else:
        yield line(0, ("FAIL", "bold red"), f"  {result.name}: {'; '.join(result.mismatches)}")
        yield Text()
        yield from rule_lines(result)


def _unfinished(report: Report) -> list[str]:
    return [f"{counted(len(report.errors), 'error')} in the input"] * bool(report.errors) + [
        "interrupted"
    ] * report.interrupted


def summary_lines(report: Report) -> Iterator[Text]:
    doubtful = [result for result in report.rules if result.verdict in (Verdict.UNSOUND, Verdict.UNKNOWN)]
    if len(report.rules) > MANY_RULES and doubtful:
        yield line(0, ("Not proved", "bold"))
        yield from map(_one_line, sorted(doubtful, key=lambda result: result.verdict is Verdict.UNKNOWN))
        yield Text()
    if len(report.rules) > 1 or report.interrupted or (report.rules and report.errors):
        yield line(0, (tally(report), "bold"))


def tally(report: Report, noun: str = "rule") -> str:
    counts = Counter(result.verdict for result in report.rules)
    verdicts = ", ".join(f"{counts[verdict]} {verdict}" for verdict in reversed(Verdict) if counts[verdict])
    total = counted(len(report.rules), noun) + (f": {verdicts}" if verdicts else "")
    return "; ".join([total, *_unfinished(report)])


def test_summary_lines(report: Report) -> Iterator[Text]:
    failed = sum(bool(result.mismatches) for result in report.rules)
    skipped = sum(not result.expect for result in report.rules)
    total = f"{len(report.rules) - failed - skipped} passed, {failed} failed" + f", {skipped} skipped" * bool(
        skipped
    )
    yield line(0, ("; ".join([total, *_unfinished(report)]), "bold"))
