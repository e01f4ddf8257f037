"""Finds the rule of the shipped `corpus/xla` that accounts for a rewrite, or for its first step."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from hlocheck.ir.conditions import parts_of
from hlocheck.ir.node import Node, substituted, variables_of, walk
from hlocheck.ir.rule import Rule
from hlocheck.language.load import Loader, shipped
from hlocheck.language.printer import print_rewrite
from hlocheck.results.records import CorpusEntry
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.ops.complex import Splitting
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.lower import Lowering
from hlocheck.semantics.ops.matching import Bindings, are_alike, matches

# The simplifier options that jaxlib's back ends turn on.
_USUAL_OPTIONS = {"executing_on_cpu"}


@cache
def shipped_rules() -> tuple[Rule, ...]:
    loader = Loader()
    loader.add_path(shipped(Path("corpus/xla")))
    return tuple(loader.rules)


def fires_by_default(rule: Rule) -> bool:
    return _USUAL_OPTIONS.issuperset(rule.requires)


@dataclass(frozen=True)
class _Match:
    rule: Rule
    is_whole: bool
    is_at_root: bool

    @property
    def rank(self) -> tuple[object, ...]:
        is_doubtful = str(self.rule.expect[0]) in ("unsound", "fragile")
        return (
            self.is_whole,
            is_doubtful,
            self.is_at_root,
            fires_by_default(self.rule),
            len(list(walk(self.rule.lhs))),
        )


def _may_hold(instance: Instance, bound: Bindings) -> bool:
    tests = (
        (substituted(each, bound) for each in parts_of("and", instance.written_when))
        if instance.written_when
        else ()
    )
    closed = (Splitting().parts(each)[0] for each in tests if not variables_of(each))
    return all(IeeeEvaluator({})(Lowering()(each)) != 0 for each in closed)


def entry_for(lhs: Node, rhs: Node, is_sure: bool = False) -> CorpusEntry | None:
    """Returns the rule of the corpus that best matches an elementwise rewrite at concrete types, if any.

    If it `is_sure`, the rule is the whole rewrite, and needs no option that jaxlib leaves off.
    """
    found, nodes = [], list(walk(lhs))
    types, ops = {node.type for node in nodes}, {node.op for node in nodes}
    for rule in (each for each in shipped_rules() if each.lhs.op in ops):
        for instance in (Instance(rule, each) for each in rule.types if each in types):
            for node in nodes:
                for bound in matches(instance.written_lhs, node, rule.const):
                    result = substituted(lhs, {node: substituted(instance.written_rhs, bound)})
                    if _may_hold(instance, bound) and not are_alike(result, lhs):
                        found.append(_Match(rule, are_alike(result, rhs), node is lhs))
    fits = all if is_sure else any
    if not (found := [each for each in found if fits((each.is_whole, fires_by_default(each.rule)))]):
        return None
    best = max(found, key=lambda each: each.rank)
    return CorpusEntry(best.rule.name, print_rewrite(best.rule), best.rule.source or "", best.is_whole)
