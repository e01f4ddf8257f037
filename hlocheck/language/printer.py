"""The canonical ASCII spelling of expressions and rules. It parses back to the same rule."""

from hlocheck.ir.node import Attribute, Interpreter, Node
from hlocheck.ir.rule import BACKENDS, Rule
from hlocheck.ir.types import OWN
from hlocheck.semantics.ops.op import Binding, Signature
from hlocheck.semantics.ops.table import OPS
from hlocheck.semantics.tensors.op import Body
from hlocheck.semantics.tensors.sizes import EACH
from hlocheck.semantics.tensors.table import OPAQUE, TENSOR_OPS, part_number

_Text = tuple[str, int]


def _at_least(binding: int, operand: _Text) -> str:
    return operand[0] if operand[1] >= binding else f"({operand[0]})"


class Printer(Interpreter[_Text]):
    """Gives the text and the precedence of each node. A shared node is written out at each use, so `longest`
    can truncate the text of a large graph."""

    def __init__(self, longest: int | None = None) -> None:
        super().__init__()
        self._longest = longest

    def interpret(self, node: Node, operands: list[_Text]) -> _Text:
        text, binding = (
            self._tensor_op(node, operands) if node.op in TENSOR_OPS else self._text(node, operands)
        )
        return (
            text[: self._longest] + "..." if self._longest and len(text) > self._longest else text
        ), binding

    def attribute(self, attribute: Attribute) -> str:
        if isinstance(attribute, Body):
            return self.attribute(attribute.results)
        if isinstance(attribute, tuple):
            return f"[{', '.join(map(self.attribute, attribute))}]"
        return self(attribute)[0] if isinstance(attribute, Node) else str(attribute)

    def _tensor_op(self, node: Node, operands: list[_Text]) -> _Text:
        op = TENSOR_OPS[node.op]
        given = op.shortest(node.attributes)
        arguments = [*(text for text, _ in operands), *map(self.attribute, given)]
        return f"{op.name}({', '.join(arguments + [node.type.name] * (op.result == 'given'))})", Binding.ATOM

    def _text(self, node: Node, operands: list[_Text]) -> _Text:
        if node.op == OPAQUE:
            if (number := part_number(node)) is not None:
                return f"{operands[0][0]}[{number}]", Binding.ATOM
            return f"{node.label}({', '.join(text for text, _ in operands)})", Binding.ATOM
        if node.op == EACH:
            return f"{operands[0][0]}...", Binding.OR
        if not node.operands:
            return node.label, Binding.SIGN if node.label.startswith("-") else Binding.ATOM
        op = OPS[node.op]
        if op.name == "not":
            return f"not {_at_least(Binding.SUM, operands[0])}", Binding.NOT
        # `-1` is a literal, so the negation of a literal is written as a call.
        if op.name == "neg" and node.operands[0].op != "const":
            return f"-{_at_least(Binding.ATOM, operands[0])}", Binding.SIGN
        if op.symbol and op.arity == 2:
            binding = op.binding
            left = _at_least(binding + (binding == Binding.COMPARISON), operands[0])
            return f"{left} {op.symbol} {_at_least(binding + 1, operands[1])}", binding
        target = [node.type.name] if op.signature is Signature.CONVERT else []
        arguments = [*(text for text, _ in operands), *map(str, node.attributes), *target]
        return f"{op.name}({', '.join(arguments)})", Binding.ATOM


def print_expression(node: Node) -> str:
    return Printer()(node)[0]


def print_rewrite(rule: Rule, longest: int | None = None) -> str:
    return " => ".join(Printer(longest)(side)[0] for side in (rule.lhs, rule.rhs))


def shape_text(node: Node) -> str:
    sizes = (print_expression(each) if isinstance(each, Node) else str(each) for each in node.written_shape)
    return node.type.name + f"[{', '.join(sizes)}]" * bool(node.shape)


def declared_variables(rule: Rule) -> dict[str, str]:
    declared = (node for node in rule.variables if node.type is not OWN or node.shape)
    return {node.label: shape_text(node) for node in declared}


def backends_text(backends: tuple[str, ...]) -> str:
    """The value of a `backends:` field, which is left out if it would name them all."""
    return "" if backends == BACKENDS else ", ".join(backends) or "none"


def print_rule(rule: Rule) -> str:
    fields = {
        "source": rule.source and " ".join(rule.source.splitlines()),
        "types": " ".join(type_.name for type_ in rule.types),
        "vars": ", ".join(f"{name}: {type_}" for name, type_ in declared_variables(rule).items()),
        "const": ", ".join(rule.const),
        "broadcast": ", ".join(rule.broadcast),
        "when": rule.when and print_expression(rule.when),
        "unread": rule.unread,
        "requires": ", ".join(rule.requires),
        "backends": backends_text(rule.backends),
        "allow": ", ".join(rule.allow),
        "expect": ", ".join(map(str, rule.expect)),
    }
    lines = [f"{key}: {value}" for key, value in fields.items() if value]
    return "\n  ".join([f"rule {rule.name}", *lines, print_rewrite(rule)]) + "\n"
