"""Evaluates one element of a tensor expression at NumPy arrays, with no compiler involved."""

from collections.abc import Mapping

import ml_dtypes  # noqa: F401 (NumPy knows the narrow types by name only once this is loaded)
import numpy as np

from hlocheck.ir.node import Node
from hlocheck.prover.tensor.arrays import part_names
from hlocheck.prover.tensor.elements import Elements, Variation, value_of
from hlocheck.prover.tensor.leaves import Leaf
from hlocheck.prover.tensor.paths import Path, TooLarge
from hlocheck.semantics.evaluate.formats import Array
from hlocheck.semantics.evaluate.point import UNDETERMINED
from hlocheck.semantics.ops.complex import NotModelled, Splitting
from hlocheck.semantics.ops.instance import Inputs
from hlocheck.semantics.tensors.conventions import Conventions
from hlocheck.semantics.tensors.positions import Ints


class NoValue(Exception):
    """The element is not modelled, is too large to evaluate, or has a value that XLA leaves open."""


def element_of(node: Node, arrays: Mapping[str, Array], index: Ints) -> tuple[Array, list[Array]]:
    """Returns the element, and those of the `arrays` that it was computed from. Raises NoValue."""
    read = list[Array]()

    def bits(scalar: Node, leaf: Leaf) -> Inputs:
        if leaf.source.label not in arrays or not all(isinstance(each, int) for each in leaf.index):
            raise NoValue
        read.append((number := np.array([arrays[leaf.source.label][leaf.index]], scalar.type.numpy_name))[0])
        parts = number.view(f"uint{max(scalar.type.part.bits, 8)}").tolist()
        return dict(zip(part_names(scalar), parts, strict=True))

    def under(conventions: Conventions) -> list[object]:
        read.clear()
        elements = Elements(Path(), Variation(), known=bits, conventions=conventions)
        return [value_of(each, elements.inputs) for each in Splitting().parts(elements(node, index).node)]

    try:
        parts = under(conventions := Conventions())
        is_open = any(repr(under(Conventions(each))) != repr(parts) for each in conventions.consulted)
    except (TooLarge, NotModelled, RecursionError):
        raise NoValue from None
    if is_open or any(each is UNDETERMINED for each in parts):
        raise NoValue
    return np.array(complex(*parts) if node.type.is_complex else parts[0], node.type.numpy_name)[()], read  # type: ignore[call-overload]
