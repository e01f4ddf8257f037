"""The functions, lambdas and constants of a file, each compiled when it is first used."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from hlocheck.cpp.concolic.machine.expressions import Callback, value_of
from hlocheck.cpp.concolic.machine.members import fields_of, plain_struct_type, setting_type
from hlocheck.cpp.concolic.machine.registry import CONSTANTS, FUNCTIONS
from hlocheck.cpp.concolic.machine.scopes import Code, Scope
from hlocheck.cpp.concolic.machine.statements import binder, sequence, statement_of
from hlocheck.cpp.concolic.machine.types import AUTO, POINTER, Frame, Type, converted, fit
from hlocheck.cpp.concolic.machine.values import Cell, Place, copied, snapshot
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.includes import Included
from hlocheck.cpp.parsing.syntax import (
    Name,
    Syntax,
    declared_name,
    descendants,
    field,
    is_constant,
    text,
)
from hlocheck.cpp.parsing.unit import Function, Unit

Call = Callable[[list[Any], list[Any]], Any]  # takes the arguments of the template, then those of the call

_DEEPEST_CALL = 40
_HANDLES_ERRORS = re.compile(rb"\.\s*(ok|status|value_or|IgnoreError)\s*\(|\(void\)")
_PASSES_ON = re.compile(rb"return\b|\w*(RETURN_IF_ERROR|ASSIGN_OR_RETURN)\(")


@lru_cache(32)
def _parsed(source: str) -> Unit:
    return Unit(source).expanded


class Routine:
    """A function or a lambda. `statements` are those of its body, and `defaults` its default arguments."""

    def __init__(
        self, scope: Scope, parameters: Sequence[Syntax], body: Syntax, defaults: Sequence[Syntax | None] = ()
    ) -> None:
        self.scope, self.types, self._binders = (
            scope,
            list[Type](),
            list[Callable[[Frame, Any], None] | None](),
        )
        given = [each.child_by_field_name("default_value") for each in parameters]
        nodes = (own or other for own, other in zip(given, [*defaults, *given], strict=False))
        self.defaults: list[Code | None] = [
            each and value_of(each, scope) for each in (nodes if defaults else given)
        ]
        for each in parameters:
            if not each.type.endswith("parameter_declaration") or "variadic" in each.type:
                raise NotRead("a function with a variable number of parameters is not modelled")
            declarator = each.child_by_field_name("declarator")
            self.types.append(scope.declared(field(each, "type"), declarator))
            name = declarator and declared_name(declarator)[0]
            self._binders.append(
                binder(self.types[-1], name, scope) if name and name.type == "identifier" else None
            )
        self.nodes = body.named_children
        self.statements = [statement_of(each, scope) for each in self.nodes]
        self._body, self._handles_errors = (
            sequence(self.statements),
            bool(_HANDLES_ERRORS.search(body.text or b"")),
        )

    def takes(self, count: int) -> bool:
        return count <= len(self.types) and all(self.defaults[count:])

    def enter(self, frame: Frame, arguments: list[Any]) -> None:
        if not self.takes(len(arguments)):
            raise NotRead("a call has arguments that its function does not take")
        for at, bind in enumerate(self._binders):
            if bind:
                bind(frame, arguments[at] if at < len(arguments) else self.defaults[at](frame))  # type: ignore[misc]

    def run(self, frame: Frame, arguments: list[Any]) -> Any:
        if len(world.calls) > _DEEPEST_CALL:
            raise NotRead("calls are nested too deeply")
        self.enter(frame, arguments)
        moment, depth = world.moment, len(world.calls) + 1
        world.calls.append(world.offset)
        try:
            jump = self._body(frame)
        except Crash as crash:
            raise self.weighed(crash, depth) from None
        world.offset, world.moment = world.calls.pop(), moment
        return jump and jump.value

    def _passes_errors_on(self, depth: int) -> bool:
        """Whether its statement that is under way returns any error at once. It is this deep in calls."""
        offset, unit = (*world.calls, world.offset)[depth], self.scope.unit
        statement = unit.code[offset : unit.code.find(b";", offset)]
        is_plain = unit is self.scope.program.unit and b"{" not in statement
        return is_plain and bool(_PASSES_ON.match(statement)) and not _HANDLES_ERRORS.search(statement)

    def weighed(self, crash: Crash, depth: int = 0) -> Exception:
        """A status that is an error is raised where it is made, which is wrong if this code handles it."""
        is_handled = crash.is_status and self._handles_errors and not self._passes_errors_on(depth)
        return NotRead("it may handle an error, which is not modelled") if is_handled else crash


class Program:
    """`unit` has its macros expanded. The functions that are `summarised` are replaced by their models.

    If `is_watched` accepts the offset of a condition, that goes into `conditions`, and its outcomes into
    `seen`.
    """

    def __init__(
        self,
        written: Unit,
        header: Unit | None = None,
        included: Included = (),
        summarised: tuple[str, ...] = (),
        is_watched: Callable[[int], bool] = lambda _: False,
    ) -> None:
        self.written, self.unit, self.header = written, written.expanded, header
        self._included, self.summarised, self.is_watched = included, summarised, is_watched
        self._routines: dict[Function, Routine] = {}
        self._headers: dict[Unit, Unit] = {}  # of each included source
        self.conditions: dict[int, tuple[int, str]] = {}  # the offset and the text of each
        self.statements: set[int] = set()  # the offsets of those that are watched
        self.seen: set[tuple[int, bool]] = set()
        self.ran: set[int] = set()  # the offsets of the statements that some run reached
        self.on_site: Callable[[int, dict[str, Place]], None] | None = None  # gets the variables in scope

    compile_value = staticmethod(value_of)

    def watch(self, node: Syntax, unit: Unit) -> int | None:
        last = unit.origin(node.end_byte - 1)
        if unit is not self.unit or not self.is_watched(first := unit.origin(node.start_byte)):
            return None
        self.conditions[identity := first << 32 | last] = first, " ".join(text(node).split())
        return identity

    def site_at(self, callee: Syntax, unit: Unit) -> int | None:
        name = callee.child_by_field_name("field") or callee.child_by_field_name("name") or callee
        offset = unit.origin(name.start_byte)
        return offset if unit is self.unit and offset in self.written.sites else None

    def _defaults(self, function: Function, unit: Unit) -> list[Syntax | None]:
        """A default argument is in a declaration, which may be in the header."""
        units = unit, self._headers.get(unit, self.header)
        declarations = (x for each in units if each for x in each.definitions.get(function.name, ()))
        for declaration in declarations:
            lists = (each for each in descendants(declaration) if each.type == "parameter_list")
            if (found := next(lists, None)) and found.named_child_count == len(function.parameters):
                return [each.child_by_field_name("default_value") for each in found.named_children]
        return []

    def routine(self, function: Function, unit: Unit) -> Routine:
        if function not in self._routines:
            if not function.node:
                raise NotRead(f"`{function.name}` does not parse")
            scope = Scope(self, unit)
            scope.names.update({each: Type("parameter", (each,)) for each in function.template_parameters})
            declarator = field(function.node, "declarator")
            trailing = next(
                (x for x in function.signature.children if x.type == "trailing_return_type"), None
            )
            scope.result = (
                scope.type(trailing.named_children[0])
                if trailing
                else scope.declared(field(function.node, "type"), declarator)
            )
            defaults = self._defaults(function, unit)
            routine = Routine(scope, function.parameters, field(function.node, "body"), defaults)
            if function.is_member and not defaults and not self.header:
                # Without the header, a last pointer that a call leaves out is taken to be null.
                routine.defaults[-1:] = (
                    [x or (lambda _: None) for x in routine.defaults[-1:]]
                    if routine.types[-1:] == [POINTER]
                    else routine.defaults[-1:]
                )
            self._routines[function] = routine
        return self._routines[function]

    def _call(
        self, candidates: list[tuple[Function, Unit]], templates: list[Any], arguments: list[Any]
    ) -> Any:
        function, unit = candidates[0]
        if candidates[1:]:
            values = [each.peek() if isinstance(each, Place) else each for each in arguments]
            routines = ((each, self.routine(*each)) for each in candidates)
            fits = {each: list(map(fit, x.types, values)) for each, x in routines if x.takes(len(values))}
            best = [
                each
                for each, mine in fits.items()
                if all(mine) and all(all(map(int.__ge__, mine, x)) for x in fits.values() if all(x))
            ]
            if len(best) != 1:
                raise NotRead(f"it is not clear which `{function.name}` is called")
            function, unit = best[0]
        if function in world.limits.guessed:
            return FUNCTIONS["guess a test"](function.name, [], [function, *arguments])
        given = [*templates, *[AUTO] * len(function.template_parameters)]
        frame = {name: Cell(each) for name, each in zip(function.template_parameters, given, strict=False)}
        return self.routine(function, unit).run(frame, arguments)

    @staticmethod
    def _definitions(name: Name, unit: Unit) -> list[tuple[Function, Unit]]:
        return [(each, unit) for each in unit.overloads(name.last) if name.scope in ("", *each.classes)]

    def function(self, name: Name, unit: Unit) -> Call | None:
        if name.last in self.summarised:
            return None
        return partial(self._call, found) if (found := self._definitions(name, unit)) else None

    def foreign_function(self, name: Name) -> Call | None:
        found = self._definitions(name, self.header) if self.header else []
        return partial(self._call, found) if (found := found or self._included_definitions(name)) else None

    def _included_definitions(self, name: Name) -> list[tuple[Function, Unit]]:
        """A function of another file is visible if an included header declares it."""
        declares, found = re.compile(rf"\w[\s*&>]+{re.escape(name.last)}\("), []
        for texts in (each for each in self._included if declares.search(each[0])):
            for unit in (
                _parsed(each) for each in texts if declares.search(each) or f"::{name.last}(" in each
            ):
                self._headers[unit] = _parsed(texts[0])
                is_in_scope = name.scope in ("", "xla") or f"namespace {name.scope} ".encode() in unit.code
                found += [
                    (each, unit)
                    for each in unit.overloads(name.last)
                    if (name.scope in each.classes if each.is_member else is_in_scope)
                ]
        return found

    def setting(self, name: str) -> Code | None:
        """The value of a data member. Options that are read through accessors have a model of their own."""
        units = list(filter(None, (self.unit, self.header)))
        declared = partial(fields_of, units=units)
        if name.endswith("_") and name not in CONSTANTS:
            type_ = setting_type(name, units)
        else:
            type_ = plain_struct_type(name, units)
        return (lambda _: FUNCTIONS["read a setting"].run(name, type_, declared)) if type_ else None

    def constant(self, name: Name, scope: Scope) -> Code | None:
        """The value of a constant or an enumerator that is defined outside any function."""
        for unit in filter(None, (scope.unit, self.header)):
            for node in unit.definitions.get(name.last, ()):
                outer = Scope(self, unit)
                if node.type == "enumerator" and node.parent and node.parent.parent:
                    if "=" in text(node.parent):
                        raise NotRead("an `enum` with values is not modelled")
                    owner = node.parent.parent.child_by_field_name("name")
                    return lambda _, owner=owner: f"{owner and text(owner)}::{name.last}"  # type: ignore[misc]
                for each in node.children_by_field_name("declarator"):
                    value = each.child_by_field_name("value") or node.child_by_field_name("default_value")
                    if value and text(declared_name(each)[0]) == name.last and is_constant(node, each):
                        type_, code = outer.declared(field(node, "type"), each), value_of(value, outer)
                        return lambda _, type_=type_, code=code: converted(type_, code({}))  # type: ignore[misc]
        return None

    def compile_lambda(self, node: Syntax, outer: Scope) -> Code:
        scope, declarator = outer.inner(), node.child_by_field_name("declarator")
        captures = [each.strip() for each in text(field(node, "captures"))[1:-1].split(",")]
        if any("=" in each and each != "=" for each in captures) or "mutable" in text(
            declarator or node.children[0]
        ):
            raise NotRead("a lambda with state of its own is not modelled")
        used = {text(each) for each in descendants(field(node, "body")) if each.type == "identifier"}
        by_value = (x for x in used if x in captures or ("=" in captures and f"&{x}" not in captures))
        keys = sorted(filter(None, map(outer.variable, by_value)))
        parts = {each.type: each for each in declarator.named_children} if declarator else {}
        trailing = parts.get("trailing_return_type")
        scope.result = scope.type(trailing.named_children[0]) if trailing else AUTO
        routine = Routine(scope, parts["parameter_list"].named_children if parts else (), field(node, "body"))

        def make(frame: Frame) -> Callback:
            copies = {key: Cell(copied(frame[key].peek()), frame[key].type) for key in keys}
            identity = node.start_byte, *(snapshot(each.value) for each in copies.values())
            captured = frame | copies
            return Callback(lambda arguments: routine.run(dict(captured), arguments), identity)

        return make
