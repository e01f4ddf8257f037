"""Whether each term of a rule makes sense at one of the rule's types."""

from fractions import Fraction

from hlocheck.dsl.infer import Inference, Typed
from hlocheck.errors import InputError
from hlocheck.ir.types import F64, OWN, PRED, UNSIGNED, ElementType, Family
from hlocheck.ir.values import literal_value
from hlocheck.ops.table import OPS, Signature

_NAMES = {
    Family.FLOAT: "floats",
    Family.INTEGER: "integers",
    Family.NUMBER: "numbers",
    Family.BITWISE: "integers and `pred`",
}
_TYPES_LINES = {
    Family.FLOAT: "float",
    Family.INTEGER: "int",
    Family.NUMBER: "float int",
    Family.BITWISE: "int pred",
}


def check_types(inference: Inference, own: ElementType, pred_is_named: bool) -> None:
    def type_of(term: Typed) -> ElementType:
        return own if term.slot.type is OWN else term.slot.type

    for required, term in inference.own_type_must_be:
        if required is not own:
            raise InputError(f"{required} meets {own} here", "write a `convert`", term.place)
    for term in inference.terms:
        types = [type_of(each) for each in (term, *term.operands)]
        if any(type_.family is Family.COMPLEX for type_ in types):
            continue
        if term.op == "const":
            _check_literal(term, types[0])
        elif term.op != "var":
            _check_op(term, types[0], types[1:], pred_is_named)


def _check_op(term: Typed, result: ElementType, operands: list[ElementType], pred_is_named: bool) -> None:
    op = OPS[term.op]
    name = op.symbol or op.name
    given = operands[op.signature is Signature.SELECT]
    if term.syntax.text == "^" and not given.is_float:
        raise InputError(f"`^` is ambiguous on {given}", "write `pow(A, B)` or `xor(A, B)`", term.place)
    # HLO adds and multiplies predicates, but unless `types:` names them that is a slip.
    accepts = Family.NUMBER if op.name in ("add", "mul") and not pred_is_named else op.accepts
    if given.family not in accepts:
        if term.operands[0].slot.type is OWN:
            hint = f"give the rule other types, such as `types: {_TYPES_LINES[accepts]}`, or use --type"
        else:
            hint = f"`vars:` or another use makes this {given}; check that, or write a `convert`"
        raise InputError(f"`{name}` is for {_NAMES[accepts]}, not {given}", hint, term.place)
    if op.name == "bitcast_convert" and given.bits != result.bits:
        message = f"{given} and {result} differ in width"
        raise InputError(message, "an elementwise bitcast keeps the width", term.place)
    if op.name == "stochastic_convert" and (operands[1] is not UNSIGNED[given.bits] or not result.is_signed):
        message = f"`{name}` takes {given} and {UNSIGNED[given.bits]}, and gives a signed integer"
        raise InputError(message, f"declare `vars: R: {UNSIGNED[given.bits]}`", term.place)


def _check_literal(term: Typed, type_: ElementType) -> None:
    text = term.syntax.text
    if text in ("true", "false"):
        return
    if type_.is_float:
        if text.endswith("inf") and not type_.has_infinity:
            raise InputError(
                f"{type_} has no infinity", f"its largest number is {type_.largest:g}", term.place
            )
        return
    exact = literal_value(F64, text)
    if exact != 0 and not (isinstance(exact, Fraction) and exact.denominator == 1):
        raise InputError(
            f"`{text}` is no value of {type_}", "write a whole number, or use a float type", term.place
        )
    # A negative literal wraps in an unsigned type, and a hexadecimal one gives the bits of a signed type.
    lowest = 0 if type_ is PRED else -(1 << type_.bits - 1)
    highest = (1 << type_.bits) - 1 if "x" in text else type_.max_integer
    if not lowest <= exact <= highest:
        hint = f"it holds {type_.min_integer} to {type_.max_integer}; name wider `types:`"
        raise InputError(f"`{text}` does not fit {type_}", hint, term.place)
