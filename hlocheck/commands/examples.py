"""Turns what was found at a line of C++ into the rules of a report, and confirms their findings."""

from collections.abc import Iterator
from dataclasses import replace

from hlocheck.errors import InputError
from hlocheck.ir.kinds import Level, Verdict
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import TYPES
from hlocheck.results.records import (
    BUILD,
    LIVE,
    NOT_REPRODUCED,
    REPRODUCED,
    Finding,
    RuleResult,
    Run,
    Source,
    counted,
    worst,
)
from hlocheck.results.sites import ExaminedLine, Example
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.table import has_opcodes
from hlocheck.xla.built.driver import Driver, DriverFailed
from hlocheck.xla.built.runs import run_of_pass
from hlocheck.xla.confirmation.confirmer import Confirmer

_SECONDS_TO_COMPILE = 60


def _as_a_warning(result: RuleResult) -> RuleResult:
    findings = (replace(x, level=Level.WARNING) if x.level is Level.ERROR else x for x in result.findings)
    verdicts = dict.fromkeys(result.verdict_by_type, Verdict.FRAGILE)
    return replace(result, verdict=Verdict.FRAGILE, verdict_by_type=verdicts, findings=tuple(findings))


def _as_proved(result: RuleResult, line: ExaminedLine, proved: Verdict) -> RuleResult:
    scope = (
        f"This is one example. The proof covers {counted(line.paths, 'path')} to this line, at every size."
    )
    return replace(
        result,
        verdict=worst([proved, result.verdict]),
        max_rank=line.max_rank,
        backends=line.backends,
        proofs=tuple(replace(each, max_rank=line.max_rank) for each in result.proofs),
        assumptions=(scope, *line.notes),
    )


def examples_of(line: ExaminedLine, file: str, rank: int) -> Iterator[Example]:
    """Yields a line's error, or else its warning and an example of what is proved up to `rank`."""
    found = [line.error] if line.error else []
    if line.warning and not line.error:
        found.append(replace(line.warning, result=_as_a_warning(line.warning.result)))
    is_proved = not (line.error or line.gaps) and (line.max_rank or 0) >= rank and line.max_rank is not None
    if is_proved and line.proved and line.example and line.example.result.verdict is not Verdict.UNSOUND:
        found.append(replace(line.example, result=_as_proved(line.example.result, line, line.proved)))
    return (replace(each, result=replace(each.result, source=Source(file, line.line))) for each in found)


def with_modules(rule: Rule, result: RuleResult) -> RuleResult:
    """Gives each finding of an elementwise rule from C++ its left side, as a module."""
    if not (result.findings and result.source and result.source.is_cpp and has_opcodes(rule.lhs)):
        return result
    from hlocheck.xla.hlo.writer import RuleModules  # slow to import

    def module(finding: Finding) -> str | None:
        instance = Instance(rule, TYPES[finding.type])
        if finding.sizes or any(each.shape for each in instance.variables):
            return None
        inputs = dict.fromkeys(rule.const, "1") | finding.inputs  # a wrong type needs no inputs
        return RuleModules(instance, inputs).of(instance.written_lhs)

    return replace(result, findings=tuple(replace(x, module=module(x)) for x in result.findings))


def with_own_name(example: Example, taken: set[str]) -> Example:
    """Gives the example a name that is not `taken`, and takes it."""
    stem = example.result.name
    name = next(x for x in (stem, *(f"{stem}_{at}" for at in range(2, len(taken) + 3))) if x not in taken)
    taken.add(name)
    return replace(example, result=replace(example.result, name=name))


def _simplify(module: str) -> Iterator[tuple[bool, str | None]]:
    """Yields whether XLA takes the module, and how it fails with all its passes, if it does."""
    from hlocheck.xla.installed.compiler import failure_on_the_cpu, simplified  # only a worker loads JAX

    failure = failure_on_the_cpu(module, {})
    is_at_fault = bool(failure and failure.is_internal and simplified(module).before is not None)
    yield is_at_fault, failure.message if failure else None


def _run_installed(session: Session, machine: Run, result: RuleResult, finding: Finding) -> Run:
    """Compiles a module of which the C++ makes nothing well-formed."""
    if result.requires:
        return replace(machine, reason=f"it cannot be run, since it needs {', '.join(result.requires)}")
    ending = ending_of(session.submit(Job(_simplify, finding.module or ""), _SECONDS_TO_COMPILE))
    was_taken, failure = ending.last or (False, "it did not end in time")
    if was_taken and failure:
        return replace(machine, status=LIVE, reason=f"the compiler fails: {failure}")
    return replace(
        machine, reason=f"it cannot be run: {failure}" if failure else "the compiler does not fail"
    )


def confirmed_without_a_rule(session: Session, confirmer: Confirmer, result: RuleResult) -> RuleResult:
    machines = [each for each in confirmer.machines if (each.framework, each.device) == ("jax", "cpu")]
    findings = (
        replace(
            each,
            runs=tuple(_run_installed(session, machine, result, each) for machine in machines),
            earlier_runs=each.earlier_runs + each.runs,
        )
        for each in result.findings
    )
    return replace(result, findings=tuple(findings))


def _run_built(driver: Driver, example: Example, finding: Finding, ulps: int) -> Run:
    blank = Run(BUILD, driver.toolchain.version, "cpu", NOT_REPRODUCED)
    try:
        settings = driver.settings(example.result.requires)
        driver.verified(example.module, settings)
    except (InputError, DriverFailed) as error:
        return replace(blank, reason=f"it cannot be run: {error}")
    if example.after:
        return run_of_pass(
            driver, (example.module, example.after), settings, example.parameters, finding, ulps
        )
    for is_root_only in (False, True)[: 1 + driver.has_handlers]:
        try:
            driver.simplified(example.module, settings, is_root_only)
        except DriverFailed as failure:
            if not is_root_only:
                return replace(blank, status=LIVE, reason=f"the built pass fails: {failure}")
            return replace(blank, status=REPRODUCED, reason=f"the handler alone fails: {failure}")
    return replace(blank, reason="the built pass does not fail")


def confirmed(session: Session, confirmer: Confirmer, example: Example, driver: Driver | None) -> RuleResult:
    """Runs an example's findings on the installed compiler, and on a build if there is one."""
    result = example.result
    if not (session.options.confirm and result.findings):
        return result
    if example.rule:
        result = confirmer.confirm(example.rule, result)
    else:
        result = confirmed_without_a_rule(session, confirmer, result)
    if not driver:
        return result
    runs = [_run_built(driver, example, each, session.options.ulps) for each in result.findings]
    findings = (
        replace(each, runs=(run, *each.runs)) for each, run in zip(result.findings, runs, strict=True)
    )
    return replace(result, findings=tuple(findings))
