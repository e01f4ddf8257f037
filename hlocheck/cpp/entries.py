"""Finds the *entries* of a pass: the functions through which XLA hands it an instruction, or a module.

An entry is a visitor's handler, an expander's `ExpandInstruction`, or a *driver*: a `RunImpl` that goes over
the instructions itself.
"""

import re
from functools import lru_cache

from hlocheck.cpp.parsing.syntax import text
from hlocheck.cpp.parsing.unit import EXPANDER, Function, Unit

# These handle any op that has no handler of its own.
GENERAL_HANDLERS = ("HandleElementwiseUnary", "HandleElementwiseBinary", "DefaultAction")
HANDLER_NAME = re.compile(r"Handle[A-Z]\w*|DefaultAction")
_DRIVERS = ("Run", "RunImpl")


def is_handler(function: Function) -> bool:
    return bool(HANDLER_NAME.fullmatch(function.name))


def narrower_handlers(unit: Unit, general: Function) -> list[Function]:
    """A handler of one op takes that op away from the general one of its class, unless it passes it on."""
    return [
        each
        for each in unit.functions
        if each.classes == general.classes
        and is_handler(each)
        and not any(map(HANDLER_NAME.fullmatch, unit.names_in(each).keys() - {each.name}))
        and unit.code.count(each.name.encode(), each.start, each.end) == 1
    ]


def _takes_a_module(function: Function) -> bool:
    if function.name not in _DRIVERS or not function.is_member:
        return False
    return not function.node or any("HloModule" in text(each) for each in function.parameters[:1])


def _rewrites_by_itself(unit: Unit, driver: Function, others: list[Function]) -> bool:
    """Whether a driver can reach a site without the help of another entry."""
    reached = [driver]
    for function in reached:
        called = (each for name in unit.names_in(function) for each in unit.overloads(name))
        reached += dict.fromkeys(each for each in called if each not in (*reached, *others))
    return any(each.function in reached for each in unit.sites.values())


def runs_to_a_fixed_point(unit: Unit) -> bool:
    """Whether the file is an algebraic simplifier, or a piece of one that has no driver of its own."""
    has_its_own = any(each.name == EXPANDER or _takes_a_module(each) for each in unit.functions)
    return not has_its_own or b"AlgebraicSimplifierVisitor::" in unit.code


@lru_cache(8)
def entries_of(unit: Unit) -> tuple[Function, ...]:
    handlers = list(filter(is_handler, unit.functions))
    if runs_to_a_fixed_point(unit):
        return tuple(handlers)
    drivers = list(filter(_takes_a_module, unit.functions))
    # With no visitor, a function named like a handler is one of the driver's helpers.
    others = handlers if b"Visitor" in unit.code or not drivers else []
    others += (each for each in unit.functions if each.name == EXPANDER)
    return (*others, *(each for each in drivers if not others or _rewrites_by_itself(unit, each, others)))
