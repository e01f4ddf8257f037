"""Renders an audit for a terminal, and has the sentences that the other formats share."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from rich.text import Text

from hlocheck.ir.kinds import PROVED, Level, Verdict
from hlocheck.report.builds import build_lines
from hlocheck.report.fixes import fix_lines, has_fix, self_contained_command
from hlocheck.report.modules import crash_lines, module_lines
from hlocheck.report.style import label, line
from hlocheck.report.text import counterexample, fields_of, heading_lines, rule_lines
from hlocheck.results.audit import (
    ABSENT,
    ADDED,
    CHANGED,
    REMOVED,
    UNDECIDED,
    Audit,
    AuditedRule,
    ModuleTests,
    TestedModule,
    TouchedSite,
    UnreadCode,
)
from hlocheck.results.records import Finding, counted

_OUTCOMES = {0: "passes", 1: "fails", 3: "is undecided"}
_MOST_PATHS = 10
_BLAME = {
    ABSENT: "the patch is proved to bring no error where the old code was right",
    UNDECIDED: "whether the patch brings an error where the old code was right is undecided",
}


def mended(rule: AuditedRule) -> list[Finding]:
    """Returns one finding for each kind of error or warning that the patch removed or made allowed."""
    old = rule.findings if rule.change == REMOVED else rule.before.findings if rule.before else ()
    left: set[str] = set()
    if rule.change != REMOVED:
        left |= {each.kind for each in rule.findings if each.level is not Level.NOTE}
        left |= {each.kind.removeprefix("unexcused_") for each in rule.undecided if each.level is Level.ERROR}
    gone = (each for each in reversed(old) if each.level is not Level.NOTE and each.kind not in left)
    return list({each.kind: each for each in gone}.values())[::-1]


def mended_sentence(rule: AuditedRule, finding: Finding) -> str:
    is_allowed = rule.change != REMOVED and any(each.kind is finding.kind for each in rule.findings)
    fate = "is now allowed" if is_allowed else "is gone"
    return f"the {finding.kind} {finding.level} {fate}: {counterexample(finding)}"


def blame_sentence(rule: AuditedRule) -> str | None:
    if rule.is_bounded and rule.change != REMOVED and rule.verdict in PROVED:
        return "the proof holds only up to a size, which does not pass an audit"
    return _BLAME.get(rule.new_errors or "")


def why_not_read(site: TouchedSite) -> str:
    return site.reason or "it was read only in part: " + "; ".join(site.gaps)


def lines_of(code: UnreadCode) -> str:
    return f"{code.file}:{code.line}" + f"-{code.last_line}" * (code.last_line > code.line)


def some_paths(paths: Sequence[str], spell: Callable[[str], str] = str, most: int = _MOST_PATHS) -> str:
    rest = [f"and {len(paths) - most:,} more"] * (len(paths) > most)
    return ", ".join([*map(spell, paths[:most]), *rest])


def skipped_sentence(audit: Audit) -> str:
    return (
        f"{audit.skipped_commits:,} other commits change C++, and may change other passes; "
        "a shorter range would have them audited"
    )


def tests_sentence(tests: ModuleTests) -> str:
    if not tests.in_patch:
        return "the patch adds no module to test the build on"
    counts = Counter(each.verdict for each in tests.results if each.new_errors != ABSENT)
    faults = [f"{counts[each]} {each}" for each in (Verdict.UNSOUND, Verdict.UNKNOWN) if counts[each]]
    faults += [f"{len(tests.crashes)} made it fail"] * bool(tests.crashes)
    faults += [f"{tests.as_before} as before the patch"] * bool(tests.as_before)
    return (
        ", ".join([f"tested on {counted(tests.tested, 'module')}, {tests.rewritten} rewritten", *faults])
        + " (no proof)"
    )


def doubtful_modules(tests: ModuleTests) -> list[TestedModule]:
    """Returns, for each module of the patch, its first variant with each verdict that is not a proof."""
    doubtful = (
        each for each in reversed(tests.results) if each.verdict not in PROVED and each.new_errors != ABSENT
    )
    return list({(each.name, each.verdict, each.new_errors): each for each in doubtful}.values())[::-1]


def _test_lines(tests: ModuleTests, verbose: bool) -> Iterator[Text]:
    for module in tests.results if verbose else doubtful_modules(tests):
        yield line(
            0,
            ("tested", "bold cyan"),
            f"  with {module.variation}" if module.variation else "  as the patch has it",
            f", under {', '.join(module.options)}" * bool(module.options),
        )
        yield from module_lines(module, verbose)
        yield from [line(1, _BLAME[module.new_errors])] if module.new_errors in _BLAME else []
        yield Text()
    for crash in tests.crashes:
        yield from crash_lines(crash)
    yield from (line(0, ("not tested", "bold magenta"), f"  {each}") for each in tests.unreadable)


def conclusion(audit: Audit) -> str:
    if audit.errors or audit.interrupted:
        return "The audit is incomplete: " + (
            "it was interrupted." if audit.interrupted else "the input has an error."
        )
    count = len(audit.not_looked_at) - len(audit.helpers)
    others = [f"{counted(count, 'other file')} not looked at"] * bool(count)
    others += [f"of {some_paths(audit.helpers)} only the simplifier's helpers were read"] * bool(
        audit.helpers
    )
    has_code = audit.files or audit.passes or audit.helpers
    if not (has_code or audit.skipped_commits or (audit.tests and audit.tests.in_patch)):
        return f"{'; '.join(['The change touches no simplifier and no other pass', *others])}."
    changes = Counter(rule.change for rule in audit.rules)
    counts = [
        f"{counted(changes[each], 'rule')} {each}" for each in (ADDED, CHANGED, REMOVED) if changes[each]
    ]
    live = Counter(rule.verdict for rule in audit.rules if rule.change != REMOVED)
    parts = [", ".join(counts) or "no rule changes" + " among those read" * bool(audit.sites or audit.unread)]
    if not (audit.not_checked or audit.tests or audit.exit_code):
        parts = ["no rule changes, and each changed token of a pass is of a harmless kind"]
    parts += [
        f"{live[each]} {each}" for each in (Verdict.UNSOUND, Verdict.UNKNOWN, Verdict.FRAGILE) if live[each]
    ]
    parts += [f"proved at every size up to rank {audit.max_rank}"] * (
        audit.max_rank is not None and not audit.exit_code
    )
    parts += [f"{counted(len(audit.sites), 'touched site')} not read"] * bool(audit.sites)
    lines = sum(code.last_line - code.line + 1 for code in audit.unread)
    parts += [f"{counted(lines, 'changed line')} not read"] * bool(lines)
    on_builds = Counter(verdict for build in audit.builds for verdict in build.verdicts)
    parts += [f"the build fails on {counted(on_builds[Verdict.UNSOUND], 'rule')}"] * (
        Verdict.UNSOUND in on_builds
    )
    parts += [f"the build departs from {counted(on_builds[Verdict.UNKNOWN], 'rule')}"] * (
        Verdict.UNKNOWN in on_builds
    )
    if any(build.reason and not build.is_old for build in audit.builds):
        parts.append("the patch could not be built")
    elif audit.tests:
        parts.append(tests_sentence(audit.tests))
    return f"The audit {_OUTCOMES[audit.exit_code]}: {'; '.join([*parts, *others])}."


def history_lines(rule: AuditedRule) -> Iterator[Text]:
    if rule.change == REMOVED:
        yield line(1, "it was ", label(rule.verdict))
    if before := rule.before:
        yield line(1, "before, it was ", label(before.verdict), f":  {before.rule}")
        yield line(1, (fields_of(before), "dim"))
    for finding in mended(rule):
        yield line(1, (mended_sentence(rule, finding), "green"))
    if sentence := blame_sentence(rule):
        yield line(1, sentence)


def _rule_lines(rule: AuditedRule, verbose: bool) -> Iterator[Text]:
    heading, *rest = heading_lines(rule) if rule.change == REMOVED else rule_lines(rule, verbose)
    yield line(0, (f"{rule.change}  ", "bold cyan")) + heading
    yield from rest[:2]
    yield from history_lines(rule)
    yield from rest[2:] or [Text()]
    if rule.change != REMOVED and has_fix(rule):
        yield from fix_lines(self_contained_command(rule))


def unverified_lines(audit: Audit, verbose: bool) -> Iterator[Text]:
    """Yields the lines about what was only tested, was not read, or was not looked at."""
    yield from build_lines(audit.builds, verbose)
    if audit.tests:
        yield from _test_lines(audit.tests, verbose)
    for site in audit.sites:
        where = f"{site.file}:{site.line}" + " (the old line)" * (site.change == REMOVED)
        yield line(
            0,
            ("not read", "bold magenta"),
            f"  {where}  {site.change} in {site.function}: {why_not_read(site)}",
        )
    for code in audit.unread:
        where = lines_of(code) + " (in the old file)" * (code.change == REMOVED)
        what = code.change + f" in {code.function}" * bool(code.function)
        yield line(0, ("not read", "bold magenta"), f"  {where}  {what}: {code.reason}")
    if audit.skipped_commits:
        yield line(0, ("not read", "bold magenta"), f"  {skipped_sentence(audit)}")
    if audit.not_looked_at:
        named = [x + " (but for what a simplifier calls)" * (x in audit.helpers) for x in audit.not_looked_at]
        paths = some_paths(named, most=len(named) if verbose else _MOST_PATHS)
        yield line(0, ("not looked at", "bold"), f"  {paths}")
    if audit.not_checked:
        yield line(0, ("not checked", "bold"), f"  {'; '.join(audit.not_checked)}")


def change_lines(audit: Audit, verbose: bool, is_one_of_many: bool) -> Iterator[Text]:
    """Yields the report of one commit or patch."""
    for commit in audit.commits:
        yield line(0, (commit.commit[:10], "bold yellow"), f"  {commit.subject}")
        if audit.rules or not is_one_of_many:
            yield Text()
    for rule in audit.rules:
        yield from _rule_lines(rule, verbose)
    # In a range of commits, the "not checked" list is printed once, at the end.
    unverified = list(unverified_lines(replace(audit, not_checked=()) if is_one_of_many else audit, verbose))
    yield from unverified
    if is_one_of_many and audit.commits:
        yield line(0, (conclusion(audit), "dim"))
    if unverified or is_one_of_many:
        yield Text()


def tally(audit: Audit) -> str:
    unread = {site.commit for site in audit.sites} | {code.commit for code in audit.unread}
    codes = Counter(commit.exit_code for commit in audit.commits)
    in_full = sum(commit.commit not in unread for commit in audit.commits)
    return (
        f"{counted(len(audit.commits), 'commit')}, {in_full} read in full: "
        f"{codes[0]} pass, {codes[1]} fail, {codes[3]} undecided."
    )


def summary_lines(audit: Audit, is_history: bool) -> Iterator[Text]:
    if is_history and audit.commits:
        yield from unverified_lines(Audit(not_checked=audit.not_checked), verbose=False)
        yield line(0, (tally(audit), "bold"))
    if audit.files or not audit.errors:
        yield line(0, (conclusion(audit), "bold"))
