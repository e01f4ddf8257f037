"""What `check` found. These classes are its JSON report."""

from dataclasses import dataclass

from hlocheck.results import Report, RuleResult

WHOLE, REWRITE_BY_REWRITE = "whole", "rewrite by rewrite"


@dataclass(frozen=True, kw_only=True)
class Rewrite(RuleResult):
    """A smallest difference, as a rule whose variables stand for what both modules share."""

    count: int = 1


@dataclass(frozen=True, kw_only=True)
class CheckedModule(RuleResult):
    """`basis` says whether the verdict is of the whole, or is only the worst of those of the `rewrites`."""

    basis: str = WHOLE
    was_searched: bool = True  # False if the whole could not even be evaluated
    rewrites: tuple[Rewrite, ...] = ()
    opaque: tuple[str, ...] = ()  # the opcodes that are not modelled


@dataclass(frozen=True, kw_only=True)
class Check(Report):
    rules: tuple[CheckedModule, ...]
