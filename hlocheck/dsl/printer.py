"""The canonical ASCII spelling of expressions and rules. It parses back to the same rule."""

from hlocheck.ir.node import Interpreter, Node
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import OWN
from hlocheck.ops.table import OPS, Signature

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _SIGN, _ATOM = range(8)
_BINDING = {
    "or": _OR,
    "and": _AND,
    "add": _SUM,
    "sub": _SUM,
    "mul": _PRODUCT,
    "div": _PRODUCT,
    "rem": _PRODUCT,
}

_Text = tuple[str, int]


def _at_least(binding: int, operand: _Text) -> str:
    return operand[0] if operand[1] >= binding else f"({operand[0]})"


class Printer(Interpreter[_Text]):
    """The text of each node, with how tightly it binds."""

    def interpret(self, node: Node, operands: list[_Text]) -> _Text:
        if node.op in ("var", "const"):
            return node.label, _SIGN if node.label.startswith("-") else _ATOM
        op = OPS[node.op]
        if op.name == "not":
            return f"not {_at_least(_SUM, operands[0])}", _NOT
        # `-1` is a literal, so the negation of one is written as a call.
        if op.name == "neg" and node.operands[0].op != "const":
            return f"-{_at_least(_ATOM, operands[0])}", _SIGN
        if op.symbol and op.arity == 2:
            binding = _BINDING.get(op.name, _COMPARISON)
            left = _at_least(binding + (binding == _COMPARISON), operands[0])
            return f"{left} {op.symbol} {_at_least(binding + 1, operands[1])}", binding
        target = [node.type.name] if op.signature is Signature.CONVERT else []
        arguments = [*(text for text, _ in operands), *map(str, node.attributes), *target]
        return f"{op.name}({', '.join(arguments)})", _ATOM


def print_expression(node: Node) -> str:
    return Printer()(node)[0]


def print_rewrite(rule: Rule) -> str:
    return f"{print_expression(rule.lhs)} => {print_expression(rule.rhs)}"


def declared_variables(rule: Rule) -> dict[str, str]:
    return {node.label: node.type.name for node in rule.variables if node.type is not OWN}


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
        "allow": ", ".join(rule.allow),
        "expect": ", ".join(map(str, rule.expect)),
    }
    lines = [f"{key}: {value}" for key, value in fields.items() if value]
    return "\n  ".join([f"rule {rule.name}", *lines, print_rewrite(rule)]) + "\n"
