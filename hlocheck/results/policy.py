"""Which questions a rule raises, how much each answer matters, and the verdict that follows."""

from dataclasses import dataclass

from hlocheck.ir.kinds import Kind, Level, Verdict
from hlocheck.ir.rule import Rule
from hlocheck.options import Options
from hlocheck.results.records import Finding, Proof, Undecided


@dataclass(frozen=True)
class Goal:
    """A kind of counterexample to find or rule out.

    `fast_math` splits `domain` in two, by whether the left side's ideal result is NaN or infinite.
    """

    kind: Kind
    lhs_special: bool | None = None

    def __str__(self) -> str:
        return {None: "", True: "excused_", False: "unexcused_"}[self.lhs_special] + self.kind


_GOALS = tuple(map(Goal, Kind))
_SPLIT_GOALS = tuple(
    Goal(kind, half) for kind in Kind for half in ((False, True) if kind is Kind.DOMAIN else (None,))
)


class Policy:
    """The goals of a rule, and the level of each under the rule's own lines and the options."""

    def __init__(self, rule: Rule, options: Options) -> None:
        self._rule, self._options = rule, options
        self._fast_math = "fast_math" in rule.requires
        self.goals = _SPLIT_GOALS if self._fast_math else _GOALS

    def goal(self, kind: Kind, lhs_special: bool) -> Goal:
        return Goal(kind, lhs_special if kind is Kind.DOMAIN and self._fast_math else None)

    def level(self, goal: Goal) -> Level:
        if goal.kind in self._options.deny:
            return Level.ERROR
        default = goal.kind.default_level
        excused = self._fast_math and (
            default is Level.WARNING or goal.kind is Kind.NONFINITE or goal.lhs_special
        )
        allowed = goal.kind in self._options.allow or goal.kind in self._rule.allow
        return Level.NOTE if excused or allowed else default

    def is_expected(self, goal: Goal) -> bool:
        return self._options.pursue_expectations and any(
            each.subject is goal.kind for each in self._rule.expect
        )


@dataclass(frozen=True)
class TypeResult:
    """The answers for one rule at one type. `is_met` is whether some input meets `when:`, if known."""

    type: str
    findings: tuple[Finding, ...] = ()
    proofs: tuple[Proof, ...] = ()
    undecided: tuple[Undecided, ...] = ()
    is_met: bool | None = None
    bound: int | None = None
    was_cut_short: bool = False  # by the clock, so another run may get further
    assumptions: tuple[str, ...] = ()
    max_rank: int | None = None
    fault: str | None = None  # why no input meets the rule, if its precondition is not to blame

    @property
    def verdict(self) -> Verdict:
        levels = {finding.level for finding in self.findings}
        if Level.ERROR in levels:
            return Verdict.UNSOUND
        if any(question.level is Level.ERROR for question in self.undecided):
            return Verdict.UNKNOWN
        if Level.WARNING in levels:
            return Verdict.FRAGILE
        return Verdict.SOUND if self.findings or self.undecided else Verdict.EXACT


def nothing_decided(policy: Policy, type_name: str, reason: str) -> TypeResult:
    """A result in which every goal is undecided for the same reason."""
    questions = (Undecided(str(goal), type_name, reason, policy.level(goal)) for goal in policy.goals)
    return TypeResult(type_name, undecided=tuple(questions))
