"""The commands. Each declares its own arguments, calls the API, and says how its results read as text."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from rich.text import Text
from typer import Argument, Option

from hlocheck import api
from hlocheck.cli.flags import with_options_of
from hlocheck.cli.output import Output, show
from hlocheck.errors import InputError
from hlocheck.language.load import RuleText
from hlocheck.options import DEFAULT_ULPS
from hlocheck.report import audit as audits
from hlocheck.report import builds, coverage, fixes, guards, modules, problems, text
from hlocheck.report.hunt import hunt_lines
from hlocheck.report.style import MANY_RULES
from hlocheck.results.audit import Audit
from hlocheck.results.check import Check
from hlocheck.results.extract import Extraction
from hlocheck.results.guard import Guards
from hlocheck.results.hunt import Hunt
from hlocheck.results.records import Report, RuleResult


def _path(metavar: str, help_: str) -> Any:
    """hlocheck reports a path that it cannot read in its own words, so Typer does not check it."""
    return Argument(metavar=metavar, help=help_, readable=False)


def _path_option(metavar: str, help_: str) -> Any:
    return Option(metavar=metavar, help=help_, readable=False)


_PATHS = _path("PATH...", "Rule files, folders of them, or a simplifier's C++.")
Paths = Annotated[list[Path] | None, _PATHS]
Expressions = Annotated[list[str] | None, Option("-e", metavar="RULE", help="A rule. Repeatable.")]
Types = Annotated[list[str] | None, Option("--type", metavar="TYPE", help="Check these types instead.")]
When = Annotated[str | None, Option(metavar="CONDITION", help="Add to each rule's precondition.")]
Build = Annotated[bool, Option("--build", help="Compile the C++ and run it. Only for code that you trust.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every finding in full, at every type.")]


def _rules(verb: str, expressions: list[str] | None, paths: list[Path] | None) -> list[RuleText | Path]:
    if not paths and not expressions:
        raise InputError(f"there is nothing to {verb}", "give a file, or a rule: -e 'A - A => 0'")
    numbered = enumerate(expressions or (), 1)
    return [
        *(RuleText(each, "-e", f"rule{at}" if at > 1 else "rule") for at, each in numbered),
        *(paths or ()),
    ]


def _rule_lines(output: Output, result: RuleResult, guard_command: str) -> Iterator[Text]:
    is_brief = output.count > MANY_RULES and not output.verbose
    yield from text.brief_lines(result) if is_brief else text.rule_lines(result, output.verbose)
    if fixes.has_fix(result):
        yield from fixes.fix_lines(guard_command)


def _report_lines(report: Report, verbose: bool) -> list[Text]:
    return [
        *coverage.skipped_lines(report, verbose),
        *builds.build_lines(report.builds, verbose),
        *text.summary_lines(report),
        *coverage.total_lines(report),
    ]


@with_options_of(api.verify)
def verify(
    output: Output,
    paths: Paths = None,
    expressions: Expressions = None,
    types: Types = None,
    when: When = None,
    build: Build = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Verify rules, and confirm counterexamples on the real compiler."""
    given = {"-e": expressions, "--type": types, "--when": [when] if when else None}
    given |= {"--deny": options["deny"], "--allow": options["allow"]}
    given["--ulps"] = [str(options["ulps"])] * (options["ulps"] != DEFAULT_ULPS)
    words = [f"./{path}" if str(path).startswith("-") else str(path) for path in paths or ()]
    words += [word for flag, values in given.items() for word in fixes.repeated(flag, values)]

    def lines(result: RuleResult) -> Iterator[Text]:
        choice = ["--rule", result.name] * (output.count > 1)
        return _rule_lines(output, result, fixes.guard_command([*words, *choice]))

    report = output.present(
        lambda: api.verify(
            _rules("verify", expressions, paths), types=types or (), when=when, build=build, **options
        ),
        Report(rules=()),
        lambda report: _report_lines(report, verbose),
        lines,
    )
    sys.exit(report.exit_code)


@with_options_of(api.hold_to_expectations)
def test(output: Output, paths: Annotated[list[Path], _PATHS], **options: Any) -> None:
    """Hold rules to their `expect:` lines."""
    report = output.present(
        lambda: api.hold_to_expectations(paths, **options),
        Report(rules=()),
        text.test_summary_lines,
        text.test_lines,
    )
    is_complete = not report.errors and not report.interrupted
    sys.exit(int(any(result.mismatches for result in report.rules)) if is_complete else report.exit_code)


@with_options_of(api.confirm)
def confirm(
    output: Output,
    path: Annotated[Path, _path("REPORT.json", "From `verify --format json`.")],
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Run a report's counterexamples again, on this machine."""
    report = output.present(
        lambda: api.confirm(path, **options),
        Report(rules=()),
        lambda report: _report_lines(report, verbose),
        lambda result: _rule_lines(output, result, fixes.self_contained_command(result)),
    )
    sys.exit(report.exit_code)


@with_options_of(api.guard, timeout="Time for one rule.")
def guard(
    output: Output,
    paths: Paths = None,
    expressions: Expressions = None,
    names: Annotated[list[str] | None, Option("--rule", metavar="NAME", help="Only these rules.")] = None,
    types: Types = None,
    when: When = None,
    **options: Any,
) -> None:
    """Propose guarded rewrites, and prove them."""
    options |= {"types": types or (), "when": when, "names": names or ()}
    found = output.present(
        lambda: api.guard(_rules("guard", expressions, paths), **options),
        Guards(),
        guards.summary_lines,
        guards.rule_lines,
    )
    sys.exit(found.exit_code)


@with_options_of(api.extract)
def extract(
    output: Output,
    path: Annotated[Path, _path("FILE.cc", "The source of a pass, or a folder of them.")],
    folder: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write the rules here.")
    ] = None,
    **options: Any,
) -> None:
    """Read the rules out of a pass's C++, and account for each site."""

    def lines(found: Extraction) -> Iterator[Text]:
        if found.sites or not found.errors:
            yield from coverage.extraction_lines(found, shows_rules=not folder or bool(found.errors))

    found = output.present(lambda: api.extract(path, output=folder, **options), Extraction(), lines)
    for problem in (each for each in found.errors if each not in output.problems):
        show(problems.problem_lines(problem), to_stderr=True)  # the API does not raise for a syntax error
    sys.exit(2 if found.errors else 0)


@with_options_of(
    api.check,
    confirm="Run both modules at each counterexample.",
    timeout="Time for each rewrite, and the whole.",
    cache="With --build: keep the compiled code on disk, and use it again.",
)
def check(
    output: Output,
    before: Annotated[Path, _path("BEFORE.hlo", "A module as HLO or StableHLO text, or a folder of dumps.")],
    after: Annotated[Path | None, _path("[AFTER.hlo]", "Default: the installed simplifier's result.")] = None,
    build: Annotated[
        Path | None, _path_option("FILE.cc", "Compile this pass, and run it on the module.")
    ] = None,
    pass_options: Annotated[
        list[str] | None, Option("--pass-option", metavar="NAME[=VALUE]", help="With --build. Repeatable.")
    ] = None,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Verify that two HLO modules agree, or that the simplifier keeps one's meaning."""
    found = output.present(
        lambda: api.check(before, after, build=build, pass_options=pass_options or (), **options),
        Check(rules=()),
        modules.check_summary_lines,
        lambda module: [*modules.module_lines(module, verbose), *[Text()] * before.is_dir()],
    )
    sys.exit(found.exit_code)


@with_options_of(api.hunt, confirm="Run each error and warning on the real compiler.")
def hunt(
    output: Output,
    budget: Annotated[float, Option(metavar="SECONDS", help="Time for the whole hunt.")] = api.DEFAULT_BUDGET,
    seed: Annotated[int, Option(help="Orders the expressions of each size.")] = 0,
    types: Annotated[list[str] | None, Option("--type", metavar="TYPE", help="Default: f32 and s32.")] = None,
    build: Annotated[
        Path | None, _path_option("FILE.cc", "Compile this simplifier, and replay the corpus on it.")
    ] = None,
    tensors: Annotated[bool, Option("--tensors", help="Search tensor programs, through every pass.")] = False,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Find the rewrites that the installed compiler performs, and verify them."""
    found = output.present(
        lambda: api.hunt(budget, seed=seed, types=types or (), build=build, tensors=tensors, **options),
        Hunt(rules=()),
        lambda found: hunt_lines(found, verbose) if found.expressions else (),
    )
    sys.exit(found.exit_code)


@with_options_of(api.audit)
def audit(
    output: Output,
    revision: Annotated[
        str | None,
        Argument(metavar="[REV | A..B]", help="A commit or a range. Default: the work tree against HEAD."),
    ] = None,
    repo: Annotated[Path, _path_option("DIR", "The repository, which may be bare.")] = Path(),
    patch: Annotated[
        Path | None, _path_option("FILE", "A diff to apply to REV; - is standard input.")
    ] = None,
    old: Annotated[Path | None, _path_option("FILE", "With --new: the source before.")] = None,
    new: Annotated[Path | None, _path_option("FILE", "With --old: the source after.")] = None,
    each: Annotated[bool, Option("--each", help="Audit each commit of the range by itself.")] = False,
    new_only: Annotated[bool, Option("--new-only", help="Fail only where the old code was right.")] = False,
    hlo_opt: Annotated[
        Path | None, _path_option("PATH", "Also test this build on the patch's tests.")
    ] = None,
    build: Build = False,
    variants: Annotated[
        int, Option(min=0, help="With --build or --hlo-opt: how many of each module.")
    ] = api.DEFAULT_VARIANTS,
    verbose: Verbose = False,
    **options: Any,
) -> None:
    """Verify the rules that a change to a simplifier adds, alters and removes."""
    output.is_history = each
    options |= {"repo": repo, "patch": patch, "old": old, "new": new, "hlo_opt": hlo_opt, "build": build}
    found = output.present(
        lambda: api.audit(revision, each=each, new_only=new_only, variants=variants, **options),
        Audit(),
        lambda found: audits.summary_lines(found, each),
        lambda change: audits.change_lines(change, verbose, each),
    )
    sys.exit(found.exit_code)
