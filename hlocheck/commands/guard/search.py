"""Searches for all the proposals for one rule, within its time limit. This runs in a worker."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from hlocheck.commands.guard.bounds import size_guard
from hlocheck.commands.guard.checker import Checked, Checker
from hlocheck.commands.guard.complex import complex_guard
from hlocheck.commands.guard.cpp import Names
from hlocheck.commands.guard.examples import Examples
from hlocheck.commands.guard.proposals import Proposals
from hlocheck.commands.guard.runtime import mend
from hlocheck.commands.guard.sizes import SizeSearch
from hlocheck.commands.guard.static import StaticSearch
from hlocheck.errors import Problem
from hlocheck.ir.conditions import all_of
from hlocheck.ir.kinds import PROVED, Kind, Level, Verdict
from hlocheck.ir.node import Node
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import ElementType, Family
from hlocheck.options import Options
from hlocheck.results.guard import GuardedRule
from hlocheck.results.merge import merge
from hlocheck.results.policy import Policy, TypeResult, nothing_decided
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.tensors.sizes import symbols_of

_FAMILIES = (Family.FLOAT, Family.INTEGER, Family.PRED)
_NO_NAMES: Names = {}


def propose(
    rule: Rule, options: Options, names: Names = _NO_NAMES, header: str = ""
) -> Iterator[GuardedRule | Problem]:
    """Yields the best result so far after each stage, so that little is lost if the worker is killed."""
    with np.errstate(all="ignore"):
        yield from _Search(rule, options).run(names, header)


def _needs_guard(result: TypeResult, deny: frozenset[Kind]) -> bool:
    open_range = (each.kind == Kind.RANGE and each.level is Level.ERROR for each in result.undecided)
    return any(each.level is Level.ERROR or each.kind in deny for each in result.findings) or any(open_range)


class _Search:
    def __init__(self, rule: Rule, options: Options) -> None:
        self._rule, self._options = rule, options
        self._checker = Checker(options)
        self._results = {
            type_: nothing_decided(Policy(rule, options), type_.name, options.out_of_time)
            for type_ in rule.types
        }

    @contextmanager
    def _spending(self, part: float) -> Iterator[None]:
        """Limits the enclosed block to this fraction of the time that is left."""
        outer, now = self._checker.deadline, time.monotonic()
        self._checker.deadline = now + part * (outer - now)
        yield
        self._checker.deadline = outer

    def run(self, names: Names, header: str) -> Iterator[GuardedRule | Problem]:
        rule, checker = self._rule, self._checker
        with self._spending(0.4):
            for done, type_ in enumerate(rule.types):
                seconds = (checker.deadline - time.monotonic()) / min(len(rule.types) - done, 4)
                self._results[type_] = checker.at_type(rule, type_, seconds, stops_at_error=False)
        given = merge(rule, list(self._results.values()))
        if isinstance(given, Problem):
            yield given
            return
        proposals = Proposals(rule, given, names, header)
        if given.verdict not in (Verdict.EXACT, Verdict.SOUND):
            yield proposals.result(out_of_time=True)
            for _ in self._stages(proposals, given.verdict):
                yield proposals.result(out_of_time=True)
        yield proposals.result(checker.ran_out_of_time)

    def _stages(self, proposals: Proposals, verdict: Verdict) -> Iterator[None]:
        rule, checker = self._rule, self._checker
        is_fragile = verdict is Verdict.FRAGILE
        good = (Verdict.EXACT, Verdict.SOUND) if is_fragile else PROVED
        if kept := tuple(
            type_ for type_, each in self._results.items() if each.verdict in good and each.is_met
        ):
            proposals.add_types(checker.check(replace(rule, types=kept)))
            yield
        if "fast_math" not in rule.requires and verdict is not Verdict.UNKNOWN:
            with self._spending(0.2):
                proposals.add_fast_math(checker.check(replace(rule, requires=(*rule.requires, "fast_math"))))
            yield
        # A fragile rule has no error, so a guard can remove only its overflows and underflows.
        deny = self._options.deny | ({Kind.RANGE} if is_fragile else set())
        failing = [type_ for type_, each in self._results.items() if _needs_guard(each, deny)]
        if failing and symbols_of(rule.lhs):
            yield from self._on_sizes(proposals, failing)
            return
        if types := [each for each in failing if each.is_complex]:
            if found := complex_guard(replace(rule, types=tuple(types)), checker):
                proposals.add_complex(*found)
            yield
        groups = [
            types for family in _FAMILIES if (types := [each for each in failing if each.family in family])
        ]
        for done, types in enumerate(groups):
            results = [self._results[type_] for type_ in types]
            kinds = {each.kind for result in results for each in result.findings}
            if any(each.kind == Kind.RANGE for result in results for each in result.undecided):
                kinds.add(Kind.RANGE)
            checker.options = self._options
            if rule.variables and Kind.SHAPE not in kinds and Instance(rule, types[0]).is_scalar:
                stage = self._bounded if Kind.RANGE in kinds & deny else self._guards
                with self._spending(1 / (len(groups) - done)):
                    yield from stage(proposals, Checked(replace(rule, types=tuple(types)), results))

    def _on_sizes(self, proposals: Proposals, types: list[ElementType]) -> Iterator[None]:
        rule = replace(self._rule, types=tuple(types))
        search, best = SizeSearch(rule, self._checker), 0.0
        with self._spending(0.4):
            search.label_samples()
        search.learn_from(Checked(rule, [self._results[each] for each in types]))
        for allows_or in (False, True):
            if (found := search.guard(allows_or)) and found[1] > best:
                attainable = len(search.right) / (len(search.right) + len(search.wrong))
                proposals.add_on_sizes(*found, attainable, is_weakest=bool(best))
                best = found[1]
                yield

    def _guards(self, proposals: Proposals, given: Checked) -> Iterator[None]:
        examples = Examples(given.rule, self._checker.options, given.counterexamples)
        if not examples.is_region(examples.labels(given.rule.rhs).right):
            return
        proposals.holds_on_a_region = True
        search = StaticSearch(examples, self._checker)
        found = None
        with self._spending(0.5):
            for found in search.weakest():
                proposals.add_weakest(found.checked, [found.guard.condition], examples)
                yield
        if not found and (found := search.special_cases()):
            proposals.add_weakest(found.checked, [found.guard.condition], examples)
            yield
        with self._spending(0.4):
            for found in search.testable():
                proposals.add_testable(found, examples)
                yield
        if mended := mend(examples, self._checker):
            proposals.add_runtime(mended)
            yield

    def _bounded(self, proposals: Proposals, given: Checked) -> Iterator[None]:
        """Finds a guard against the other errors, and then adds bounds that keep each step in range."""
        rule, checker, conditions = given.rule, self._checker, []
        checker.options = replace(self._options, deny=self._options.deny - {Kind.RANGE})
        errors = [each for result in given.results for each in result.findings if each.level is Level.ERROR]
        if any(each.kind is not Kind.RANGE for each in errors):
            with self._spending(0.6):
                found = list(
                    StaticSearch(Examples(rule, checker.options, given.counterexamples), checker).weakest()
                )
            if not found:
                return
            rule, conditions = found[-1].checked.rule, [found[-1].guard.condition]
        checker.options = replace(self._options, deny=self._options.deny | {Kind.RANGE})
        alike: dict[tuple[Node, ...], list[ElementType]] = {}
        for type_ in rule.types:
            if checker.has_time and (bounds := size_guard(rule, type_)) is not None:
                alike.setdefault(tuple(bounds), []).append(type_)
        for shared, types in alike.items():
            if (added := [*conditions, *shared]) and checker.has_time:
                examples = Examples(replace(given.rule, types=tuple(types)), checker.options, [])
                when = all_of([*filter(None, [given.rule.when]), *added])
                if examples.is_region(examples.holds([when])[0]):
                    proposals.add_weakest(checker.check(replace(examples.rule, when=when)), added, examples)
                    yield
