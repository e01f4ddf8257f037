"""Proves a rewrite of reductions at its real sizes, however large, by comparing the terms of its sides.

Each side becomes a linear combination of terms that cannot be expanded further. Every step preserves the
ideal result, NaN and infinities included, up to the sign of a zero. So multiples of opposite signs are kept
apart: `A - A` is not 0.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import cache

from hlocheck.commands.check.canonical import Canonical, View
from hlocheck.ir.kinds import Level
from hlocheck.ir.node import Node, Shape, constant, walk
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import PRED, ElementType
from hlocheck.results.policy import Policy, TypeResult
from hlocheck.results.records import Proof, Undecided
from hlocheck.semantics.ops.table import FOLDS
from hlocheck.semantics.ops.term import truth
from hlocheck.semantics.tensors.indexing import Scatter
from hlocheck.semantics.tensors.movement import Broadcast, Concatenate, Pad, Reshape, Reverse
from hlocheck.semantics.tensors.op import REDUCERS
from hlocheck.semantics.tensors.positions import Ints, others
from hlocheck.semantics.tensors.reductions import Reduce
from hlocheck.semantics.tensors.table import tensor_op

METHOD = "the sides having the same terms"
_MOST_NODES = 200

# This maps each term and sign to its coefficient.
_Terms = dict[tuple[View, int], Fraction]


def _identity(reducer: str, type_: ElementType) -> Node:
    identity = FOLDS[reducer].identity(type_)
    return truth(bool(identity)).node if type_ is PRED else constant(str(identity), type_)


def _finite(view: View) -> Fraction | None:
    """Returns the value of a finite real constant, and None for anything else."""
    value = view.node.literal if view.node.op == "const" and not view.node.type.is_complex else math.nan
    return Fraction(value) if math.isfinite(value) else None


def _joined(parts: Iterable[_Terms]) -> _Terms:
    total: _Terms = {}
    for key, count in (item for each in parts for item in each.items()):
        total[key] = total.get(key, 0) + count
    return total


def _scaled(terms: _Terms, factor: Fraction | int) -> _Terms:
    direction = (factor > 0) - (factor < 0)
    return _joined(
        {(view, sign * direction): count * factor * direction} for (view, sign), count in terms.items()
    )


def _groups(a: Shape, b: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """Pairs up the runs of axes that a reshape from `a` to `b` turns into each other."""
    ends = [list(itertools.accumulate(shape, int.__mul__)) for shape in (a, b)]
    for low, high in itertools.pairwise([1, *sorted(set(ends[0]) & set(ends[1]) - {1})]):
        first, second = (
            [axis for axis, end in enumerate(each) if low < end <= high and shape[axis] > 1]
            for shape, each in zip((a, b), ends, strict=True)
        )
        yield first, second


def _parts_along(node: Node, axis: int) -> list[Node]:
    """Returns the tensors that were concatenated along this axis to give the node."""

    def resized(part: Node, inner: int) -> Shape:
        return (*node.shape[:axis], part.shape[inner], *node.shape[axis + 1 :])

    match tensor_op(node):
        case Concatenate(dimension=dimension) if dimension == axis:
            return list(node.operands)
        case Broadcast(dimensions=axes) if axis in axes and node.operands[0].shape[axes.index(axis)] > 1:
            parts = _parts_along(node.operands[0], inner := axes.index(axis))
            return [Broadcast(resized(each, inner), axes).on(node.type, each) for each in parts]
        case Reshape():
            runs = _groups(node.operands[0].shape, node.shape)
            for inner in (old[0] for old, new in runs if new == [axis] and len(old) == 1):
                parts = _parts_along(node.operands[0], inner)
                return [Reshape(resized(each, inner)).on(node.type, each) for each in parts]
    return [node]


class _Expansion:
    """Expands a side into terms. The names here speak of sums, but the reducer may be any of `REDUCERS`."""

    def __init__(self, reducer: str, type_: ElementType) -> None:
        self._reducer, self._type, self._form = reducer, type_, Canonical({})
        self._identity, self._is_linear = _identity(reducer, type_), reducer == "add" and type_ is not PRED
        self._one = View(constant("1", type_), ())
        self._summed = cache(self._summed_afresh)

    def terms(self, side: Node) -> object:
        terms = self._over(self._form(side), (), side.shape)
        if FOLDS[self._reducer].is_idempotent:
            return terms.keys()
        if not self._is_linear:
            return terms
        # Integers and finite constants do cancel.
        cancels = {key for key in terms if self._type.is_integer or key[0] == self._one}
        net = _joined({(view, 1): sign * terms[view, sign]} for view, sign in cancels)
        if self._type.is_integer:
            net = {key: count % (1 << self._type.bits) for key, count in net.items()}
        return {key: terms[key] for key in terms.keys() - cancels} | {k: n for k, n in net.items() if n}

    def _over(self, view: View, axes: Ints, shape: Shape) -> _Terms:
        """Returns the terms of a tensor summed along `axes`. They keep the tensor's numbering of axes."""
        own = tuple(at for at, axis in enumerate(view.axes) if axis in axes)
        terms = {(term.moved(view.axes), sign): n for (term, sign), n in self._summed(view.node, own).items()}
        return _scaled(terms, math.prod(shape[axis] for axis in axes if axis not in view.axes))

    def _summed_afresh(self, node: Node, axes: Ints) -> _Terms:
        if node.op == "const":
            return self._constant(node)
        views, shape = list(map(View.of, node.operands)), node.shape
        if (factors := self._factors(node, views)) is not None:
            return _joined(_scaled(self._over(view, axes, shape), factor) for view, factor in factors)
        given = [each.shape for each in node.operands]
        match tensor_op(node):
            case Reduce(dimensions=dimensions, reducer=self._reducer):
                inner = self._over(views[0], (*axes, *dimensions), given[0])
                return _joined([inner, self._over(views[1], axes, shape)])
            case Reshape() if (terms := self._reshaped(views[0], given[0], shape, axes)) is not None:
                return terms
            case Concatenate(dimension=dimension) if dimension in axes:
                return _joined(map(self._over, views, itertools.repeat(axes), given))
            case Reverse(dimensions=dimensions) if set(dimensions) <= set(axes):
                return self._over(views[0], axes, shape)
            case Pad() as pad if self._only_adds_terms(pad, axes):
                counts = [math.prod(each[axis] for axis in axes) for each in (shape, given[0])]
                padding = [_scaled(self._over(views[1], (), ()), counts[0] - counts[1])]
                return _joined([self._over(views[0], axes, given[0]), *padding * (counts[0] > counts[1])])
            case Scatter(reducer=self._reducer, operand_batching_dims=()) as op if parts := self._split(
                op, node
            ):
                return _joined(self._over(self._form(each), axes, shape) for each in parts)
        kept = others(axes, len(shape))
        if all(shape[axis] == 1 for axis in axes):
            whole = Reshape(tuple(shape[axis] for axis in kept)).on(node.type, node)
        else:
            whole = Reduce(axes, self._reducer).on(node.type, node, self._identity)
        return {(self._form(whole).moved(kept), 1): Fraction(1)}

    def _split(self, op: Scatter, node: Node) -> list[Node]:
        """Returns tensors that a scatter is the sum of: its operand, and a scatter of each run of updates."""
        x, indices, updates = node.operands
        blank = View(self._identity, ()).at(x.shape)
        if x is not blank:
            return [x, op.on(node.type, blank, indices, updates)]
        for at, axis in enumerate(others(op.update_window_dims, len(updates.shape))):
            runs = _parts_along(indices, at), _parts_along(updates, axis)
            lengths = [each.shape[at] for each in runs[0]], [each.shape[axis] for each in runs[1]]
            if runs[0][1:] and lengths[0] == lengths[1]:
                return [op.on(node.type, blank, *each) for each in zip(*runs, strict=True)]
        return []

    def _constant(self, node: Node) -> _Terms:
        if self._is_linear and (value := _finite(View.of(node))) is not None:
            return _scaled({(self._one, 1): Fraction(1)}, value)
        return {} if node.literal == self._identity.literal else {(View.of(node), 1): Fraction(1)}

    def _factors(self, node: Node, views: list[View]) -> list[tuple[View, Fraction | int]] | None:
        """Returns the node as a linear combination of its operands, or None if it is not one."""
        if node.op == self._reducer:
            return [(each, 1) for each in views]
        match node.op if self._is_linear else None, views:
            case "neg", [a]:
                return [(a, -1)]
            case "sub", [a, b]:
                return [(a, 1), (b, -1)]
            case "mul", [a, b] if (factor := _finite(b)) is not None:
                return [(a, factor)]
            case "mul", [a, b] if (factor := _finite(a)) is not None:
                return [(b, factor)]
            case "div", [a, b] if self._type.is_float and (factor := _finite(b)):
                return [(a, 1 / factor)]
        return None

    def _only_adds_terms(self, pad: Pad, axes: Ints) -> bool:
        edges = enumerate(pad.amounts)
        return all(min(each) >= 0 and (axis in axes or not any(each)) for axis, each in edges)

    def _reshaped(self, view: View, given: Shape, shape: Shape, axes: Ints) -> _Terms | None:
        """Returns the terms of a sum over a reshape, or None if a run of axes is only partly summed."""
        groups = list(_groups(given, shape))
        if any(len({axis in axes for axis in new}) > 1 for _, new in groups):
            return None
        old_kept = [axis for old, new in groups if new[0] not in axes for axis in old]
        new_kept = [axis for _, new in groups if new[0] not in axes for axis in new]

        def reshaped(term: View) -> View:
            places = {axis: at for at, axis in enumerate(old_kept)}
            source = term.moved(places).at(tuple(given[axis] for axis in old_kept))
            sizes = tuple(shape[axis] for axis in new_kept)
            return self._form(Reshape(sizes).on(source.type, source)).moved(new_kept)

        terms = self._over(view, tuple(others(old_kept, len(given))), given)
        return _joined({(reshaped(term), sign): count} for (term, sign), count in terms.items())


def _reducer_that_agrees(lhs: Node, rhs: Node) -> str | None:
    nodes, type_ = list(walk(lhs, rhs)), lhs.type
    if len(nodes) > _MOST_NODES or any(0 in each.shape for each in nodes):
        return None
    # With a bitcast, the ideal results are the IEEE ones.
    if type_.part.is_float and any(each.op in ("bitcast_convert", "reinterpret") for each in nodes):
        return None
    ops = (tensor_op(each) for each in nodes if each.type is type_)
    used = {each.reducer for each in ops if isinstance(each, Reduce | Scatter)}
    # A complex product is not associative at infinities, and not every float type has them.
    fit = ("add",) if type_.is_complex or (type_.is_float and not type_.has_infinity) else REDUCERS
    for reducer in (each for each in fit if each in used):
        expansion = _Expansion(reducer, type_)
        if expansion.terms(lhs) == expansion.terms(rhs):
            return reducer
    return None


def compare_terms(rule: Rule, policy: Policy) -> TypeResult | None:
    """Returns the proofs that follow if both sides have the same terms, and None otherwise."""
    is_comparable = (rule.lhs.type, rule.lhs.shape) == (rule.rhs.type, rule.rhs.shape)
    if not is_comparable or not (reducer := _reducer_that_agrees(rule.lhs, rule.rhs)):
        return None
    may_round = rule.lhs.type.part.is_float and reducer in ("add", "mul")
    return proved_up_to_rounding(rule, policy, METHOD, may_round)


def proved_up_to_rounding(rule: Rule, policy: Policy, method: str, may_round: bool) -> TypeResult:
    name = rule.types[0].name
    left_open = [each for each in policy.goals if may_round and each.kind.default_level is not Level.ERROR]
    return TypeResult(
        name,
        proofs=tuple(Proof(str(each), name, method) for each in policy.goals if each not in left_open),
        undecided=tuple(Undecided(str(each), name, "not found", policy.level(each)) for each in left_open),
        is_met=True,
    )
