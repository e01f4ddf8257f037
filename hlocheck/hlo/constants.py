"""The literals of HLO."""

import math
import re
from fractions import Fraction

from hlocheck.hlo.tensor_ops import NoMeaning
from hlocheck.ir.node import Node, constant, rounded_constant
from hlocheck.ir.types import PRED, UNSIGNED, ElementType
from hlocheck.ir.values import round_to, to_bits
from hlocheck.ops.term import truth
from hlocheck.tensors.op import Ints, require
from hlocheck.tensors.table import build

_MOST_ELEMENTS = 20_000


def _float(type_: ElementType, text: str) -> Node:
    if match := re.fullmatch(r"(-?)nan(?:\((0x[0-9a-f]+)\))?", text):
        if not any(match.groups()):
            return rounded_constant(type_, math.nan)
        # XLA writes the payload, which is the significand.
        bits = to_bits(type_, math.inf) | int(match[2], 16) if match[2] else to_bits(type_, math.nan)
        pattern = constant(str(bits | bool(match[1]) << type_.bits - 1), UNSIGNED[type_.bits])
        return build("bitcast_convert", type_, [pattern])
    value = float(text)
    is_long = len(text) > 100 or not math.isfinite(value) or not value
    return rounded_constant(type_, round_to(type_, value if is_long else Fraction(text)))


def _real(type_: ElementType, text: str) -> Node:
    if type_ is PRED:
        return truth(bool(("false", "true", "0", "1").index(text) % 2)).node
    if type_.is_float:
        return _float(type_, text)
    value = int(text, 0 if "x" in text else 10)
    require(type_.min_integer <= value <= type_.max_integer, f"{text} does not fit {type_}")
    return constant(str(value), type_)


def literal(text: str, type_: ElementType, shape: Ints) -> Node:
    """Raises ValueError for a text that is no number, and NoMeaning for one that is left out or too long."""
    if "..." in text or math.prod(shape) > _MOST_ELEMENTS:
        raise NoMeaning
    words = re.findall(r"-?nan\(\w+\)|[^\s,(){}]+", text.lower())
    values = [_real(type_.part, each) for each in words]
    if type_.is_complex:
        values = [build("complex", type_, pair) for pair in zip(values[::2], values[1::2], strict=True)]
    require(
        len(values) == math.prod(shape), f"it has {len(values)} elements, and its shape {math.prod(shape)}"
    )
    if len(set(values)) > 1:
        return build("tensor", type_, values, [shape])
    value = values[0] if values else constant("0", type_)
    return build("broadcast", type_, [value], [shape]) if shape else value
