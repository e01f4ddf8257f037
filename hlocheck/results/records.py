"""The records that all commands share. These classes are the JSON report, field for field.

A field that format 1 does not require has a default, so that every report of that format can be loaded.
"""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from functools import singledispatch
from typing import Any

import msgspec

from hlocheck.errors import Problem
from hlocheck.ir.kinds import Kind, Level, Verdict
from hlocheck.ir.rule import BACKENDS
from hlocheck.options import DEFAULT_ULPS

FORMAT = 1
LIVE, REPRODUCED, NOT_REPRODUCED = "live", "reproduced", "not_reproduced"
EXTRACTED, SKIPPED = "extracted", "skipped"
AS_EXTRACTED, OTHERWISE, NOT_AT_ALL, NOT_TRIED = "as extracted", "otherwise", "not at all", "not tried"
CPP_SUFFIXES = (".cc", ".cpp", ".cxx", ".c++", ".h", ".hpp")
EXAMPLE_HEADING = "HloModule m\n"  # starts the module of a path through C++, which no extracted rule has
FAILS = "fails"  # a build crashes on the rule's left side, or makes an ill-formed module of it
BUILT, NOT_BUILT = "built", "not built"
NO_RESULT = "(no well-formed result)"  # the right side of a rewrite that crashes or is ill-formed
BUILD = "build"  # the `framework` of a run on a build


@singledispatch
def html_view(result: object) -> str | None:
    """Renders a result for a notebook. The package `report` registers the views."""
    return None


@singledispatch
def text_view(result: object) -> str:
    return object.__repr__(result)


class Result:
    def to_dict(self) -> dict[str, Any]:
        return json.loads(json.dumps(msgspec.to_builtins(self)))  # tuples become lists

    def _repr_html_(self) -> str | None:
        return html_view(self)


@dataclass(frozen=True)
class Run(Result):
    """One run of a counterexample on a real compiler. A value that the run did not produce is None."""

    framework: str
    version: str
    device: str
    status: str
    device_name: str = ""
    jax_version: str = ""
    lhs: str | None = None
    rhs: str | None = None
    jit: str | None = None
    jit_without_simplifier: str | None = None
    reason: str = ""


@dataclass(frozen=True)
class Step(Result):
    """The value of one op in a counterexample. On the first step that goes wrong, `fault` says how.

    `rounds` says that the value is not the exact result for the step's operands. If its shortest spelling
    would look like that exact result, `stored` spells it with more digits.
    """

    side: str
    expression: str
    type: str
    value: str
    ideal: str | None = None
    fault: str | None = None
    rounds: bool = False
    stored: str | None = None


class Gap(StrEnum):
    """How far apart two results are. `EVERY_DIGIT` means by half of the larger one or more."""

    LAST_BITS = "last_bits"
    SOME_DIGITS = "some_digits"
    EVERY_DIGIT = "every_digit"


# One value, or nested lists of values. A large tensor has length 1 along each axis on which it repeats.
Values = str | list[Any]


@dataclass(frozen=True)
class Element(Result):
    """The element in which two tensors or complex numbers differ, with the real value of each side there."""

    output: int  # the index among a module's results
    index: tuple[int, ...]
    part: str | None
    type: str
    lhs: str
    rhs: str


@dataclass(frozen=True)
class Finding(Result):
    """A counterexample of one kind at one type: the inputs, and what each side gives."""

    kind: Kind
    type: str
    inputs: dict[str, Values]
    lhs: Values
    rhs: Values
    runs: tuple[Run, ...] = ()
    level: Level = Level.ERROR
    found_by: str = ""
    steps: tuple[Step, ...] = ()
    earlier_runs: tuple[Run, ...] = ()
    # Only `audit` fills this in, for an error: whether the old code was wrong at this input too.
    preexisting: bool | None = None
    sizes: dict[str, int] = field(default_factory=dict)
    element: Element | None = None
    remark: str | None = None
    gap: Gap | None = None
    module: str | None = None  # for a rule from C++: HLO text that reaches its site and shows the fault


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def shown(values: Values, longest: int = 120) -> str:
    text = values if isinstance(values, str) else str(values).replace("'", "")
    return text if len(text) <= longest else f"{text[:longest]}..."


def inputs_text(finding: Finding) -> str:
    sizes = (f"{name} = {size}" for name, size in finding.sizes.items())
    return ", ".join([*sizes, *(f"{name} = {shown(values)}" for name, values in finding.inputs.items())])


@dataclass(frozen=True)
class Proof(Result):
    kind: str
    type: str
    method: str
    bound: int | None = None
    # True if the proof counts any effect of reordering a float sum as `rounding`, however large.
    ignores_order: bool = False
    max_rank: int | None = None  # None if the rule fixes its ranks, or the proof holds at any


@dataclass(frozen=True)
class Undecided(Result):
    kind: str
    type: str
    reason: str
    level: Level = Level.ERROR


@dataclass(frozen=True)
class Source(Result):
    file: str
    line: int | None = None

    @property
    def is_cpp(self) -> bool:
        return self.file.lower().endswith(CPP_SUFFIXES)


@dataclass(frozen=True, kw_only=True)
class RuleDescription(Result):
    name: str
    rule: str
    when: str | None = None
    types: tuple[str, ...]
    vars: dict[str, str] = field(default_factory=dict)
    const: tuple[str, ...] = ()
    broadcast: tuple[str, ...] = ()
    requires: tuple[str, ...] = ()
    allow: tuple[Kind, ...] = ()
    unread: str | None = None
    source: Source | None = None
    backends: tuple[str, ...] = BACKENDS


@dataclass(frozen=True, kw_only=True)
class RuleResult(RuleDescription):
    verdict: Verdict
    verdict_by_type: dict[str, Verdict] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    proofs: tuple[Proof, ...] = ()
    undecided: tuple[Undecided, ...] = ()
    bound: int | None = None  # the largest size that was checked, if not all were
    max_rank: int | None = None  # likewise for the ranks of a rule with groups of axes
    # These sentences say what the verdict takes for granted or did not look at.
    assumptions: tuple[str, ...] = ()
    # Only `hlocheck test` fills these in.
    expect: tuple[str, ...] = ()
    mismatches: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Site(Result):
    """A place in the C++ that replaces an instruction, or where an analysis returns a fact about one.

    `reason` says why it was skipped. If only some of its uses gave a rule, `gaps` says why others did not.
    """

    file: str = ""
    line: int
    function: str
    status: str
    reason: str | None = None
    gaps: tuple[str, ...] = ()
    rules: tuple[str, ...] = ()
    handlers: tuple[str, ...] = ()
    is_elementwise: bool = False
    # Only `verify` and `audit` fill these in. `paths` counts the rewrites with shapes that were judged.
    verdict: Verdict | None = None
    max_rank: int | None = None
    paths: int = 0


@dataclass(frozen=True)
class CorpusEntry(Result):
    """The rule of `corpus/xla` that matches a rewrite: all of it if `is_whole`, or else one step."""

    name: str
    rule: str
    source: str
    is_whole: bool


@dataclass(frozen=True)
class Crash(Result):
    """An expression on which the compiler fails. `module` is HLO text that reproduces the failure."""

    expression: str
    type: str
    message: str
    module: str


@dataclass(frozen=True)
class Firing(Result):
    """Whether a compiler applies an extracted rule. `rewrite` is what it does instead.

    A build tries each of the rule's types, and `types` has those at which it departs from the rule. `module`
    shows the departure.
    """

    name: str
    fires: str
    rewrite: str | None = None
    reason: str | None = None
    types: tuple[str, ...] = ()
    module: str | None = None


@dataclass(frozen=True, kw_only=True)
class Build(Result):
    """A pass as compiled against this `version` of TensorFlow. `reason` says why it was not built.

    `other_sources` were compiled with it, since the patch changes them or the wheel lacks them.
    """

    file: str
    status: str
    reason: str | None = None
    version: str = ""
    compiler: str = ""
    other_sources: tuple[
        str, ...
    ] = ()  # compiled with it, since the patch changes them or the wheel lacks them
    firings: tuple[Firing, ...] = ()
    is_old: bool = False
    commit: str | None = None

    @property
    def verdicts(self) -> list[Verdict]:
        """A rewrite that was misread is `unknown`, since its rule says nothing of the code."""
        verdicts = {FAILS: Verdict.UNSOUND, OTHERWISE: Verdict.UNKNOWN}
        return [verdicts[each.fires] for each in self.firings if each.fires in verdicts]


def worst(verdicts: list[Verdict]) -> Verdict:
    return max(verdicts, key=list(Verdict).index, default=Verdict.UNKNOWN)


@dataclass(frozen=True, kw_only=True)
class Report(Result):
    format: int = FORMAT
    rules: tuple[RuleResult, ...]
    errors: tuple[Problem, ...] = ()
    ulps: int = DEFAULT_ULPS
    interrupted: bool = False
    # These three describe the C++ files among the inputs, as in `Extraction`.
    sites: tuple[Site, ...] = ()
    cases: tuple[Site, ...] = ()
    unread: tuple[Site, ...] = ()
    builds: tuple[Build, ...] = ()
    left_out: int = 0  # the rules and sites that cannot fire in the back end that was asked for

    @property
    def verdict(self) -> Verdict:
        """The worst of the rules' verdicts. C++ that was not understood counts as `unknown`."""
        on_builds = [verdict for build in self.builds for verdict in build.verdicts]
        on_builds += [Verdict.EXACT] * bool(self.left_out)
        return worst(
            [rule.verdict for rule in self.rules] + [Verdict.UNKNOWN] * bool(self.unread) + on_builds
        )

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        return 2 if self.errors else {Verdict.UNSOUND: 1, Verdict.UNKNOWN: 3}.get(self.verdict, 0)


def is_an_example(rule: RuleResult) -> bool:
    """Whether the rule is one module of a path through C++."""
    return any((each.module or "").startswith(EXAMPLE_HEADING) for each in rule.findings)
