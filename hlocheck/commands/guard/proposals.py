"""Turns proved candidates into proposals: names, measures and ranks them, and adds their C++."""

from collections import Counter
from dataclasses import replace
from enum import IntEnum, auto

from hlocheck.commands.examples import with_modules
from hlocheck.commands.guard import cpp
from hlocheck.commands.guard.checker import Checked
from hlocheck.commands.guard.costs import cost_of
from hlocheck.commands.guard.examples import Examples
from hlocheck.commands.guard.gtest import gtest_of
from hlocheck.commands.guard.static import ProvedGuard
from hlocheck.ir.kinds import Kind, Level, Verdict
from hlocheck.ir.node import Node
from hlocheck.ir.rule import Expectation, Rule
from hlocheck.ir.types import GROUPS, TYPES, ElementType
from hlocheck.language.printer import print_rule
from hlocheck.results.guard import RUNTIME, STATIC, GuardedRule, Proposal
from hlocheck.results.merge import merge
from hlocheck.results.records import RuleResult
from hlocheck.semantics.ops.instance import Instance
from hlocheck.xla.hlo.writer import regression_test


class _Rank(IntEnum):
    """The kinds of proposal, in the order shown. Each name is the suffix of a proposed rule's name."""

    TYPES = auto()
    SIZES = auto()
    MORE_SIZES = auto()
    TESTABLE = auto()
    CONSTANT = auto()
    GUARDED = auto()
    RUNTIME = auto()
    FAST_MATH = auto()


class Proposals:
    def __init__(self, rule: Rule, given: RuleResult, names: cpp.Names, header: str) -> None:
        self._rule, self._given, self._names, self._header = rule, given, names, header
        self._is_cpp = bool(given.source and given.source.is_cpp)
        self._found: dict[tuple[_Rank, tuple[ElementType, ...]], tuple[Rule, Proposal]] = {}
        self.holds_on_a_region = False

    def _add(
        self,
        rank: _Rank,
        checked: Checked,
        snippet: str | None,
        share: float = 1,
        attainable: float | None = None,
    ) -> None:
        rule, result = checked.rule, checked.is_proved and merge(checked.rule, checked.results)
        if not isinstance(result, RuleResult):
            return
        proposal = Proposal(
            **vars(result),
            style=RUNTIME if rank is _Rank.RUNTIME else STATIC,
            text="",
            testable=rank is not _Rank.GUARDED,
            share=round(share, 4),
            attainable=attainable and round(attainable, 4),
            lhs_cost=cost_of(rule.lhs),
            rhs_cost=cost_of(rule.rhs),
            cpp=snippet if self._is_cpp else None,
        )
        self._found[rank, rule.types] = rule, proposal

    def add_types(self, checked: Checked) -> None:
        dropped = [type_ for type_ in self._rule.types if type_ not in checked.rule.types]
        self._add(_Rank.TYPES, checked, cpp.other_than(self._rule, dropped, self._names))

    def add_fast_math(self, checked: Checked) -> None:
        self._add(_Rank.FAST_MATH, checked, cpp.FAST_MATH)

    def add_runtime(self, checked: Checked) -> None:
        self._add(_Rank.RUNTIME, checked, None)

    def add_complex(self, checked: Checked, share: float) -> None:
        self._add(_Rank.GUARDED, checked, None, share)

    def add_on_sizes(self, checked: Checked, share: float, attainable: float, is_weakest: bool) -> None:
        self._add(_Rank.MORE_SIZES if is_weakest else _Rank.SIZES, checked, None, share, attainable)

    def _shares(self, conditions: list[Node], examples: Examples) -> tuple[float, float]:
        holds = ~examples.labels(self._rule.rhs).wrong
        return examples.share(examples.holds(conditions).all(axis=0)), examples.share(holds)

    def add_weakest(self, checked: Checked, conditions: list[Node], examples: Examples) -> None:
        self._add(_Rank.GUARDED, checked, None, *self._shares(conditions, examples))

    def add_testable(self, found: ProvedGuard, examples: Examples) -> None:
        added = sorted(found.guard.needs_constant - set(self._rule.const))
        rule = replace(found.checked.rule, const=(*self._rule.const, *added))
        rank = _Rank.CONSTANT if added else _Rank.TESTABLE
        shares = self._shares([found.guard.condition], examples)
        snippet = cpp.guarded(examples.rule, found.guard, self._names)
        self._add(rank, replace(found.checked, rule=rule), snippet, *shares)
        weakest = self._found.get((_Rank.GUARDED, rule.types))
        if not added and weakest and weakest[1].share <= self._found[rank, rule.types][1].share:
            del self._found[_Rank.GUARDED, rule.types]

    def _ranked(self) -> list[Proposal]:
        rivals, proposals = Counter(rank for rank, _ in self._found), []
        for (rank, types), (rule, proposal) in sorted(self._found.items(), key=lambda item: item[0][0]):
            family = next(
                (name for name, group in GROUPS.items() if group == types), "_".join(map(str, types))
            )
            name = "_".join([self._rule.name, rank.name.lower(), *[family] * (rivals[rank] > 1)])
            text = print_rule(replace(rule, name=name, expect=_expectations(proposal)))
            proposals.append(replace(proposal, name=name, text=text))
        return proposals

    def _reason(self, out_of_time: bool) -> str | None:
        given = self._given
        if self._found or given.verdict in (Verdict.EXACT, Verdict.SOUND):
            return None
        if given.verdict is Verdict.FRAGILE:
            return "it has no error, and no guard was proved to remove its warnings"
        if not any(each.level is Level.ERROR for each in given.findings):
            return "no error was found to guard against, but the rule is not proved"
        if given.findings[0].sizes:
            return "no short condition on its sizes was proved to mend it, and none is sought on its elements"
        if given.findings[0].kind is Kind.SHAPE:
            return "its sides differ in type or shape, whatever the inputs"
        if given.findings[0].element:
            return "a guard is sought only on sizes, or against infinities and zeros in complex numbers"
        if out_of_time:
            return "no guard was proved within the time limit"
        if self.holds_on_a_region:
            return "it seems to hold on some region, but no short guard for one was proved"
        return "among the inputs tried, it holds only in special cases or nowhere"

    def result(self, out_of_time: bool) -> GuardedRule:
        faults = [
            each
            for each in self._given.findings
            if each.level is not Level.NOTE and not each.element and each.steps
        ]
        test = test_f = None
        if self._is_cpp and faults:
            instance = Instance(self._rule, TYPES[faults[0].type])
            test, test_f = regression_test(instance, faults[0]), gtest_of(instance, faults[0], self._header)
        return GuardedRule(
            **vars(with_modules(self._rule, self._given)),
            proposals=tuple(self._ranked()),
            reason=self._reason(out_of_time),
            out_of_time=out_of_time,
            regression_test=test,
            test_f=test_f,
            cpp_names=dict(self._names),
        )


def _expectations(proposal: Proposal) -> tuple[Expectation, ...]:
    """Returns the `expect:` line of a proposal. It omits the verdict, which more time might improve."""
    proved = Counter(proof.kind for proof in proposal.proofs)
    kinds = (Kind.VALUE, Kind.DOMAIN, Kind.NONFINITE, Kind.RANGE)
    return tuple(Expectation(kind, absent=True) for kind in kinds if proved[kind] == len(proposal.types))
