"""The verdict on a pair of modules. This runs in a worker."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from hlocheck.checking.differences import Differences
from hlocheck.checking.local import LocalRewrites, not_shared
from hlocheck.checking.results import REWRITE_BY_REWRITE, WHOLE, CheckedModule, Rewrite
from hlocheck.checking.sources import ModuleText
from hlocheck.dsl.printer import Printer, shape_text
from hlocheck.hlo.reader import Program
from hlocheck.ir.kinds import PROVED, Kind, Level, Verdict
from hlocheck.ir.node import Node, walk
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import PRED
from hlocheck.merge import in_reading_order
from hlocheck.ops.term import truth
from hlocheck.options import Options
from hlocheck.policy import Policy, TypeResult, nothing_decided
from hlocheck.results import Proof, Source, worst
from hlocheck.smt.solvers import start_afresh
from hlocheck.tensors.cases import Case, Cases
from hlocheck.tensors.table import OPAQUE
from hlocheck.verifier.tensors.verifier import TensorVerifier

_LONGEST_TEXT = 300


def check_modules(before: ModuleText, after: ModuleText, options: Options) -> Iterator[CheckedModule]:
    """Yields what is known after each stage, so that little is lost if a solver has to be killed."""
    with np.errstate(all="ignore"):
        first = before.read()
        yield from _Check(first, after.read(first), options).run()


class _Check:
    def __init__(self, before: Program, after: Program, options: Options) -> None:
        self._before, self._after, self._options = before, after, options
        self._rule = Rule(before.module.name, truth(True).node, truth(True).node, None, (PRED,))
        self._policy = Policy(self._rule, options)
        types = [each.type for each in (*before.results, *before.parameters) if each.type.family]
        self._type = next((each for each in types if each is not PRED), PRED).name
        self._rewrites: tuple[Rewrite, ...] = ()

    def run(self) -> Iterator[CheckedModule]:
        before, after = self._before, self._after
        yield self._result(self._undecided(self._options.out_of_time))
        case = Case(before.results, after.results, before.parameters)
        if before.nesting != after.nesting:
            case = replace(case, fault="the results are nested in other tuples")
        if not case.shapes_agree:
            yield self._result(list(self._verifier({}).run(Cases([case])))[-1])
            return
        extra = [*before.effects[len(after.effects) :], *after.effects[len(before.effects) :]]
        effects = min(len(before.effects), len(after.effects))
        differences = Differences(
            before.results + before.effects[:effects], after.results + after.effects[:effects]
        )
        local = LocalRewrites(self._options)
        for difference in differences.each:
            local.add(difference)
            self._rewrites = local.each
            yield self._result(self._undecided(self._options.out_of_time))
        unshared = [*local.unshared, *(each.label for each in extra)]
        if not unshared and all(
            each.verdict is Verdict.EXACT and each.bound is None for each in self._rewrites
        ):
            method = "each rewrite being exact" if self._rewrites else "the modules being one expression"
            yield self._result(
                TypeResult(self._type, proofs=tuple(Proof(kind, self._type, method) for kind in Kind))
            )
            return
        start_afresh()
        verifier = self._verifier(local.folds)
        for whole in verifier.run(Cases([Case(differences.lhs, differences.rhs, before.parameters)])):
            if whole.verdict is Verdict.UNSOUND:
                yield self._result(whole)
        result = self._conclusion(whole, verifier, unshared)
        yield replace(result, was_searched=result.basis == WHOLE or verifier.was_searched)

    def _verifier(self, folds: dict[Node, Node]) -> TensorVerifier:
        return TensorVerifier(self._rule, self._type, replace(self._options, errors_suffice=True), folds)

    def _undecided(self, reason: str) -> TypeResult:
        return nothing_decided(self._policy, self._type, reason)

    def _conclusion(self, whole: TypeResult, verifier: TensorVerifier, unshared: list[str]) -> CheckedModule:
        doubts = {self._policy.level(goal) for goal in verifier.doubts}
        verdicts = [each.verdict for each in self._rewrites]
        if whole.verdict is Verdict.UNSOUND:
            return self._result(whole)
        if unshared:
            reason = not_shared(unshared)
            return self._result(replace(self._undecided(reason), findings=whole.findings))
        if whole.verdict in PROVED:
            is_doubtful = Level.WARNING in doubts and whole.verdict is not Verdict.FRAGILE
            return (
                replace(self._result(whole), verdict=Verdict.FRAGILE, basis=REWRITE_BY_REWRITE)
                if is_doubtful
                else self._result(whole)
            )
        if Level.ERROR in doubts or worst(verdicts) not in PROVED:
            return self._result(whole)
        warned = any(each.level is Level.WARNING for each in whole.findings)
        verdict = worst([*verdicts, Verdict.FRAGILE if warned else Verdict.SOUND])
        # They are still undecided for the whole, but the verdict no longer hangs on them.
        questions = tuple(replace(each, level=Level.NOTE) for each in whole.undecided)
        return replace(
            self._result(replace(whole, undecided=questions)), verdict=verdict, basis=REWRITE_BY_REWRITE
        )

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
            source=Source(before.module.source.file),
            verdict=Verdict.UNKNOWN,
            opaque=tuple(sorted({node.label for node in nodes if node.op == OPAQUE} - {"parameter"})),
        )

    def _result(self, result: TypeResult) -> CheckedModule:
        return replace(
            self._heading,
            verdict=result.verdict,
            findings=in_reading_order(result.findings),
            proofs=result.proofs,
            undecided=result.undecided,
            rewrites=self._rewrites,
        )
