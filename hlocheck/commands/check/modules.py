"""Decides the verdict on a pair of modules. This runs in a worker."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from hlocheck.commands.check.annotations import Annotations
from hlocheck.commands.check.canonical import Canonical
from hlocheck.commands.check.differences import Differences
from hlocheck.commands.check.local import ORDER_OF_A_REDUCER, LocalRewrites, not_shared
from hlocheck.commands.check.visibility import Visibility
from hlocheck.ir.conditions import all_of
from hlocheck.ir.kinds import PROVED, Kind, Level, Verdict
from hlocheck.ir.node import Node, walk
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import PRED
from hlocheck.language.printer import Printer, shape_text
from hlocheck.options import Options
from hlocheck.prover.smt.solvers import start_afresh
from hlocheck.prover.tensor.verifier import TensorVerifier
from hlocheck.results.check import REWRITE_BY_REWRITE, SAME_ELIDED_DATA, WHOLE, CheckedModule, Rewrite
from hlocheck.results.merge import in_reading_order
from hlocheck.results.policy import Policy, TypeResult, nothing_decided
from hlocheck.results.records import Proof, Source, worst
from hlocheck.semantics.ops.term import truth
from hlocheck.semantics.tensors.cases import Case, Cases
from hlocheck.semantics.tensors.table import OPAQUE, build
from hlocheck.xla.hlo import opaque
from hlocheck.xla.hlo.frames import python_line
from hlocheck.xla.hlo.program import Program
from hlocheck.xla.hlo.promises import Promise
from hlocheck.xla.hlo.sources import Pair

_LONGEST_TEXT = 300
_SECONDS_BETWEEN_REPORTS = 1
_CHANGED_ON_THE_WAY = (
    "The module was changed on its way to the simplifier, by StableHLO, which drops layouts and expands some "
    "ops, or by an earlier pass. That change is not checked: the verdict starts from the simplifier's input."
)


def check_modules(pair: Pair, options: Options) -> Iterator[CheckedModule]:
    """Yields what is known after each stage, so that little is lost if a solver has to be killed."""
    with np.errstate(all="ignore"):
        yield from _Check(pair, options).run()


def _is_same_expression(a: Program, b: Program) -> bool:
    form = Canonical({})
    first, second = ([form.tensor(each) for each in (*one.results, *one.effects)] for one in (a, b))
    return first == second


def _kept(promises: tuple[Promise, ...]) -> Node | None:
    return all_of([each.condition for each in promises]) if promises else None


class _Check:
    def __init__(self, pair: Pair, options: Options) -> None:
        self._before, self._after = before, _ = pair.read()
        self._options, self._file = options, (pair.given or pair.before).file
        self._rule = Rule(
            before.module.name, truth(True).node, truth(True).node, None, (PRED,), requires=pair.requires
        )
        self._policy = Policy(self._rule, options)
        types = [each.type for each in (*before.results, *before.parameters) if each.type.family]
        self._type = next((each for each in types if each is not PRED), PRED).name
        self._rewrites: tuple[Rewrite, ...] = ()
        self._assumptions = [SAME_ELIDED_DATA] * (pair.is_one_compilation and before.has_elided_data)
        if pair.given and not _is_same_expression(pair.given.read(), before):
            self._assumptions.append(_CHANGED_ON_THE_WAY)

    def run(self) -> Iterator[CheckedModule]:
        before, after = self._before, self._after
        yield self._result(self._undecided(self._options.out_of_time))
        case = Case(before.results, after.results, before.parameters)
        if before.nesting != after.nesting:
            case = replace(case, fault="the results are nested in other tuples")
        if not case.shapes_agree:
            yield self._result(self._shape_error(case))
            return
        effects = min(len(before.effects), len(after.effects))
        differences = Differences(
            before.results + before.effects[:effects], after.results + after.effects[:effects]
        )
        local, rules, reported = LocalRewrites(self._options, self._rule.requires), {}, time.monotonic()
        for difference in differences.each:
            origin = before.origins.get(difference.origin) if difference.origin else None
            rules[difference] = local.add(difference, python_line(before.module, origin) if origin else None)
            if time.monotonic() > reported + _SECONDS_BETWEEN_REPORTS:
                self._rewrites = local.each
                yield self._result(self._undecided(self._options.out_of_time))
                reported = time.monotonic()
        self._rewrites = local.each
        yield self._result(self._undecided(self._options.out_of_time))
        obstacle = self._obstacle(differences, local)
        leak = self._leak([(node, rules[each]) for node, each in differences.places], local)
        if not obstacle and not leak and all(each.verdict is Verdict.EXACT for each in self._rewrites):
            method = "each rewrite being exact" if self._rewrites else "the modules being one expression"
            proofs = tuple(Proof(kind, self._type, method) for kind in Kind)
            yield self._result(TypeResult(self._type, proofs=proofs), self._local_assumptions)
        else:
            yield from self._as_a_whole(differences, local, obstacle, leak)

    def _shape_error(self, case: Case) -> TypeResult:
        """Reports a shape error, or `unknown` if a size is dynamic, since XLA may drop that mark."""
        results = (*self._before.results, *self._after.results)
        if any("dynamic" in each.type.name for each in results) and not case.fault:
            return self._undecided("the results differ in shape, but dynamic sizes are not modelled")
        return list(self._verifier({}).run(Cases([case])))[-1]

    def _obstacle(self, differences: Differences, local: LocalRewrites) -> str | None:
        """Returns a reason, if any, why the modules cannot be proved equal whatever their expressions are."""
        before, after = self._before, self._after
        annotations = Annotations(before, after, differences)
        self._assumptions += annotations.assumptions
        extra = [*before.effects[len(after.effects) :], *after.effects[len(before.effects) :]]
        if unshared := list(dict.fromkeys([*local.unshared, *map(opaque.name_of, extra)])):
            return not_shared(unshared)
        broken = (
            f"`{each.instruction}` of the second module has `{each.attribute}`, which is not proved to hold"
            for each in annotations.new_promises
            if not self._follows_from_old_promises(each.condition)
        )
        return next(iter(annotations.obstacles), None) or next(broken, None)

    def _follows_from_old_promises(self, condition: Node) -> bool:
        true = build("broadcast", PRED, [truth(True).node], [condition.shape])
        case = Case((true,), (condition,), self._before.parameters, _kept(self._before.promises))
        *_, result = TensorVerifier(self._rule, PRED.name, Options(timeout=self._options.timeout)).run(
            Cases([case])
        )
        return bool(result.is_met) and result.verdict is Verdict.EXACT

    def _leak(self, places: list[tuple[Node, Rule]], local: LocalRewrites) -> str | None:
        """Returns a reason, if any, why the proved local rewrites may still change the module's result."""
        if not places or any(each.verdict not in PROVED for each in self._rewrites):
            return None
        visibility = Visibility((*self._before.results, *self._before.effects))
        leaks = (
            f"`{local.text_of(rule)[:_LONGEST_TEXT]}` may change {detail.value}, "
            f"which a later `{observer}` can see"
            for node, rule in places
            for detail, observer in visibility.observers_of(node).items()
            if not local.keeps(rule, detail)
        )
        return next(leaks, None)

    def _as_a_whole(
        self, differences: Differences, local: LocalRewrites, obstacle: str | None, leak: str | None
    ) -> Iterator[CheckedModule]:
        start_afresh()
        before, verifier = self._before, self._verifier(local.folds)
        # A counterexample counts only where both modules are defined.
        when = _kept((*before.promises, *self._after.promises))
        for whole in verifier.run(Cases([Case(differences.lhs, differences.rhs, before.parameters, when)])):
            if whole.verdict is Verdict.UNSOUND:
                yield self._result(whole, whole.assumptions)
        if whole.is_met is False:
            whole = self._undecided("no input keeps what the modules promise of their indices")
        doubts = {self._policy.level(goal) for goal in verifier.doubts}
        holds_locally = not obstacle and not leak and all(each.verdict in PROVED for each in self._rewrites)
        if (
            Level.ERROR in doubts
            and whole.verdict is Verdict.UNKNOWN
            and holds_locally
            and self._heading.opaque
        ):
            doubts = self._doubts_between_opaque_ops(differences, local, when)
        result = self._conclusion(whole, doubts, obstacle, leak)
        yield replace(result, was_searched=result.basis == WHOLE or verifier.was_searched)

    def _doubts_between_opaque_ops(
        self, differences: Differences, local: LocalRewrites, when: Node | None
    ) -> set[Level]:
        """Searches only between opaque ops, since one whose operands were rewritten may give anything."""
        before, verifier = self._before, self._verifier(local.folds)
        pairs = differences.between_opaque_ops(before.results + before.effects)
        lhs, rhs = (tuple(each[side] for each in pairs) for side in (0, 1))
        *_, result = verifier.run(Cases([Case(lhs, rhs, before.parameters, when)]))
        return {each.level for each in result.findings} | set(map(self._policy.level, verifier.doubts))

    def _verifier(self, folds: dict[Node, Node]) -> TensorVerifier:
        return TensorVerifier(self._rule, self._type, replace(self._options, errors_suffice=True), folds)

    def _undecided(self, reason: str) -> TypeResult:
        return nothing_decided(self._policy, self._type, reason)

    @property
    def _local_assumptions(self) -> tuple[str, ...]:
        return tuple(sentence for each in self._rewrites for sentence in each.assumptions)

    def _conclusion(
        self, whole: TypeResult, doubts: set[Level], obstacle: str | None, leak: str | None
    ) -> CheckedModule:
        verdicts = [each.verdict for each in self._rewrites]
        assumptions = (
            *whole.assumptions,
            *(each for each in self._local_assumptions if each == ORDER_OF_A_REDUCER),
        )
        if whole.verdict is Verdict.UNSOUND:
            return self._result(whole, assumptions)
        if reason := obstacle or (whole.verdict not in PROVED and leak):
            return self._result(replace(self._undecided(reason), findings=whole.findings))
        if whole.verdict in PROVED:
            if self._before.promises:
                promise = self._before.promises[0]
                example = f"`{promise.attribute}` of `{promise.instruction}`"
                assumptions += (f"The indices keep what the first module promises, such as {example}.",)
            result = self._result(whole, assumptions)
            is_doubtful = Level.WARNING in doubts and whole.verdict is not Verdict.FRAGILE
            return (
                replace(result, verdict=Verdict.FRAGILE, basis=REWRITE_BY_REWRITE) if is_doubtful else result
            )
        # A later op may amplify any rounding error, so local proofs cannot rule these kinds out of the whole.
        is_amplifying_denied = not self._options.deny.isdisjoint((Kind.RANGE, Kind.UNSTABLE))
        if Level.ERROR in doubts or worst(verdicts) not in PROVED or is_amplifying_denied:
            return self._result(whole)
        warned = any(each.level is Level.WARNING for each in whole.findings)
        verdict = worst([*verdicts, Verdict.FRAGILE if warned else Verdict.SOUND])
        # These kinds are still undecided for the whole, but the verdict no longer depends on them.
        questions = tuple(replace(each, level=Level.NOTE) for each in whole.undecided)
        result = self._result(replace(whole, undecided=questions), self._local_assumptions)
        return replace(result, verdict=verdict, basis=REWRITE_BY_REWRITE)

    def _text(self) -> str:
        sides = [
            ", ".join(Printer(_LONGEST_TEXT)(each)[0] for each in side.results)
            for side in (self._before, self._after)
        ]
        is_short = max(map(len, sides)) <= _LONGEST_TEXT
        return " => ".join(
            sides if is_short else (side.module.source.file for side in (self._before, self._after))
        )

    @cached_property
    def _heading(self) -> CheckedModule:
        before = self._before
        nodes = walk(*before.results, *before.effects, *self._after.results, *self._after.effects)
        return CheckedModule(
            name=self._rule.name,
            rule=self._text(),
            types=(self._type,),
            vars={each.label: shape_text(each) for each in before.parameters},
            source=Source(self._file),
            verdict=Verdict.UNKNOWN,
            opaque=tuple(sorted({node.label for node in nodes if node.op == OPAQUE} - {opaque.PARAMETER})),
        )

    def _result(self, result: TypeResult, assumptions: tuple[str, ...] = ()) -> CheckedModule:
        return replace(
            self._heading,
            verdict=result.verdict,
            findings=in_reading_order(result.findings),
            proofs=result.proofs,
            undecided=result.undecided,
            rewrites=self._rewrites,
            assumptions=tuple(dict.fromkeys((*self._assumptions, *assumptions))),
        )
