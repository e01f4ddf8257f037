"""Checks pairs of modules in workers, and confirms the counterexamples on the compiler."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hlocheck.errors import InputError, Place
from hlocheck.ir.kinds import Verdict
from hlocheck.options import Framework, Options
from hlocheck.results.check import SAME_ELIDED_DATA, Check, CheckedModule
from hlocheck.results.records import Crash
from hlocheck.runtime.executors import ending_of
from hlocheck.runtime.jobs import Job
from hlocheck.runtime.session import Session
from hlocheck.xla.built.driver import Driver, DriverFailed, Settings
from hlocheck.xla.built.runs import run_of_modules
from hlocheck.xla.confirmation.confirmer import Confirmer
from hlocheck.xla.confirmation.repro import Reproducers
from hlocheck.xla.confirmation.trials import Trial, trial_of_modules
from hlocheck.xla.hlo.crashes import crash_on
from hlocheck.xla.hlo.dumps import are_consecutive
from hlocheck.xla.hlo.sources import ModuleText, Pair, pairs_in

_MOST_ELEMENTS_TO_RUN = 1 << 27
# The timeout applies to each rewrite. A worker is killed after this many timeouts' worth of time.
_MOST_LIMITS = 60
_SECONDS_TO_COMPILE = 300


def _check_modules(pair: Pair, options: Options) -> Iterator[CheckedModule]:
    from hlocheck.commands.check.modules import check_modules  # only a worker loads the solvers

    return check_modules(pair, options)


def simplify(module: ModuleText) -> Iterator[Pair | Crash | str]:
    from hlocheck.xla.installed import modules  # only a worker loads JAX

    return modules.simplify(module)


def _as_hlo(module: ModuleText) -> Iterator[ModuleText | str]:
    from hlocheck.xla.installed import modules

    return modules.as_hlo(module)


def in_hlo(session: Session, module: ModuleText) -> ModuleText:
    """Returns a module of HLO as it is, and converts one of StableHLO."""
    if not module.is_stablehlo:
        return module
    made = ending_of(session.submit(Job(_as_hlo, module), _SECONDS_TO_COMPILE)).last
    if isinstance(made, ModuleText):
        return made
    cause = str(made or "it did not finish in time").strip()
    at = re.search(r":(\d+):(\d+): (?:error: )?(.*)", cause)
    raise InputError(
        f"the installed XLA does not take this StableHLO: {at[3] if at else cause.splitlines()[0]}",
        "write it with `jax.jit(f).lower(*args).as_text(debug_info=True)`",
        Place(module.file, int(at[1]), int(at[2])) if at else Place(module.file),
    )


def _verdict(pair: Pair, result: CheckedModule | None) -> CheckedModule:
    text = f"{pair.before.file} => {pair.after.file}"
    result = result or CheckedModule(name="module", rule=text, types=(), verdict=Verdict.UNKNOWN)
    return replace(
        result, name=pair.name or result.name, verdict_by_type=dict.fromkeys(result.types, result.verdict)
    )


class ModuleChecker:
    """With a `driver`, each pair is a module and that build's result, and the runs are on the build."""

    def __init__(self, session: Session, confirmer: Confirmer, driver: Driver | None = None) -> None:
        self._driver = driver
        if session.options.framework is not Framework.JAX and not driver:
            raise InputError("modules of HLO are run through JAX only", "leave out --framework")
        self._session, self._options, self._confirmer = session, session.options, confirmer
        self.scripts = Reproducers()

    def _confirmed(self, pair: Pair, result: CheckedModule) -> CheckedModule:
        parameters, findings = pair.read()[0].parameters if result.findings else (), []
        is_runnable = all(each.type.family for each in parameters)
        is_runnable &= sum(math.prod(each.shape) for each in parameters) <= _MOST_ELEMENTS_TO_RUN
        for finding in result.findings:
            trial: Trial | str = "its parameters are too large, or of a type that is not modelled"
            if is_runnable:
                trial = trial_of_modules(pair.before.text, pair.after.text, parameters, finding)
                self.scripts.add(result, finding, trial)
            if self._options.confirm and self._driver:
                texts = pair.before.text, pair.after.text
                run = run_of_modules(self._driver, *texts, parameters, finding, self._options.ulps)
                finding = replace(finding, runs=(run,))
            elif self._options.confirm:
                finding = self._confirmer.confirmed(finding, trial)
            findings.append(finding)
        return replace(result, findings=tuple(findings))

    def results(self, pairs: Sequence[Pair]) -> Iterator[CheckedModule]:
        seconds = 10 + _MOST_LIMITS * self._options.timeout
        jobs = [self._session.submit(Job(_check_modules, each, self._options), seconds) for each in pairs]
        if not self._driver:
            self._confirmer.warm_up()
        for pair, job in zip(pairs, jobs, strict=True):
            yield self._confirmed(pair, _verdict(pair, ending_of(job).last))


def _with_installed_compiler(session: Session, module: ModuleText) -> Pair | Crash:
    ending = ending_of(session.submit(Job(simplify, module), _SECONDS_TO_COMPILE))
    if isinstance(ending.last, Pair | Crash):
        return ending.last
    raise _refusal(module, "the installed XLA", ending.last or "it did not finish in time")


def _with_build(driver: Driver, module: ModuleText, settings: Settings) -> Pair | Crash:
    try:
        before = ModuleText(driver.verified(module.text, settings), f"{module.file} (as the pass got it)")
    except DriverFailed as failure:
        raise _refusal(module, "the XLA of the build", str(failure)) from None
    try:
        after = ModuleText(driver.simplified(module.text, settings), f"{module.file} (simplified)")
    except DriverFailed as failure:
        return crash_on(module.text, str(failure))
    return Pair(before, after, given=module, requires=("fast_math",) * bool(settings.get("enable_fast_math")))


def _refusal(module: ModuleText, compiler: str, cause: str) -> InputError:
    hint = "pass another compiler's output for it as a second file"
    at = re.search(r"was parsing (\d+):(\d+): error: ", cause)
    place = Place(module.file, int(at[1]), int(at[2])) if at else Place(module.file)
    message = f"{compiler} does not take `{module.read().module.name}`: {cause[at.end() if at else 0 :]}"
    return InputError(message, hint, place)


def check_sources(
    session: Session,
    first: ModuleText | Path,
    second: ModuleText | None,
    driver: Driver | None = None,
    settings: Settings | None = None,
) -> Check:
    """Checks two modules, a folder of dumps, or one module against a build or the installed simplifier."""
    results, crashes, pairs, unchanged = list[CheckedModule](), [], [], 0
    assumptions: tuple[str, ...] = ()
    checker = ModuleChecker(session, Confirmer(session), driver)
    with session.interruptible():
        if isinstance(first, Path):
            steps = pairs_in(first)
            pairs = [each for each in steps if each.before.text != each.after.text]
            unchanged = len(steps) - len(pairs)
            same = (each.before.text for each in steps if each.before.text == each.after.text)
            assumptions = (SAME_ELIDED_DATA,) * any("constant({...})" in each for each in same)
        elif second:
            is_one_compilation = are_consecutive(Path(first.file), Path(second.file))
            pairs.append(Pair(first, second, is_one_compilation=is_one_compilation))
        elif first.read().has_elided_data:
            pairs.append(Pair(first, first))  # XLA's parser would make up the data
        else:
            made = (
                _with_build(driver, first, settings or {})
                if driver
                else _with_installed_compiler(session, first)
            )
            if isinstance(made, Pair):
                pairs.append(made)
            else:
                crashes.append(made)
                if not driver:  # a script would run jaxlib's pass, which need not fail
                    checker.scripts.add_crash(made)
        for pair in pairs:
            pair.read()
        session.observer.begin(len(pairs))
        for result in checker.results(pairs):
            session.deliver(result, results)
    checker.scripts.write(session)
    return Check(
        rules=tuple(results),
        ulps=session.options.ulps,
        crashes=tuple(crashes),
        unchanged_steps=unchanged,
        assumptions=assumptions,
    )
