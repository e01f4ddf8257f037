"""Every expression but a call."""

from abc import abstractmethod

from hlocheck.extractor.cpp.syntax import Syntax, descendants, field, name_of, text
from hlocheck.extractor.interpreter.declarations import Declarations, part_of
from hlocheck.extractor.interpreter.scope import Closure, Scope
from hlocheck.extractor.library.registry import Call, run_model
from hlocheck.extractor.symbolic.arithmetic import binary, read_number, unary
from hlocheck.extractor.symbolic.logic import FALSE, TRUE, Formula
from hlocheck.extractor.symbolic.values import (
    Cell,
    Instruction,
    Some,
    Special,
    Unknown,
    Value,
    alternatives_of,
    choose,
    unknown_from,
)

_CONSTANTS = {"true": TRUE, "false": FALSE, "null": Special.NULL, "nullptr": Special.NULL}
_WORDS = {"and": "&&", "or": "||", "not": "!", "not_eq": "!="}


class Expressions(Declarations):
    @abstractmethod
    def call(self, node: Syntax, is_discarded: bool = False) -> Value: ...

    def holds(self, node: Syntax) -> Formula:
        return self.truth(self.evaluate(node))

    def evaluate(self, node: Syntax) -> Value:
        self.count_step()
        match node.type:
            case "identifier" | "qualified_identifier" | "template_function":
                return self.look_up(name_of(node))
            case "call_expression":
                return self.call(node)
            case "number_literal":
                return read_number(text(node))
            case "parenthesized_expression":
                return self.evaluate(node.named_children[0])
            case "binary_expression":
                return self._binary(node)
            case "unary_expression":
                symbol, operand = _operator(node), self.evaluate(field(node, "argument"))
                return (
                    ~self.truth(operand)
                    if symbol == "!"
                    else self.each(lambda one: unary(symbol, one), operand)
                )
            case "pointer_expression":
                return self._pointer(node)
            case "conditional_expression" if node.child_by_field_name("consequence"):
                test = self.holds(field(node, "condition"))
                sides = (test, field(node, "consequence")), (~test, field(node, "alternative"))
                return choose([(condition, self._evaluate_if(condition, side)) for condition, side in sides])
            case "assignment_expression" | "update_expression":
                return self._assignment(node)
            case "comma_expression":
                return [self.evaluate(each) for each in node.named_children][-1]
            case "initializer_list" if all(each.type != "initializer_pair" for each in node.named_children):
                return tuple(map(self.evaluate, node.named_children))
            case "compound_literal_expression":
                items = self.evaluate(field(node, "value"))
                return (
                    self.construct(self.type_named(field(node, "type")), items, True)
                    if isinstance(items, tuple)
                    else items
                )
            case "cast_expression":
                return self.convert(self.evaluate(field(node, "value")), self.type_named(field(node, "type")))
            case "field_expression":
                whole = self.dereference(self.evaluate(field(node, "argument")))
                return self.each(lambda one: part_of(one, text(field(node, "field"))), whole)
            case "subscript_expression":
                parts = field(node, "argument"), *field(node, "indices").named_children
                return self.each(self._subscript, *map(self.evaluate, parts))
            case "lambda_expression":
                return self._closure(node)
        return _CONSTANTS.get(node.type) or Unknown(f"a {node.type.replace('_', ' ')}")

    def _evaluate_if(self, condition: Formula, node: Syntax) -> Value:
        with self.under(condition) as may_hold:
            return self.evaluate(node) if may_hold else FALSE

    def _binary(self, node: Syntax) -> Value:
        symbol, left, right = _operator(node), field(node, "left"), field(node, "right")
        if symbol not in ("&&", "||"):
            return binary(self, symbol, self.evaluate(left), self.evaluate(right))
        first = self.holds(left)
        second = self.truth(self._evaluate_if(first if symbol == "&&" else ~first, right))
        return first & second if symbol == "&&" else first | second

    def _subscript(self, *parts: Value) -> Value:
        item = run_model(".operator[]", Call(self, "at"), parts)
        return unknown_from("a subscript", *parts) if item is None else item

    def dereference(self, pointer: Value) -> Value:
        """A pointer to an instruction or a shape is that value itself."""
        return self.each(
            lambda one: (
                self.read(one) if isinstance(one, Cell) else one.value if isinstance(one, Some) else one
            ),
            pointer,
        )

    def _pointer(self, node: Syntax) -> Value:
        operand = field(node, "argument")
        if _operator(node) == "*":
            return self.dereference(self.evaluate(operand))
        if variable := self.variable(operand):
            # A reference to an instruction has no address other than the instruction's.
            return (
                self.read(variable)
                if getattr(variable.declared, "name", "") == "HloInstruction"
                else variable
            )
        value = self.evaluate(operand)
        if operand.type != "call_expression":
            self.forget(operand, "a write through a pointer")
        return value

    def _assignment(self, node: Syntax) -> Value:
        symbol = _operator(node)
        if node.type == "update_expression":
            target = field(node, "argument")
            before = self.evaluate(target)
            self.assign(target, after := binary(self, symbol[0], before, 1))
            return before if node.children[0] == target else after
        target, value = field(node, "left"), self.evaluate(field(node, "right"))
        if symbol != "=":
            value = binary(self, symbol[:-1], self.evaluate(target), value)
        self.assign(target, value)
        return value

    def assign(self, target: Syntax, value: Value) -> None:
        if target.type == "call_expression" and name_of(field(target, "function")).last == "tie":
            for index, part in enumerate(field(target, "arguments").named_children):
                self.assign(part, self.each(lambda whole, at=index: part_of(whole, at), value))
            return
        cell: Value = self.variable(target)
        if target.type == "pointer_expression" and field(target, "argument").type == "identifier":
            cell = self.evaluate(field(target, "argument"))
        if isinstance(cell, Cell):
            self.write(cell, self.convert(value, cell.declared))
        else:
            self.forget(target, "an assignment to a part of an object")

    def forget(self, changed: Syntax, label: str) -> None:
        """Something that was not understood has changed this, or a part of it."""
        if "layout" in text(changed):
            return
        variable = next(filter(None, map(self.variable, descendants(changed))), None)
        for condition, value in alternatives_of(self.read(variable)) if variable else ():
            with self.under(condition):
                if isinstance(value, Instruction):
                    self.spoil(Unknown(label))
                elif variable:
                    self.write(value if isinstance(value, Cell) else variable, Unknown(label))

    def _closure(self, node: Syntax) -> Closure:
        captures = field(node, "captures")
        by_reference = {
            text(each)
            for each in captures.named_children
            if each.prev_sibling and each.prev_sibling.type == "&"
        }
        copies_all = any(text(each) == "=" for each in captures.named_children)
        copied = descendants(field(node, "body")) if copies_all else captures.named_children
        scope = Scope(self.scope)
        for each in copied:
            if each.type == "lambda_capture_initializer":
                scope.declare(text(field(each, "left")), self.evaluate(field(each, "right")))
            elif (cell := self.variable(each)) and text(each) not in by_reference:
                scope.declare(text(each), self.read(cell), cell.declared)
        return Closure(node, scope)


def _operator(node: Syntax) -> str:
    symbol = field(node, "operator").type
    return _WORDS.get(symbol, symbol)
