"""The result of `check`. These classes are its JSON report."""

from dataclasses import dataclass

from hlocheck.ir.kinds import Verdict
from hlocheck.results.explain import PythonLine
from hlocheck.results.records import Crash, Report, RuleResult

SECONDS_A_REWRITE = 5.0  # the default timeout
WHOLE, REWRITE_BY_REWRITE = "whole", "rewrite by rewrite"
SAME_ELIDED_DATA = (
    "The dumps leave out large constants. One that keeps its name and its shape over a step is taken to keep "
    "its value. Dump with --xla_dump_large_constants to have that checked."
)


@dataclass(frozen=True, kw_only=True)
class Rewrite(RuleResult):
    """A local rewrite: a smallest difference of two modules, as a rule over the values that they share."""

    count: int = 1
    python: tuple[PythonLine, ...] = ()  # where it was made, if the first module's metadata says


@dataclass(frozen=True, kw_only=True)
class CheckedModule(RuleResult):
    """The verdict on a pair of modules. `basis` says if it was proved whole or rewrite by rewrite."""

    basis: str = WHOLE
    was_searched: bool = True  # False if the whole module could not even be evaluated
    rewrites: tuple[Rewrite, ...] = ()
    opaque: tuple[str, ...] = ()  # the opcodes that are not modelled


@dataclass(frozen=True, kw_only=True)
class Check(Report):
    """`unchanged_steps` counts the dumped steps that changed nothing, given the `assumptions`."""

    rules: tuple[CheckedModule, ...]
    crashes: tuple[Crash, ...] = ()
    unchanged_steps: int = 0
    assumptions: tuple[str, ...] = ()

    @property
    def verdict(self) -> Verdict:
        if self.crashes or (self.unchanged_steps and not self.rules):
            return Verdict.UNSOUND if self.crashes else Verdict.EXACT
        return super().verdict
