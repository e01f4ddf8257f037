"""Proves a rewrite at every size, and at each type and reducer that its run left open."""

import itertools
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from hlocheck.cpp.concolic.graph.graphs import Assignment, Graph, Rewrite, walk
from hlocheck.cpp.concolic.graph.meaning import Meaning, NoSuchOp, is_index
from hlocheck.cpp.concolic.graph.opcodes import ELEMENTWISE
from hlocheck.cpp.concolic.machine.values import Lazy
from hlocheck.cpp.hlo import preserves_values
from hlocheck.ir.kinds import Level, Verdict
from hlocheck.ir.node import variables_of
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import PRED, TYPES
from hlocheck.options import Options
from hlocheck.prover.schedule import ROUNDS
from hlocheck.prover.smt.indices import Model, Oracle, linked
from hlocheck.prover.tensor.conditions import GeneralConditions
from hlocheck.prover.tensor.elements import Elements, Variation
from hlocheck.prover.tensor.general import is_elementwise, space_of, with_fewest_symbols
from hlocheck.prover.tensor.matching import EVERY_KIND, Kinds
from hlocheck.prover.tensor.paths import DeadEnd, Path, TooLarge
from hlocheck.prover.tensor.problems import Framing, any_element
from hlocheck.prover.tensor.tasks import Task
from hlocheck.results.policy import Policy
from hlocheck.results.records import worst
from hlocheck.semantics.ops.complex import NotModelled
from hlocheck.semantics.ops.term import truth
from hlocheck.semantics.tensors.algebra import (
    Atom,
    Condition,
    Integer,
    Polynomial,
    Symbol,
    atoms_of,
    negated,
    replaced,
)
from hlocheck.semantics.tensors.cases import Case, Generality
from hlocheck.semantics.tensors.conventions import Convention
from hlocheck.semantics.tensors.shapes import ShapeError, gathered, require
from hlocheck.semantics.tensors.sizes import Sizes
from hlocheck.semantics.tensors.table import build

_SECONDS_A_PROOF = 4.0
_MOST_REMEMBERED = 10_000
_COMPUTING = (*ELEMENTWISE, "dot", "convolution", "reduce", "reduce-window", "scatter", "map", "iota")
_CONVERTING = ("convert", "bitcast-convert", "iota")
_NO_NANS = "What is converted for a comparison in total order is taken to be no NaN, whose bits may change."
WITHIN_LIMITS = "A size that is used as a number is taken to be below 2³¹."


@dataclass(frozen=True)
class Claim:
    """If it `is_usual`, no op gives an empty tensor and each reduction starts from its identity.

    Unless it `has_values`, it is only that the replacement is well-formed.
    """

    rewrite: Rewrite
    is_usual: bool
    has_values: bool
    has_one_precision: bool = False  # every float is taken as an f64, which changes no result before rounding


@dataclass(frozen=True)
class Judgement:
    """A `verdict` of None says that the claim has no input. One of `unknown` comes with where it failed."""

    verdict: Verdict | None
    reason: str = ""
    assignment: Assignment | None = None
    notes: frozenset[str] = frozenset()
    # What the proof came down to. Two proofs with equal `laws` hold at the same types.
    laws: frozenset[object] = frozenset()

    @property
    def is_open(self) -> bool:
        return self.verdict is Verdict.UNKNOWN


def stub(rewrite: Rewrite) -> Rule:
    """A rule that says only which differences are excused."""
    return Rule(
        "rule", node := truth(True).node, node, None, (PRED,), requires=("fast_math",) * rewrite.is_fast_math
    )


def _integers(graphs: list[Graph]) -> Iterator[Any]:
    for node in graphs:
        yield from (size for each in node.arrays for size in each.sizes)
        yield from (x for _, value in node.pairs for x in (value if isinstance(value, tuple) else [value]))


def _nodes(rewrite: Rewrite) -> list[Graph]:
    return list(walk(*rewrite.before, *rewrite.after, *rewrite.nonnegative, into_computations=True))


def _trimmed(claim: Claim) -> Claim:
    """Adds the facts of a usual input, and leaves out those on sizes that the graphs do not have."""
    rewrite, sizes = claim.rewrite, (x for x in _integers(_nodes(claim.rewrite)) if isinstance(x, Polynomial))
    facts = set(linked(rewrite.facts, frozenset[str]().union(*(each.names for each in sizes))))
    may_be_empty = {x for x in walk(*rewrite.before) if x.name and rewrite.is_of_a_simplifier} - {
        *rewrite.before
    }
    computed = (each for each in walk(*rewrite.before) if each not in may_be_empty)
    for size in (x for each in computed for x in each.arrays[0].sizes) if claim.is_usual else ():
        if (is_filled := size >= 1) is False:
            raise DeadEnd
        facts |= {is_filled} if isinstance(is_filled, Condition) else set()
    return replace(claim, rewrite=replace(rewrite, facts=frozenset(facts)))


def _roles(rewrite: Rewrite) -> tuple[set[Lazy], set[Lazy], set[Lazy]]:
    """Returns the open types and reducers that are computed with, that are indices, and whose widths
    matter."""
    computing, indices, exact = set[Any](), set[Any](), set[Any]()
    for node in _nodes(rewrite):
        types = {array.type for each in (node, *node.operands) for array in each.arrays}
        own_indices = {x.arrays[0].type for at, x in enumerate(node.operands) if is_index(node.opcode, at)}
        value, indices = node.attributes.get("value", 0), indices | own_indices
        if node.opcode in _COMPUTING and node.opcode != "copy":
            computing |= (types - own_indices) | {node.attributes.get("to_apply")}
        is_plain = (
            node.name != "" if isinstance(value, Polynomial) else value in (0, 1)
        ) and node.opcode not in _CONVERTING
        exact |= set() if is_plain else types
        if isinstance(value, Polynomial) and node.name:
            indices |= types
    return computing, indices, exact | (computing & indices)


def _only_changes_precision(rewrite: Rewrite, assignment: Assignment) -> bool:
    """Whether it has floats of two types, and nothing whose result before rounding depends on which."""
    nodes = _nodes(rewrite)
    types = {TYPES.get(assignment.get(x.type, x.type)) for each in nodes for x in each.arrays}
    sees_bits = any(each.opcode.startswith(("bitcast-", "reduce-precision")) for each in nodes)
    is_plain = all({each.attributes.get("value", 0), 0, 1} == {0, 1} for each in nodes)
    return len(types) > 1 and all(each and each.is_float for each in types) and is_plain and not sees_bits


def _ordered_through_a_conversion(claim: Claim) -> list[Graph]:
    """The inputs that a usual claim compares in total order, and that its replacement converts first."""
    compared = (x for each in walk(*claim.rewrite.before) if "type" in each.attributes for x in each.operands)
    converted = {each.operands[0] for each in walk(*claim.rewrite.after) if each.opcode == "convert"}
    return [each for each in compared if each in converted and each.opcode == "parameter" and claim.is_usual]


def _families(assignment: Assignment) -> object:
    """The family of each type, and which of the types are the same."""
    names = list(assignment.values())
    return tuple((TYPES[x].family if x in TYPES else x, names.index(x)) for x in names)


class Judge:
    """It remembers its answers. Every proof of one judge is under the same options."""

    def __init__(self, options: Options) -> None:
        self.options, self._deadline = replace(options, errors_suffice=True), 0.0
        self.last_start = math.inf  # the time after which no proof is begun
        self._oracle = Oracle(lambda: self._deadline)
        self._tasks: dict[Rule, Task] = {}
        self._judged: dict[Claim, Judgement] = {}
        self._by_laws: dict[object, Judgement] = {}
        self._reduced: tuple[object, dict[Atom, Integer], Path | None] | None = None

    def meaning(self, claim: Claim, assignment: Assignment, resolve: Any) -> Meaning:
        usual = claim.rewrite.before if claim.is_usual else ()
        meaning = Meaning(assignment, resolve, usual, claim.has_one_precision)
        meaning.rule_out_nans(_ordered_through_a_conversion(claim))
        return meaning

    def _case(self, claim: Claim, assignment: Assignment, resolve: Any) -> tuple[Case, list[Any], list[Any]]:
        """Returns a case, the conditions of its left side and those of its right. Raises ShapeError."""
        rewrite = claim.rewrite
        with gathered() as facts:
            meaning = self.meaning(claim, assignment, resolve)
            try:
                lhs = tuple(part for each in rewrite.before for part in meaning(each))
            except NoSuchOp as error:
                raise ShapeError(str(error)) from None
            tests = [build("nonnegative", PRED, meaning(each)) for each in rewrite.nonnegative]
        case = Case(lhs, (), variables_of(*lhs, *tests), when=tests[0] if tests else None)
        try:
            with gathered() as needs:
                require(rewrite.after, "the C++ fails")
                rhs = tuple(part for each in rewrite.after for part in meaning(each))
                require(
                    [(x.type, len(x.shape)) for x in lhs] == [(x.type, len(x.shape)) for x in rhs],
                    "the result has another type or rank",
                )
                for a, b in zip(lhs, rhs, strict=True):
                    for x, y in zip(a.shape, b.shape, strict=True):
                        require(x == y, f"the result has the shape {list(b.shape)}, not {list(a.shape)}")
        except ShapeError as error:
            return replace(case, fault=str(error)), facts, []
        return (
            replace(case, rhs=rhs if claim.has_values else lhs, variables=variables_of(*lhs, *rhs, *tests)),
            facts,
            needs,
        )

    def concrete_case(self, claim: Claim, assignment: Assignment, sizes: Sizes) -> Case:
        names = (
            each
            for each in atoms_of(*(x for x in _integers(_nodes(claim.rewrite)) if isinstance(x, Polynomial)))
        )
        model = Model({each: sizes.get(each.name, 0) for each in names if isinstance(each, Symbol)})
        return replace(self._case(claim, assignment, model.value)[0], sizes=sizes)

    def general_case(self, claim: Claim, assignment: Assignment) -> Case:
        """Raises DeadEnd or ShapeError if it has no input, and NotModelled or TooLarge."""
        facts = claim.rewrite.facts
        if not self._reduced or self._reduced[0] != facts:
            self._reduced, ordered = (facts, {}, None), sorted(facts, key=lambda each: each.digest)
            self._reduced = (
                facts,
                *with_fewest_symbols([*ordered], self._oracle),
            )
        _, solution, path = self._reduced
        if not path:
            raise DeadEnd
        known: dict[Any, Any] = {}

        def resolve(size: Any) -> Any:
            return (
                known[size]
                if size in known
                else known.setdefault(size, path.simplified(replaced(size, solution)))
            )

        case, more, needs = self._case(claim, assignment, resolve)
        more = [each for each in more if any(name.endswith("=") for name in getattr(each, "names", ()))]
        if more and self._oracle.solve([*path.facts, *more]) == "impossible":
            raise DeadEnd
        sizes = (each for each in _integers(_nodes(claim.rewrite)) if isinstance(each, Polynomial))
        symbols = {x.name: resolve(x.value) for x in atoms_of(*facts, *sizes) if isinstance(x, Symbol)}
        at, values = (
            partial(self.concrete_case, claim, assignment),
            frozenset(x for x in symbols if x.endswith("=")),
        )
        tests = (case.when,) if case.when and is_elementwise(case.when) else ()
        general = Generality(symbols, (*path.facts, *more), tuple(needs), at, tests, values=values)
        return replace(case, when=None, generality=general)

    def _task(self, rule: Rule, laws: set[object]) -> Task:
        if rule not in self._tasks:
            self._tasks[rule] = task = Task(rule, self.options, time.monotonic() + self.options.timeout / 4)
            errors = [x for x in task.ledger.policy.goals if task.ledger.policy.level(x) is Level.ERROR]
            for work in ROUNDS:
                if work <= ROUNDS[1] or not all(map(task.method, errors)):
                    task.advance(work if not task.ledger.has_found(Level.ERROR) else 0)
        laws |= set() if rule.lhs is rule.rhs else {rule}
        return self._tasks[rule]

    def _ruled_out(self, laws: set[object], rule: Rule) -> Kinds:
        if rule.lhs is rule.rhs:
            return EVERY_KIND
        task = self._task(rule, laws)
        return EVERY_KIND - {each.kind for each in task.ledger.policy.goals if not task.method(each)}

    def _proved(self, claim: Claim, case: Case) -> Judgement:
        assert case.generality
        space, rule, laws = space_of(case, self._oracle), stub(claim.rewrite), set[object]()
        path, policy, framing = Path(space), Policy(rule, self.options), Framing(rule, None)
        if case.fault or any(path.is_possible(negated(path.simplified(x))) for x in case.generality.needs):
            return Judgement(Verdict.UNKNOWN, "the replacement is not proved to be well-formed")
        framing.ruled_out = partial(self._ruled_out, laws)
        conditions = GeneralConditions(case.generality, Elements(Path(), Variation()))
        errors, is_exact = [each for each in policy.goals if policy.level(each) is Level.ERROR], True
        pairs = ((a, b) for a, b in zip(case.lhs, case.rhs, strict=True) if a is not b)
        for problem in (each for pair in pairs for each in any_element(*pair, conditions, framing, space)):
            kinds = problem.kinds & self._ruled_out(laws, problem.rule)
            laws |= {(problem.kinds, problem.is_reordered)} if problem.is_reordered else set()
            is_exact &= kinds == EVERY_KIND and not problem.is_reordered
            for goal in (each for each in errors if each.kind not in kinds):
                if goal.kind not in problem.kinds or not self._task(problem.rule, laws).method(goal):
                    return Judgement(
                        Verdict.UNKNOWN, problem.obstacle or "its elements are not proved to agree"
                    )
        if claim.rewrite.has_stand_ins and laws:
            return Judgement(Verdict.UNKNOWN, "its proof depends on an opcode that stands for others")
        notes = {
            each.assumption("The proof", "it was not tried")
            for each in Convention
            if each in framing.conventions.consulted
        }
        notes |= {_NO_NANS} if _ordered_through_a_conversion(claim) else set()
        notes |= {WITHIN_LIMITS} if space.has_used_limits else set()
        return Judgement(
            Verdict.EXACT if is_exact else Verdict.SOUND, notes=frozenset(notes), laws=frozenset(laws)
        )

    def _at(self, claim: Claim, assignment: Assignment) -> Judgement:
        if time.monotonic() > self.last_start:
            return Judgement(Verdict.UNKNOWN, "the time ran out", assignment)
        self._deadline = time.monotonic() + _SECONDS_A_PROOF
        try:
            judgement = self._proved(claim, self.general_case(claim, assignment))
        except (DeadEnd, ShapeError):
            return Judgement(None)
        except (NotModelled, TooLarge, RecursionError) as error:
            self._reduced = self._reduced if self._reduced and self._reduced[2] else None
            judgement = Judgement(Verdict.UNKNOWN, str(error))
        if (
            judgement.is_open
            and not claim.has_one_precision
            and _only_changes_precision(claim.rewrite, assignment)
        ):
            is_formed = (
                not self._at(replace(claim, has_values=False), assignment).is_open
                if claim.has_values
                else False
            )
            if (
                is_formed
                and (ideal := self._at(replace(claim, has_one_precision=True), assignment)).verdict
                and not ideal.is_open
            ):
                return replace(ideal, verdict=Verdict.SOUND)
        return replace(judgement, assignment=assignment)

    def _assignments(
        self, rewrite: Rewrite, given: Assignment, domains: Mapping[Lazy, tuple[str, ...]]
    ) -> Iterator[Assignment]:
        for values in itertools.product(*domains.values()):
            whole = {**given, **dict(zip(domains, values, strict=True))}
            casts = ((TYPES.get(whole.get(a, a)), TYPES.get(whole.get(b, b)), x) for a, b, x in rewrite.casts)
            are_unlike = (whole[a] != whole[b] for a, b in rewrite.unlike if a in whole and b in whole)
            if all(are_unlike) and all(preserves_values(a, b) == answer for a, b, answer in casts if a and b):
                yield whole

    def _first(self, claim: Claim, given: Assignment, domains: Mapping[Lazy, tuple[str, ...]]) -> Judgement:
        """Judges the claim at the first assignment at which it has an input."""
        every = self._assignments(claim.rewrite, given, domains)
        for each in every:
            if (found := self._at(claim, each)).verdict:
                return found
            if self._reduced and not self._reduced[2]:
                break  # no sizes meet the facts, at any type
        return Judgement(None)

    def _at_all(
        self,
        claim: Claim,
        given: Assignment,
        varied: list[Lazy],
        domains: dict[Lazy, tuple[str, ...]],
        judge: Any,
        minds_widths: bool = True,
    ) -> Judgement:
        """Unless it `minds_widths`, a proof with no law of arithmetic serves a whole family of types."""
        rest = {each: values for each, values in domains.items() if each not in varied}
        found, served = [], set[object]()
        for each in self._assignments(claim.rewrite, given, {x: domains[x] for x in varied}):
            if (families := _families(each)) in served:
                continue
            if (judgement := judge(claim, each, rest)).is_open:
                return judgement
            found += [judgement] * bool(judgement.verdict)
            if (
                judgement.verdict
                and not minds_widths
                and not any(isinstance(x, Rule) for x in judgement.laws)
            ):
                served.add(families)
        verdicts = [each.verdict for each in found if each.verdict]
        notes = frozenset[str]().union(*(each.notes for each in found))
        return replace(found[0], verdict=worst(verdicts), notes=notes) if found else Judgement(None)

    def _by_its_laws(
        self, claim: Claim, given: Assignment, domains: dict[Lazy, tuple[str, ...]]
    ) -> Judgement:
        """Proves the claim at one type.

        The other types are tried only for the first claim that needs these laws.
        """
        first, rewrite = self._first(claim, given, domains), claim.rewrite
        varied = [each for each in domains if each in _roles(rewrite)[0]]
        if not first.verdict or first.is_open or not varied:
            return first
        terms: dict[Any, Any] = {each: (at, domains[each]) for at, each in enumerate(domains)} | dict(given)
        ops = frozenset(
            (
                node in set(walk(*rewrite.before)),
                node.opcode,
                str(node.attributes.get("value")) if node.opcode == "constant" and not node.name else "",
                *(terms.get(x, x) for x in (node.arrays[0].type, node.attributes.get("to_apply"))),
            )
            for node in _nodes(rewrite)
            if node.opcode in (*_COMPUTING, "constant")
        )
        key = (
            first.laws,
            ops,
            claim.is_usual,
            claim.has_values,
            rewrite.is_fast_math,
            frozenset(
                tuple(terms.get(x, x) for x in each)
                for each in (*rewrite.unlike, *rewrite.casts)
                if not given.keys() >= {*each[:2]}
            ),
            tuple((first.assignment or {}).values()),
        )
        if key not in self._by_laws:
            if (whole := self._at_all(claim, given, varied, domains, self._first, False)).is_open:
                return whole
            self._by_laws[key] = whole
        return replace(
            first, verdict=self._by_laws[key].verdict, notes=first.notes | self._by_laws[key].notes
        )

    def trimmed(self, claim: Claim) -> Claim:
        self._deadline = time.monotonic() + _SECONDS_A_PROOF
        return _trimmed(claim)

    def __call__(self, claim: Claim) -> Judgement:
        try:
            claim = _trimmed(claim)
        except DeadEnd:
            return Judgement(None)
        if claim not in self._judged:
            _, indices, exact = _roles(claim.rewrite)
            # The widest index stands for all that are only read as indices.
            domains = {
                each: tuple(sorted(values, key=lambda x: x != "s64")) if each in indices - exact else values
                for each, values in claim.rewrite.domains
            }
            varied = [each for each in domains if each in exact and claim.has_values]
            judgement = self._at_all(claim, {}, varied, domains, self._by_its_laws)
            if not judgement.verdict and claim.rewrite.has_stand_ins:
                judgement = Judgement(
                    Verdict.UNKNOWN, "its proof depends on an opcode that stands for others"
                )
            if judgement.is_open and time.monotonic() > self.last_start:
                return judgement  # it may be proved when there is time again
            if len(self._judged) > _MOST_REMEMBERED:
                self._judged.clear()
            self._judged[claim] = judgement
        return self._judged[claim]
