"""The Python API, which the command line calls too. Each function runs one command in one session.

Bad input raises `InputError`, and a failure in a worker raises `InternalError`. The modules of the larger
commands are imported when they are first called, since that is slow.
"""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from hlocheck.commands.extract import extract_file, extract_folder, write_rules
from hlocheck.commands.guard.run import guard_rules
from hlocheck.commands.inputs import FilePath, Inputs, Rules, exists
from hlocheck.commands.verify import confirm_report, verify_rules
from hlocheck.errors import InputError
from hlocheck.ir.rule import Rule
from hlocheck.language.load import Loader
from hlocheck.language.printer import print_rule
from hlocheck.options import TYPES, Kinds, Options, Words, is_choice, listed
from hlocheck.results.audit import Audit
from hlocheck.results.check import SECONDS_A_REWRITE, Check
from hlocheck.results.explain import Explanation
from hlocheck.results.extract import Extraction
from hlocheck.results.guard import Guards
from hlocheck.results.hunt import Hunt
from hlocheck.results.records import Report, counted
from hlocheck.runtime.session import Session
from hlocheck.xla.confirmation.repro import write_reproducers
from hlocheck.xla.confirmation.stored import read_report, report_from_dict

if TYPE_CHECKING:
    from hlocheck.commands.building.builds import PassBuild
    from hlocheck.xla.built.builder import Builder

Function = TypeVar("Function", bound=Callable[..., Any])
Outcome = TypeVar("Outcome", Report, Audit, Guards, Hunt, Check)

_PROVING = "timeout jobs cluster ulps deny allow"
_CONFIRMING = "confirm device framework"
DEFAULT_BUDGET = 60.0
DEFAULT_VARIANTS = 24
_HUNT_TYPES = ("f32", "s32")


def _keyword(name: str, default: Any) -> inspect.Parameter:
    """Describes an option in the plain types that a caller gives."""
    type_: Any = TYPES[name]
    if type_ == Kinds:
        type_, default = Words, ()
    elif is_choice(type_):
        type_, default = str, str(default)
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=type_)


def _takes(names: str, **defaults: Any) -> Callable[[Function], Function]:
    """Puts the named options into a function's signature, in place of its `**options`.

    `defaults` are the values in which its command departs from `Options`.
    """

    def decorate(function: Function) -> Function:
        own = inspect.signature(function)
        keywords = (_keyword(name, defaults.get(name, getattr(Options, name))) for name in names.split())
        signature = own.replace(parameters=[*list(own.parameters.values())[:-1], *keywords])

        @wraps(function)
        def checked(*args: Any, observer: object = None, **kwargs: Any) -> Any:
            signature.bind(*args, **kwargs)  # an option that the command does not take is a TypeError
            return function(*args, observer=observer, **defaults | kwargs)

        vars(checked)["__signature__"] = signature
        return cast(Function, checked)

    return decorate


def _session(observer: Any = None, **options: Any) -> Session:
    """Only the command line gives an `Observer`, to show results as they come and to go on past bad input."""
    return Session(Options.read(options), observer)


def _builder(session: Session) -> "Builder":
    from hlocheck.xla.built.builder import Builder

    return Builder(session)


def _running_build(session: Session, source: FilePath) -> "PassBuild":
    """Builds a pass for a command that needs it. Raises InputError if the source cannot be built."""
    from hlocheck.commands.building.builds import build_of_file

    (build := build_of_file(_builder(session), Path(source))).required()
    return build


def _finished(session: Session, outcome: Outcome) -> Outcome:
    return replace(outcome, errors=tuple(session.problems), interrupted=session.was_interrupted)


def parse(rules: Rules, *, types: Words = (), when: str | None = None) -> tuple[Rule, ...]:
    """Read the rules of a text, a file or a folder, or of several. A string with no arrow may name a file.

    `types` replaces each rule's types, and `when` is added to its precondition.
    """
    with _session(cache=False) as session:
        return tuple(Inputs(session, rules, types, when).rules)


def format_rule(rule: Rule) -> str:
    """Write the rule in canonical block form, which parses back to it."""
    return print_rule(rule)


@_takes("", cache=False)
def extract(path: FilePath, *, output: FilePath | None = None, **options: Any) -> Extraction:
    """Read the rules out of a pass, or a folder of passes, and account for each site.

    `output` is a folder to write them to.
    """
    with _session(**options) as session:
        extraction = (extract_folder if Path(path).is_dir() else extract_file)(session, Path(path))
        try:
            if output is not None:
                files = counted(len(write_rules(extraction, Path(output))), "file")
                session.observer.note(
                    f"wrote {counted(len(extraction.rules), 'rule')} to {files} in {output}"
                )
        except InputError as error:
            session.report(error.problem)
        return replace(extraction, errors=(*extraction.errors, *session.problems))


@_takes(f"{_CONFIRMING} repro engine {_PROVING} bound rank backend cache")
def verify(
    rules: Rules, *, types: Words = (), when: str | None = None, build: bool = False, **options: Any
) -> Report:
    """Verify whatever `parse` takes, and confirm each counterexample on the real compiler.

    With `build`, the C++ files among the inputs are compiled and run too.
    """
    with _session(**options) as session:
        if build:
            from hlocheck.commands.building.verification import verify_on_builds

            report = verify_on_builds(session, _builder(session), Inputs(session, rules, types, when))
        else:
            inputs = Inputs(session, rules, types, when)
            report = inputs.with_sites(verify_rules(session, inputs.rules))
        write_reproducers(session, report)
        return _finished(session, report)


@_takes(f"engine {_PROVING} bound cache", confirm=False, pursue_expectations=True)
def hold_to_expectations(rules: Rules, **options: Any) -> Report:
    """Verify rules and compare each with its `expect:` line, as `hlocheck test` does. This is not public."""
    return inspect.unwrap(verify)(rules, **options)


@_takes("device framework repro", cache=False)
def confirm(report: Report | dict[str, Any] | FilePath, **options: Any) -> Report:
    """Run the counterexamples of a report, of its `to_dict()` or of its JSON file on this machine."""
    if isinstance(report, dict):
        report = report_from_dict(report)
    report, locate = (report, lambda *_: None) if isinstance(report, Report) else read_report(Path(report))
    with _session(**options) as session:
        write_reproducers(session, confirmed := confirm_report(session, report, locate))
        return _finished(session, confirmed)


@_takes(f"{_PROVING} cache", timeout=50.0)
def guard(
    rules: Rules, *, types: Words = (), when: str | None = None, names: Words = (), **options: Any
) -> Guards:
    """Propose proved fixes for whatever `parse` takes, or for the rules of it that are in `names`."""
    with _session(**options) as session:
        inputs = Inputs(session, rules, types, when, names)
        return _finished(session, guard_rules(session, inputs.rules, inputs.extractions))


@_takes(f"{_CONFIRMING} engine {_PROVING} rank backend cache")
def audit(
    revision: str | None = None,
    *,
    repo: FilePath = ".",
    patch: FilePath | None = None,
    old: FilePath | None = None,
    new: FilePath | None = None,
    each: bool = False,
    new_only: bool = False,
    hlo_opt: FilePath | None = None,
    variants: int = DEFAULT_VARIANTS,
    build: bool = False,
    **options: Any,
) -> Audit:
    """Verify what a change to a simplifier adds, alters and removes. `build` compiles and runs it too."""
    from hlocheck.commands.audit.run import audit_changes
    from hlocheck.commands.audit.sources import Request, changes_of

    patch, old, new, hlo_opt = (None if path is None else Path(path) for path in (patch, old, new, hlo_opt))
    if build and hlo_opt:
        raise InputError("--build and --hlo-opt each supply the build to test", "keep one of the two")
    with _session(**options) as session:
        builder, reads_tests = _builder(session) if build else None, bool(hlo_opt or (build and not old))
        changes = changes_of(Request(revision, Path(repo), patch, old, new, each, reads_tests))
        return _finished(session, audit_changes(session, changes, new_only, hlo_opt, variants, builder))


@_takes(f"{_CONFIRMING} repro engine {_PROVING} cache", timeout=SECONDS_A_REWRITE)
def check(
    before: FilePath,
    after: FilePath | None = None,
    *,
    build: FilePath | None = None,
    pass_options: Words = (),
    **options: Any,
) -> Check:
    """Verify that two modules of HLO or StableHLO agree. Each is a file, or the text itself if it has a `{`.

    With one, the other is what the installed simplifier makes of it. `before` may also be a folder of dumps.
    `build` is the C++ of a pass to use in place of that simplifier, with `pass_options` such as "fast_math".
    """
    from hlocheck.commands.check.run import check_sources, in_hlo
    from hlocheck.xla.hlo.sources import ModuleText

    def text_of(module: FilePath, name: str) -> ModuleText:
        if isinstance(module, str) and "{" in module and not exists(module):
            return in_hlo(session, ModuleText(module.removeprefix("\ufeff"), name))
        return in_hlo(session, ModuleText.of(Path(module)))

    # Only builds are cached here.
    with _session(**options | {"cache": bool(build) and options.get("cache", True)}) as session:
        is_folder = after is None and exists(str(before)) and Path(before).is_dir()
        first = Path(before) if is_folder else text_of(before, "<before>")
        second = None if after is None else text_of(after, "<after>")
        if build is None:
            if pass_options:
                raise InputError("only a build takes options", "add --build FILE.cc")
            return _finished(session, check_sources(session, first, second))
        if second or isinstance(first, Path):
            raise InputError("--build makes the second module itself", "give one module")
        first.read()  # a mistake in the module should not wait for the compiler
        driver = (built := _running_build(session, build)).required()
        found = check_sources(session, first, None, driver, driver.settings(listed(pass_options)))
        return _finished(session, replace(found, builds=(built.record(),)))


@_takes(f"{_CONFIRMING} repro {_PROVING} cache", timeout=3.0, errors_suffice=True)
def hunt(
    budget: float = DEFAULT_BUDGET,
    *,
    seed: int = 0,
    types: Words = _HUNT_TYPES,
    build: FilePath | None = None,
    tensors: bool = False,
    **options: Any,
) -> Hunt:
    """Find the rewrites that the installed compiler performs, and verify them, in about `budget` seconds.

    `build` is the C++ of a simplifier on which to replay the corpus, in place of the installed one.
    With `tensors`, it searches tensor programs for wrong results and crashes, whichever pass is at fault.
    """
    from hlocheck.commands.hunt.run import hunt_rewrites

    with _session(**options) as session:
        chosen = Loader(listed(types or _HUNT_TYPES)).overrides.types
        if tensors and build:
            raise InputError("--tensors searches only the installed compiler", "leave out --build")
        found = hunt_rewrites(
            session, budget, seed, chosen, _running_build(session, build) if build else None, tensors
        )
        write_reproducers(session, found, found.crashes)
        return _finished(session, found)


def explain(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Tell whether `jax.jit` changes `fn(*args, **kwargs)`, and why. JAX's own errors are passed on."""
    return explain_within(fn, args, kwargs)


def explain_within(
    fn: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any],
    rtol: float = 0, atol: float = 0, minds_rounding: bool = True,
) -> Explanation:  # fmt: skip
    """Explain with a tolerance, as `assert_jit_agrees` does. This is not public."""
    from hlocheck.commands.explain.comparison import Tolerance
    from hlocheck.commands.explain.progress import Progress
    from hlocheck.commands.explain.run import explain_function

    with _session(Progress(), cache=False) as session:
        return explain_function(session, fn, args, kwargs, Tolerance(rtol, atol), minds_rounding)
