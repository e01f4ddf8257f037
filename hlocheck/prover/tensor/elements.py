"""One element of a tensor, as a scalar expression in the elements of the inputs."""

import copy
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any, cast

from hlocheck.ir.node import Interpreter, Node, Shape, constant, make, variable, variables_of
from hlocheck.ir.types import PRED, ElementType
from hlocheck.prover.tensor.integers import IntegerReading
from hlocheck.prover.tensor.leaves import POSITION, Leaf, Loop, source_name
from hlocheck.prover.tensor.paths import Path, TooLarge
from hlocheck.prover.tensor.spans import Span, Uneven, stretches
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.evaluate.point import UNDETERMINED
from hlocheck.semantics.ops.complex import NotModelled, Splitting
from hlocheck.semantics.ops.instance import Inputs
from hlocheck.semantics.ops.lower import Lowering
from hlocheck.semantics.ops.term import Term, truth
from hlocheck.semantics.tensors.algebra import Polynomial, Quotient, Truth, atoms_of, greatest_of, least_of
from hlocheck.semantics.tensors.conventions import Convention, Conventions
from hlocheck.semantics.tensors.movement import flat_position
from hlocheck.semantics.tensors.op import REDUCERS, Item, Reducer, combined
from hlocheck.semantics.tensors.positions import Index, Ints, Position, count_of
from hlocheck.semantics.tensors.reductions import Reduce, ReduceWindow
from hlocheck.semantics.tensors.sizes import SIZE
from hlocheck.semantics.tensors.table import OPAQUE, tensor_op

_MOST_STEPS = 20_000
_LONGEST_LOOP = 512
_LONGEST_BESIDE_LOOPS = 4  # a reader that keeps loops still writes out so few terms
_LONGEST_AMONG_SPANS = 32

# Gives the bits of the parts of a leaf, or raises Uneven if its index has a span over which they differ.
Known = Callable[[Node, Leaf], Inputs]
# Gives the parts of the precondition that bear on some variables of a reader.
Tests = Callable[[Iterable[Node], "Elements"], list[Node]]


class Variation(Interpreter[frozenset[int]]):
    """The axes along which a tensor's elements may differ."""

    def __init__(self, of_variable: Callable[[Node], Iterable[int]] | None = None) -> None:
        """By default a variable differs along all its axes."""
        super().__init__()
        self.has_repeats = of_variable is not None
        self._of_variable = of_variable or (lambda node: range(len(node.shape)))

    def interpret(self, node: Node, operands: list[frozenset[int]]) -> frozenset[int]:
        axes: Iterable[int] = frozenset[int]().union(*operands)
        if op := tensor_op(node):
            axes = op.varying(node, operands)
        elif node.op in ("var", OPAQUE):
            axes = self._of_variable(node) if node.op == "var" else range(len(node.shape))
        return frozenset(axis for axis in axes if count_of([node.shape[axis]]) > 1)


@lru_cache(64)
def _in_core_ops(expression: Node) -> Node:
    return Lowering()(Splitting().parts(expression)[0])


def value_of(expression: Node, inputs: Inputs) -> Any:
    """Evaluates a real scalar expression, which may have complex steps."""
    return IeeeEvaluator(inputs)(_in_core_ops(expression))


class Elements:
    """A `Reader`. Opaque nodes and those in `cut` are read like inputs, which is right for a proof only.

    With `known`, run-time indices are evaluated and not left open. Otherwise each becomes a chain of
    `select`s, or with `selects` off a position on the path. With `keeps_loops`, a long fold becomes a
    variable of `loops`.
    """

    def __init__(
        self,
        path: Path,
        varying: Variation,
        cut: Collection[Node] = (),
        known: Known | None = None,
        selects: bool = True,
        conventions: Conventions | None = None,
        keeps_loops: bool = False,
        tests: Tests | None = None,
    ) -> None:
        self.conventions = conventions or Conventions()
        self.path, self.varying, self._cut, self._known = path, varying, cut, known
        self._selects, self._keeps_loops, self._tests = selects, keeps_loops, tests
        self.leaves: dict[Node, Leaf] = {}
        self.loops: dict[Node, Loop] = {}
        self.integers = IntegerReading(path, self.leaves)
        self.inputs: Inputs = {}
        self.reduced: set[tuple[Reducer, Node]] = set()  # the terms of the reductions
        self.initial_values: list[tuple[Reducer, Term]] = []
        self.has_doubled = False  # a sum of floats was not taken in index order
        self.has_spans = self.has_symbols = False  # in the index of some leaf
        self._elements: dict[object, Term] = {}
        self._by_source: dict[Node, tuple[Node, ...]] = {}
        self._numbers: list[tuple[Position, Term]] = []
        self._positional: set[Node] = set()  # the expressions whose variables are all positions
        self._steps = 0
        self._nesting = 1  # the product of the lengths of the folds that are under way

    def along(self, path: Path) -> "Elements":
        """Returns a reader for a path that goes on from this one's. What it reads is not added here."""
        reader = copy.copy(self)
        for name, value in vars(self).items():
            if isinstance(value, dict | list | set):
                setattr(reader, name, value.copy())
        reader.path, reader.integers = path, IntegerReading(path, reader.leaves)
        return reader

    def _step(self) -> None:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise TooLarge(f"an element takes over {_MOST_STEPS:,} steps")

    def _key(self, node: Node, index: Index) -> tuple[Node, Index]:
        axes = self.varying(node)
        return node, tuple(self.path.simplified(at) if axis in axes else 0 for axis, at in enumerate(index))

    def __call__(self, node: Node, index: Index) -> Term:
        """Returns one element of a node. A chain of elementwise ops is read without recursion."""
        stack = [root := self._key(node, index)]
        while stack:
            node, index = key = stack[-1]
            if key in self._elements:
                stack.pop()
                continue
            if node.op in ("var", OPAQUE) or node in self._cut:
                element = self._leaf(node, index)
            elif node.op == SIZE:
                element = self.number(cast(Polynomial, node.attributes[0]), node.type)
            elif op := tensor_op(node):
                if isinstance(op, Reduce | ReduceWindow):
                    self.initial_values.append((op.reducer, self(node.operands[-1], ())))
                element = self._named(op.element(self, node, index), node, index)
            else:
                operands = [self._key(each, index if each.shape else ()) for each in node.operands]
                if unread := [each for each in operands if each not in self._elements]:
                    stack += reversed(unread)
                    continue
                scalars = tuple(self._elements[each].node for each in operands)
                element = self._decided(make(node.op, node.type, scalars, node.attributes))
            self._step()
            self._elements[key] = element
        return self._elements[root]

    def _decided(self, node: Node) -> Term:
        """A test of positions is decided on the path, so that a mask made of an iota can match a pad."""
        if not self.path.facts:
            return Term(node)
        if node.op == "select" and node.operands[0].op == "const":
            return Term(node.operands[1 if node.operands[0].literal else 2])
        # An input that was read as the start of a slice is a position too.
        known = self._positional, self.integers.inputs
        if node.operands and all(x.op == "const" or x in known[0] or x in known[1] for x in node.operands):
            self._positional.add(node)
            if node.type is PRED:
                unknowns, condition = self.integers.unknowns, self.integers.truth(node)
                return truth(self.path.holds(condition)) if unknowns == self.integers.unknowns else Term(node)
        return Term(node)

    def _named(self, element: Term, node: Node, index: Index) -> Term:
        """Makes a new loop a leaf of the node that it computes, so that two reads of that element are one."""
        if element.node not in self.loops or element.node in self.leaves:
            return element
        self.loops.setdefault((leaf := self._leaf(node, index)).node, self.loops.pop(element.node))
        return leaf

    def _is_one_element(self, shape: Shape, a: Index, b: Index) -> bool:
        """After a reshape, it can be far easier to compare the flat positions than each axis."""
        if len(shape) > 1 and any(isinstance(each, Quotient) for each in atoms_of(*a, *b)):
            distance = flat_position(a, shape) - flat_position(b, shape)
            if not any(isinstance(each, Quotient) for each in atoms_of(distance)):
                return self.path.is_certain(distance == 0)
        return self.path.are_equal(a, b)

    def _leaf(self, source: Node, index: Index) -> Term:
        """Returns an element's variable. Two that may or may not be one get their own, a stronger claim."""
        if not source.type.family:
            raise NotModelled(f"the type {source.type} is not modelled")
        alike = self._by_source.setdefault(source, ())
        self.has_symbols |= any(isinstance(at, Polynomial) for at in index)
        for each in alike if self.has_symbols else ():
            if self._is_one_element(source.shape, index, self.leaves[each].index):
                return Term(each)
        # A colon stands for any position along an axis on which a large input repeats.
        repeats = {axis for axis, n in enumerate(source.shape) if count_of([n]) > 1} - self.varying(source)
        place = ", ".join(":" if axis in repeats else str(at) for axis, at in enumerate(index))
        if any(isinstance(at, Span) for at in index):
            place, self.has_spans = "...", True  # all spans of a tensor that are even have one value
        elif not all(isinstance(at, int) for at in index):
            place = f"?{len(alike)}"
        scalar, leaf = (
            variable(source_name(source) + f"[{place}]" * bool(index), source.type),
            Leaf(source, index),
        )
        if self._known:
            self.inputs |= self._known(scalar, leaf)
        self.leaves[scalar], self._by_source[source] = leaf, (*alike, scalar)
        return Term(scalar)

    def holds(self, comparison: Truth) -> bool:
        return comparison if isinstance(comparison, bool) else self.path.holds(comparison)

    def follows(self, convention: Convention) -> bool:
        return self.conventions.follows(convention)

    def _sum_of_atoms(self, position: Polynomial) -> Term:
        """Each atom is a variable, so that the scalar prover sees how two positions are related."""
        terms = []
        for monomial, count in position.terms:
            factors = [self._leaf(POSITION, (atom.value,)) for atom in monomial]
            factors += [Term(constant(str(POSITION.type.wrap(count)), POSITION.type))] * (
                count != 1 or not factors
            )
            terms.append(reduce(Term.__mul__, factors))
        return reduce(Term.__add__, terms)

    def number(self, position: Position, type_: ElementType) -> Term:
        if isinstance(position, Span):
            raise Uneven
        if isinstance(position := self.path.simplified(position), int):
            if type_.is_integer:
                return Term(constant(str(type_.wrap(position)), type_))
            return Term(constant(str(position), POSITION.type)).convert(type_)
        earlier = (term for at, term in self._numbers if self.path.are_equal((at,), (position,)))
        if not (whole := next(earlier, None)):
            self._numbers.append((position, whole := self._sum_of_atoms(position)))
        if type_ is PRED:
            return truth(self.holds(position != 0))
        self._positional.add((number := whole if type_ is whole.type else whole.convert(type_)).node)
        return number

    @property
    def computes_starts(self) -> bool:
        return bool(self._known) or self._keeps_loops

    def integer(self, start: Term) -> Position:
        variables = variables_of(start.node)
        if self._known or not variables:
            if (value := value_of(start.node, self.inputs)) is UNDETERMINED:
                raise NotModelled("an index depends on the bits of a computed NaN")
            return value
        if tests := self._tests:
            self._tests = None  # a test may itself have a run-time index
            for test in tests(variables, self):
                self.path.assume(self.integers.truth(test))
            self._tests = tests
        return self.integers.value(start.node)

    def at_clamped(self, start: Term, most: Position, element: Callable[[Position], Term]) -> Term:
        if self._known or not self._selects or not variables_of(start.node):
            return element(self.path.simplified(least_of(greatest_of(self.integer(start), 0), most)))
        most = min(cast(int, most), start.type.max_integer)
        *others, result = (element(at) for (at,) in self.indices((most + 1,)))
        for at, here in reversed(list(enumerate(others))):
            result = result if here == result else (start < at + 1).select(here, result)
        return result

    def _new_loop(self, loop: Loop) -> Term:
        scalar = variable(f"(loop {loop.output})", loop.start[loop.output].type)
        self.loops[scalar] = loop
        return Term(scalar)

    def _over_stretches(
        self, reducer: Reducer, start: Sequence[Term], extents: Ints, item: Item
    ) -> Sequence[Term]:
        def terms(at: Index) -> Sequence[Term] | None:
            self._step()
            return item(self, at)

        items = list[Sequence[Term]]()
        found = ((each, length) for each, length in stretches(extents, terms) if each is not None)
        for each, group in itertools.groupby(found, key=lambda pair: pair[0]):
            count = sum(length for _, length in group)
            if (
                reducer in REDUCERS
                and not (reducer == "mul" and each[0].type.is_complex)
                and count > _LONGEST_AMONG_SPANS
            ):
                items.append([self.repeat(str(reducer), each[0], count)])
            else:
                items += [each for _ in self.indices((1 if reducer == "set" else count,))]
        return self.fold(reducer, start, items)

    def over(self, reducer: Reducer, start: Sequence[Term], extents: Index, item: Item) -> Sequence[Term]:
        if any(isinstance(each, Span) for each in extents):
            raise Uneven
        count = count_of(extents := tuple(map(self.path.simplified, extents)))
        if self._keeps_loops and count > _LONGEST_BESIDE_LOOPS:
            return [self._new_loop(Loop(reducer, start, extents, item, at)) for at in range(len(start))]
        if self._known and count * self._nesting > _LONGEST_LOOP and count > _LONGEST_AMONG_SPANS:
            return self._over_stretches(reducer, start, cast(Ints, extents), item)
        items = (item(self, at) for at in self.indices(tuple(map(self._fixed, extents)) if count else (0,)))
        return self.fold(reducer, start, (each for each in items if each is not None))

    def _fixed(self, extent: Position) -> int:
        """Splits the path by the length of a fold that depends on a position, as that of a running sum
        does."""
        if isinstance(extent, int):
            return extent
        if self.path.is_possible(extent > _LONGEST_LOOP):
            raise TooLarge(f"an element combines over {_LONGEST_LOOP} others")
        return next(each for each in range(_LONGEST_LOOP + 1) if self.holds(extent <= each))

    def indices(self, shape: Shape) -> Iterator[Ints]:
        # Inputs that repeat make an inner loop the same each time, and it is then run once.
        outer, count = self._nesting, math.prod(shape)
        if (total := count if self.varying.has_repeats else outer * count) > _LONGEST_LOOP:
            raise TooLarge(f"an element combines {total:,} others or more")
        self._nesting = outer * count
        try:
            for index in itertools.product(*map(range, shape)) if count else ():
                self._step()
                yield index
        finally:
            self._nesting = outer

    def fold(
        self, reducer: Reducer, start: Sequence[Term], items: Iterable[Sequence[Term]]
    ) -> Sequence[Term]:
        state = start
        for item in items:
            state = combined(reducer, state, item)
            self.reduced.add((reducer, item[0].node))
        return state

    def repeat(self, reducer: str, item: Term, count: int) -> Term:
        self.has_doubled |= reducer in ("add", "mul") and item.type.part.is_float
        result = item
        for bit in f"{count:b}"[1:]:
            result = result.apply(reducer, result)
            result = result.apply(reducer, item) if bit == "1" else result
        return result
