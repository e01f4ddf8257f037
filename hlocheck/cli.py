"""The command line."""

import io
import signal
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text
from typer import Argument, Option

from hlocheck.confirmation.repro import write_reproducers
from hlocheck.confirmation.stored import read_report
from hlocheck.dsl.fields import read_kind_options
from hlocheck.errors import InputError, Problem
from hlocheck.extraction import Extraction, extract_file, write_rules
from hlocheck.inputs import Inputs
from hlocheck.options import DEFAULT_TIMEOUT, DEFAULT_ULPS, Device, Engine, Options
from hlocheck.report import coverage, text
from hlocheck.report.style import counted
from hlocheck.report.terminal import Output, show, show_json, show_problem
from hlocheck.results import Report
from hlocheck.runner import confirm_report, verify_rules
from hlocheck.version import __version__


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"


class Framework(StrEnum):
    JAX = "jax"


_PATHS_HELP = "Rule files, folders of them, or a simplifier's C++."
Formats = Annotated[
    Format, Option("--format", case_sensitive=False, help="What to write to standard output.")
]
Engines = Annotated[
    Engine, Option(case_sensitive=False, help="z3: search with Z3's floating-point theory alone.")
]
Devices = Annotated[Device, Option(case_sensitive=False, help="auto: the GPU if JAX has one, else the CPU.")]
Frameworks = Annotated[Framework, Option(case_sensitive=False, help="What runs the counterexamples.")]
Timeout = Annotated[float, Option(metavar="SECONDS", help="Time for one rule at one type.")]
Jobs = Annotated[int | None, Option("--jobs", "-j", help="Worker processes.", show_default="one a core")]
Ulps = Annotated[int, Option(help="How many values may lie between two close results.")]
Deny = Annotated[list[str] | None, Option(metavar="KIND", help="Make a kind an error. Repeatable.")]
Allow = Annotated[list[str] | None, Option(metavar="KIND", help="Make a kind a note. Repeatable.")]
Repro = Annotated[Path | None, Option(metavar="DIR", help="Write a JAX script for each counterexample.")]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Show every finding in full, at every type.")]

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="Exit codes: 0 no error, 1 unsound or a mismatch, 2 bad input, 3 unknown, 130 interrupted.",
)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hlocheck {__version__}")
        raise typer.Exit


@app.callback()
def _hlocheck(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Check whether a rewrite rule of XLA changes what a program computes."""


@app.command()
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


@app.command()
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


@app.command()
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


@app.command()
def extract(
    path: Annotated[Path, Argument(metavar="FILE.cc", help="The source of a simplifier.", readable=False)],
    folder: Annotated[
        Path | None, Option("--output", "-o", metavar="DIR", help="Write the rules here.")
    ] = None,
    output_format: Formats = Format.TEXT,
) -> None:
    """Read the rules out of a simplifier's C++, and account for each site."""
    extraction, problems = Extraction(), []
    try:
        extraction = extract_file(path)
        if folder:
            files = counted(len(write_rules(extraction, folder)), "file")
            print(f"wrote {counted(len(extraction.rules), 'rule')} to {files} in {folder}", file=sys.stderr)
    except InputError as error:
        problems.append(error.problem)
        show_problem(error.problem)
    except KeyboardInterrupt:
        sys.exit(130)
    if output_format is Format.JSON:
        show_json(extraction.to_dict() | {"errors": [asdict(each) for each in problems]})
    elif extraction.sites or not problems:
        show(coverage.extraction_lines(extraction, shows_rules=not folder or bool(problems)))
    sys.exit(2 if problems else 0)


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


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A job that is cancelled stops its workers and reports, as on Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app(prog_name="hlocheck")
