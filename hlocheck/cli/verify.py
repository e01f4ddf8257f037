"""`hlocheck verify`, `test` and `confirm`."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Argument, Option

from hlocheck.cli.options import (
    Allow,
    Deny,
    Devices,
    Engines,
    Format,
    Formats,
    Framework,
    Frameworks,
    Jobs,
    Repro,
    Timeout,
    Ulps,
    Verbose,
)
from hlocheck.confirmation.repro import write_reproducers
from hlocheck.confirmation.stored import read_report
from hlocheck.dsl.fields import read_kind_options
from hlocheck.errors import InputError, Problem
from hlocheck.inputs import Inputs
from hlocheck.options import DEFAULT_TIMEOUT, DEFAULT_ULPS, Device, Engine, Options
from hlocheck.report import coverage, text
from hlocheck.report.style import counted
from hlocheck.report.terminal import Output, show_problem
from hlocheck.results import Report
from hlocheck.runner import confirm_report, verify_rules

_PATHS_HELP = "Rule files, folders of them, or a simplifier's C++."


def verify(
    paths: Annotated[list[Path] | None, Argument(metavar="PATH...", help=_PATHS_HELP, readable=False)] = None,
    expressions: Annotated[list[str] | None, Option("-e", metavar="RULE", help="A rule. Repeatable.")] = None,
    types: Annotated[
        list[str] | None, Option("--type", metavar="TYPE", help="Check these types instead.")
    ] = None,
    when: Annotated[str | None, Option(metavar="CONDITION", help="Add to each rule's precondition.")] = None,
    confirm: Annotated[bool, Option(help="Run each counterexample on the real compiler.")] = True,
    device: Devices = Device.AUTO,
    framework: Frameworks = Framework.JAX,
    repro: Repro = None,
    engine: Engines = Engine.AUTO,
    timeout: Timeout = DEFAULT_TIMEOUT,
    jobs: Jobs = None,
    ulps: Ulps = DEFAULT_ULPS,
    deny: Deny = None,
    allow: Allow = None,
    output_format: Formats = Format.TEXT,
    verbose: Verbose = False,
) -> None:
    """Verify rules, and confirm counterexamples in JAX."""

    def run(output: Output) -> Report:
        if not paths and not expressions:
            raise InputError("there is nothing to verify", "give a file, or a rule: -e 'A + 0 => A'")
        kinds = read_kind_options(deny or ()), read_kind_options(allow or ())
        options = Options(engine, timeout, ulps, *kinds, confirm, device, jobs)
        inputs = Inputs(types or (), when)
        for number, expression in enumerate(expressions or (), 1):
            inputs.add_text(expression, "-e", "rule" if number == 1 else f"rule{number}")
        return _with_reproducers(_verify(inputs, paths or [], options, output), repro)

    sys.exit(_reported(run, _verdict_output(output_format, verbose)).exit_code)


def test(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help=_PATHS_HELP, readable=False)],
    engine: Engines = Engine.AUTO,
    timeout: Timeout = DEFAULT_TIMEOUT,
    jobs: Jobs = None,
    ulps: Ulps = DEFAULT_ULPS,
    deny: Deny = None,
    allow: Allow = None,
    output_format: Formats = Format.TEXT,
) -> None:
    """Hold rules to their `expect:` lines."""

    def run(output: Output) -> Report:
        kinds = read_kind_options(deny or ()), read_kind_options(allow or ())
        options = Options(engine, timeout, ulps, *kinds, confirm=False, jobs=jobs, pursue_expectations=True)
        return _verify(Inputs(), paths, options, output)

    report = _reported(run, Output(output_format is Format.JSON, text.test_lines, text.test_summary_lines))
    is_complete = not report.errors and not report.interrupted
    sys.exit(int(any(result.mismatches for result in report.rules)) if is_complete else report.exit_code)


def confirm(
    path: Annotated[
        Path, Argument(metavar="REPORT.json", help="From `verify --format json`.", readable=False)
    ],
    device: Devices = Device.AUTO,
    framework: Frameworks = Framework.JAX,
    repro: Repro = None,
    output_format: Formats = Format.TEXT,
    verbose: Verbose = False,
) -> None:
    """Run a report's counterexamples again, on this machine."""

    def run(output: Output) -> Report:
        stored = read_report(path)
        with output.listening(len(stored.rules)) as listener:
            report = confirm_report(stored, device, listener)
        return _with_reproducers(report, repro)

    sys.exit(_reported(run, _verdict_output(output_format, verbose)).exit_code)


def _verdict_output(output_format: Format, verbose: bool) -> Output:
    def summary_lines(report: Report) -> Iterator[Text]:
        yield from coverage.skipped_lines(
            [each for each in (*report.sites, *report.cases) if verbose or each.is_elementwise]
        )
        yield from text.summary_lines(report)
        yield from coverage.total_lines(report.sites, report.cases)

    rule_lines = partial(text.rule_lines, verbose=verbose)
    return Output(
        output_format is Format.JSON, rule_lines, summary_lines, None if verbose else text.brief_lines
    )


def _verify(inputs: Inputs, paths: list[Path], options: Options, output: Output) -> Report:
    for path in paths:
        inputs.add_path(path)
    for problem in inputs.problems:
        show_problem(problem)
    with output.listening(len(inputs.rules)) as listener:
        report = verify_rules(inputs.rules, options, listener)
    return inputs.accounted(report)


def _with_problem(report: Report, problem: Problem) -> Report:
    show_problem(problem)
    return replace(report, errors=(*report.errors, problem))


def _with_reproducers(report: Report, folder: Path | None) -> Report:
    try:
        if folder:
            print(
                f"wrote {counted(len(write_reproducers(report, folder)), 'script')} to {folder}",
                file=sys.stderr,
            )
    except InputError as error:
        return _with_problem(report, error.problem)
    return report


def _reported(run: Callable[[Output], Report], output: Output) -> Report:
    try:
        report = run(output)
    except InputError as error:
        report = _with_problem(Report(rules=()), error.problem)
    except KeyboardInterrupt:
        report = Report(rules=(), interrupted=True)
    output.finish(report)
    return report
