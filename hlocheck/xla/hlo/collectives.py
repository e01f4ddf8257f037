"""Reads a collective whose operand is one constant, which every replica therefore has."""

import re
from functools import cache

from hlocheck.ir.node import Node
from hlocheck.semantics.ops.term import Term
from hlocheck.semantics.tensors.op import combined
from hlocheck.semantics.tensors.table import build
from hlocheck.xla.hlo.tensor_ops import NoMeaning, Use, converted

COLLECTIVES = ("all-gather", "all-reduce", "reduce-scatter")


def _only_element(node: Node) -> Node:
    if node.op == "convert":
        return converted(_only_element(node.operands[0]), node.type)
    if node.op in ("broadcast", "reshape"):
        return _only_element(node.operands[0])
    if node.op != "const":
        raise NoMeaning
    return node


def _group_size(groups: str) -> int:
    """An empty list stands for all replicas, however many are run."""
    if spaced := re.fullmatch(r"\[\d+,(\d+)\]<=.*", groups):
        return int(spaced[1])
    sizes = {each.count(",") + 1 for each in re.findall(r"\{([\d,]+)\}", groups)}
    if len(sizes) != 1 or not groups.startswith("{{"):
        raise NoMeaning
    return sizes.pop()


def collective(opcode: str, use: Use) -> Node:
    # With a channel, a group may hold the partitions of its replicas too.
    if len(use.operands) != 1 or use.operands[0].type is not use.type or "channel_id" in use.attributes:
        raise NoMeaning
    value = _only_element(use.operands[0])
    if opcode != "all-gather":
        count = _group_size("".join(use.attributes.get("replica_groups", "").split()))
        one, reducer = Term(value), use.reducer([use.type])

        @cache
        def total(many: int) -> Term:
            return combined(reducer, [total(many // 2)], [total(many - many // 2)])[0] if many > 1 else one

        value = value if use.gaps else total(count).node
    return build("broadcast", use.type, [value], [use.shape]) if use.shape else value
