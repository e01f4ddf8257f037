"""Runs an expander or a driver as if it were a handler with one statement."""

from functools import cached_property
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.opcodes import OPCODES
from hlocheck.cpp.concolic.machine.operators import decided, truth
from hlocheck.cpp.concolic.machine.program import Routine
from hlocheck.cpp.concolic.machine.statements import sequence
from hlocheck.cpp.concolic.machine.types import Frame
from hlocheck.cpp.concolic.machine.values import Cell, Opaque, classified, read
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.concolic.models.instructions import MODULE, given, has_changes
from hlocheck.cpp.concolic.models.replacing import replace_instruction
from hlocheck.cpp.concolic.models.shapeless import Call
from hlocheck.cpp.concolic.runs import Handler, Step, opcodes_handled_by
from hlocheck.cpp.entries import is_handler
from hlocheck.cpp.parsing.syntax import Name
from hlocheck.cpp.parsing.unit import MATCHER
from hlocheck.cpp.sweeps import why_not_one_by_one

_ALONE = "Each instruction is taken alone, as if the pass had rewritten no other."


class _WholeFunction(Handler):
    """The instruction's opcode and form stay open until the code asks for them."""

    is_a_whole_pass = True

    @cached_property
    def opcodes(self) -> tuple[str, ...]:
        return OPCODES

    @cached_property
    def variables(self) -> list[str]:
        return []

    @cached_property
    def steps(self) -> list[Step]:
        _ = self.routine
        return [Step(self.function.start, self.function.end, lambda _: self._run())]

    def enter(self, frame: Frame, root: str, is_choosing: bool) -> None:
        given(root)

    def _run(self) -> None:
        raise NotImplementedError


class Expander(_WholeFunction):
    """Does what `OpExpanderPass` does with one instruction."""

    def _run(self) -> None:
        name, root = Name(MATCHER), given(inputs.ROOT)
        matches = self.program.function(name, self.program.unit) or self.program.foreign_function(name)
        if not matches:
            raise NotRead(f"`{MATCHER}` is not defined here")
        world.notes.add(_ALONE)
        if not decided(truth(read(matches([], [Cell(root)])))):
            return
        self.routine.enter(frame := Frame(), [Cell(root)])
        jump = sequence(self.routine.statements)(frame)
        if (new := read(jump and jump.value)) is not None:
            self._replace(root, new)

    def _replace(self, root: Any, new: Any) -> None:
        world.sites.append(site := self.program.unit.origin(world.offset))
        try:
            if site not in self.program.written.sites or new.actual is root.actual:
                raise NotRead("it returns the instruction itself, or an error")
            replace_instruction(root, new)
        except (Crash, NotRead) as error:
            vars(error).setdefault("sites", (site,))
            raise
        finally:
            world.sites.pop()


class Driver(_WholeFunction):
    """Runs a pass on a module in which it finds one instruction."""

    @cached_property
    def routine(self) -> Routine:
        routine = self.program.routine(self.function, self.program.unit)
        if doubt := why_not_one_by_one(self.program.unit, self.function):
            raise NotRead(doubt)
        return routine

    def _run(self) -> None:
        world.notes.add(_ALONE)
        world.objects["listings"] = 0
        self.routine.enter(
            frame := Frame(), [MODULE, Opaque("the threads to run on")][: len(self.routine.types)]
        )
        sequence(self.routine.statements)(frame)


class Probe(_WholeFunction):
    """Runs a test alone, on every input that one of its calls may have."""

    def __init__(self, caller: Handler, call: Call) -> None:
        super().__init__(caller.program, call.test, caller.defaults, caller.oracle)
        self._call = call

    def _run(self) -> None:
        for name, opcodes in self._call.opcodes:
            if name != inputs.ROOT:
                owner, _, slot = inputs.parsed(name)
                world.assume(classified(inputs.arity(owner), slot.__lt__))
            inputs.opcode(name).restrict(opcodes)
        self.routine.run(Frame(), [Cell(given(each)) for each in self._call.names])


class OneOfSeveral(_WholeFunction):
    """Stands for the handlers of one name in several visitors."""

    def _run(self) -> None:
        functions, unit = self.program.unit.overloads(self.function.name), self.program.unit
        if not is_handler(self.function):
            raise NotRead(f"several classes of the file define `{self.function.name}`")
        chosen = functions[world.choose(("visitor",), lambda: range(len(functions)))]
        for other in (each for each in functions if each is not chosen and world.is_concrete):
            self.program.routine(other, unit).run(Frame(), [Cell(given(inputs.ROOT))])
            if has_changes():
                raise NotRead("another visitor of the pass may rewrite this input first")
        inputs.opcode(inputs.ROOT).restrict(opcodes_handled_by(unit, chosen))
        self.program.routine(chosen, unit).run(Frame(), [Cell(given(inputs.ROOT))])
