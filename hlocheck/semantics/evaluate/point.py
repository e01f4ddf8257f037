"""The IEEE and the ideal evaluator share this handling of integers, predicates and undetermined values."""

from typing import Any

from hlocheck.ir.node import Interpreter, Node
from hlocheck.ir.types import PRED
from hlocheck.ir.values import from_bits
from hlocheck.semantics.ops.instance import Inputs
from hlocheck.semantics.ops.table import OPS


class Undetermined(Exception):
    """The bits of a computed NaN were read, or an interval is too wide to decide something."""


# The value of a node that raised `Undetermined`. It does no harm in a branch that is not taken.
UNDETERMINED = object()
_INTEGER_OPS = {op.name: op.on_integers for op in OPS.values() if op.on_integers}


class PointEvaluator(Interpreter[Any]):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__()
        self.inputs = inputs

    def __call__(self, root: Node) -> Any:
        """Evaluates an expression, leaving out the branches that a `select` does not take."""
        meanings, stack, interpret = self.meanings, [root], self.interpret
        while stack:
            if (node := stack[-1]) in meanings:
                stack.pop()
                continue
            needed, operands, depth = node.operands, [], len(stack)
            if is_choice := node.op == "select":
                choice = meanings.get(needed[0], UNDETERMINED)
                needed = (needed[0 if choice is UNDETERMINED else 1 if choice else 2],)
            for each in needed:
                if each in meanings:
                    operands.append(meanings[each])
                else:
                    stack.append(each)
            if len(stack) == depth:
                meanings[stack.pop()] = operands[0] if is_choice else interpret(node, operands)
        return meanings[root]

    def interpret(self, node: Node, operands: list[Any]) -> Any:
        if node.op == "input_bits":
            return self.inputs[node.operands[0].label]
        for each in operands:
            if each is UNDETERMINED:
                deciding = {"and": 0, "or": 1}.get(node.op)
                return deciding if node.type is PRED and deciding in operands else UNDETERMINED
        if node.type.is_float or (operands and node.operands[0].type.is_float):
            try:
                return self.float_op(node, operands)
            except Undetermined:
                return UNDETERMINED
        if node.op == "var":
            return from_bits(node.type, self.inputs[node.label])
        if node.op == "const":
            return node.literal
        return node.type.wrap(_INTEGER_OPS[node.op](node.operands[0].type, *operands))

    def float_op(self, node: Node, operands: list[Any]) -> Any:
        """Evaluates an op that takes or gives a float."""
        raise NotImplementedError
