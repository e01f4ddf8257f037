"""The Python API. Bad input raises `InputError`."""

import os
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Any, TypeVar

from hlocheck.auditor.results import Audit
from hlocheck.checking.results import Check
from hlocheck.confirmation.repro import write_reproducers
from hlocheck.confirmation.stored import read_report, report_from_dict
from hlocheck.dsl.blocks import ARROW
from hlocheck.dsl.fields import read_kind_options
from hlocheck.dsl.printer import print_rule
from hlocheck.errors import InputError, Problem, suggest
from hlocheck.extraction import CPP_SUFFIXES, Extraction, extract_file, write_rules
from hlocheck.guarding.results import Guards
from hlocheck.guarding.run import guard_rules
from hlocheck.inputs import Inputs
from hlocheck.ir.rule import Rule
from hlocheck.options import (
    DEFAULT_BOUND,
    DEFAULT_CHECK_TIMEOUT,
    DEFAULT_GUARD_TIMEOUT,
    DEFAULT_TIMEOUT,
    DEFAULT_ULPS,
    Device,
    Engine,
    Options,
)
from hlocheck.results import Report
from hlocheck.runner import confirm_report, verify_rules

FilePath = str | os.PathLike[str]
Rules = Rule | FilePath | Iterable[Rule | FilePath]
Words = str | Iterable[str]
Outcome = TypeVar("Outcome", Report, Audit, Guards)
Choice = TypeVar("Choice", bound=StrEnum)


def _words(words: Words) -> list[str]:
    return [words] if isinstance(words, str) else list(words)


def _choice(choices: type[Choice], name: str) -> Choice:
    try:
        return choices(name.lower())
    except ValueError:
        raise InputError(f"unknown {choices.__name__.lower()} `{name}`", suggest(name, choices)) from None


def _raise_first(problems: Iterable[Problem]) -> None:
    for problem in problems:
        raise InputError(problem.message, problem.hint, problem.place)


def _complete(report: Outcome) -> Outcome:
    if report.interrupted:
        raise KeyboardInterrupt
    _raise_first(report.errors)
    return report


def _options(
    confirm: bool,
    device: str,
    engine: str,
    timeout: float,
    jobs: int | None,
    ulps: int,
    deny: Words,
    allow: Words,
) -> Options:
    kinds = read_kind_options(_words(deny)), read_kind_options(_words(allow))
    return Options(_choice(Engine, engine), timeout, ulps, *kinds, confirm, _choice(Device, device), jobs)


def _names_a_file(text: str) -> bool:
    # `Path.exists` raises for a text that is too long to be a path.
    looks_like_one = text.endswith((".rule", *CPP_SUFFIXES)) or text.startswith("corpus/")
    return not ARROW.search(text) and (looks_like_one or os.access(text.replace("\0", ""), os.F_OK))


def _load(rules: Rules, types: Words, when: str | None) -> Inputs:
    inputs = Inputs(_words(types), when)
    for item in [rules] if isinstance(rules, Rule | str | os.PathLike) else rules:
        if isinstance(item, Rule) and not types and when is None:
            inputs.rules.append(item)
        elif isinstance(item, Rule):
            inputs.add_text(print_rule(item), "<rule>")
        elif isinstance(item, str) and not _names_a_file(item):
            inputs.add_text(item, "<text>")
        else:
            inputs.add_path(Path(item))
    _raise_first(inputs.problems)
    return inputs


def parse(rules: Rules, *, types: Words = (), when: str | None = None) -> tuple[Rule, ...]:
    """The rules of a text, a file or a folder, or of several. A string with no arrow may name a file.

    `types` replaces each rule's types, and `when` is added to its precondition.
    """
    return tuple(_load(rules, types, when).rules)


def extract(path: FilePath, *, output: FilePath | None = None) -> Extraction:
    """The rules of a simplifier's C++, and an account of its sites. `output` is a folder for them."""
    extraction = extract_file(Path(path))
    if output is not None:
        write_rules(extraction, Path(output))
    return extraction


def format_rule(rule: Rule) -> str:
    """The rule in canonical block form, which parses back to it."""
    return print_rule(rule)


def verify(
    rules: Rules,
    *,
    types: Words = (),
    when: str | None = None,
    confirm: bool = True,
    device: str = "auto",
    engine: str = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    ulps: int = DEFAULT_ULPS,
    deny: Words = (),
    allow: Words = (),
    bound: int = DEFAULT_BOUND,
) -> Report:
    """Verify whatever `parse` takes. The options are those of `hlocheck verify`."""
    options = replace(_options(confirm, device, engine, timeout, jobs, ulps, deny, allow), bound=bound)
    inputs = _load(rules, types, when)
    return _complete(inputs.accounted(verify_rules(inputs.rules, options)))


def guard(
    rules: Rules,
    *,
    types: Words = (),
    when: str | None = None,
    timeout: float = DEFAULT_GUARD_TIMEOUT,
    jobs: int | None = None,
    ulps: int = DEFAULT_ULPS,
    deny: Words = (),
    allow: Words = (),
) -> Guards:
    """Propose proved fixes for whatever `parse` takes. `timeout` is for one rule."""
    options = _options(False, "auto", "auto", timeout, jobs, ulps, deny, allow)
    return _complete(guard_rules(_load(rules, types, when).rules, options))


def audit(
    revision: str | None = None,
    *,
    repo: FilePath = ".",
    patch: FilePath | None = None,
    old: FilePath | None = None,
    new: FilePath | None = None,
    each: bool = False,
    new_only: bool = False,
    confirm: bool = True,
    device: str = "auto",
    engine: str = "auto",
    timeout: float = DEFAULT_TIMEOUT,
    jobs: int | None = None,
    ulps: int = DEFAULT_ULPS,
    deny: Words = (),
    allow: Words = (),
) -> Audit:
    """Verify what a change to a simplifier adds, alters and removes, as `hlocheck audit` does."""
    from hlocheck.auditor.run import audit_changes  # slow to import
    from hlocheck.auditor.sources import Request, changes_of

    options = _options(confirm, device, engine, timeout, jobs, ulps, deny, allow)
    patch, old, new = (None if path is None else Path(path) for path in (patch, old, new))
    changes = changes_of(Request(revision, Path(repo), patch, old, new, each))
    return _complete(audit_changes(changes, options, new_only))


def check(
    before: FilePath,
    after: FilePath,
    *,
    confirm: bool = True,
    device: str = "auto",
    repro: FilePath | None = None,
    engine: str = "auto",
    timeout: float = DEFAULT_CHECK_TIMEOUT,
    ulps: int = DEFAULT_ULPS,
    deny: Words = (),
    allow: Words = (),
) -> Check:
    """Verify that two HLO modules agree. Each is a file, or a string with a `{` that is the text itself."""
    from hlocheck.checking.run import check_pair  # slow to import
    from hlocheck.checking.sources import ModuleText

    def text_of(module: FilePath, name: str) -> ModuleText:
        is_text = (
            isinstance(module, str) and "{" in module and not os.access(module.replace("\0", ""), os.F_OK)
        )
        return (
            ModuleText(str(module).removeprefix("\ufeff"), name) if is_text else ModuleText.of(Path(module))
        )

    options = _options(confirm, device, engine, timeout, None, ulps, deny, allow)
    return check_pair(
        text_of(before, "<before>"), text_of(after, "<after>"), options, Path(repro) if repro else None
    )


def confirm(
    report: Report | dict[str, Any] | FilePath, *, device: str = "auto", repro: FilePath | None = None
) -> Report:
    """Run the counterexamples of a report, of its `to_dict()` or of its JSON file on this machine."""
    if not isinstance(report, Report):
        report = report_from_dict(report) if isinstance(report, dict) else read_report(Path(report))
    confirmed = _complete(confirm_report(report, _choice(Device, device)))
    if repro is not None:
        write_reproducers(confirmed, Path(repro))
    return confirmed
