"""Forms of a local rewrite that do not depend on the sizes of its tensors."""

from dataclasses import replace

from hlocheck.ir.conditions import all_of
from hlocheck.ir.node import (
    Attribute,
    Interpreter,
    Node,
    constant,
    make,
    walk,
)
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import PRED, SIGNED
from hlocheck.ops.table import OPS
from hlocheck.tensors.sizes import SIZE

_LARGEST_KEPT = 3


def as_elementwise(rule: Rule) -> Rule | None:
    """The rule of one element, if each variable is read in only one way. It then holds at any size."""
    ways: dict[Node, tuple[int, ...]] = {}
    todo = [(side, tuple(range(len(side.shape)))) for side in (rule.lhs, rule.rhs)]
    for node, axes in todo:
        if node in ways or 0 in node.shape:
            if ways.get(node) != axes:
                return None
            continue
        ways[node] = axes
        if node.op == "broadcast" and 1 not in node.operands[0].shape:
            todo.append((node.operands[0], tuple(axes[axis] for axis in node.attributes[1])))
        elif node.op in (*OPS, "var", "const"):
            todo += [(each, axes if each.shape else ()) for each in node.operands]
        else:
            return None
    scalars = _Scalars()
    repeated = tuple(each.label for each in rule.variables if len(ways[each]) < len(rule.lhs.shape))
    return replace(rule, lhs=scalars(rule.lhs), rhs=scalars(rule.rhs), broadcast=repeated)


class _Scalars(Interpreter[Node]):
    def interpret(self, node: Node, operands: list[Node]) -> Node:
        return (
            operands[0]
            if node.op == "broadcast"
            else make(node.op, node.type, tuple(operands), node.attributes)
        )


class _Symbols(Interpreter[Node]):
    def __init__(self) -> None:
        super().__init__()
        self.names: dict[int, str] = {}

    def _name(self, size: int) -> str | int:
        return self.names.setdefault(size, f"N{len(self.names) + 1}") if size > _LARGEST_KEPT else size

    def size(self, name: str | int) -> Attribute:
        return make(SIZE, SIGNED[64], attributes=(name,)) if isinstance(name, str) else name

    def interpret(self, node: Node, operands: list[Node]) -> Node:
        shape, attributes = tuple(map(self._name, node.shape)), node.attributes
        if node.op in ("broadcast", "iota"):
            attributes = tuple(map(self.size, shape)), attributes[1]
        return make(node.op, node.type, tuple(operands), attributes, shape if node.op == "var" else ())


def with_symbolic_sizes(rule: Rule) -> Rule | None:
    """For a rule of sums that are too long to write out. It can then be checked at small sizes."""
    if any(
        node.op not in (*OPS, "var", "const", "broadcast", "iota", "reduce")
        for node in walk(rule.lhs, rule.rhs)
    ):
        return None
    symbols = _Symbols()
    lhs, rhs = symbols(rule.lhs), symbols(rule.rhs)
    if not symbols.names:
        return None
    positive = [
        make("gt", PRED, (symbols.size(each), constant("0", SIGNED[64]))) for each in symbols.names.values()
    ]
    return replace(rule, lhs=lhs, rhs=rhs, when=all_of(positive))
