"""The instructions that act on each element, or only on how the elements are stored."""

from hlocheck.hlo.syntax import ArrayShape, Instruction
from hlocheck.hlo.tensor_ops import NoMeaning, Use, converted, transposed
from hlocheck.ir.node import Node
from hlocheck.ir.types import PRED, ElementType
from hlocheck.ops.complex import FORMULAS, TO_PART
from hlocheck.ops.table import Op, Signature
from hlocheck.tensors.op import require
from hlocheck.tensors.table import build


def elementwise(op: Op, use: Use) -> Node:
    operands, type_ = use.operands, use.type
    require(len(operands) == op.arity, f"it takes {op.arity} operands")
    given = operands[op.signature is Signature.SELECT].type
    if op.name == "bitcast_convert" and given.bits != type_.bits and PRED not in (given, type_):
        return use.build("reinterpret")
    if op.name == "convert":
        return converted(operands[0], type_)
    if (
        op.name not in FORMULAS
        if given.is_complex or (type_.is_complex and op.name != "complex")
        else given.family not in op.accepts
    ):
        raise NoMeaning
    if op.signature is Signature.CONVERT:
        if PRED in (given, type_):
            raise NoMeaning
        return use.build(op.name)
    if op.signature is Signature.TEST:
        widest = max((each.type for each in operands), key=lambda each: each.bits)
        return build(op.name, PRED, [converted(each, widest) for each in operands])
    if op.name == "complex" or (op.name in TO_PART and given.is_complex):
        require(given.whole, f"it does not take {given}")
        return build(op.name, given.part if given.is_complex else given.whole or given, operands)
    first = int(op.signature is Signature.SELECT)
    require(all(each.type is PRED for each in operands[:first]), "its condition is no pred")
    require(
        all(each.type is type_ or (each.type.is_float and type_.is_float) for each in operands[first:]),
        "the types differ",
    )
    alike = [*operands[:first], *(converted(each, type_) for each in operands[first:])]
    return build(op.name, type_, alike, [use.number(each) for each in op.attributes])


def bitcast(instruction: Instruction, x: Node, type_: ElementType) -> Node:
    """The same bytes, in another shape and layout."""
    source, target = instruction.operands[0].shape, instruction.shape
    if not isinstance(source, ArrayShape) or not isinstance(target, ArrayShape):
        raise NoMeaning
    if (
        source.is_tiled
        or target.is_tiled
        or x.type.bits != type_.bits
        or (x.type is not type_ and (x.type.is_complex or type_.is_complex))
    ):
        raise NoMeaning
    stored, wanted = (
        each.layout[::-1] if each.layout else tuple(range(len(each.sizes))) for each in (source, target)
    )
    flat = build("reshape", x.type, [transposed(x, stored)], [tuple(target.sizes[axis] for axis in wanted)])
    result = transposed(flat, tuple(map(wanted.index, range(len(wanted)))))
    return result if x.type is type_ else build("bitcast_convert", type_, [result])
