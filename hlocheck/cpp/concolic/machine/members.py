"""Finds the data members of a pass. One that only its constructor sets is a *setting*, and is unknown."""

import re
from collections.abc import Iterable

from hlocheck.cpp.concolic.machine.world import NotRead
from hlocheck.cpp.parsing.syntax import Syntax, declared_name, field, specifiers, text
from hlocheck.cpp.parsing.unit import Unit

_WRITES = (
    r"(?<!&)&{0}\b|\b{0}\s*(\.\s*\w+\s*)?([-+*/|&^]?=(?!=)|\+\+|--|\[)|(\+\+|--){0}\b|(swap|move|_inserter)\([^;]*{0}\b"
    r"|\b{0}\s*(\.|->)\s*(push_|pop_|emplace|try_emplace|insert|erase|clear|reset|resize|assign|swap|set_)"
)


def _declaration(name: str, units: Iterable[Unit]) -> tuple[Syntax, Unit] | None:
    nodes = (
        (x, unit) for unit in units for x in unit.definitions.get(name, ()) if x.type == "field_declaration"
    )
    return next((each for each in nodes if "static" not in specifiers(each[0])), None)


def _is_written(name: str, unit: Unit) -> bool:
    bodies = (field(x.node, "body") for x in unit.functions if x.node and x.name not in x.classes)
    return any(re.search(_WRITES.format(name), text(each)) for each in bodies)


def setting_type(name: str, units: list[Unit]) -> str | None:
    """The type of a setting, with aliases resolved. None if no member has the name. Raises NotRead."""
    if not (found := _declaration(name, units)):
        return None
    declaration, _ = found
    declared = (declared_name(each) for each in declaration.children_by_field_name("declarator"))
    marks = next((marks for each, marks in declared if text(each) == name), None)
    if marks is None:
        return None  # it is a method
    if "mutable" in text(declaration).split() or any(_is_written(name, each) for each in units):
        raise NotRead(f"the member `{name}` keeps its value from one instruction to the next")
    type_ = "".join(text(field(declaration, "type")).split())
    aliases = (x for unit in units for x in unit.definitions.get(type_, ()) if x.type == "alias_declaration")
    return next((text(field(each, "type")) for each in aliases), type_) + "*" * ("*" in marks)


def plain_struct_type(name: str, units: list[Unit]) -> str | None:
    """The type of a setting, if that is a struct."""
    found = _declaration(name, units) if name.endswith("_") else None
    is_struct = found and fields_of(text(field(found[0], "type")), units)
    return setting_type(name, units) if is_struct else None


def fields_of(type_: str, units: list[Unit]) -> dict[str, str] | None:
    """The type of each field of a struct, or None if the name is not that of one."""
    structs = (x for unit in units for x in unit.definitions.get(type_, ()) if x.type == "struct_specifier")
    if not (struct := next(structs, None)):
        return None
    return {
        text(declared_name(declarator)[0]): "".join(text(field(each, "type")).split())
        for each in field(struct, "body").named_children
        if each.type == "field_declaration"
        for declarator in each.children_by_field_name("declarator")
        if declarator.type == "field_identifier"
    }
