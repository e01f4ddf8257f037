"""Runs handlers again, to see which code the extractor reaches and what it leaves out of the rules."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations

from hlocheck.commands.audit import hazards
from hlocheck.commands.audit.calls import callee
from hlocheck.commands.audit.versions import Version
from hlocheck.cpp.defaults import options_on_by_default
from hlocheck.cpp.entries import GENERAL_HANDLERS, is_handler
from hlocheck.cpp.harvest import handled_opcode
from hlocheck.cpp.hlo import ARITY, ROOT
from hlocheck.cpp.interpreter.declarations import Argument
from hlocheck.cpp.interpreter.statements import Interpreter
from hlocheck.cpp.library.replacing import finish_edits
from hlocheck.cpp.parsing.syntax import Syntax, field, text
from hlocheck.cpp.parsing.unit import Function, Unit
from hlocheck.cpp.symbolic.logic import FALSE, TRUE, Atom, Fact, Formula, is_refuted
from hlocheck.cpp.symbolic.machine import Replacement
from hlocheck.cpp.symbolic.values import (
    Given,
    Instruction,
    OpcodeOf,
    Shape,
    Special,
    Symbol,
    Unknown,
    Value,
    alternatives_of,
)


class _Tracer(Interpreter):
    visits: dict[int, list[tuple[Formula, Value]]]

    def run(self, node: Syntax | None) -> None:
        if node and self.condition is not FALSE:
            self.visits.setdefault(node.id, []).append((self.condition, Special.VOID))
        super().run(node)

    def evaluate(self, node: Syntax) -> Value:
        condition, value = self.condition, super().evaluate(node)
        self.visits.setdefault(node.id, []).append((condition & self.checked, value))
        return value


def _gives_sizes_to_a_builder(node: Syntax, value: Value) -> bool:
    """Whether these are the sizes of a known shape, passed to a call that builds an op of those sizes."""
    call = node.parent and node.parent.parent
    match value:
        case Unknown(label="`dimensions`", key=(Shape(), _)) if call and call.type == "call_expression":
            return callee(call) in ("BroadcastZeros", "BroadcastOnes")
    return False


class Trace:
    """Records the path conditions and values seen while some handlers and analyses of one version ran."""

    def __init__(self, version: Version, unit: Unit, entries: Iterable[Function]) -> None:
        self._unit = unit
        self._visits: dict[int, list[tuple[Formula, Value]]] = {}
        self._replacements: list[list[Replacement]] = []
        self._can_hold = cache(hazards.can_hold)
        self.is_complete = True
        options = options_on_by_default(version.header, version.source)
        for function in entries:
            tracer = _Tracer(unit, options)
            tracer.visits = self._visits
            if is_handler(function) and function.name not in GENERAL_HANDLERS:
                tracer.condition = Atom(Fact.OPCODE, ROOT, handled_opcode(function))
            elif function.name.startswith("HandleElementwise"):
                tracer.condition = ~Atom(Fact.OPCODE, ROOT, "parameter")
            try:
                tracer.run_function(function, (), [Argument(Given(ROOT)), Argument(Special.OPTIONS)])
                finish_edits(tracer)
            except Exception:  # as in extraction, C++ that trips the interpreter is only not read
                self.is_complete = False
            self._replacements.append([each for each in tracer.replacements if each.sites])

    def reaches(self, node: Syntax) -> bool:
        return any(self._can_hold(condition) for condition, _ in self._visits.get(node.id, ()))

    def always_holds(self, node: Syntax) -> bool:
        visits = self._visits.get(node.id, ())
        return bool(visits) and all(
            isinstance(value, Formula) and (value is TRUE or is_refuted(condition, ~value))
            for condition, value in visits
        )

    def is_unknown(self, node: Syntax) -> bool:
        return any(
            isinstance(value, Unknown) and not value.is_harmless and self._can_hold(condition)
            for condition, value in self._visits.get(node.id, ())
            if not _gives_sizes_to_a_builder(node, value)
        )

    def takes_a_missing_operand(self, node: Syntax) -> bool:
        return any(
            isinstance(known, Atom)
            and (known.fact, known.path) == (Fact.OPCODE, value.path[:-1])
            and value.path[-1] not in range(ARITY.get(known.detail, value.path[-1] + 1))
            for condition, value in self._visits.get(node.id, ())
            if isinstance(value, Given) and value.path
            for known in condition.conjuncts
        )

    def may_abort(self, call: Syntax) -> bool:
        """Whether the call uses an accessor or a cast that the instruction's opcode may not allow."""
        is_cast = (name := callee(call)) == "Cast"
        accessor = "".join(text(field(call, "function")).split()) if is_cast else name
        if accessor not in hazards.OPCODES_FOR_ACCESSORS:
            return is_cast
        opcode = hazards.OPCODES_FOR_ACCESSORS[accessor]
        receiver = field(call, "function").child_by_field_name("argument")
        return any(
            isinstance(value, Given) and hazards.may_abort(opcode, value, condition)
            for subject in ([receiver] if receiver else field(call, "arguments").named_children)
            for condition, value in self._values_of(subject)
        )

    def _values_of(self, node: Syntax) -> Iterator[tuple[Formula, Value]]:
        for condition, values in self._visits.get(node.id, ()):
            yield from ((condition & choice, value) for choice, value in alternatives_of(values))

    def may_be_null(self, pointer: Syntax) -> bool:
        return any(
            value is Special.NULL and self._can_hold(condition)
            for condition, value in self._values_of(pointer)
        )

    def misbuilds(self, call: Syntax) -> str | None:
        """Says what may be wrong with the instruction that a call builds, apart from its value."""
        name = callee(call)
        if name in ("CreateUnary", "CreateBinary", "MakeUnaryHlo", "MakeBinaryHlo") and any(
            isinstance(value, OpcodeOf | Symbol)
            and hazards.may_have_opcode(value, hazards.NOT_BUILT_FROM_AN_OPCODE, condition)
            for argument in field(call, "arguments").named_children[:2]
            for condition, value in self._values_of(argument)
        ):
            return f"`{name}` may get an opcode that it does not take"
        if name == "HasPrimitiveType" and any(
            hazards.may_have_opcode(OpcodeOf(ROOT), ["copy"], condition)
            for condition, _ in self._visits.get(call.id, ())
        ):
            return "a `copy` may be of a tuple, and `HasPrimitiveType` looks inside one"
        receiver = field(call, "function").child_by_field_name("argument")
        if (
            name == "Clone"
            and receiver
            and any(
                isinstance(value, Given)
                and hazards.may_have_opcode(OpcodeOf(value.path), hazards.NOT_CLONED, condition)
                for condition, value in self._values_of(receiver)
            )
        ):
            return "it may clone a parameter, or an op with a side effect"
        return None

    def _rewrites_at(self, site: int) -> Iterator[tuple[Given, Instruction, Formula]]:
        """Yields a site's old and new instructions with their condition. Unknown ones are gaps already."""
        for each in (each for run in self._replacements for each in run if each.sites[0] == site):
            for choice, new in alternatives_of(each.new):
                if isinstance(each.old, Given) and isinstance(new, Instruction):
                    yield each.old, new, each.condition & choice

    def rewrites_alike(self, site: int, other: "Trace") -> bool:
        """Whether the other version makes each replacement of this site too, and for the same graphs."""
        own, others = ([each for run in side._replacements for each in run] for side in (self, other))
        own = [each for each in own if each.sites[0] == site]
        return bool(own) and all(
            isinstance(one.new, Instruction)
            and any(
                (one.old, one.new) == (two.old, two.new)
                and hazards.implies(one.condition, two.condition)
                and hazards.implies(two.condition, one.condition)
                for two in others
            )
            for one in own
        )

    def hazard(self, site: int) -> str | None:
        """Describes a fault of a site's replacements that its rules do not show, or returns None."""
        checks_shape = self._unit.code.startswith(b"ReplaceInstructionIf", site)
        found = (hazards.hazard_of(*each, checks_shape) for each in self._rewrites_at(site))
        try:
            return next(filter(None, found), None)
        except hazards.LIMITS:
            return "there are too many patterns to check its dimensions"

    def fires_in_total_order(self, site: int) -> bool:
        try:
            return any(hazards.fires_in_total_order(condition) for _, _, condition in self._rewrites_at(site))
        except hazards.LIMITS:
            return True

    def double_replacements(self) -> set[int]:
        """Returns the sites after which a handler may go on to replace the same instruction again."""
        return {
            first.sites[0]
            for run in self._replacements
            for first, second in combinations(run, 2)
            if first.old == second.old
            and first.sites[0] != second.sites[0]
            and not self._unit.code.startswith(b"ReplaceOperand", second.sites[0])
            and not is_refuted(first.condition, second.condition)
            and self._can_hold(first.condition & second.condition)
        }
