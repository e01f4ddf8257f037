"""Making instructions."""

from dataclasses import replace

from hlocheck.extractor.hlo import ARITY
from hlocheck.extractor.library.registry import Call, models
from hlocheck.extractor.symbolic import queries
from hlocheck.extractor.symbolic.arithmetic import Numeric, number_term, term_of
from hlocheck.extractor.symbolic.logic import Formula
from hlocheck.extractor.symbolic.machine import spelled_out
from hlocheck.extractor.symbolic.values import (
    Built,
    DimensionsOf,
    Given,
    Instruction,
    Literal,
    OpcodeOf,
    Shape,
    Special,
    Symbol,
    Type,
    Value,
    unknown_from,
)
from hlocheck.ir.types import PRED

Opcode = Symbol | OpcodeOf


def _op(opcode: Opcode) -> str | OpcodeOf:
    return opcode.name if isinstance(opcode, Symbol) else opcode


@models(".AddInstruction")
def _add_instruction(_: Call, _owner: Value, instruction: Value, *_metadata: Value) -> Value:
    return instruction


@models("CreateUnary CreateBinary CreateTernary")
def _create(_: Call, shape: Shape, opcode: Opcode, *operands: Instruction) -> Value:
    is_elementwise = isinstance(opcode, OpcodeOf) or ARITY.get(opcode.name) == len(operands)
    return Built(_op(opcode), operands, shape) if is_elementwise else None


@models("MakeUnaryHlo")
def _make_unary(call: Call, opcode: Opcode, operand: Instruction, *_metadata: Value) -> Value:
    is_test = opcode == Symbol("opcode", "is_finite")
    return _create(call, replace(operand.shape, type=PRED) if is_test else operand.shape, opcode, operand)


@models("MakeBinaryHlo")
def _make_binary(call: Call, opcode: Opcode, a: Instruction, b: Instruction, *_metadata: Value) -> Value:
    return _create(call, a.shape, opcode, a, b)


@models("MakeSelectHlo")
def _make_select(_: Call, test: Instruction, a: Instruction, b: Instruction, *_metadata: Value) -> Value:
    return Built("select", (test, a, b), a.shape)


@models("CreateCompare")
def _create_compare(
    _: Call,
    shape: Shape,
    a: Instruction,
    b: Instruction,
    direction: Symbol,
    kind: Symbol | Special = Special.NULL,
) -> Value:
    is_total = isinstance(kind, Symbol) and "total" in kind.name
    return Built("compare", (a, b), shape, (("direction", direction.name), *[("order", "total")] * is_total))


@models("MakeCompareHlo")
def _make_compare(call: Call, direction: Symbol, a: Instruction, b: Instruction, *_metadata: Value) -> Value:
    return _create_compare(call, replace(a.shape, type=PRED), a, b, direction)


@models("CreateConvert CreateBitcastConvert")
def _create_convert(call: Call, shape: Shape, operand: Instruction) -> Value:
    return Built("bitcast_convert" if "Bitcast" in call.name else "convert", (operand,), shape)


@models("MakeConvertToHlo MakeBitcastConvertToHlo")
def _make_convert(call: Call, operand: Instruction, type_: Type, *_metadata: Value) -> Value:
    return _create_convert(call, replace(operand.shape, type=type_), operand)


@models("CreateReducePrecision")
def _create_reduce_precision(
    _: Call, shape: Shape, operand: Instruction, exponent: int, mantissa: int
) -> Value:
    return Built(
        "reduce_precision", (operand,), shape, (("exponent_bits", exponent), ("mantissa_bits", mantissa))
    )


@models("MakeReducePrecisionHlo")
def _make_reduce_precision(
    call: Call, operand: Instruction, exponent: int, mantissa: int, *_metadata: Value
) -> Value:
    return _create_reduce_precision(call, operand.shape, operand, exponent, mantissa)


@models("CreateBroadcast")
def _create_broadcast(_: Call, shape: Shape, operand: Instruction, dimensions: Value) -> Value:
    if dimensions != () and not isinstance(dimensions, DimensionsOf):
        return None
    return Built("broadcast", (operand,), shape, (dimensions,))


@models("MakeBroadcastHlo")
def _make_broadcast(
    call: Call, operand: Instruction, dimensions: Value, to: Value, *_metadata: Value
) -> Value:
    shape = Shape(operand.shape.type, to.like if isinstance(to, Shape) else None)
    return _create_broadcast(call, shape, operand, dimensions)


@models("CreateConstant CreateConstantWithLayoutUpdated")
def _create_constant(_: Call, literal: Literal) -> Built:
    return Built("constant", (literal.term,), literal.term.shape)


@models(".CreateConstantWithLayoutUpdated")
def _create_constant_for(call: Call, _simplifier: Value, literal: Literal) -> Value:
    return _create_constant(call, literal)


def _filled(shape: Shape, scalar: Instruction) -> Built:
    return Built("broadcast", (Built("constant", (scalar,), Shape(shape.type)),), shape, ((),))


@models("MakeScalarLike")
def _make_scalar_like(call: Call, like: Instruction, value: Numeric | Formula) -> Value:
    return call.machine.each(
        lambda one: _filled(like.shape, term_of(one, like.shape.type)), spelled_out(value)
    )


@models("MakeScalarLikeFromLiteral")
def _make_scalar_like_from(_: Call, like: Instruction, literal: Literal) -> Value:
    return _filled(like.shape, literal.term)


@models("BroadcastZeros BroadcastOnes")
def _broadcast_number(call: Call, _computation: Value, like: Shape | Type, *_dimensions: Value) -> Value:
    shape = like if isinstance(like, Shape) else Shape(like, None)
    return _filled(shape, number_term(int("Ones" in call.name), shape.type))


def clone(original: Instruction, shape: Shape, operands: tuple[Value, ...]) -> Value:
    instructions = tuple(each for each in operands if isinstance(each, Instruction))
    if len(instructions) < len(operands):
        return unknown_from("an operand that is no instruction", *operands)
    attributes = original.attributes if isinstance(original, Built) else ()
    return Built(_op(queries.opcode_of(original)), instructions, shape, attributes)


@models(".CloneWithNewOperands")
def _clone_with(call: Call, original: Instruction, shape: Shape, operands: tuple) -> Value:  # type: ignore[type-arg]
    return call.machine.each(lambda *each: clone(original, shape, each), *operands)


@models(".Clone")
def _clone(_: Call, original: Given) -> Value:
    return original
