"""The result of `guard`. These classes are its JSON report."""

from dataclasses import dataclass, field

from hlocheck.errors import Problem
from hlocheck.ir.kinds import Verdict
from hlocheck.options import DEFAULT_ULPS
from hlocheck.results.records import FORMAT, Result, RuleResult

STATIC, RUNTIME = "static", "runtime"


@dataclass(frozen=True)
class Cost(Result):
    """The number of ops in an expression, and their estimated cost, counting an addition as 1."""

    ops: int
    cost: int


@dataclass(frozen=True, kw_only=True)
class Proposal(RuleResult):
    """A repaired rule, which was parsed back from `text` and then proved free of errors.

    `share` is the fraction of the sample inputs that its guard admits, and `attainable` the fraction at which
    the unguarded rule holds. It is `testable` if a compiler can tell whether it applies.
    """

    style: str
    text: str
    testable: bool
    share: float
    attainable: float | None = None
    lhs_cost: Cost
    rhs_cost: Cost
    cpp: str | None = None


@dataclass(frozen=True, kw_only=True)
class GuardedRule(RuleResult):
    """The rule as it was given, with its verdict and its proposals. If it has none, `reason` says why."""

    proposals: tuple[Proposal, ...] = ()
    reason: str | None = None
    out_of_time: bool = False
    regression_test: str | None = None
    test_f: str | None = None  # the same, as a test for XLA's own suite
    cpp_names: dict[str, str] = field(default_factory=dict)  # what the site calls each variable

    @property
    def exit_code(self) -> int:
        return 0 if self.proposals else {Verdict.UNSOUND: 1, Verdict.UNKNOWN: 3}.get(self.verdict, 0)


@dataclass(frozen=True, kw_only=True)
class Guards(Result):
    format: int = FORMAT
    rules: tuple[GuardedRule, ...] = ()
    errors: tuple[Problem, ...] = ()
    ulps: int = DEFAULT_ULPS
    interrupted: bool = False

    @property
    def exit_code(self) -> int:
        if self.interrupted:
            return 130
        codes = {rule.exit_code for rule in self.rules}
        return 2 if self.errors else next((code for code in (1, 3) if code in codes), 0)
