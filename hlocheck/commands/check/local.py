"""Verifies each local rewrite."""

import math
import time
from collections import Counter, defaultdict
from dataclasses import replace

from hlocheck.commands.check.closed import compare_values
from hlocheck.commands.check.cuts import Difference, rules_for
from hlocheck.commands.check.long_sums import compare_terms
from hlocheck.commands.check.rewrites import as_elementwise, of_bits
from hlocheck.commands.check.visibility import Detail
from hlocheck.ir.kinds import PROVED, Kind, Verdict
from hlocheck.ir.node import Node, substituted, walk
from hlocheck.ir.rule import Rule
from hlocheck.options import Options
from hlocheck.prover.tensor.folding import Folds, find_folds
from hlocheck.prover.verify import verify_at_type
from hlocheck.results.check import Rewrite
from hlocheck.results.explain import PythonLine
from hlocheck.results.merge import merge
from hlocheck.results.policy import Policy, TypeResult, nothing_decided
from hlocheck.results.records import RuleResult
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.tensors.op import Body
from hlocheck.semantics.tensors.table import OPAQUE
from hlocheck.xla.hlo import opaque

_LONGEST_TEXT = 2000
_LONGEST_SUM = 8
# Merely encoding a larger rewrite for a solver can take minutes, and cannot be interrupted.
_MOST_NODES = 1000
ORDER_OF_A_REDUCER = (
    "A reducer other than a plain sum, product, maximum or minimum is applied to the initial value and then "
    "to the elements from first to last, as in XLA's evaluator. XLA's documents allow any order, and a "
    "compiler may skip the initial value."
)
_KINDS_OF = {
    Detail.ZERO_SIGN: (Kind.ZERO_SIGN,),
    Detail.ROUNDING: (Kind.ROUNDING, Kind.RANGE, Kind.UNSTABLE),
}


def not_modelled(*roots: Node) -> list[str]:
    """Returns the names of the ops and types under these nodes that are not modelled."""
    nodes = list(walk(*roots))
    ops = (opaque.name_of(node) for node in nodes if node.op == OPAQUE and node.label != opaque.PARAMETER)
    return list(dict.fromkeys([*ops, *(f"`{node.type}`" for node in nodes if not node.type.family)]))


def not_shared(names: list[str]) -> str:
    hint = "; dump it in full with --xla_dump_large_constants" * any(opaque.ELIDED in each for each in names)
    return f"the modules differ in what is not modelled: {', '.join(names)}{hint}"


def _has_long_sum(rule: Rule) -> bool:
    nodes = list(walk(rule.lhs, rule.rhs))
    if any(x.op == "scatter" and math.prod(x.operands[1].shape[:-1]) > _LONGEST_SUM for x in nodes):
        return True
    sums = (node for node in nodes if node.op == "reduce")
    return any(math.prod(each.operands[0].shape[len(each.shape) :]) > _LONGEST_SUM for each in sums)


class LocalRewrites:
    """The local rewrites so far. `folds` maps each folded constant to the expression that it came from."""

    def __init__(self, options: Options, requires: tuple[str, ...] = ()) -> None:
        self._options, self._requires = options, requires
        self._results: dict[Rule, RuleResult] = {}
        self._forms: dict[Rule, Rule] = {}
        self._counts: Counter[Rule] = Counter()
        self._kept: dict[tuple[Rule, Detail], bool] = {}
        self._lines: dict[Rule, dict[PythonLine, None]] = defaultdict(dict)
        self.folds: Folds = {}
        self.unshared: dict[str, None] = {}

    @property
    def each(self) -> tuple[Rewrite, ...]:
        ranked = sorted(self._counts, key=lambda rule: -list(Verdict).index(self._results[rule].verdict))
        return tuple(
            Rewrite(
                **vars(replace(self._results[rule], name=f"rewrite_{number}")),
                count=self._counts[rule],
                python=tuple(self._lines[rule]),
            )
            for number, rule in enumerate(ranked, 1)
        )

    def add(self, difference: Difference, line: PythonLine | None = None) -> Rule:
        """Records the smallest rule for a difference that is proved, or the smallest of all if none is."""
        rules, deadline = [], time.monotonic() + self._options.timeout / 2
        for rule in rules_for(difference):
            rules.append(self._verified(replace(rule, requires=self._requires)))
            if (
                self._results[rules[-1]].verdict in PROVED
                or not_modelled(rule.lhs, rule.rhs)
                or time.monotonic() > deadline
            ):
                break
        chosen = rules[-1] if self._results[rules[-1]].verdict in PROVED else rules[0]
        self._counts[chosen] += 1
        if line:
            self._lines[chosen][line] = None
        return chosen

    def result_of(self, rule: Rule) -> RuleResult:
        return self._results[self._verified(rule)]

    def text_of(self, rule: Rule) -> str:
        return self._results[rule].rule

    def keeps(self, rule: Rule, detail: Detail) -> bool:
        """Whether a rule that `add` returned is proved to leave this detail unchanged."""
        if (rule, detail) not in self._kept:
            self._kept[rule, detail] = self._is_kept(rule, detail)
        return self._kept[rule, detail]

    def _is_kept(self, rule: Rule, detail: Detail) -> bool:
        result = self._results[rule]
        if not rule.lhs.type.part.is_float:
            return True
        if detail is Detail.NAN_BITS:
            bits = of_bits(rule) if result.verdict is Verdict.EXACT else None
            return bool(bits and self._solved(bits).verdict is Verdict.EXACT)
        kinds = frozenset(_KINDS_OF[detail])
        if kinds <= {each.kind for each in result.proofs}:
            return True
        if any(each.kind in kinds for each in result.findings):
            return False
        # The first verification looked only for errors.
        return kinds <= {each.kind for each in self._solved(rule, kinds).proofs}

    def _verified(self, rule: Rule) -> Rule:
        """Verifies the rule, as a scalar rule if it can, and returns the form that has the result."""
        if rule not in self._forms:
            scalar = None if not_modelled(rule.lhs, rule.rhs) else as_elementwise(rule)
            self._forms[rule] = form = self._unfolded(scalar) if scalar else rule
            if form not in self._results:
                self._record(form, self._decided(form))
        return self._forms[rule]

    def _decided(self, rule: Rule) -> TypeResult:
        policy = Policy(rule, self._options)
        if names := not_modelled(rule.lhs, rule.rhs):
            self.unshared |= dict.fromkeys(names)
            return nothing_decided(policy, rule.types[0].name, not_shared(names))
        if len(list(walk(rule.lhs, rule.rhs))) > _MOST_NODES and Instance(rule, rule.types[0]).is_scalar:
            return nothing_decided(policy, rule.types[0].name, "it is too large to prove")
        if computed := compare_values(rule, policy, self._options.timeout):
            return computed
        by_terms = compare_terms(rule, policy)
        if not by_terms or by_terms.verdict not in PROVED:
            return self._solved(rule)
        # A short sum can be unrolled, which also finds warnings and notes.
        if _has_long_sum(rule) or (result := self._solved(rule)).verdict is Verdict.UNKNOWN:
            return by_terms
        return result

    def _solved(self, rule: Rule, denied: frozenset[Kind] = frozenset()) -> TypeResult:
        options = replace(self._options, errors_suffice=True, deny=self._options.deny | denied)
        return list(verify_at_type(rule, rule.types[0], options, folds={}))[-1]

    def _unfolded(self, rule: Rule) -> Rule:
        folds = find_folds(rule.lhs, rule.rhs) if Instance(rule, rule.types[0]).is_scalar else {}
        self.folds = folds | self.folds
        return replace(rule, lhs=substituted(rule.lhs, folds), rhs=substituted(rule.rhs, folds))

    def _record(self, rule: Rule, result: TypeResult) -> None:
        if result.is_met is False:
            reason = result.fault or "no input was found for it"
            result = nothing_decided(Policy(rule, self._options), result.type, reason)
        if any(isinstance(each, Body) for node in walk(rule.lhs, rule.rhs) for each in node.attributes):
            result = replace(result, assumptions=(*result.assumptions, ORDER_OF_A_REDUCER))
        merged = merge(rule, [result], _LONGEST_TEXT)
        assert isinstance(merged, RuleResult)
        self._results[rule] = merged
