"""Finds the code of a file that no handler runs, but that may still change the graph."""

import re
from collections.abc import Iterator

from hlocheck.cpp.entries import HANDLER_NAME, entries_of
from hlocheck.cpp.interpreter.unknown_calls import only_reads
from hlocheck.cpp.parsing.macros import is_log
from hlocheck.cpp.parsing.syntax import descendants, field, name_of, text
from hlocheck.cpp.parsing.unit import Function, Unit

# XLA calls these methods on instructions, as it calls the handlers.
HOOKS = ("Preprocess", "Postprocess", "FinishVisit", "ExpandInstruction")
_DRIVERS = ("Run", "RunImpl", "RunOnModuleGroup", "RunOnChangedComputations")
_ONLY_DRIVES = re.compile(
    r"Accept\w*|Run|RunOnModule|Reset\w*State\w*|Mark\w*hanged|changed|ReserveVisitStates|min|max|move"
    r"|\w*(CHECK|RETURN_IF_ERROR|LOG)\w*"
)
_INCLUDED_CODE = re.compile(rb'^[ \t]*(#)[ \t]*include[ \t]*"[^"\n]*\.(?!(?:h|hh|hpp)")\w+"', re.MULTILINE)
_MACRO_CALL = re.compile(rb"(?:[;{}:]|^)[ \t]*([A-Z][A-Z0-9]*_[A-Z0-9_]+)\s*\(", re.MULTILINE)
_DEFINES_NO_HANDLER = re.compile(rb"ABSL_\w+|\w*(REGISTER|DISALLOW)\w*")

Doubt = tuple[int, str]


def _driving_functions(unit: Unit) -> list[Function]:
    """The drivers that are not run as entries, and the functions that they call other than handlers."""
    entries = entries_of(unit)
    run = {*entries, *unit.reachable_from(x for x in entries if x.name in _DRIVERS)}
    found = [each for each in unit.functions if each.name in _DRIVERS and each not in run]
    for function in found:
        callees = (each for name in unit.names_in(function) for each in unit.overloads(name))
        found += [each for each in callees if each not in found and not HANDLER_NAME.fullmatch(each.name)]
    return found


def _calls_of_drivers(unit: Unit) -> Iterator[Doubt]:
    for function in _driving_functions(unit):
        for node in descendants(function.node) if function.node else ():
            if node.type != "call_expression":
                continue
            callee = field(node, "function")
            is_method = callee.type == "field_expression"
            name = name_of(field(callee, "field") if is_method else callee)
            is_replacing = name.last.startswith("Replace")
            is_known = unit.overloads(name.last) or _ONLY_DRIVES.fullmatch(name.last) or is_log(name.last)
            is_known = is_known or any(name.last in each.classes for each in entries_of(unit))
            if is_replacing or not (is_known or only_reads(name, is_method)):
                yield node.start_byte, f"`{name.last}` may change the graph outside any handler"


def _local_handlers(unit: Unit) -> Iterator[Doubt]:
    for function in unit.functions:
        if function.node and not {"struct", "class"}.isdisjoint(unit.names_in(function)):
            for node in descendants(field(function.node, "body")):
                if node.type == "function_declarator":
                    name = text(field(node, "declarator"))
                    if HANDLER_NAME.fullmatch(name) or name in HOOKS:
                        yield node.start_byte, f"`{name}` is in a local class, which is not read"


def _foreign_macros(unit: Unit) -> Iterator[Doubt]:
    for call in _MACRO_CALL.finditer(unit.code):
        if not unit.function_at(call.start(1)) and not _DEFINES_NO_HANDLER.fullmatch(call[1]):
            yield call.start(1), f"the macro `{call[1].decode()}` of another file may define a handler"


def doubts_outside_handlers(unit: Unit) -> Iterator[Doubt]:
    """Yields the offset of each such piece of code, and the reason that it may change the graph."""
    expanded = unit.expanded
    for offset, reason in (
        *_calls_of_drivers(expanded),
        *_local_handlers(expanded),
        *_foreign_macros(expanded),
    ):
        yield expanded.origin(offset), reason
    for include in _INCLUDED_CODE.finditer(unit.source):
        if not unit.function_at(include.start(1)):
            yield include.start(1), "it includes a file that is no header, which may define a handler"
