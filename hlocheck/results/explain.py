"""The result of `explain`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hlocheck.ir.kinds import Kind
from hlocheck.results.records import FORMAT, CorpusEntry, Crash, Result, RuleResult, text_view

SIMPLIFIER, OTHER = "simplifier", "other"


@dataclass(frozen=True)
class PythonLine(Result):
    """A line of the user's code. `op` is its JAX primitive, and `inside` the JAX function that holds that."""

    file: str
    line: int
    text: str
    op: str
    inside: str | None = None


@dataclass(frozen=True, kw_only=True)
class Culprit(RuleResult):
    """A rewrite that changes a result. With its variables at `values`, its sides give `lhs` and `rhs`."""

    values: dict[str, str]
    lhs: str
    rhs: str
    python: PythonLine | None = None
    corpus: CorpusEntry | None = None
    kind: Kind | None = None  # of the difference at `values`


@dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(Result):
    """Why jit changes a result. `eager` and the two `jit` fields hold the values of the element `where`."""

    format: int = FORMAT
    differs: bool
    cause: str | None = None
    reason: str = ""
    only_rounding: bool = False
    where: str | None = None
    eager: str | None = None
    jit: str | None = None
    jit_without_simplifier: str | None = None
    rules: tuple[Culprit, ...] = ()
    crash: Crash | None = None
    crash_at: PythonLine | None = None
    workarounds: tuple[str, ...] = ()
    version: str = ""
    device: str = ""
    compiler_pass: str | None = None
    python: PythonLine | None = None
    wrong_without_jit: bool = False
    notes: tuple[str, ...] = ()

    def reproduced_by(self, write: Callable[[], str]) -> "Explanation":
        vars(twin := replace(self))["_write"] = write
        return twin

    def repro(self) -> str:
        """Return a reduced program: a few lines of JAX that print the right result and the wrong one.

        Raises ValueError if there is none.
        """
        if "_write" not in vars(self):
            raise ValueError("there is no reduced program, since no compiled op was found to go wrong")
        return vars(self)["_write"]()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_write"}

    def __repr__(self) -> str:
        return text_view(self)
