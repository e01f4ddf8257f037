"""Models of the functions that make instructions.

A `Create…` checks nothing, and a `Make…Hlo` infers a shape.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hlocheck.cpp.concolic.graph.meaning import sizes_of
from hlocheck.cpp.concolic.graph.opcodes import ATTRIBUTES, ELEMENTWISE, kind_of
from hlocheck.cpp.concolic.machine.containers import Optional, Range, Vector, elements, numbers
from hlocheck.cpp.concolic.machine.operators import concrete, decided, equal, integer
from hlocheck.cpp.concolic.machine.registry import CLASSES, function, method, queries
from hlocheck.cpp.concolic.machine.types import INT64, Type, converted
from hlocheck.cpp.concolic.machine.values import NULLOPT, Lazy, Value, at, classified, forced
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.concolic.models import shape_functions
from hlocheck.cpp.concolic.models.element_types import is_of
from hlocheck.cpp.concolic.models.instructions import Computation, Instruction, made
from hlocheck.cpp.concolic.models.literals import UNKNOWN, Literal, type_name, uniform
from hlocheck.cpp.concolic.models.messages import Message, flattened
from hlocheck.cpp.concolic.models.shapes import Shape
from hlocheck.ir.types import TYPES, Family
from hlocheck.semantics.tensors.algebra import both, product
from hlocheck.semantics.tensors.shapes import ShapeError, equal_sizes, gathered

# These attributes count elements. Any other number names a dimension, and so must be known.
_AMOUNTS = """slice_starts slice_limits slice_strides edge_padding_low edge_padding_high interior_padding size
    stride padding_low padding_high window_dilation base_dilation dynamic_slice_sizes gather_slice_sizes
    feature_group_count batch_group_count exponent_bits mantissa_bits""".split()  # noqa: SIM905
NOT_NUMBERS = (
    "literal",
    "to_apply",
    "precision_config",
    "comparison_direction",
    "indices_are_sorted",
    "unique_indices",
)


def flat_numbers(opcode: str, attributes: dict[str, Any]) -> dict[str, Any]:
    """The attributes that are numbers or lists of them, as the meaning of an op takes them."""
    flat: dict[str, Any] = {}
    for name, value in ((x, y) for x, y in attributes.items() if x not in NOT_NUMBERS):
        flat |= (
            flattened(value)
            if isinstance(value, Message)
            else {name: tuple(value.values) if isinstance(value, Range) else value}
        )
    if opcode != "convolution":
        flat.pop("window_reversal", None)  # it changes only the order of a reduction
    for name, value in flat.items():
        convert = integer if name in _AMOUNTS else concrete
        flat[name] = tuple(map(convert, value)) if isinstance(value, tuple) else convert(value)
    return flat


def _ints(value: Any) -> Vector:
    return converted(Type("vector", (INT64,)), value)


def _several(value: Any) -> list[Instruction]:
    return elements(value) if isinstance(value, Range) else [value]


def _actual_shape(instruction: Instruction) -> Shape:
    if instruction is None:
        raise Crash("it follows a null pointer")
    return instruction.actual.shape


def _creator(opcode: str, parameters: str) -> Any:
    """`parameters` follow the shape. An `x` is an operand or a list of them, and any other an attribute."""

    def create(shape: Shape, *arguments: Any) -> Instruction:
        pairs = list(zip(parameters.split(), arguments, strict=True))
        attributes = {name: _ints(y) if isinstance(y, Range) else y for name, y in pairs if name != "x"}
        return made(
            opcode, shape, (each for name, y in pairs if name == "x" for each in _several(y)), **attributes
        )

    return create


_CREATORS = {
    "Broadcast": "x dimensions", "Reshape": "x", "Bitcast": "x", "Convert": "x", "BitcastConvert": "x",
    "Transpose": "x dimensions", "Reverse": "x dimensions", "Iota": "iota_dimension",
    "Slice": "x slice_starts slice_limits slice_strides", "Pad": "x x padding_config",
    "DynamicSlice": "x x dynamic_slice_sizes", "DynamicUpdateSlice": "x x x",
    "Compare": "x x comparison_direction", "Reduce": "x x dimensions to_apply",
    "ReduceWindow": "x x window to_apply", "Dot": "x x dot_dimension_numbers precision_config",
    "ReducePrecision": "x exponent_bits mantissa_bits",
    "Gather": "x x gather_dimension_numbers gather_slice_sizes indices_are_sorted",
    "Scatter": "x x x to_apply scatter_dimension_numbers indices_are_sorted unique_indices",
    "Convolve": "x x feature_group_count batch_group_count window "
    "convolution_dimension_numbers precision_config",
}  # fmt: skip
_OPCODES = {"Convolve": "convolution"} | {
    name: "".join(f"-{x.lower()}" if x.isupper() else x for x in name)[1:]
    for name in _CREATORS
    if name != "Convolve"
}
CREATE = {name: _creator(_OPCODES[name], parameters) for name, parameters in _CREATORS.items()}


def _of_arity(shape: Shape, opcode: Any, *operands: Instruction) -> Instruction:
    def fits(each: str) -> bool:
        is_plain = each in ELEMENTWISE and not ATTRIBUTES[each] and "convert" not in each
        return (is_plain and ELEMENTWISE[each].arity == len(operands)) or (
            each == "bitcast" and len(operands) == 1
        )

    world.require(
        classified(opcode, fits), f"it makes an op of {len(operands)} operands with an opcode that is none"
    )
    return made(opcode, shape, operands)


def _constant(literal: Literal) -> Instruction:
    return made("constant", literal.shape, literal=literal)


def _concatenate(shape: Shape, operands: Any, axis: Any) -> Instruction:
    return made("concatenate", shape, elements(operands), dimensions=Vector([integer(axis)], INT64))


def _tuple(operands: Any) -> Instruction:
    return made("tuple", Shape.tuple_of(map(_actual_shape, elements(operands))), elements(operands))


def _tuple_element(*arguments: Any) -> Instruction:
    operand, index = arguments[-2:]
    parts = _actual_shape(operand).parts or Vector()
    shape = arguments[0] if len(arguments) == 3 else at(parts.items, concrete(index))
    return made("get-tuple-element", shape, [operand], tuple_index=index)


def _map(shape: Shape, operands: Any, computation: Computation) -> Instruction:
    axes = Vector(range(len(shape.sizes)), INT64)
    return made("map", shape, elements(operands), dimensions=axes, to_apply=computation)


@dataclass(frozen=True)
class _Inlined(Value):
    """What inlining returns: a table by the callee's instructions, of which the call itself is none."""

    caller: Instruction


queries(_Inlined, {"[]": lambda x, key: None if key is x.caller else x.item(key)})


@function("CallInliner::Inline")
def _inline(call: Instruction) -> _Inlined:
    """A computation of an input takes scalars, so its body is a `map` of those."""
    if call.name or call.opcode != "call" or call.shape.parts:
        raise NotRead("only a new call of one result is inlined")
    operands = call.operands
    are_scalars = not any(each.sizes for each in (call.shape, *map(_actual_shape, operands.items)))
    world.require(are_scalars, "it calls a computation of scalars on a tensor")
    vars(call).update(vars(_map(call.shape, operands, call.attributes["to_apply"])))
    return _Inlined(call)


def _broadcast_sequence(shape: Shape, operand: Instruction, _: Value) -> Instruction:
    own, result = _actual_shape(operand), shape.with_type(_actual_shape(operand).type)
    world.require(
        len(own.sizes) in (0, len(shape.sizes)), "`CreateBroadcastSequence` gets shapes of two ranks"
    )
    kept = [axis for axis, size in enumerate(own.sizes) if world.holds(size == shape.sizes[axis])]
    ones = (size == 1 for axis, size in enumerate(own.sizes) if axis not in kept)
    world.require(both(*ones), "`CreateBroadcastSequence` gets sizes that do not fit")
    flat = (
        made("reshape", Shape.of(own.type, (own.sizes[each] for each in kept)), [operand])
        if own.sizes
        else operand
    )
    return CREATE["Broadcast"](result, flat, Vector(kept))


for _name, _create in {
    **CREATE,
    "Unary": _of_arity,
    "Binary": _of_arity,
    "Ternary": _of_arity,
    "Constant": _constant,
    "Concatenate": _concatenate,
    "Tuple": _tuple,
    "GetTupleElement": _tuple_element,
    "Map": _map,
    "Call": lambda shape, operands, computation: made(
        "call", shape, elements(operands), to_apply=computation
    ),
    "BroadcastSequence": _broadcast_sequence,
}.items():
    function(f"HloInstruction::Create{_name}")(_create)


def _clone(instruction: Instruction, shape: Shape, operands: Iterable[Instruction]) -> Instruction:
    original = instruction.actual
    names = classified(original.opcode, ATTRIBUTES.get)
    if names is None:
        raise NotRead("it clones an instruction whose opcode is not modelled")
    clone = made(original.opcode, shape, operands, **{each: original.attribute(each) for each in names})
    clone.ordered_as = original.ordered_as if "comparison_direction" in names else None
    return clone


method(Instruction, "CloneWithNewOperands")(lambda x, shape, operands: _clone(x, shape, elements(operands)))
method(Instruction, "CloneWithNewShape")(lambda x, shape: _clone(x, shape, x.actual.operands.items))
method(Instruction, "Clone")(lambda x: _clone(x, x.actual.shape, x.actual.operands.items))
method(Instruction, "AddInstruction")(lambda _, new, *__: new)
method(Computation, "CloneWithReplacements")(lambda x, *rest: Computation(rest[4], x.parameter_count))


def inferred(
    what: str, opcode: str, type_: Any, shapes: Sequence[Shape], attributes: dict[str, Any]
) -> Shape:
    try:
        with gathered() as needs:
            sizes = sizes_of(
                opcode, flat_numbers(opcode, attributes), (), [tuple(each.sizes) for each in shapes]
            )
    except ShapeError as error:
        raise Crash(f"`{what}` fails: {error}") from None
    world.require(both(*needs), f"`{what}` fails, since its operands and attributes do not fit")
    return Shape.of(type_, sizes)


def _inferring(name: str, new: Instruction, type_: Any = None) -> Instruction:
    shapes = list(map(_actual_shape, new.operands.items))
    world.require(bool(shapes), f"`Make{name}Hlo` gets no operand")
    new.shape = inferred(f"Make{name}Hlo", new.opcode, type_ or shapes[0].type, shapes, new.attributes)
    return new


def _maker(name: str) -> Any:
    count = len(_CREATORS[name].split())
    return lambda *arguments: _inferring(name, CREATE[name](Shape(), *arguments[:count]))


def _first_of_alike(what: str, shapes: Sequence[Shape]) -> Shape:
    fits = both(*(equal_sizes(shapes[0].sizes, each.sizes) for each in shapes[1:]))
    world.require(fits, f"`{what}` fails, since its operands differ in shape")
    return shapes[0]


def _alike(what: str, *operands: Instruction) -> Shape:
    return _first_of_alike(what, list(map(_actual_shape, operands)))


def elementwise_shape(opcode: Any, shapes: Sequence[Shape]) -> Shape:
    kind = classified(opcode, kind_of)
    shape = _first_of_alike("MakeBinaryHlo", shapes)
    if kind == "part" and is_of(Family.COMPLEX, shape.type):
        return shape.with_type(TYPES[forced(shape.type)].part.name)
    if kind == "complex":
        world.require(forced(shape.type) in ("f32", "f64"), "`MakeBinaryHlo` fails for this type")
        return shape.with_type(str(TYPES[forced(shape.type)].whole))
    return shape.with_type("pred") if kind in ("compare", "is-finite") else shape


def _elementwise(opcode: Any, *operands: Any) -> Instruction:
    given = [each for each in operands if isinstance(each, Instruction)]
    return _of_arity(elementwise_shape(opcode, list(map(_actual_shape, given))), opcode, *given)


def broadcast(operand: Instruction, axes: Any, shape: Any, *_: Any) -> Instruction:
    whole = shape if isinstance(shape, Shape) else shape_functions.made(_actual_shape(operand).type, shape)
    return CREATE["Broadcast"](whole, operand, axes)


def filled(shape: Shape, value: Any) -> Instruction:
    return broadcast(_constant(uniform(shape.type, value)), Vector(), shape)


@function("MakeScalarLike", is_template=True)
def _scalar_like(templates: list[Type], base: Instruction, value: Any) -> Instruction:
    shape, value = _actual_shape(base), converted(next(iter(templates), None), value)
    return filled(shape, value) if shape.sizes else _constant(uniform(shape.type, value))


@function("MakeR0ConstantHlo", is_template=True)
def _scalar(templates: list[Type], _: Any, value: Any) -> Instruction:
    if not templates and not (isinstance(value, int) and value in (0, 1)):
        raise NotRead("the type of `MakeR0ConstantHlo` is not written")
    return _constant(uniform(type_name(templates[0]) if templates else "s32", value))


def as_type(operand: Instruction, type_: Any, *_: Any) -> Instruction:
    shape = _actual_shape(operand)
    return (
        operand if decided(equal(shape.type, type_)) else made("convert", shape.with_type(type_), [operand])
    )


def scalar_computation(opcode: Any, type_: Any) -> Computation:
    shape = Shape.of(type_, ())
    return Computation(made(opcode, shape, (made("parameter", shape, parameter_number=x) for x in range(2))))


def _reduce(operand: Instruction, initial: Instruction, axes: Any, reducer: Any, *_: Any) -> Instruction:
    shape = _actual_shape(operand)
    computation = scalar_computation(reducer, shape.type) if isinstance(reducer, str | Lazy) else reducer
    return CREATE["Reduce"](shape.without(numbers(axes)), operand, initial, axes, computation)


def _reshape(shape: Any, operand: Instruction) -> Instruction:
    whole = shape if isinstance(shape, Shape) else shape_functions.made(_actual_shape(operand).type, shape)
    return made("reshape", whole, [operand])


def preferred(type_: Any) -> Any:
    return preferred(type_.cell.value) if isinstance(type_, Optional) else None if type_ is NULLOPT else type_


def _dot(lhs: Any, rhs: Any, numbers_: Message, precision: Message, type_: Any, *_: Any) -> Instruction:
    return _inferring("Dot", CREATE["Dot"](Shape(), lhs, rhs, numbers_, precision), preferred(type_))


def _convolve(*arguments: Any) -> Instruction:
    return _inferring("Convolve", CREATE["Convolve"](Shape(), *arguments[:7]), preferred(arguments[7]))


def _reduce_all(operands: Any, initials: Any, *rest: Any) -> Instruction:
    if not isinstance(operands, Range):
        return _reduce(operands, initials, *rest)
    if not elements(operands)[1:]:
        return _reduce(at(elements(operands), 0), at(elements(initials), 0), *rest)
    axes, computation = rest[:2]
    shape = Shape.tuple_of(_actual_shape(each).without(numbers(axes)) for each in elements(operands))
    return CREATE["Reduce"](shape, operands, initials, axes, computation)


def _dot_flops(lhs: Shape, result: Shape, numbers_: Message) -> Any:
    summed = (at(lhs.sizes, each) for each in flattened(numbers_)["lhs_contracting_dimensions"])
    return 2 * product(result.sizes) * product(summed)


class HloEvaluator(Value):
    """Its results are literals whose values are not known."""


CLASSES["HloEvaluator"] = HloEvaluator
method(HloEvaluator, "Evaluate")(lambda _, instruction: Literal(_actual_shape(instruction), UNKNOWN))
_MAKERS = {
    **{f"Make{each}Hlo": _maker(each) for each in ("Pad", "Slice", "Transpose", "Reverse", "DynamicSlice")},
    "MakeDynamicUpdateSliceHlo": _maker("DynamicUpdateSlice"),
    "MakeConcatHlo": lambda xs, axis, *_: _inferring("Concat", _concatenate(Shape(), xs, axis)),
    "MakeUnaryHlo MakeBinaryHlo": _elementwise,
    "MakeSelectHlo": lambda *x: made("select", _alike("MakeSelectHlo", x[1], x[2], x[0]), x[:3]),
    "MakeCompareHlo": lambda way, a, b, *_: CREATE["Compare"](
        _alike("MakeCompareHlo", a, b).with_type("pred"), a, b, way
    ),
    "MakeBroadcastHlo": broadcast,
    "MakeReshapeHlo": _reshape,
    "MakeConvertToHlo AsType": as_type,
    "MakeReducePrecisionHlo": lambda x, exponent, mantissa, *_: made(
        "reduce-precision", _actual_shape(x), [x], exponent_bits=exponent, mantissa_bits=mantissa
    ),
    "MakeReduceHlo": _reduce_all,
    "MakeConvolveHlo": _convolve,
    "MakeDotHlo": _dot,
    "BroadcastZeros": lambda _, *x: filled(shape_functions.made(*x) if x[1:] else x[0], 0),
    "BroadcastOnes": lambda _, *x: filled(shape_functions.made(*x) if x[1:] else x[0], 1),
    "MaybeMakeTuple": lambda xs: _tuple(xs) if elements(xs)[1:] else at(elements(xs), 0),
    "GetOrCreateScalarAddComputation": partial(scalar_computation, "add"),
    "SetupDerivedInstruction": lambda *_: None,
}
for _names, _make in _MAKERS.items():
    function(_names)(_make)
queries("HloCostAnalysis", {"GetDotFlops": _dot_flops})
