"""A proof that the sides are identical, for a rule that only compares, picks and negates.

Such a rule sees no more of n values than their signs, and the order of their sizes among its literals. So n
values between each two literals stand for all. The result of any other op counts as one more unknown value.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from hlocheck.ir.conditions import parts_of
from hlocheck.ir.node import Node, Rewriting, variables_of, walk
from hlocheck.ir.types import PRED, ElementType
from hlocheck.ir.values import Value, from_ordinal, ordinal, to_bits
from hlocheck.semantics.evaluate.arrays import ArrayEvaluator, Column
from hlocheck.semantics.evaluate.formats import Array, dtype_of, identical_arrays
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.evaluate.point import UNDETERMINED
from hlocheck.semantics.ops.expansions import before
from hlocheck.semantics.ops.instance import Inputs, Instance
from hlocheck.semantics.ops.table import FUNCTIONS
from hlocheck.semantics.ops.term import Term

METHOD = "trying each order of the values"

_MOST_POINTS = 1 << 19
_MOST_UNKNOWNS = 16
_MOST_NODES = 150
_RISING = frozenset(name for name, each in FUNCTIONS.items() if each.rises_everywhere)


def _sees_only_order(node: Node) -> bool:
    if node.op in ("and", "or", "xor", "not"):
        return node.type is PRED
    if node.op in ("neg", "abs"):
        return node.type.is_float  # an integer wraps
    return node.op in ("select", "lt", "eq", "is_nan", "is_inf", "is_negative")


def _rises(node: Node) -> bool:
    return node.op in _RISING and node.type.has_infinity  # otherwise an overflow is NaN


def _inside_selects(node: Node) -> Node:
    """Moves a rising function into the branches of its operand, where it may meet its like."""
    if not _rises(node):
        return node
    moved: dict[Node, Node] = {}
    for choice in walk(node.operands[0], skip=lambda each: each.op != "select"):
        if choice.type is node.type:
            condition, *branches = choice.operands
            results = (moved.get(each) or node.with_operands((each,)) for each in branches)
            moved[choice] = choice.with_operands((condition, *results))
    return moved.get(node.operands[0], node)


def _leaves(*roots: Node) -> list[Node]:
    """The nodes whose values the order of others does not give. A rising function's operand is read too."""
    inner = walk(*roots, skip=lambda node: not (_sees_only_order(node) or _rises(node)))
    reached = dict.fromkeys((*roots, *(operand for node in inner for operand in node.operands)))
    return [node for node in reached if not _sees_only_order(node)]


def _laws_of_rising(leaves: list[Node]) -> Iterator[Node]:
    """Correct rounding keeps the order of two results, or makes them equal."""
    rising = [(Term(node.operands[0]), Term(node)) for node in leaves if _rises(node)]
    for operand, result in rising:
        yield (~(operand.test("is_nan") ^ result.test("is_nan"))).node
    for (a, of_a), (b, of_b) in itertools.permutations(rising, 2):
        if of_a.node.op == of_b.node.op and a.type is b.type:
            yield (before(a, b) | ~before(of_a, of_b)).node


def _around(marks: set[int], low: int, high: int, count: int) -> list[int]:
    """The marks, and the first `count` whole numbers of each stretch that they leave from `low` to `high`."""
    starts = (low - 1, *marks)
    return sorted(marks | {at for start in starts for at in range(start + 1, min(start + count, high) + 1)})


@lru_cache(256)
def _stand_ins(type_: ElementType, literals: frozenset[Value], count: int) -> Array:
    """Values among which `count` unknowns can take every order, to each other and to the literals."""
    if type_ is PRED:
        return np.array([False, True])
    if type_.is_integer:
        numbers = _around(set(map(int, literals)), type_.min_integer, type_.max_integer, count)
        return np.array(numbers, dtype_of(type_))
    sizes = {0.0, *map(abs, literals), *[math.inf] * type_.has_infinity}
    places = _around({ordinal(type_, each) for each in sizes}, 1, ordinal(type_, type_.largest), count)
    values = [from_ordinal(type_, each) for each in places]
    return np.array([*values, *(-each for each in values), math.nan])


def _evaluator(values: dict[Node, Array]) -> ArrayEvaluator:
    evaluate = ArrayEvaluator({}, 1)
    evaluate.meanings |= {leaf: Column(each) for leaf, each in values.items()}
    return evaluate


def _every_order(leaves: list[Node], when: Node) -> ArrayEvaluator | None:
    """Returns an evaluator that has an axis for each unknown leaf, or None if they are too many."""
    closed, known = IeeeEvaluator({}), dict[Node, Array]()
    literals, unknowns = defaultdict[ElementType, set[Value]](set), list[Node]()
    for leaf in leaves:
        if variables_of(leaf) or (value := closed(leaf)) is UNDETERMINED:
            unknowns.append(leaf)
        else:
            literals[leaf.type] |= {value} if value == value else set()
            known[leaf] = np.array([value], np.float64 if leaf.type.is_float else dtype_of(leaf.type))
    counts = Counter(each.type for each in unknowns)
    axes = {x: _stand_ins(x.type, frozenset(literals[x.type]), counts[x.type]) for x in unknowns}
    for condition in parts_of("and", when):
        if len(read := [each for each in _leaves(condition) if each in axes]) == 1:
            axes[read[0]] = axes[read[0]][_evaluator(known | axes)(condition).values]
    if len(axes) > _MOST_UNKNOWNS or math.prod(map(len, axes.values())) > _MOST_POINTS:
        return None
    return _evaluator(known | dict(zip(axes, np.meshgrid(*axes.values(), sparse=True), strict=True)))


def proved_identical(instance: Instance) -> Inputs | None:
    """Returns None if there is no proof, and otherwise an input that is likely to meet `when:`."""
    roots = instance.lhs, instance.rhs, instance.when
    if (
        not instance.variables
        or instance.lhs.type is not instance.rhs.type
        or len(list(walk(*roots))) > _MOST_NODES
    ):
        return None
    lhs, rhs, when = map(Rewriting(_inside_selects), roots)
    if not (evaluate := _every_order(leaves := _leaves(lhs, rhs, when), when)):
        return None
    is_met = evaluate(when).values
    for law in _laws_of_rising(leaves):
        is_met = is_met & evaluate(law).values
    agree = identical_arrays(lhs.type, evaluate(lhs).values, evaluate(rhs).values)
    if not is_met.any() or (is_met & ~agree).any():
        return None
    inputs = {each.label: 0 for each in instance.variables}
    for each in (leaf for leaf in leaves if leaf.op == "var"):
        values, is_met = np.broadcast_arrays(evaluate(each).values, is_met)
        inputs[each.label] = to_bits(each.type, values.flat[is_met.argmax()].item())
    return inputs
