"""Writes a testable guard as C++ for XLA's simplifier."""

import re
import textwrap
from collections.abc import Mapping, Sequence

from hlocheck.commands.guard.static import Guard
from hlocheck.ir.conditions import parts_of
from hlocheck.ir.node import Node
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import GROUPS, OWN, PRED, ElementType
from hlocheck.ir.values import literal_value, round_to
from hlocheck.semantics.ops.table import OPS

Names = Mapping[str, str]  # C++ for the instruction of each variable. One that it lacks is in lower case.
FAST_MATH = "const bool is_safe = options_.enable_fast_math();"

_GROUP_TESTS = {
    "float": "ShapeUtil::ElementIsFloating({})",
    "int": "ShapeUtil::ElementIsIntegral({})",
    "signed": "primitive_util::IsSignedIntegralType({}.element_type())",
    "unsigned": "primitive_util::IsUnsignedIntegralType({}.element_type())",
}


class _Inexpressible(Exception):
    """The test would mean something else if C++ evaluated it in `double`."""


def _name(variable: Node, names: Names) -> str:
    return names.get(variable.label, variable.label.lower())


def _value(variable: Node, names: Names) -> str:
    """The name of the variable that holds a constant's value."""
    return "_".join([*re.findall(r"\w+", _name(variable, names)), "value"])


def _is_of_type(rule: Rule, types: Sequence[ElementType], names: Names) -> str | None:
    """Returns a C++ test that the rule's type is one of `types`, or None if no variable has that type."""
    subject = next((node for node in rule.variables if node.type is OWN), None)
    if subject is None:
        return None
    shape, left, tests = f"{_name(subject, names)}->shape()", list(types), []
    for group, test in _GROUP_TESTS.items():
        if set(GROUPS[group]) <= set(left):
            tests.append(test.format(shape))
            left = [each for each in left if each not in GROUPS[group]]
    tests += [f"{shape}.element_type() == {type_.name.upper()}" for type_ in left]
    return f"({' || '.join(tests)})" if left or len(tests) > 1 else tests[0]


def other_than(rule: Rule, types: Sequence[ElementType], names: Names) -> str | None:
    test = _is_of_type(rule, types, names) if types else None
    return test and f"const bool is_safe = !{test};"


class _Translation:
    def __init__(self, rule: Rule, guard: Guard, names: Names) -> None:
        self._rule, self._names = rule, names
        tests = [test for each in guard.alternatives for test in each]
        self._analyses = {test.node for test in tests if test.is_analysis}

    def types(self, node: Node) -> tuple[ElementType, ...]:
        return self._rule.types if node.type is OWN else (node.type,)

    def _terms(self, chain: Node) -> list[Node]:
        """The operands of a chain. `IsPositive` is an `or` itself, whose parts are put together again."""
        terms = [part for each in chain.operands for part in parts_of(chain.op, each)]
        whole = [x for x in self._analyses if x.op == chain.op and set(x.operands) <= set(terms)]
        owners = {part: each for each in whole for part in each.operands}
        return list(dict.fromkeys(owners.get(each, each) for each in terms))

    def expression(self, node: Node, within: str = "") -> str:
        if node in self._analyses:
            analysis = "IsNonNegative" if node.op == "nonnegative" else "IsPositive"
            subject = node.operands[0] if node.op == "nonnegative" else node.operands[0].operands[0]
            return f"{analysis}({_name(subject, self._names)}, options_)"
        if node.op == "var":
            is_pred, names = PRED in self.types(node), self._names
            return f"IsAll({_name(node, names)}, 1)" if is_pred else f"*{_value(node, names)}"
        if node.op == "const":
            return self._literal(node)
        if node.op == "not" and node.operands[0].op == "var":
            return f"IsAll({_name(node.operands[0], self._names)}, 0)"
        if node.op in ("and", "or"):
            text = {"and": " && ", "or": " || "}[node.op].join(
                self.expression(each, node.op) for each in self._terms(node)
            )
            return text if within == node.op else f"({text})"
        operands = [self.expression(each) for each in node.operands]
        if template := OPS[node.op].cpp_test:
            return template.format(*operands)
        text = f"{operands[0]} {OPS[node.op].symbol} {operands[1]}"
        return text if within else f"({text})"

    def _literal(self, node: Node) -> str:
        """Spells a literal as the comparison sees it: rounded to a float type, or wrapped if unsigned."""
        exact = ((each, literal_value(each, node.label)) for each in self.types(node))
        values = {round_to(type_, value) if type_.is_float else value for type_, value in exact}
        if len(values) > 1 or "inf" in (text := str(values.pop())):
            raise _Inexpressible
        return text.removesuffix(".0")

    def value_is_known(self, node: Node) -> list[str]:
        name, value, types = _name(node, self._names), _value(node, self._names), self.types(node)
        tests = [value]
        # `GetConstantValue` converts to int64_t and then to double, which can change a 64-bit value.
        if integers := [each for each in types if each.is_integer]:
            if any(each.bits == 64 for each in integers):
                tests.append(f"std::abs(*{value}) < 0x1p53")
            if any(each.bits == 64 and not each.is_signed for each in integers):
                tests.append(f"(*{value} >= 0 || ShapeUtil::ElementIsSigned({name}->shape()))")
        return tests


def guarded(rule: Rule, guard: Guard, names: Names) -> str | None:
    """Returns C++ that defines `is_safe`, or None. It is true at the types that the guard is not for."""
    translation = _Translation(rule, guard, names)
    numbers = [
        each
        for each in rule.variables
        if each.label in guard.needs_constant and PRED not in translation.types(each)
    ]
    try:
        condition = translation.expression(guard.condition, "and")
    except _Inexpressible:
        return None
    # `abs` of the smallest signed integer wraps, but that of a double does not.
    if "std::abs" in condition and any(
        each.is_signed for node in numbers for each in translation.types(node)
    ):
        return None
    lines = [
        f"const std::optional<double> {_value(each, names)} = GetConstantValue(\n"
        f"    {name}->opcode() == HloOpcode::kBroadcast ? {name}->operand(0) : {name});"
        for each in numbers
        for name in [_name(each, names)]
    ]
    lines += ["// This needs an IsPositive that never accepts what can be 0."] * ("IsPositive" in condition)
    lines += ["int exponent;"] * ("&exponent" in condition)
    condition = " && ".join(
        [*(test for each in numbers for test in translation.value_is_known(each)), condition]
    )
    if applies := _is_of_type(rule, rule.types, names):
        condition = f"!{applies} || ({condition})"
    statement = f"const bool is_safe = {condition};"
    # Lines break only after `&&`, `||` and `=`.
    unbreakable = re.sub(r"(?<!&&)(?<!\|\|)(?<! =) ", "\0", statement)
    wrapped = textwrap.wrap(
        unbreakable, 80, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False
    )
    return "\n".join([*lines, *wrapped]).replace("\0", " ")
