"""Where output goes: results to standard output, and bad input and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from hlocheck.errors import Problem
from hlocheck.report.problems import problem_lines
from hlocheck.results import Report, RuleResult


def _write(lines: Iterable[Text], to_stderr: bool = False) -> None:
    console = Console(stderr=to_stderr, soft_wrap=True)
    for each in lines:
        console.print(each)


def show_problem(problem: Problem) -> None:
    _write(problem_lines(problem), to_stderr=True)


@dataclass(frozen=True)
class Output:
    as_json: bool
    rule_lines: Callable[[RuleResult], Iterable[Text]]
    summary_lines: Callable[[Report], Iterable[Text]]

    @contextmanager
    def listening(self, total: int) -> Iterator[Callable[[RuleResult | Problem], None]]:
        """Shows each result as it comes, under a progress bar if standard error is a terminal."""
        bar = Progress(
            "checking",
            BarColumn(),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        task = bar.add_task("", total=total)
        shows_bar = sys.stderr.isatty()

        def listener(outcome: RuleResult | Problem) -> None:
            if shows_bar:
                bar.stop()
            if isinstance(outcome, Problem):
                show_problem(outcome)
            elif not self.as_json:
                _write(self.rule_lines(outcome))
            bar.advance(task)
            if shows_bar:
                bar.start()

        try:
            if shows_bar:
                bar.start()
            yield listener
        finally:
            if shows_bar:
                bar.stop()

    def finish(self, report: Report) -> None:
        if self.as_json:
            print(json.dumps(report.to_dict(), indent=1))
        else:
            _write(self.summary_lines(report))
