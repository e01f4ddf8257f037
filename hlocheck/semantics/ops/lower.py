"""Lowers the language's ops to the core ops, which are all that the evaluators and solvers implement."""

from hlocheck.ir.node import Interpreter, Node, make
from hlocheck.semantics.ops.op import Signature, Trait
from hlocheck.semantics.ops.table import OPS, ops_with
from hlocheck.semantics.ops.term import Term

_COMMUTATIVE = ops_with(Trait.COMMUTATIVE)
_ROUNDING = OPS.keys() - ops_with(Trait.EXACT)


def rounds(node: Node) -> bool:
    """Tells whether a core op may have to round its exact result to fit its type."""
    if not node.type.is_float or node.op not in _ROUNDING:
        return False
    if node.op != "convert":
        return True
    source = node.operands[0].type
    return not node.type.holds_all_of(source) if source.is_float else source.bits > node.type.precision


def expand(node: Node) -> Node | None:
    """Expands one op into others. Returns None for a core op."""
    op = OPS.get(node.op)
    if op is None or op.expand is None:
        return None
    target = (node.type,) if op.signature is Signature.CONVERT else ()
    term = op.expand(*map(Term, node.operands), *node.attributes, *target)
    return term.node if term else None


class Lowering(Interpreter[Node]):
    """Lowers an expression, and sorts commutative operands so that `A + B` and `B + A` are one node."""

    def __init__(self) -> None:
        super().__init__()
        self._ranks: dict[Node, int] = {}

    def interpret(self, node: Node, operands: list[Node]) -> Node:
        if expansion := expand(node):
            return self(expansion)
        if node.op in _COMMUTATIVE:
            operands.sort(key=self._ranks.__getitem__)
        # `A - B` and `A + -B` have one core, but their NaNs may differ in sign: keep those bits apart.
        attributes = (len(self.meanings),) if node.op == "computed_bits" else node.attributes
        core = make(node.op, node.type, tuple(operands), attributes, node.shape)
        self._ranks.setdefault(core, len(self._ranks))
        return core
