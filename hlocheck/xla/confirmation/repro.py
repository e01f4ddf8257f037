"""Writes a stand-alone script for each counterexample, for `--repro`."""

import re
from collections.abc import Iterable

from hlocheck.errors import Place, Problem
from hlocheck.results.hunt import HuntedCrash, HuntedRule
from hlocheck.results.records import (
    NO_RESULT,
    Crash,
    Finding,
    Report,
    RuleResult,
    counted,
    inputs_text,
    shown,
)
from hlocheck.runtime.session import Session
from hlocheck.xla.confirmation.script import reproducer
from hlocheck.xla.confirmation.stored import rule_of
from hlocheck.xla.confirmation.trials import Trial, compiling, trial_of_rule


class Reproducers:
    def __init__(self) -> None:
        self._scripts: dict[str, str] = {}
        self._reports: dict[str, str] = {}

    def add(self, result: RuleResult, finding: Finding, trial: Trial) -> None:
        remarks = [f"{result.name}: {result.rule}", *([f"when: {result.when}"] if result.when else [])]
        lhs, rhs = shown(finding.lhs), shown(finding.rhs)
        remarks.append(f"{finding.kind}: the left side is {lhs}, and the right side {rhs}")
        remarks.append(f"input: {inputs_text(finding) or 'none'}")
        source = trial.program + trial.arguments + trial.main
        self._add_script(f"{result.name[:80]}_{finding.kind}_{finding.type}", source, remarks)

    def add_crash(self, crash: Crash) -> None:
        remarks = [f"The compiler fails on {crash.expression}", crash.message]
        self._add_script(f"crash_{crash.expression[:60]}", compiling(crash.module), remarks)

    def add_cause(self, cause: HuntedRule | HuntedCrash) -> None:
        stem = cause.name if isinstance(cause, HuntedRule) else f"crash_in_{cause.compiler_pass or 'xla'}"
        self._reports[self._add_script(stem, cause.script, [])] = cause.report

    def _add_script(self, stem: str, source: str, remarks: list[str]) -> str:
        stem = name = re.sub(r"[^a-z0-9]", "_", stem.lower())
        copies = 1
        while name in self._scripts:
            copies += 1
            name = f"{stem}_{copies}"
        self._scripts[name] = reproducer(source, remarks)
        return name

    def write(self, session: Session) -> None:
        """Writes the scripts to the folder that the option `repro` names, if it is set."""
        if (folder := session.options.repro) is None:
            return
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name, text in self._scripts.items():
                (folder / f"{name}.py").write_text(text, encoding="ascii")
            for name, text in self._reports.items():
                (folder / f"{name}.md").write_text(text, encoding="utf-8")
        except OSError as error:
            hint = "give --repro a folder that you can write to"
            session.report(Problem(f"cannot write the scripts: {error.strerror}", hint, Place(str(folder))))
        else:
            session.observer.note(f"wrote {counted(len(self._scripts), 'script')} to {folder}")


def write_reproducers(session: Session, report: Report, crashes: Iterable[Crash] = ()) -> None:
    scripts = Reproducers()
    for result in (each for each in report.rules if each.findings and session.options.repro):
        if isinstance(result, HuntedRule) and result.script:
            scripts.add_cause(result)
            continue
        if result.rule.endswith(NO_RESULT):
            crashes = [
                *crashes,
                *(Crash(result.rule, x.type, x.remark or "", x.module or "") for x in result.findings),
            ]
            continue
        rule = rule_of(result)
        for finding in result.findings:
            if isinstance(trial := trial_of_rule(rule, finding, session.options.framework), Trial):
                scripts.add(result, finding, trial)
    for crash in crashes:
        scripts.add_cause(crash) if isinstance(crash, HuntedCrash) else scripts.add_crash(crash)
    scripts.write(session)
