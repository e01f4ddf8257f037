"""Names, types, and the conversions that a declared type brings about."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from hlocheck.extractor.cpp.syntax import Name, Syntax, declared_name, field, name_of, text
from hlocheck.extractor.cpp.unit import Unit
from hlocheck.extractor.interpreter.scope import (
    NATIVE_TYPES,
    FunctionName,
    NamedType,
    Scope,
    StructType,
    library_constant,
)
from hlocheck.extractor.library.registry import Call, run_model
from hlocheck.extractor.symbolic.arithmetic import cast
from hlocheck.extractor.symbolic.machine import Machine, spelled_out
from hlocheck.extractor.symbolic.values import (
    Cell,
    Record,
    Some,
    Special,
    Unknown,
    Value,
    unknown_from,
)
from hlocheck.ir.types import PRED, ElementType

_SEQUENCES = (
    "vector",
    "InlinedVector",
    "Span",
    "array",
    "pair",
    "tuple",
    "initializer_list",
    "flat_hash_set",
)


class Declarations(Machine):
    def __init__(self, unit: Unit, options_on_by_default: frozenset[str]) -> None:
        super().__init__(options_on_by_default)
        self.unit = unit
        self.globals = self.scope = Scope()

    @abstractmethod
    def evaluate(self, node: Syntax) -> Value: ...

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        yield
        self.scope = outer

    def look_up(self, name: Name) -> Value:
        if not name.scope and (cell := self.scope.find(name.last)):
            return self.read(cell)
        arguments = self.template_arguments(name)
        if (constant := library_constant(name, arguments)) is not None:
            return constant
        if arguments or self.unit.overloads(name.last):
            return FunctionName(name, arguments)
        if declaration := self.unit.constants.get(name.last):
            with self.inside(Scope(self.globals)):
                self.scope.declare(name.last, Unknown(f"`{name.last}`"))
                self.declare(declaration)
                return self.read(self.scope.cells[name.last])
        return Unknown(f"`{name.last}`")

    def template_arguments(self, name: Name) -> tuple[Value, ...]:
        return tuple(
            self.type_named(each) if each.type == "type_descriptor" else self.evaluate(each)
            for each in name.arguments
        )

    def type_named(self, node: Syntax | None) -> Value:
        """A type, or the value of what looks like one, as a template's argument may."""
        if node is None:
            return NamedType("auto")
        if node.type in ("type_descriptor", "trailing_return_type"):
            declarator = node.child_by_field_name("declarator")
            if declarator and "*" in declared_name(declarator)[1]:
                return NamedType("pointer")
            return self.type_named(node.child_by_field_name("type") or node.named_children[0])
        if node.type == "struct_specifier" and node.child_by_field_name("body"):
            members = (
                each for each in field(node, "body").named_children if each.type == "field_declaration"
            )
            return StructType(
                tuple(
                    (text(declared_name(declarator)[0]), self.declared_type(member, declarator))
                    for member in members
                    for declarator in member.children_by_field_name("declarator")
                )
            )
        if node.type == "alias_declaration":
            return self.type_named(field(node, "type"))
        return self.type_called(name_of(node))

    def type_called(self, name: Name) -> Value:
        if not name.scope and (cell := self.scope.find(name.last)):
            return self.read(cell)
        if name.last in self.unit.types:
            return self.type_named(self.unit.types[name.last])
        arguments = self.template_arguments(name)
        if name.last == "NativeTypeOf" or name.scope == "PrimitiveTypeToNative":
            return arguments[0] if arguments else NamedType(name.last)
        return NATIVE_TYPES.get(name.last) or library_constant(name, ()) or NamedType(name.last, arguments)

    def declared_type(self, declaration: Syntax, declarator: Syntax | None) -> Value:
        if declarator and ("*" in declared_name(declarator)[1] or "[" in text(declarator).partition("=")[0]):
            return NamedType("pointer")
        return self.type_named(declaration.child_by_field_name("type"))

    def convert(self, value: Value, type_: Value) -> Value:
        """As in an initialisation. A list in braces is a tuple."""
        is_wrapper = isinstance(type_, NamedType) and type_.name in ("optional", "StatusOr", "unique_ptr")
        if not is_wrapper and not isinstance(type_, ElementType | StructType):
            return value
        return self.each(lambda one: self._convert_one(one, type_), value)

    def _convert_one(self, value: Value, type_: Value) -> Value:
        if isinstance(type_, StructType):
            if not isinstance(value, tuple):
                return value
            given = (*value, *(Unknown("a field that was not set") for _ in type_.fields))
            return Record(
                tuple(
                    (name, self.convert(each, declared))
                    for (name, declared), each in zip(type_.fields, given, strict=False)
                )
            )
        inner = type_.arguments[0] if isinstance(type_, NamedType) and type_.arguments else None
        if isinstance(value, tuple) and not (isinstance(inner, NamedType) and inner.name in _SEQUENCES):
            if not value:
                return self.convert(0, type_) if isinstance(type_, ElementType) else Special.NULL
            if len(value) == 1:
                return self.convert(value[0], type_)
        if type_ is PRED:
            return self.truth(value)
        if isinstance(type_, ElementType):
            return self.each(lambda one: cast(one, type_), spelled_out(value))
        if value is Special.NULL or isinstance(value, Unknown) or type_ == NamedType("unique_ptr", (inner,)):
            return value
        if type_ == NamedType("optional", (inner,)):
            return Some(self.convert(value.value if isinstance(value, Some) else value, inner))
        return self.convert(value, inner)

    def construct(self, type_: Value, arguments: tuple[Value, ...], in_braces: bool) -> Value:
        name = type_.name if isinstance(type_, NamedType) else ""
        if name in _SEQUENCES:
            is_list = in_braces or not arguments or name in ("pair", "tuple")
            return arguments if is_list else Unknown(f"a `{name}` of computed length")
        if name in ("", "optional", "StatusOr", "unique_ptr"):
            return self.convert(arguments, type_)
        if name in ("auto", "pointer", "Shape", "PrimitiveType", "HloOpcode") and len(arguments) == 1:
            return arguments[0]
        made = run_model(name, Call(self, name), arguments)
        return unknown_from(f"a `{name}` that was not set", *arguments) if made is None else made

    def bind(
        self, declaration: Syntax, declarator: Syntax | None, value: Value, source: Cell | None = None
    ) -> None:
        """Declare a variable. One that is a reference becomes another name for `source`."""
        if declarator is None:
            return
        name, marks = declared_name(declarator)
        if name.type == "structured_binding_declarator":
            for index, part in enumerate(name.named_children):
                self.scope.declare(text(part), self.each(lambda whole, at=index: part_of(whole, at), value))
            return
        type_ = self.declared_type(declaration, declarator)
        # A reference to a constant number may be to a converted copy.
        is_copy = isinstance(type_, ElementType) and source is not None and source.declared is not type_
        if source and marks.endswith("&") and not (is_copy and b"const" in (declaration.text or b"")):
            self.scope.cells[text(name)] = source
        else:
            self.scope.declare(text(name), self.convert(value, type_), type_)

    def variable(self, node: Syntax) -> Cell | None:
        return self.scope.find(text(node)) if node.type == "identifier" else None

    def declare(self, node: Syntax) -> Value:
        """Returns the last variable's value, which is what a declaration in a condition stands for."""
        value: Value = Special.VOID
        for declarator in node.children_by_field_name("declarator"):
            name, type_ = declared_name(declarator)[0], self.declared_type(node, declarator)
            initial = declarator.child_by_field_name("value") or node.child_by_field_name("value")
            if name.type == "function_declarator":
                # `Shape copy(original)` parses as the declaration of a function.
                given = (self.look_up(Name(text(each))) for each in field(name, "parameters").named_children)
                value, declarator = self.construct(type_, tuple(given), False), field(name, "declarator")
            elif initial is None:
                is_plain = isinstance(type_, ElementType) or type_ == NamedType("pointer")
                value = (
                    Unknown("a variable that was not set") if is_plain else self.construct(type_, (), False)
                )
            elif initial.type == "argument_list":
                value = self.construct(type_, tuple(map(self.evaluate, initial.named_children)), False)
            elif (
                initial.type == "initializer_list"
                and "=" not in map(text, declarator.children)
                and "[" not in text(declarator)
            ):
                value = self.construct(type_, tuple(map(self.evaluate, initial.named_children)), True)
            else:
                value = self.evaluate(initial)
            self.bind(node, declarator, value, initial and self.variable(initial))
        return value


def part_of(whole: Value, key: int | str) -> Value:
    """A field of a struct, or an item of a pair or a tuple."""
    if isinstance(whole, Some):
        return part_of(whole.value, key)
    parts: dict[int | str, Value] = {}
    if isinstance(whole, Record):
        parts.update([*whole.fields, *enumerate(value for _, value in whole.fields)])
    elif isinstance(whole, tuple):
        parts.update([*zip(("first", "second"), whole, strict=False), *enumerate(whole)])
    return parts[key] if key in parts else unknown_from("a field of an object", whole)
