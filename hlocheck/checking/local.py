"""The verdict of each local rewrite."""

import math
import time
from dataclasses import replace

from hlocheck.checking.cuts import Difference, rules_for
from hlocheck.checking.results import Rewrite
from hlocheck.checking.rewrites import as_elementwise, with_symbolic_sizes
from hlocheck.ir.kinds import PROVED, Verdict
from hlocheck.ir.node import substituted, walk
from hlocheck.ir.rule import Rule
from hlocheck.merge import merge
from hlocheck.ops.instance import Instance
from hlocheck.options import Options
from hlocheck.policy import Policy, TypeResult, nothing_decided
from hlocheck.results import RuleResult
from hlocheck.tensors.table import OPAQUE
from hlocheck.verifier.tensors.folding import Folds, find_folds
from hlocheck.verifier.verify import verify_at_type

_LONGEST_TEXT = 2000
_LONGEST_SUM = 8


def unshared_opcodes(rule: Rule) -> list[str]:
    """And the types that are not modelled."""
    nodes = list(walk(rule.lhs, rule.rhs))
    opcodes = (node.label for node in nodes if node.op == OPAQUE and node.label != "parameter")
    return list(dict.fromkeys([*opcodes, *(node.type.name for node in nodes if not node.type.family)]))


def not_shared(opcodes: list[str]) -> str:
    return f"the modules differ in what is not modelled: {', '.join(f'`{each}`' for each in opcodes)}"


class LocalRewrites:
    """`folds` gathers what the constants of the second module were folded from."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._results: dict[Rule, RuleResult] = {}
        self._counts: dict[Rule, int] = {}
        self.folds: Folds = {}
        self.unshared: dict[str, None] = {}

    @property
    def each(self) -> tuple[Rewrite, ...]:
        ranked = sorted(self._counts, key=lambda rule: -list(Verdict).index(self._results[rule].verdict))
        return tuple(
            Rewrite(**vars(replace(self._results[rule], name=f"rewrite_{number}")), count=self._counts[rule])
            for number, rule in enumerate(ranked, 1)
        )

    def add(self, difference: Difference) -> None:
        """The smallest rule that holds, or else the smallest."""
        rules, deadline = [], time.monotonic() + self._options.timeout / 2
        for rule in rules_for(difference):
            rules.append(self._verified(rule))
            if (
                self._results[rules[-1]].verdict in PROVED
                or unshared_opcodes(rule)
                or time.monotonic() > deadline
            ):
                break
        chosen = rules[-1] if self._results[rules[-1]].verdict in PROVED else rules[0]
        self._counts[chosen] = self._counts.get(chosen, 0) + 1

    def result_of(self, rule: Rule) -> RuleResult:
        return self._results[self._verified(rule)]

    def _verified(self, rule: Rule) -> Rule:
        if opcodes := unshared_opcodes(rule):
            self.unshared |= dict.fromkeys(opcodes)
            reason = not_shared(opcodes)
            self._record(rule, nothing_decided(Policy(rule, self._options), rule.types[0].name, reason))
            return rule
        if scalar := as_elementwise(rule):
            return self._verify(self._unfolded(scalar))
        # Long sums are checked at small sizes. Short ones can be proved as they are.
        sums = (node for node in walk(rule.lhs, rule.rhs) if node.op == "reduce")
        has_long_sum = any(
            math.prod(each.operands[0].shape[len(each.shape) :]) > _LONGEST_SUM for each in sums
        )
        if not has_long_sum and self._results[self._verify(rule)].verdict is not Verdict.UNKNOWN:
            return rule
        symbolic = with_symbolic_sizes(rule)
        return (
            symbolic
            if symbolic and self._results[self._verify(symbolic)].verdict in PROVED
            else self._verify(rule)
        )

    def _unfolded(self, rule: Rule) -> Rule:
        folds = find_folds(rule.lhs, rule.rhs) if Instance(rule, rule.types[0]).is_scalar else {}
        self.folds = folds | self.folds
        return replace(rule, lhs=substituted(rule.lhs, folds), rhs=substituted(rule.rhs, folds))

    def _verify(self, rule: Rule) -> Rule:
        if rule not in self._results:
            options = replace(self._options, errors_suffice=True)
            self._record(rule, list(verify_at_type(rule, rule.types[0], options, folds={}))[-1])
        return rule

    def _record(self, rule: Rule, result: TypeResult) -> None:
        merged = merge(rule, [result], _LONGEST_TEXT)
        assert isinstance(merged, RuleResult)
        self._results[rule] = merged
