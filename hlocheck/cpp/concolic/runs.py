"""Runs some statements of a handler once, along one trail."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise
from typing import Any

import hlocheck.cpp.concolic.models  # noqa: F401
from hlocheck.cpp.concolic.flattening import Flattening
from hlocheck.cpp.concolic.freezing import Freezing, frozen_rewrite
from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.graphs import Rewrite
from hlocheck.cpp.concolic.graph.opcodes import ELEMENTWISE, OPCODES, opcode_named
from hlocheck.cpp.concolic.machine.program import Program, Routine
from hlocheck.cpp.concolic.machine.scopes import Code
from hlocheck.cpp.concolic.machine.statements import sequence
from hlocheck.cpp.concolic.machine.types import Frame
from hlocheck.cpp.concolic.machine.values import Cell, Place, Unset, snapshot
from hlocheck.cpp.concolic.machine.world import Crash, Fork, Knowledge, Limits, NotRead, Trail, world
from hlocheck.cpp.concolic.models.instructions import effects, every_instruction, given, has_changes
from hlocheck.cpp.concolic.models.options import Defaults
from hlocheck.cpp.entries import GENERAL_HANDLERS, narrower_handlers
from hlocheck.cpp.parsing.syntax import Syntax, declared_name, text
from hlocheck.cpp.parsing.unit import Function, Unit
from hlocheck.prover.smt.indices import Oracle, linked
from hlocheck.prover.tensor.paths import DeadEnd
from hlocheck.semantics.tensors.algebra import Condition, Truth


class Forgotten(Exception):
    """The code reads this variable, whose value a join has dropped."""


CHOOSING = -1  # the number of the step before the first statement, which chooses the handled instruction
FORGOTTEN = "forgotten"  # the snapshot of a variable that a join has dropped


@dataclass(frozen=True, eq=False)
class Start:
    """The state before the statement of this `number`.

    Only the `earlier` runs are repeated to get there: those that declared or changed something. If it
    `is_shared`, an audit knows that the old code comes here in the same state.
    """

    knowledge: Knowledge
    trail: Trail = ()
    number: int = CHOOSING
    earlier: tuple["Start", ...] = ()
    variables: Mapping[str, Hashable] = field(default_factory=dict)  # a snapshot of each
    has_changes: bool = False
    is_shared: bool = False
    identity: object = field(default_factory=object)  # shared by the starts that fork from it


class Ending(Enum):
    NOTHING = auto()  # the handler returned and changed nothing
    PAUSED = auto()  # it came to the statement at which it was to stop
    REWRITE = auto()
    CRASH = auto()
    NOT_READ = auto()
    NO_INPUT = auto()


@dataclass(eq=False)
class Outcome:
    """`offsets` are those of the statements that were under way when it ended, the innermost last."""

    ending: Ending
    start: Start
    knowledge: Knowledge
    trail: Trail
    forks: list[Fork]
    notes: set[str]
    offsets: tuple[int, ...] = ()
    sites: tuple[tuple[int, ...], ...] = ()  # for each replacing call, the sites that led to it
    message: str = ""
    rewrite: Rewrite | None = None
    variables: dict[str, Hashable] = field(default_factory=dict)
    has_changes: bool = False
    # A run from a shared start gives these in place of a `rewrite`.
    effects: Hashable = None
    types: dict[str, Hashable] = field(default_factory=dict)  # of its variables


@dataclass(frozen=True)
class Step:
    """A statement of a handler, or a declaration together with the one `if` that uses it."""

    start: int
    end: int
    code: Code
    declares: bool = False  # something that a later statement may name


def declared_names(declarators: Iterable[Syntax]) -> list[str]:
    names = (text(declared_name(each)[0]).partition("(")[0] for each in declarators)
    return [name for each in names for name in re.findall(r"\w+", each)]


def _is_for_the_next_alone(node: Syntax, following: Sequence[Syntax]) -> bool:
    """Whether a statement is like `bool done = Try(x);` before `if (done) return`."""
    if not following or following[0].type != "if_statement":
        return False
    tested = set(re.findall(r"\w+", text(following[0].child_by_field_name("condition") or node)))
    if node.type != "declaration":
        return bool((target := re.match(r"(\w+)\s*=(?!=)", text(node))) and {target[1]} == tested)
    names = set(declared_names(node.children_by_field_name("declarator")))
    is_local = all(names.isdisjoint(re.findall(r"\w+", text(each))) for each in following[1:])
    return names == tested or (names <= tested and is_local)


def _declares(nodes: Sequence[Syntax], following: Sequence[Syntax]) -> bool:
    if not nodes[-1].type.endswith(("_statement", "_loop")):
        return True
    declarators = (x for each in nodes[:-1] for x in each.children_by_field_name("declarator"))
    names = set(declared_names(declarators))
    return bool(names) and any(not names.isdisjoint(re.findall(r"\w+", text(each))) for each in following)


@dataclass(frozen=True)
class Stretch:
    """Some statements of another version of a handler. `keys` has its key for each variable of this one."""

    steps: Sequence[Step]
    keys: Mapping[str, str]
    variables: Sequence[str]  # the keys of those whose snapshots it is to give
    defaults: Defaults


def opcodes_handled_by(unit: Unit, handler: Function) -> tuple[str, ...]:
    """Those for which XLA's visitor may call it."""
    if handler.name not in GENERAL_HANDLERS:
        return (opcode_named(handler.name.removeprefix("Handle")),)
    arity = GENERAL_HANDLERS.index(handler.name) + 1
    every = [x for x, op in ELEMENTWISE.items() if op.arity == arity] if arity < 3 else OPCODES
    narrower = (x for x in narrower_handlers(unit, handler) if x.name not in GENERAL_HANDLERS[arity - 1 :])
    taken = {opcode for each in narrower for opcode in opcodes_handled_by(unit, each)}
    return tuple(each for each in every if each not in taken)


class Handler:
    is_a_whole_pass = False

    def __init__(self, program: Program, function: Function, defaults: Defaults, oracle: Oracle) -> None:
        self.program, self.function, self.defaults, self.oracle = program, function, defaults, oracle

    @cached_property
    def routine(self) -> Routine:
        """Raises NotRead."""
        return self.program.routine(self.function, self.program.unit)

    @cached_property
    def steps(self) -> list[Step]:
        """Raises NotRead."""
        nodes, codes, steps, first = self.routine.nodes, self.routine.statements, [], 0
        for end, node in enumerate(nodes, 1):
            if not _is_for_the_next_alone(node, nodes[end:]):
                declares = _declares(nodes[first:end], nodes[end:])
                steps.append(
                    Step(nodes[first].start_byte, node.end_byte, sequence(codes[first:end]), declares)
                )
                first = end
        return steps

    @cached_property
    def opcodes(self) -> tuple[str, ...]:
        return opcodes_handled_by(self.program.unit, self.function)

    @cached_property
    def variables(self) -> list[str]:
        """The keys of the parameters, and of the variables that outlive the step that declares them."""
        inner = [each for each in self.steps if not each.declares]
        keys = (each for each in self.routine.scope.names.values() if isinstance(each, str))
        return [x for x in keys if not any(each.start <= int(x.split()[1]) < each.end for each in inner)]

    def variables_before(self, number: int) -> dict[str, str]:
        """The keys of the variables that the statement of this number can name."""
        end = self.steps[number].start if self.steps[number:] else self.function.end
        return {name: key for key in self.variables for name, offset in [key.split()] if int(offset) < end}

    def text_of(self, steps: Sequence[Step]) -> bytes:
        return self.program.unit.code[steps[0].start : steps[-1].end] if steps else b""

    def allows(self, known: Knowledge, condition: Truth) -> bool:
        """False is a proof that no input of this knowledge meets the condition."""
        if not isinstance(condition, Condition):
            return condition
        return self.oracle.is_possible([*linked(known.facts, condition.names), condition])

    def enter(self, frame: Frame, root: str, is_choosing: bool) -> None:
        if is_choosing:
            inputs.opcode(root).restrict(self.opcodes)
            inputs.structure(root)
        self.routine.enter(frame, [Cell(given(root))])

    def _resumed(self, start: Start, root: str) -> Frame:
        world.offset, world.steps_left, frame = self.function.start, len(self.steps), Frame()
        _adopt(start.earlier[0] if start.earlier else start)
        self.enter(frame, root, start.number == CHOOSING)
        for each, following in pairwise((*start.earlier, start)):
            self.steps[each.number].code(frame)
            _adopt(following)
        for key in (key for key, value in start.variables.items() if value is FORGOTTEN):
            frame[key].put(Unset(Forgotten(key)))
        return frame

    def _comes_through(self, steps: Sequence[Step], frame: Frame) -> bool:
        world.is_in_cpp = True
        try:
            for at, step in enumerate(steps, 1):
                world.steps_left = len(steps) - at
                if step.code(frame):
                    return False
            return True
        except Crash as crash:
            raise self.routine.weighed(crash) from None
        finally:
            world.is_in_cpp = False

    def run(
        self,
        start: Start,
        limits: Limits,
        stop: int | None = None,
        root: str = inputs.ROOT,
        instead: Stretch | None = None,
    ) -> Outcome:
        """Runs up to the statement `stop`. Raises Forgotten.

        A run on another `root` only finds out whether that is rewritten.
        """
        world.start(self.oracle, limits)
        world.objects["defaults"], freezes = self.defaults, root == inputs.ROOT and not start.is_shared
        details: dict[str, Any] = {}
        try:
            try:
                frame, steps = self._resumed(start, root), self.steps[max(start.number, 0) : stop]
                if instead:
                    world.objects["defaults"] = instead.defaults
                    frame = {other: frame[key] for key, other in instead.keys.items() if key in frame}
                is_paused = self._comes_through(instead.steps if instead else steps, frame) and stop not in (
                    None,
                    len(self.steps),
                )
                details["has_changes"] = is_changed = has_changes()
                details["effects"] = effects() if start.is_shared else None
                ending = Ending.PAUSED if is_paused else Ending.REWRITE if is_changed else Ending.NOTHING
                if is_paused:
                    keys = instead.variables if instead else self.variables
                    details["variables"] = {key: _snapshot(frame[key]) for key in keys if key in frame}
                    details["types"] = {x: frame[x].type for x in details["variables"] if start.is_shared}
                elif is_changed and freezes:
                    details |= {"offsets": (world.offset,), "sites": _fired()}
                    details["rewrite"] = frozen_rewrite(
                        False, Flattening if limits.is_shapeless else Freezing
                    )
            except Crash as crash:
                ending = Ending.CRASH
                details |= {"offsets": (*world.calls, world.offset), "message": str(crash)}
                details["sites"] = _fired(crash)
                details["rewrite"] = frozen_rewrite(True) if freezes and not limits.is_shapeless else None
        except DeadEnd:
            ending = Ending.NO_INPUT
        except (NotRead, RecursionError, Crash) as error:  # this Crash is of the input's own graph
            ending = Ending.NOT_READ
            sites = _fired(error)
            details |= {"offsets": (*world.calls, world.offset), "message": str(error), "sites": sites}
        except (LookupError, TypeError, ValueError, AttributeError, AssertionError):
            # C++ may combine values in ways that no model foresees.
            ending = Ending.NOT_READ
            details |= {
                "offsets": (*world.calls, world.offset),
                "message": "this use of a value is not modelled",
            }
        return Outcome(
            ending, start, world.knowledge, tuple(world.answers), world.forks, world.notes, **details
        )


def _fired(error: Exception | None = None) -> tuple[tuple[int, ...], ...]:
    return tuple(filter(None, dict.fromkeys([*world.objects.get("fired", ()), getattr(error, "sites", ())])))


def _adopt(start: Start) -> None:
    world.adopt(start.knowledge, start.trail)
    # A join may have dropped the form of an instruction, and so what was read of it.
    for each in () if start.has_changes else every_instruction():
        if each.name and ("form", each.name) not in world.choices:
            each.listed, each.attributes = None, {}


def _snapshot(place: Place) -> Hashable:
    is_forgotten = isinstance(value := place.peek(), Unset) and isinstance(value.error, Forgotten)
    return FORGOTTEN if is_forgotten else snapshot(value)
