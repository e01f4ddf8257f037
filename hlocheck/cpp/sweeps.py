"""Checks that a driver takes each instruction on its own, so that one run stands for all of them.

A *sweep* is a loop over the module's instructions, or over a *work list* that was filled from those. What it
carries from one round to the next must be a work list, or a flag or a count that only reports.
"""

import re
from collections.abc import Iterator

from hlocheck.cpp.parsing.macros import is_log
from hlocheck.cpp.parsing.syntax import Syntax, declared_name, descendants, field, text
from hlocheck.cpp.parsing.unit import Function, Unit

COMPUTATION_LISTS = (
    "computations",
    "MakeNonfusionComputations",
    "MakeNonfusionComputationsSorted",
    "MakeComputationPostOrder",
    "MakeComputationSorted",
)
INSTRUCTION_LISTS = ("instructions", "MakeInstructionPostOrder")
_LISTING = rf"(?:\.|->)\s*(?:{'|'.join((*COMPUTATION_LISTS, *INSTRUCTION_LISTS))})\s*\("
_LOOPS = ("for_statement", "for_range_loop", "while_statement", "do_statement")
_DECLARING = ("declaration", "parameter_declaration", "optional_parameter_declaration", "for_range_loop")
_LIST_TYPE = re.compile(
    r"(vector|Vector|deque|Span|set)<\s*(const\s+)?Hlo\w+\s*\*[\s\w,]*>|HloInstructionSet"
)
_OWNER_TYPE = re.compile(r"(const\s+)?Hlo(Module|Computation)")
_SCALAR_TYPE = re.compile(r"(const\s+)?(bool|u?int\w*|size_t|PrimitiveType|HloOpcode)")
_SCALAR_REFERENCE = re.compile(rb"(?<!const )\b(bool|u?int\w*|size_t|PrimitiveType|HloOpcode)\s*&")
# None of these tells which other instructions are in a list. The models answer `count` both ways.
_BLIND = (
    "c?r?begin|c?r?end|empty|front|back|push_back|push_front|pop_back|pop_front|emplace_back|insert|erase|clear"
    "|reserve|count|contains"
)


def _words(node: Syntax) -> set[str]:
    return {text(each) for each in descendants(node) if each.type == "identifier"}


def _lies_in(node: Syntax, outer: Syntax) -> bool:
    return outer.start_byte <= node.start_byte < outer.end_byte


def _statement_of(node: Syntax) -> Syntax:
    """The innermost statement or declaration, or the head of an `if` or a loop."""
    while node.parent and not node.type.endswith(("_statement", "declaration", "_clause", "_loop")):
        node = node.parent
    return node


def _needs_a_schedule(node: Syntax) -> bool:
    """Whether it is an `if` that does nothing in a module with no schedule, which is all that is run."""
    if node.type != "if_statement" or node.child_by_field_name("alternative"):
        return False
    return bool(re.fullmatch(r"\((\w+\s*&&\s*)?\w+->has_schedule\(\)\)", text(field(node, "condition"))))


def _only_steps_through(name: str, declaration: Syntax, uses: list[Syntax]) -> bool:
    """Whether it is the iterator of a `for` that takes each entry of a list once, and looks at no other."""
    if not (loop := declaration.parent) or loop.type != "for_statement":
        return False
    body = field(loop, "body")
    head = "".join(text(loop)[: body.start_byte - loop.start_byte].split())
    whole = rf"for\(auto{name}=(\w+)\.(c?r?)begin\(\);{name}!=\1\.\2end\(\);(\+\+{name}|{name}\+\+)\)"
    inner = (each.parent for each in uses if _lies_in(each, body))
    return bool(re.fullmatch(whole, head)) and all(each and text(each) == f"*{name}" for each in inner)


class _Driving:
    """A function that sweeps, or is given a work list."""

    def __init__(self, unit: Unit, function: Function, given_lists: bool) -> None:
        assert function.node
        self._unit, self._body = unit, field(function.node, "body")
        self._idle = list(filter(_needs_a_schedule, descendants(function.node)))
        self._nodes = [x for x in descendants(function.node) if not any(_lies_in(x, y) for y in self._idle)]
        self._declared = [
            (name, node, declarator)
            for node in self._nodes
            if node.type in _DECLARING
            for declarator in node.children_by_field_name("declarator")
            for name in re.findall(r"\w+", text(declared_name(declarator)[0]).partition("(")[0])
        ]
        self.lists = {
            name
            for name, node, declarator in self._declared
            if (given_lists and "parameter" in node.type and _LIST_TYPE.search(text(field(node, "type"))))
            or (node.type == "declaration" and re.search(_LISTING, text(declarator)))
        }
        while more := self._filled_lists() - self.lists:
            self.lists |= more

    def _mentions_all(self, node: Syntax) -> bool:
        return bool(re.search(_LISTING, text(node)) or self.lists & _words(node))

    @property
    def _sweeps(self) -> list[Syntax]:
        """A loop that only adds to a work list is none."""
        reads = rf"{_LISTING}|\b({'|'.join(self.lists) or '$^'})\b(?!\s*(\.|->)\s*(push_|emplace|insert))"
        loops = (each for each in self._nodes if each.type in _LOOPS)
        return [each for each in loops if re.search(reads, self._without_echoes(each))]

    def _without_echoes(self, loop: Syntax) -> str:
        """Leaves out where a loop takes back what it has just put on a list."""
        return re.sub(r"(\b(\w+)\.push_(front|back)\([^;]*;[^;]*)\b\2\.\3\(", r"\1", text(loop))

    def _uses(self, name: str, declaration: Syntax, declarator: Syntax) -> list[Syntax]:
        scope = declaration if declaration.type in _LOOPS else declaration.parent
        scope = self._body if "parameter" in declaration.type or not scope else scope
        named = (x for x in self._nodes if x.type == "identifier" and text(x) == name and _lies_in(x, scope))
        return [each for each in named if each.start_byte >= declarator.end_byte]

    def _carried(self) -> Iterator[tuple[str, Syntax, Syntax, list[Syntax]]]:
        """Yields each variable that is used in a sweep which it was declared outside of."""
        sweeps = self._sweeps
        for name, node, declarator in self._declared:
            outer = [x for x in sweeps if not _lies_in(node, x) or node.parent == x]
            uses = self._uses(name, node, declarator)
            if inside := [use for use in uses if any(_lies_in(use, each) for each in outer)]:
                yield name, node, declarator, inside

    def _filled_lists(self) -> set[str]:
        found = {name for name, node, *_ in self._carried() if _LIST_TYPE.search(text(field(node, "type")))}
        for name, node, declarator in self._declared:
            if node.type == "declaration" and _LIST_TYPE.search(text(field(node, "type"))):
                heads = (
                    x for x in map(_statement_of, self._uses(name, node, declarator)) if x.type not in _LOOPS
                )
                found |= {name} if any(map(self._mentions_all, (declarator, *heads))) else set()
        return found

    def callees_with_lists(self) -> Iterator[Function]:
        for call in (each for each in self._nodes if each.type == "call_expression"):
            if self._mentions_all(field(call, "arguments")):
                yield from self._unit.overloads(re.findall(r"\w*", text(field(call, "function")))[-2])

    def _only_reports(self, name: str, use: Syntax) -> bool:
        statement = _statement_of(use)
        spelled, outer = " ".join(text(statement).split()), statement.parent
        if statement.type == "condition_clause" and outer and outer.type == "if_statement":
            return not self._mentions_all(outer) and not self._reaches_a_site(outer)
        is_loop_test = statement.type == "do_statement" or (outer and outer.type == "while_statement")
        accumulates = (
            rf"{name} (= (true|false)|[|+]= .*|= .*\|\|.*);|(\+\+{name}|{name}\+\+);|\w+ \|= {name};"
        )
        is_plain = re.fullmatch(rf"{accumulates}|return [\w\s|&!>]*;", spelled)
        return bool(is_loop_test or is_plain or is_log(spelled.partition("(")[0]))

    def _reaches_a_site(self, node: Syntax) -> bool:
        unit = self._unit
        called = (x for name in unit.names_between(*node.byte_range) for x in unit.overloads(name))
        functions = set(unit.reachable_from(called))
        return any(
            node.start_byte <= at < node.end_byte or x.function in functions for at, x in unit.sites.items()
        )

    def _is_harmless(self, name: str, node: Syntax, declarator: Syntax, inside: list[Syntax]) -> bool:
        type_, head = text(field(node, "type")), text(node)[: declarator.start_byte - node.start_byte]
        after = [
            self._unit.code[each.end_byte : each.end_byte + 40].decode(errors="replace") for each in inside
        ]
        before = [self._unit.code[max(each.start_byte - 2, 0) : each.start_byte] for each in inside]
        is_written = any(re.match(r"\s*([-+*/|&^]?=(?!=)|\+\+|--)", each) for each in after)
        is_written |= any(each in (b"++", b"--") or (each[-1:] == b"&" and each != b"&&") for each in before)
        if _OWNER_TYPE.fullmatch(type_) or ("*" in declared_name(declarator)[1] and "Hlo" in type_):
            return not is_written
        if "const" in head.split() or "constexpr" in head.split():
            return not is_written
        if _only_steps_through(name, node, inside):
            return True
        if node.type in _LOOPS or re.fullmatch(r"\w+\s*=\s*\[\s*\].*", text(declarator), re.DOTALL):
            return not is_written  # a loop's own variable, or a lambda that captures nothing
        is_passed = any(x.parent and x.parent.type == "argument_list" for x in inside)
        is_passed = is_passed and bool(_SCALAR_REFERENCE.search(self._unit.code))
        if _SCALAR_TYPE.fullmatch(type_) and not (is_written or is_passed):
            return True
        uses = self._uses(name, node, declarator)
        return bool(_SCALAR_TYPE.fullmatch(type_)) and all(self._only_reports(name, each) for each in uses)

    def doubts(self) -> Iterator[str]:
        code = text(self._body)
        for each in self._idle:
            code = code.replace(text(each), "")
        for name in sorted(self.lists):
            if use := re.search(rf"\b{name}\s*(\[|(\.|->)\s*(?!(?:{_BLIND})\b)\w+)", code):
                yield f"`{' '.join(use[0].split())}` depends on which other instructions the module has"
        if re.search(rf"{_LISTING}[^()]*\)\s*(\[|\.\s*(?!c?r?(begin|end)\b))", code):
            yield "it depends on which other instructions the module has"
        for name, *rest in self._carried():
            if name not in self.lists and not self._is_harmless(name, *rest):  # type: ignore[arg-type]
                yield f"`{name}` may carry something from one instruction to the next, which is not modelled"


def why_not_one_by_one(unit: Unit, driver: Function) -> str | None:
    """Returns the first reason that a run on one instruction may not stand for a run on a module."""
    called = set(unit.reachable_from([driver]))
    reachable = [each for each in unit.functions if each.node and each in called]
    work = [(x, False) for x in reachable if re.search(_LISTING.encode(), unit.code[x.start : x.end])]
    for function, given_lists in work:
        driving = _Driving(unit, function, given_lists)
        if doubt := next(driving.doubts(), None):
            return doubt
        work += {(each, True) for each in driving.callees_with_lists() if each.node} - set(work)
    return None
