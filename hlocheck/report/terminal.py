"""Where output goes: results to standard output, and bad input and progress to standard error."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn
from rich.text import Text

from hlocheck.errors import Problem
from hlocheck.report.problems import problem_lines
from hlocheck.report.style import MANY_RULES
from hlocheck.results import Report, RuleResult


def show(lines: Iterable[Text], to_stderr: bool = False) -> None:
    console = Console(stderr=to_stderr, soft_wrap=True)
    for each in lines:
        console.print(each)


def show_json(data: dict[str, Any]) -> None:
    print(json.dumps(data, indent=1))


def show_problem(problem: Problem) -> None:
    show(problem_lines(problem), to_stderr=True)


@dataclass(frozen=True)
class Output:
    as_json: bool
    rule_lines: Callable[[RuleResult], Iterable[Text]]
    summary_lines: Callable[[Report], Iterable[Text]]
    brief_lines: Callable[[RuleResult], Iterable[Text]] | None = None  # for a long run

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
        lines = self.brief_lines if self.brief_lines and total > MANY_RULES else self.rule_lines
        shows_bar = sys.stderr.isatty()

        def listener(outcome: RuleResult | Problem) -> None:
            if shows_bar:
                bar.stop()
            if isinstance(outcome, Problem):
                show_problem(outcome)
            elif not self.as_json:
                show(lines(outcome))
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
            show_json(report.to_dict())
        else:
            show(self.summary_lines(report))
