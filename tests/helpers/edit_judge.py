"""One-token edits of XLA's handlers of tensor ops, and a build that can switch between them."""

import random
from dataclasses import dataclass

from path_judge import values_of

from hlocheck.cpp.account import is_elementwise
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.parsing.syntax import descendants
from hlocheck.xla.built.driver import DriverFailed

SWITCH = "HLOCHECK_EDIT"
_SWAPS = {
    "<": "<=", "<=": "<", ">": ">=", ">=": ">", "==": "!=", "!=": "==", "&&": "||", "||": "&&",
    "+": "-", "-": "+", "*": "+", "+=": "-=", "0": "1", "1": "0", "2": "1", "true": "false", "false": "true",
    "edge_padding_low": "edge_padding_high", "edge_padding_high": "edge_padding_low", "c_all_of": "c_any_of",
    "c_any_of": "c_all_of", "slice_starts": "slice_limits", "slice_limits": "slice_starts", "continue": "break",
}  # fmt: skip
# An edit of a statement with one of these might not compile, or would change only a log.
_SPARED = (
    b"begin()",
    b"end()",
    b"VLOG",
    b"c_find",
    b"std::get<",
    b"Inlined",
    b"std::array",
    b"nullptr",
    b"it)",
    b"it ",
)


@dataclass(frozen=True)
class Edit:
    function: object
    handlers: tuple
    start: int
    end: int
    word: str

    def applied(self, code):
        return code[: self.start] + self.word.encode() + code[self.end :]


def _is_editable(node):
    is_operator = not node.is_named and node.parent.type in ("binary_expression", "assignment_expression")
    statement = node
    while statement.parent and not statement.type.endswith(("_statement", "declaration", "_clause")):
        statement = statement.parent
    is_spared = any(each in statement.text for each in _SPARED)
    return (
        node.text.decode() in _SWAPS
        and (node.is_named or is_operator or node.type == "continue")
        and not is_spared
    )


def random_edits(unit, count, seed):
    """Each is in a function that only handlers of tensor ops call. Every such function is as likely."""
    callers = {}
    for handler in filter(is_handler, unit.functions):
        for each in unit.reachable_from([handler]):
            callers.setdefault(each, []).append(handler)
    sites, edits = {each.function for each in unit.sites.values()}, {}
    for function in (x for x in unit.functions if x in sites and x in callers):
        if not any(map(is_elementwise, callers[function])):
            names = tuple(each.name for each in callers[function])
            leaves = (x for x in descendants(function.node.child_by_field_name("body")) if not x.children)
            edits[function] = [
                Edit(function, names, x.start_byte, x.end_byte, _SWAPS[x.text.decode()])
                for x in leaves
                if _is_editable(x)
            ]
    draw, chosen = random.Random(seed), []
    while len(chosen) < count:
        if some := draw.choice(list(edits.values())):
            chosen.append(some.pop(draw.randrange(len(some))))
    return chosen


def with_every_edit(code, edits):
    """Each function starts with a copy of its body for each edit, which runs if SWITCH has that number."""
    copies = {}
    for number, edit in enumerate(edits, 1):
        body = edit.function.node.child_by_field_name("body")
        edited = edit.applied(code)[
            body.start_byte : body.end_byte + len(edit.word) - (edit.end - edit.start)
        ]
        copies.setdefault(body.start_byte + 1, []).append(b"if (ChosenEdit() == %d) %b" % (number, edited))
    for offset in sorted(copies, reverse=True):
        code = code[:offset] + b"".join(copies[offset]) + code[offset:]
    return b'#include <cstdlib>\nstatic int ChosenEdit() { return atoi(getenv("%b")); }\n%b' % (
        SWITCH.encode(),
        code,
    )


def choose(driver, number):
    driver._stop()
    driver._environment[SWITCH] = str(number)


def is_wrong_on(driver, example):
    """Whether the handler fails on the module, or changes its values."""
    try:
        built = driver.simplified(example.module, driver.settings(example.result.requires), is_root_only=True)
        return values_of(driver, built, example) != values_of(driver, example.module, example)
    except DriverFailed:
        return True
