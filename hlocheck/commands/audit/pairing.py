"""Decides which old rule became which new one."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

from hlocheck.cpp.rules.commutation import meaning
from hlocheck.ir.node import Node, walk
from hlocheck.ir.rule import Rule


@dataclass(frozen=True)
class Pair:
    """Holds the two versions of a rule. One is None if the rule was added or removed."""

    old: Rule | None
    new: Rule | None

    @property
    def reads_alike(self) -> bool:
        """Whether the two rules claim the same, so that only conditions that were not read may differ."""
        return bool(self.old and self.new and _cases(self.old) == _cases(self.new))


def _cases(rule: Rule) -> set[Hashable]:
    """Returns what a rule claims at each type, since a patch may regroup the types among a site's rules."""
    claim = meaning(rule), rule.requires, rule.unread, rule.backends
    return {(claim, type_) for type_ in rule.types}


def _ops(node: Node) -> list[str]:
    return sorted(each.op for each in walk(node) if each.operands)


def _skeleton(node: Node) -> str:
    return f"{node.op}({','.join(sorted(map(_skeleton, node.operands)))})" if node.operands else ""


def _likeness(old: Rule, new: Rule, same_site: bool) -> tuple[int, ...] | None:
    """Scores how alike two rules are, or returns None if they have too little in common to be one rule."""
    (old_lhs, old_rhs, old_when), (new_lhs, new_rhs, new_when) = meaning(old), meaning(new)
    same_form = _skeleton(old.lhs) == _skeleton(new.lhs)
    same_result = old_rhs == new_rhs or _skeleton(old.rhs) == _skeleton(new.rhs) != ""
    if not (old_lhs == new_lhs or same_site or (same_form and (same_result or len(_ops(old.lhs)) > 1))):
        return None
    shares_types = not set(old.types).isdisjoint(new.types)
    return (
        same_site,
        old_lhs == new_lhs,
        same_form,
        shares_types,
        same_result,
        old.requires == new.requires,
        old_when == new_when,
    )


def pair_rules(
    old: Sequence[Rule], new: Sequence[Rule], lines: dict[int, int], doubted: set[Rule]
) -> Iterator[Pair]:
    """Yields a pair for each rule that was added, changed or removed.

    `lines` maps the old line of a site to its new one. A rule in `doubted` counts as changed even if it reads
    the same, because its unread conditions may differ.
    """
    old_cases, new_cases = ({case for rule in side for case in _cases(rule)} for side in (old, new))
    unchanged = {frozenset(_cases(rule)) for rule in new if rule not in doubted} & {
        frozenset(_cases(rule)) for rule in old
    }
    olds = [rule for rule in old if frozenset(_cases(rule)) not in unchanged]
    news = [rule for rule in new if frozenset(_cases(rule)) not in unchanged]
    if not doubted and old_cases == new_cases:
        return
    scored = []
    for before in olds:
        for after in news:
            same_site = bool(
                before.place and after.place and lines.get(before.place.line) == after.place.line
            )
            if likeness := _likeness(before, after, same_site):
                scored.append((likeness, before, after))
    scored.sort(key=lambda each: each[0], reverse=True)
    origins: dict[Rule, Rule] = {}
    for _, before, after in scored:
        if after not in origins and before not in origins.values():
            origins[after] = before
    # A rule may also have been split by type.
    for (_, same_lhs, _, shares_types, *_), before, after in scored:
        if same_lhs and shares_types:
            origins.setdefault(after, before)
    yield from (Pair(origins.get(rule), rule) for rule in news)
    yield from (Pair(rule, None) for rule in olds if rule not in origins.values())
