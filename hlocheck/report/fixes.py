"""Builds the `hlocheck guard` command that a report suggests for an unsound rule."""

import shlex
from collections.abc import Iterable, Iterator

from rich.text import Text

from hlocheck.ir.kinds import Kind, Level, Verdict
from hlocheck.report.style import line
from hlocheck.results.merge import rule_text
from hlocheck.results.records import RuleResult, is_an_example


def has_fix(rule: RuleResult) -> bool:
    """Whether `guard` may find a fix: the rule is unsound, and has symbolic sizes or no tensors."""
    scalars = (each for each in rule.findings if each.steps and not (each.element and each.element.index))
    is_scalar = any(scalars) and "[" not in rule.rule + str(rule.vars)
    return (
        rule.verdict is Verdict.UNSOUND
        and not is_an_example(rule)
        and (is_scalar or any(each.sizes for each in rule.findings))
    )


def repeated(flag: str, values: Iterable[str] | None) -> list[str]:
    return [word for value in values or () for word in (flag, value)]


def guard_command(words: list[str]) -> str:
    return shlex.join(["hlocheck", "guard", *words])


def self_contained_command(rule: RuleResult) -> str:
    """Returns a `guard` command that spells the rule out, so that it needs no rule file."""
    errors = {each.kind for each in rule.findings if each.level is Level.ERROR}
    denied = [kind for kind in Kind if kind in errors and kind.default_level is not Level.ERROR]
    return guard_command(["-e", rule_text(rule), *repeated("--deny", denied)])


def fix_lines(command: str) -> Iterator[Text]:
    first, *rest = command.split("\n")
    yield line(1, ("to propose a fix  ", "dim"), (first, "bold"))
    yield from (line(2, (each, "bold")) for each in rest)
    yield Text()
