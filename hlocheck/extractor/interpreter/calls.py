"""Calls: of the file's own functions and lambdas, of the library, and of what is not known."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from hlocheck.extractor.cpp.syntax import Name, Syntax, field, name_of, text
from hlocheck.extractor.cpp.unit import REPLACING_CALL, Function, Unit
from hlocheck.extractor.hlo import ANALYSES
from hlocheck.extractor.interpreter.expressions import Expressions
from hlocheck.extractor.interpreter.scope import NATIVE_TYPES, Closure, FunctionName, NamedType, Scope
from hlocheck.extractor.library.instructions import option
from hlocheck.extractor.library.patterns import Pattern, make_pattern
from hlocheck.extractor.library.registry import Call, is_modelled, run_model
from hlocheck.extractor.library.replacing import record
from hlocheck.extractor.symbolic.arithmetic import Numeric
from hlocheck.extractor.symbolic.logic import FALSE, Atom, Fact, Formula
from hlocheck.extractor.symbolic.values import (
    Cell,
    Given,
    Instruction,
    Literal,
    Shape,
    Special,
    Unknown,
    Value,
    alternatives_of,
    unknown_from,
)
from hlocheck.ir.types import PRED, ElementType

_CHANGES_ITS_RECEIVER = re.compile(
    r"(?!mutable_operand)(set|mutable|add|clear|push|emplace|pop)_\w+|(Set|Append|Remove|Populate|Copy)\w*"
)
_MAKES_AN_ERROR = re.compile(r"(Internal|InvalidArgument|Unimplemented|FailedPrecondition|NotFound)(Error)?")
_PARAMETER_CLASSES: dict[str, Any] = {"Literal": Literal, "LiteralSlice": Literal, "Shape": Shape}
_PARAMETER_CLASSES |= {"Span": tuple, "vector": tuple, "HloInstruction": Instruction, "pointer": Instruction}
_DEEPEST_RECURSION = 2


@dataclass(frozen=True)
class Argument:
    value: Value
    variable: Cell | None = None


class Calls(Expressions):
    def __init__(self, unit: Unit, options_on_by_default: frozenset[str]) -> None:
        super().__init__(unit, options_on_by_default)
        self._running: list[Function] = []

    @abstractmethod
    def run_body(self, body: Syntax, result_type: Value) -> Value: ...

    def call(self, node: Syntax, is_discarded: bool = False) -> Value:
        callee, given = field(node, "function"), field(node, "arguments").named_children
        receiver = field(callee, "argument") if callee.type == "field_expression" else None
        named = field(callee, "field") if receiver else callee
        if receiver and receiver.type == "this":
            receiver = None
        name = name_of(named)
        if name.last == "swap" and not receiver and len(given) == 2:
            for target, value in zip(given, [*map(self.evaluate, reversed(given))], strict=True):
                self.assign(target, value)
            return Special.VOID
        subject = self.evaluate(receiver) if receiver else None
        arguments = [Argument(self.evaluate(each), self.variable(each)) for each in given]
        offset = named.start_byte + text(named).find(name.last)
        is_site = offset in self.unit.sites
        self.open_sites += [offset] * is_site
        if receiver:
            result = self._call_method(receiver, subject, name, arguments, is_discarded)
        elif callee.type.endswith("_expression") and callee.type != "field_expression":
            result = self._call_value(self.evaluate(callee), arguments)
        else:
            result = self._call_function(name, self.template_arguments(name), arguments, is_discarded)
        del self.open_sites[len(self.open_sites) - is_site :]
        return result

    def apply(self, function: Value, arguments: Sequence[Value]) -> Value:
        return self._call_value(function, [Argument(each) for each in arguments])

    def _call_value(self, function: Value, arguments: list[Argument]) -> Value:
        def call_one(one: Value) -> Value:
            if isinstance(one, Closure):
                signature = one.node.child_by_field_name("declarator")
                parts = signature.named_children if signature else []
                result_type = next((each for each in parts if each.type == "trailing_return_type"), None)
                with self.inside(Scope(one.scope)):
                    self._bind_parameters(parts[0].named_children if parts else [], arguments)
                    return self.run_body(field(one.node, "body"), self.type_named(result_type))
            if isinstance(one, FunctionName):
                return self._call_function(one.name, one.template_arguments, arguments, False)
            return self._call_library([".operator()"], Call(self, "operator()"), [Argument(one), *arguments])

        return self.each(call_one, function)

    def _call_method(
        self, receiver: Syntax, subject: Value, name: Name, arguments: list[Argument], is_discarded: bool
    ) -> Value:
        if subject is Special.OPTIONS:
            return (
                Unknown(f"`{name.last}`", name.last == "ReshapeIsBitcast")
                if arguments
                else option(self, name.last)
            )
        cell = subject if isinstance(subject, Cell) else self.variable(receiver)
        if receiver.next_sibling and receiver.next_sibling.type == "->":
            subject = self.dereference(subject)

        def not_understood(one: Value, *values: Value) -> Value:
            if isinstance(one, Pattern):
                return one.then(name.last, *values)
            if isinstance(one, Unknown) and one.is_harmless:
                return Unknown(one.label, True, (one, name.last, values))
            if (
                is_discarded or _CHANGES_ITS_RECEIVER.fullmatch(name.last)
            ) and "layout" not in name.last.lower():
                self.forget(receiver, f"`{name.last}`")
            return None

        call = Call(self, name.last, self.template_arguments(name), cell)
        return self._call_library(
            [f".{name.last}"], call, [Argument(subject), *arguments], is_discarded, not_understood
        )

    def _call_function(
        self, name: Name, template: tuple[Value, ...], arguments: list[Argument], is_discarded: bool
    ) -> Value:
        values = tuple(each.value for each in arguments)
        local = None if name.scope else self.scope.find(name.last)
        if name.last.endswith("_cast") and template and len(values) == 1:
            return self.convert(values[0], template[0])
        if name.last in (*NATIVE_TYPES, *self.unit.types, "unique_ptr", "optional", "vector") or (
            local and isinstance(self.read(local), ElementType | NamedType)
        ):
            return self.construct(self.type_called(name), values, False)
        if local:
            return self._call_value(self.read(local), arguments)
        if self.unit.namespace_aliases.get(name.scope, name.scope) in ("match", "m"):
            return self.each(lambda *each: make_pattern(name.last, *each), *values)
        if name.last in ANALYSES and values:
            return self.each(lambda subject: _vouched(name.last, subject), values[0])
        if (function := self._overload(name, values)) and not self._walks_over_dimensions(function, values):
            return self.run_function(function, template, arguments)
        if _MAKES_AN_ERROR.fullmatch(name.last):
            self.check(FALSE)
            return Special.VOID
        keys = [f"{name.scope}::{name.last}", name.last]
        return self._call_library(keys, Call(self, name.last, template), arguments, is_discarded)

    def _call_library(
        self,
        keys: list[str],
        call: Call,
        arguments: list[Argument],
        is_discarded: bool = False,
        otherwise: Callable[..., Value] = lambda *_: None,
    ) -> Value:
        def call_one(*values: Value) -> Value:
            for key in keys:
                if (result := run_model(key, call, values)) is not None:
                    return result
            if (result := otherwise(*values)) is not None:
                return result
            return self._call_unknown(call.name, values, arguments if is_discarded else [])

        return self.each(call_one, *(each.value for each in arguments))

    def _call_unknown(self, name: str, values: tuple[Value, ...], may_change: list[Argument]) -> Value:
        label = f"`{name}`"
        for value in values:
            if isinstance(value, Cell):
                self.write(value, Unknown(label))
            elif isinstance(value, Closure):
                self.repeat(partial(self.apply, value, []), f"a lambda given to {label}")
        for each in may_change:
            # A pointer to an instruction goes by value. Anything else may go by reference.
            if each.variable and not all(
                isinstance(one, Instruction | Special) for _, one in alternatives_of(each.value)
            ):
                self.write(each.variable, Unknown(label))
        if self.open_sites and REPLACING_CALL.fullmatch(name):
            record(self, Unknown(label), Unknown(label))
            self.spoil(Unknown(label))
        is_harmless = bool(values) and all(isinstance(each, Unknown) and each.is_harmless for each in values)
        if name.startswith(("Create", "Make")) and not is_modelled(name):
            return Unknown(label)  # the op that it builds is the first thing to learn
        return Unknown(label, True, (name, values)) if is_harmless else unknown_from(label, *values)

    def _walks_over_dimensions(self, function: Function, values: tuple[Value, ...]) -> bool:
        """A loop over shapes alone has an unknown result, and running it would only slow the search."""
        given = [one for value in values for _, one in alternatives_of(value)]
        has_loop = not {"for", "while"}.isdisjoint(self.unit.names_in(function))
        return (
            has_loop
            and any(isinstance(one, Shape) for one in given)
            and not any(isinstance(one, Instruction) for one in given)
        )

    def _overload(self, name: Name, values: tuple[Value, ...]) -> Function | None:
        def fit(function: Function) -> int:
            score = 0
            for parameter, value in zip(function.parameters, values, strict=False):
                type_ = self.declared_type(parameter, parameter.child_by_field_name("declarator"))
                wanted = (
                    Numeric | Formula
                    if isinstance(type_, ElementType)
                    else _PARAMETER_CLASSES.get(getattr(type_, "name", ""), ())
                )
                score += 2 * any(isinstance(one, wanted) for _, one in alternatives_of(value))
                score += isinstance(type_, ElementType) and type_.is_float != isinstance(value, int | Formula)
            return score

        named = self.unit.overloads(name.last, name.scope)
        if not all(each.node for each in named):
            return None
        # A parameter that is left out may have its default in the header.
        fitting = [each for each in named if len(values) <= len(each.parameters)]
        return max(fitting, key=lambda each: (len(each.parameters) == len(values), fit(each)), default=None)

    def _bind_parameters(self, parameters: list[Syntax], arguments: list[Argument]) -> None:
        for index, parameter in enumerate(parameters):
            default = parameter.child_by_field_name("default_value")
            if index < len(arguments):
                argument = arguments[index]
            else:
                argument = Argument(
                    self.evaluate(default) if default else Unknown("an argument that is not known")
                )
            self.bind(
                parameter, parameter.child_by_field_name("declarator"), argument.value, argument.variable
            )

    def run_function(
        self, function: Function, template: tuple[Value, ...], arguments: list[Argument]
    ) -> Value:
        assert function.node
        with self.inside(Scope(self.globals)):
            for index, parameter in enumerate(function.template_parameters):
                self.scope.declare(parameter, template[index] if index < len(template) else NamedType("auto"))
            result_type = self.declared_type(function.node, field(function.node, "declarator"))
            for part in function.signature.named_children:
                result_type = self.type_named(part) if part.type == "trailing_return_type" else result_type
            if self._running.count(function) == _DEEPEST_RECURSION:
                # A second broadcast changes no value, so a test that looks through it adds no rule.
                is_redundant = result_type is PRED and any(
                    self._is_under_broadcast(each.value) for each in arguments
                )
                return FALSE if is_redundant else Unknown(f"the recursion of `{function.name}`")
            self._bind_parameters(function.parameters, arguments)
            self._running.append(function)
            result = self.run_body(field(function.node, "body"), result_type)
            self._running.pop()
        return result

    def _is_under_broadcast(self, value: Value) -> bool:
        return (
            isinstance(value, Given)
            and Atom(Fact.OPCODE, value.path[:-1], "broadcast") in self.condition.conjuncts
        )


def _vouched(analysis: str, subject: Value) -> Value:
    if isinstance(subject, Given):
        return Atom(Fact.VOUCHED, subject.path, analysis)
    return unknown_from(f"`{analysis}` of a new instruction", subject)
