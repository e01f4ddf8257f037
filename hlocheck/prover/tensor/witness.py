"""Builds the tensors for a counterexample of a scalar rule, and judges them from the start."""

import itertools
import math
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import Node
from hlocheck.ir.values import from_bits, to_bits
from hlocheck.language.printer import shape_text
from hlocheck.prover.scalar.classify import Difference, Other, classify
from hlocheck.prover.scalar.steps import describe
from hlocheck.prover.smt.indices import Model
from hlocheck.prover.tensor.arrays import (
    HIGHEST_RANK_WRITTEN,
    Cells,
    Tensors,
    bits_at,
    part_names,
    spell_number,
    spelled,
    tensor_of,
    varying_axes,
)
from hlocheck.prover.tensor.conditions import is_met
from hlocheck.prover.tensor.elements import Elements, Variation, value_of
from hlocheck.prover.tensor.examples import example_on
from hlocheck.prover.tensor.leaves import POSITION, Leaf
from hlocheck.prover.tensor.paths import Path, TooLarge, differ
from hlocheck.prover.tensor.problems import Framing, Problem
from hlocheck.results.records import Element, Finding, Values
from hlocheck.semantics.evaluate.point import UNDETERMINED
from hlocheck.semantics.ops.complex import PARTS, NotModelled, Splitting
from hlocheck.semantics.ops.instance import Inputs, Instance
from hlocheck.semantics.ops.table import FOLDS
from hlocheck.semantics.tensors.algebra import Truth
from hlocheck.semantics.tensors.cases import Case
from hlocheck.semantics.tensors.conventions import Convention, Conventions
from hlocheck.semantics.tensors.positions import Ints, Position

_instance = lru_cache(16)(Instance)  # most witnesses of a rule have the same expressions
_RESULT_IN_FULL = 64
_MOST_WISHES = 50
NOT_THE_IDENTITY = (
    "a reduction starts from a value other than its identity, which XLA may apply more than once"
)


@lru_cache(16)
def _parts(expression: Node) -> list[Node]:
    return Splitting().parts(expression)


def tensors_of(case: Case, leaves: dict[Node, Leaf], inputs: Inputs, is_uniform: bool = False) -> Tensors:
    cells: dict[str, Cells] = {each.label: {} for each in case.variables}
    for scalar, leaf in leaves.items():
        if leaf.source.op == "var" and any(name in inputs for name in part_names(scalar)):
            cells[leaf.source.label][leaf.fixed_index] = [inputs.get(name, 0) for name in part_names(scalar)]
    return {each.label: tensor_of(each, cells[each.label], is_uniform) for each in case.variables}


def wishes_for(elements: Elements, inputs: Inputs) -> list[Truth]:
    """Returns what the positions should be for a scalar counterexample to show: leaves that it tells apart
    are apart, and each index or position that it has a value for has that value."""
    pairs = itertools.combinations(elements.leaves.values(), 2)
    apart = itertools.islice(
        (differ(a.index, b.index) for a, b in pairs if a.source is b.source), _MOST_WISHES
    )
    values = _integers(elements).items()
    return [
        *apart,
        *(value == from_bits(x.type, inputs[x.label]) for x, value in values if x.label in inputs),
    ]


def _integers(elements: Elements) -> dict[Node, Position]:
    positions = {each: leaf.index[0] for each, leaf in elements.leaves.items() if leaf.source is POSITION}
    return elements.integers.inputs | positions


def placed_leaves(
    problem: Problem, inputs: Inputs, path: Path | None = None
) -> tuple[dict[Node, Leaf], Inputs, Ints, Model] | None:
    """Chooses actual positions, on the problem's path or on one that goes on from it.

    Returns the leaves there, the completed inputs, the element's index, and all that was chosen.
    """
    elements = problem.elements
    path = path or elements.path
    is_fixed = not (path.facts or elements.has_symbols or elements.integers.inputs)
    small = [at for at in problem.index if not isinstance(at, int)]
    if (model := Model({}) if is_fixed else example_on(path, wishes_for(elements, inputs), small)) is None:
        return None
    inputs = inputs | {
        x.label: to_bits(x.type, model.value(value)) for x, value in _integers(elements).items()
    }
    placed = {
        each: Leaf(leaf.source, tuple(map(model.value, leaf.index))) for each, leaf in elements.leaves.items()
    }
    return placed, inputs, tuple(map(model.value, problem.index)), model


def _spelled_inputs(case: Case, tensors: Tensors) -> dict[str, Values]:
    modelled = (each for each in case.variables if each.type.family)
    return {each.label: spelled(each.type, tensors[each.label], each.shape) for each in modelled}


def _bits(tensors: Tensors, scalar: Node, leaf: Leaf) -> Inputs:
    if leaf.source.op != "var":
        raise NotModelled(f"it depends on the result of `{leaf.source.label}`, which is not modelled")
    return dict(zip(part_names(scalar), bits_at(tensors[leaf.source.label], leaf.fixed_index), strict=True))


def _variation(tensors: Tensors) -> Variation:
    return Variation(lambda node: varying_axes(tensors[node.label]))


def meets_precondition(case: Case, tensors: Tensors, conventions: Conventions | None = None) -> bool:
    """Whether the tensors are known to meet the precondition of the case."""
    when, varying = case.strict_when or case.when, _variation(tensors)
    reader = partial(Elements, Path(), varying, known=partial(_bits, tensors), conventions=conventions)
    with suppress(TooLarge, NotModelled, RecursionError):
        return when is None or is_met(when, reader)
    return False


def shape_finding(case: Case, tensors: Tensors, type_name: str) -> Finding:
    lhs, rhs = (", ".join(map(shape_text, side)) or "ill-formed" for side in (case.lhs, case.rhs))
    return Finding(
        Kind.SHAPE, type_name, _spelled_inputs(case, tensors), lhs, rhs, sizes=case.sizes, remark=case.fault
    )


class Witness:
    """One real element of a case's results, at given inputs. Raises TooLarge or NotModelled."""

    def __init__(
        self, case: Case, tensors: Tensors, output: int, index: Ints, part: int, framing: Framing
    ) -> None:
        self._case, self._tensors, self._place = case, tensors, (output, index, part)
        self._framing = framing
        self._varying = _variation(tensors)
        self.elements = elements = self._reader()
        self._sides = case.lhs[output], case.rhs[output]
        lhs, rhs = (_parts(elements(each, index).node)[part] for each in self._sides)
        self.instance = _instance(framing.rule(*framing.unfolded(lhs, rhs), None), lhs.type)

    def plainer(self) -> "Witness":
        """Returns the witness with no values but those that its element reads, if that changes nothing."""
        if self.elements.has_spans or self.elements.has_doubled:
            return self
        tensors = tensors_of(self._case, self.elements.leaves, self.elements.inputs)
        plain = Witness(self._case, tensors, *self._place, self._framing)
        # Equal elements are read as one, so the others may have mattered too.
        return plain if plain.elements.inputs == self.elements.inputs else self

    def _reader(self, conventions: Conventions | None = None) -> Elements:
        conventions = conventions or Conventions(self._framing.conventions.departure)
        return Elements(Path(), self._varying, known=partial(_bits, self._tensors), conventions=conventions)

    def judge(self, ulps: int) -> Difference | Other:
        if not meets_precondition(self._case, self._tensors, self._framing.conventions):
            return Other.OUTSIDE
        return classify(self.instance, self.elements.inputs, ulps, agree=lambda _: False)

    def depends_on(self, convention: Convention) -> bool:
        """Whether the other reading of a convention gives another value for this element of a side."""
        index = self._place[1]
        with suppress(TooLarge, NotModelled):
            return convention in self.elements.conventions.consulted and any(
                self._number(side, index) != self._number(side, index, Conventions(convention))
                for side in self._sides
            )
        return True

    def _number(self, side: Node, index: Ints, conventions: Conventions | None = None) -> list[int]:
        elements = self._reader(conventions)
        values = [value_of(each, elements.inputs) for each in _parts(elements(side, index).node)]
        if UNDETERMINED in values:
            raise NotModelled("the bits of a computed NaN are open")
        return [to_bits(side.type.part, each) for each in values]

    def _result(self, side: Node, element: str) -> Values:
        """Spells all of a side's result if it is small, and otherwise the one element."""
        with suppress(TooLarge, NotModelled):
            if math.prod(side.shape) <= _RESULT_IN_FULL and len(side.shape) <= HIGHEST_RANK_WRITTEN:
                numbers = [self._number(side, index) for index in np.ndindex(side.shape)]
                return spelled(side.type, np.array(numbers, np.uint64).reshape(*side.shape, -1), side.shape)
        with suppress(NotModelled):
            return spell_number(side.type, self._number(side, self._place[1]))
        return element

    def _remark(self) -> str | None:
        for reducer, start in self.elements.initial_values:
            if isinstance(reducer, str):
                real, *imaginary = (value_of(each, self.elements.inputs) for each in _parts(start.node))
                if real is not UNDETERMINED and (
                    real != FOLDS[reducer].identity(start.type.part) or imaginary not in ([], [0])
                ):
                    return NOT_THE_IDENTITY
        return None

    def finding(self, kind: Kind, type_name: str, ulps: int) -> Finding:
        scalar = describe(self.instance, kind, self.elements.inputs, ulps)
        (output, index, part), lhs, rhs = self._place, str(scalar.lhs), str(scalar.rhs)
        type_, steps = self._sides[0].type, scalar.steps
        if self.elements.has_spans:  # the steps of a sum by stretches are not those of the rule
            ends = {each.side: each for each in steps}.values()
            steps = tuple(
                replace(each, expression="its long sums, in stretches of equal terms") for each in ends
            )
        return replace(
            scalar,
            steps=steps,
            type=type_name,
            inputs=_spelled_inputs(self._case, self._tensors),
            lhs=self._result(self._sides[0], lhs),
            rhs=self._result(self._sides[1], rhs),
            sizes=self._case.sizes,
            element=Element(
                output, index, PARTS[part] if type_.is_complex else None, type_.part.name, lhs, rhs
            ),
            remark=self._remark(),
        )
