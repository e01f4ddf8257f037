"""Says when two snapshots of values differ. They are compared in sets, since `==` on sizes is a condition."""

from collections.abc import Hashable, Iterator
from typing import Any

from hlocheck.semantics.tensors.algebra import Condition, Polynomial, Truth, both, either, negated

_NUMBERS, _TRUTHS = (int, Polynomial), (bool, Condition)


def leaves(snapshot: Hashable) -> Iterator[Hashable]:
    if isinstance(snapshot, tuple | frozenset):
        for each in snapshot:
            yield from leaves(each)
    else:
        yield snapshot


def _bare(snapshot: Any) -> Any:
    """The snapshot of a number or a truth has its class before it."""
    is_pair = isinstance(snapshot, tuple) and len(snapshot) == 2 and snapshot[0] is type(snapshot[1])
    return snapshot[1] if is_pair and isinstance(snapshot[1], _NUMBERS + _TRUTHS) else snapshot


def _outline(snapshot: Any) -> Hashable:
    if isinstance(snapshot := _bare(snapshot), tuple | frozenset):
        return type(snapshot)(map(_outline, snapshot))
    return None if isinstance(snapshot, _NUMBERS + _TRUTHS) else snapshot


def _sets_differ(a: frozenset[Any], b: frozenset[Any]) -> Truth:
    """Any pairing will do, since the sets are equal if all its pairs are."""
    partners: dict[Hashable, list[Any]] = {}
    for each in b - a:
        partners.setdefault(_outline(each), []).append(each)
    found = [difference(x, y.pop()) if (y := partners.get(_outline(x))) else True for x in a - b]
    return len(a) != len(b) or either(*found)


def difference(a: Any, b: Any) -> Truth:
    """A condition on sizes, without which the two stand for the same value."""
    if len({a, b}) == 1:
        return False
    a, b = _bare(a), _bare(b)
    if isinstance(a, _TRUTHS) and isinstance(b, _TRUTHS):
        return either(both(a, negated(b)), both(b, negated(a)))
    if type(a) in _NUMBERS and type(b) in _NUMBERS:
        return a != b
    if isinstance(a, frozenset) and isinstance(b, frozenset):
        return _sets_differ(a, b)
    if isinstance(a, tuple) and isinstance(b, tuple) and len(a) == len(b):
        return either(*map(difference, a, b))
    return True
