"""Models of `ShapeInference`, on which XLA's functions that make instructions rest."""

from functools import partial
from typing import Any

from hlocheck.cpp.concolic.machine.containers import Range, Vector, elements
from hlocheck.cpp.concolic.machine.registry import queries
from hlocheck.cpp.concolic.machine.values import Pointer, read
from hlocheck.cpp.concolic.models.builders import elementwise_shape, inferred, preferred
from hlocheck.cpp.concolic.models.instructions import Instruction
from hlocheck.cpp.concolic.models.shape_functions import tuple_element
from hlocheck.cpp.concolic.models.shapes import Shape


def _shapes(given: Any) -> list[Shape]:
    """An operand may be given as a shape, as an instruction, or as a list of either."""
    if isinstance(given, Range):
        return [shape for each in elements(given) for shape in _shapes(each)]
    if isinstance(given, Pointer):
        return [read(given.target())]
    return [given.actual.shape if isinstance(given, Instruction) else given]


def _of_a_tensor_op(name: str, opcode: str, parameters: str, *arguments: Any) -> Shape:
    """An `x` among the `parameters` is an operand or a list of them, and any other an attribute."""
    pairs = list(zip(parameters.split(), arguments, strict=True))
    shapes = [shape for what, each in pairs if what == "x" for shape in _shapes(each)]
    attributes = {what: each for what, each in pairs if what != "x"}
    if opcode == "concatenate":
        attributes["dimensions"] = Vector([attributes["dimensions"]])
    return inferred(name, opcode, shapes[0].type, shapes, attributes)


_TENSOR_OPS = {
    "InferTransposeShape": ("transpose", "x dimensions"),
    "InferReverseShape": ("reverse", "x dimensions"),
    "InferSliceShape": ("slice", "x slice_starts slice_limits slice_strides"),
    "InferPadShape": ("pad", "x x padding_config"),
    "InferConcatOpShape": ("concatenate", "x dimensions"),
    "InferReduceWindowShape": ("reduce-window", "x x window"),
    "InferDynamicSliceShape": ("dynamic-slice", "x x dynamic_slice_sizes"),
    "InferDynamicUpdateSliceShape": ("dynamic-update-slice", "x x x"),
}
queries("ShapeInference", {name: partial(_of_a_tensor_op, name, *each) for name, each in _TENSOR_OPS.items()})
queries(
    "ShapeInference",
    {
        "InferUnaryOpShape InferBinaryOpShape": lambda opcode, *xs: elementwise_shape(
            opcode, [shape for each in xs for shape in _shapes(each)]
        ).copy(),
        "InferGetTupleElementShape": lambda x, index: tuple_element(x, index).copy(),
        "InferStochasticConvertShape": lambda x, _, type_: x.with_type(type_),
        "InferDotOpShape": lambda a, b, numbers, type_, *_: inferred(
            "InferDotOpShape", "dot", preferred(type_) or a.type, (a, b), {"numbers": numbers}
        ),
    },
)
