"""Renders proposed guards as a rule file. All else is a comment, so the output can be saved and verified."""

import re
from collections.abc import Iterator

from rich.text import Text

from hlocheck.ir.kinds import Level, Verdict
from hlocheck.report.style import label, line
from hlocheck.report.text import fields_of, place_of, sentence
from hlocheck.results.guard import RUNTIME, Cost, GuardedRule, Guards, Proposal
from hlocheck.results.records import counted


def _comment(*parts: str | tuple[str, str]) -> Text:
    return line(0, ("# ", "dim"), *parts)


def _quoted(text: str) -> Iterator[Text]:
    return (_comment(f"  {each}") if each else line(0, ("#", "dim")) for each in text.splitlines())


def _percent(share: float) -> str:
    return f"{share:.0%}" if 0.005 < share < 0.995 or share == 1 else f"{share:.1%}"


def _cost(cost: Cost) -> str:
    return f"{counted(cost.ops, 'op')} and costs about {cost.cost}"


def _what_it_is(rule: GuardedRule, proposal: Proposal) -> Iterator[str]:
    if proposal.style == RUNTIME:
        yield "A run-time guard, which needs no further precondition."
        outcome = "still pays" if proposal.rhs_cost.cost < proposal.lhs_cost.cost else "no longer pays"
        left, right = _cost(proposal.lhs_cost), _cost(proposal.rhs_cost)
        yield f"The left side has {left}; the right has {right}. It {outcome}."
    elif proposal.requires != rule.requires:
        yield "A last resort: fast_math allows these differences, but does not remove them."
    elif proposal.when == rule.when:
        yield "Narrower types, which a compiler can test. It keeps every input of those types."
    else:
        added = [name for name in proposal.const if name not in rule.const]
        needs = f", where {' and '.join(added)} {'are constants' if added[1:] else 'is a constant'}" * bool(
            added
        )
        yield (
            f"A guard that a compiler can test{needs}."
            if proposal.testable
            else "The weakest short guard. A compiler cannot test it."
        )
        attainable = (
            f"; the rule has no error at {_percent(proposal.attainable)}" if proposal.attainable else ""
        )
        samples = "sizes" if any(each.sizes for each in rule.findings) else "inputs"
        yield f"It keeps {_percent(proposal.share)} of the sample {samples}{attainable}."


def proposal_lines(rule: GuardedRule, proposal: Proposal) -> Iterator[Text]:
    yield from map(_comment, _what_it_is(rule, proposal))
    warnings = sorted({each.kind for each in proposal.findings if each.level is Level.WARNING})
    left = f" It still has the {'warnings' if warnings[1:] else 'warning'} {' and '.join(warnings)}." * bool(
        warnings
    )
    yield _comment("Verified from the text below: ", label(proposal.verdict), f".{left}")
    if proposal.cpp and rule.source:
        has_names = re.search(r"->|\w\(\w+, ", proposal.cpp)
        naming = "; `a` is the instruction for A, and so on" * bool(has_names and not rule.cpp_names)
        yield _comment(f"At line {rule.source.line}, rewrite only if `is_safe`{naming}:")
        yield from _quoted(proposal.cpp)
    heading, *rest = proposal.text.splitlines()
    yield line(0, (heading, "bold"))
    yield from (line(0, each) for each in rest)
    yield Text()


def rule_lines(rule: GuardedRule) -> Iterator[Text]:
    if rule.verdict in (Verdict.EXACT, Verdict.SOUND):
        yield _comment((rule.name, "bold"), " is ", label(rule.verdict), ", and needs no guard.")
        return
    yield _comment((rule.name, "bold"), (place_of(rule), "dim"))
    yield _comment(f"  {rule.rule}")
    yield _comment((f"  {fields_of(rule)}", "dim"))
    yield _comment("  ", label(rule.verdict), f": {sentence(rule)}")
    if rule.reason:
        yield _comment(("No proposal", "bold"), f": {rule.reason}.")
    elif rule.out_of_time:
        yield _comment("The search was cut short by its time limit. These are the best so far.")
    yield Text()
    for proposal in rule.proposals:
        yield from proposal_lines(rule, proposal)
    if rule.regression_test:
        yield _comment(f"A regression test for {rule.name}:")
        yield from _quoted(rule.test_f or rule.regression_test)
        yield Text()


def summary_lines(guards: Guards) -> Iterator[Text]:
    if len(guards.rules) > 1 or guards.interrupted:
        fixed = sum(bool(rule.proposals) for rule in guards.rules)
        left = sum(bool(rule.exit_code) for rule in guards.rules)
        fine = len(guards.rules) - fixed - left
        counts = f"{fixed} with a proposal, {left} with none, {fine} with no need of one"
        yield _comment(
            (f"{counted(len(guards.rules), 'rule')}: {counts}{'; interrupted' * guards.interrupted}", "bold")
        )
