"""Finds how the C++ at a site names the instructions that a rule's variables stand for."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from hlocheck.cpp.concolic.exploring import precise_paths
from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.machine.values import Place
from hlocheck.cpp.concolic.machine.world import Key, Knowledge, Limits
from hlocheck.cpp.concolic.models.instructions import Instruction
from hlocheck.cpp.concolic.runs import Handler
from hlocheck.cpp.concolic.source import Source
from hlocheck.cpp.rules.commutation import orders
from hlocheck.ir.node import Node, variables_of
from hlocheck.ir.rule import Rule
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.table import OPS, has_opcodes

_MOST_ORDERS, _MOST_PATHS = 16, 1000


class _Input:
    """The graph of a rule's left side. `places` has the instruction of each variable."""

    def __init__(self, rule: Rule, lhs: Node) -> None:
        self._rule, self.places, self.choices = rule, dict[str, str](), dict[Key, Any]()
        self._added: dict[Node, str] = {}
        self._add(lhs, inputs.ROOT)

    def _add(self, node: Node, name: str) -> None:
        if node in self._added and node.op != "const":
            self.choices["alias", name] = self._added[node]
            return
        self._added[node], is_variable = name, node.op == "var"
        if is_variable:
            self.places[node.label] = name
        if node.op == "const" or (is_variable and node.label in self._rule.const):
            self.choices["in", ("opcode", name)] = ("constant", "broadcast")
        elif not is_variable:
            self.choices["in", ("opcode", name)] = (OPS[node.op].opcode,)
            for slot, operand in enumerate(node.operands):
                self._add(operand, f"{name}.{slot}")


def _spellings(held: Mapping[str, str], name: str) -> Iterator[str]:
    """Yields C++ for an instruction, the shortest first. `held` has the instruction of each C++ variable."""
    yield from (variable for variable, each in reversed([*held.items()]) if each == name)
    owner, mark, slot = inputs.parsed(name)
    if mark == ".":
        yield from (f"{each}->operand({slot})" for each in _spellings(held, owner))


def _held_at(handler: Handler, line: int, known: Knowledge) -> dict[str, str] | None:
    """The instruction of each variable, on the first path that comes to the site on this line."""
    program, found = handler.program, list[dict[str, str]]()

    def note(site: int, places: Mapping[str, Place]) -> None:
        values = {name: each.peek() for name, each in places.items()}
        given = {name: x.actual.name for name, x in values.items() if isinstance(x, Instruction)}
        if program.written.line_at(site) == line:
            found.append({name: each for name, each in given.items() if each})

    program.on_site = note
    try:
        paths = islice(precise_paths(handler, known, Limits(1)), _MOST_PATHS)
        return next((found[0] for _ in paths if found), None)
    finally:
        program.on_site = None


def _pattern(rule: Rule, lhs: Node) -> object:
    """Two left sides with one pattern differ only in the names of their variables."""
    numbers = {each: (at, each.label in rule.const) for at, each in enumerate(variables_of(lhs))}

    def spelled(node: Node) -> object:
        return numbers.get(node) or (node.op, node.attributes, *map(spelled, node.operands))

    return spelled(lhs)


def names_at(source: Source, rule: Rule, line: int) -> dict[str, str]:
    """Returns C++ for each variable, or nothing if some variable has none.

    A name must be right for each order of commutative operands that reaches the site.
    """
    lhs = Instance(rule, rule.types[0]).written_lhs
    if not (
        lhs.op in OPS and has_opcodes(lhs) and (handler := source.by_opcode.get(OPS[lhs.op].opcode or ""))
    ):
        return {}
    options: dict[str, list[str]] = {}
    forms = {_pattern(rule, each): each for each in reversed([*islice(orders(lhs), _MOST_ORDERS)])}
    for graph in (_Input(rule, each) for each in forms.values()):
        known = Knowledge(graph.choices | {("in", ("type", inputs.ROOT, 0)): (lhs.type.name,)})
        if (held := _held_at(handler, line, known)) is not None:
            for label, name in graph.places.items():
                spelled = list(_spellings(held, name))
                options[label] = [each for each in options.get(label, spelled) if each in spelled]
    return {label: each[0] for label, each in options.items()} if all(options.values()) else {}
