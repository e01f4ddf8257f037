"""The models that a shapeless run has in place of those that need ranks.

Each is given the usual model first, for the arguments that it has no better answer for.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.extents import Extent, Turn, are_known_alike, guess_alike, turned
from hlocheck.cpp.concolic.machine.containers import Vector
from hlocheck.cpp.concolic.machine.registry import FUNCTIONS, SHAPELESS, Model
from hlocheck.cpp.concolic.machine.values import Lazy, Value
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.instructions import Instruction, given, has_changes, is_op, made
from hlocheck.cpp.concolic.models.shapes import Shape
from hlocheck.cpp.parsing.unit import Function
from hlocheck.semantics.tensors.algebra import Truth

Usual = Callable[..., Any]
# Each element of their result is one of their first operand's, whatever its value or type.
MOVERS = frozenset(("broadcast", "reshape", "transpose", "reverse", "slice", "dynamic-slice", "gather"))


@dataclass(frozen=True)
class Permutation(Value):
    turn: Turn

    def equals(self, other: Any) -> Truth:
        turns = frozenset((self.turn, other.turn))
        return len(turns) == 1 or world.guess("the order of a transpose", turns)


@dataclass(frozen=True)
class _ElementCount(Value):
    extent: Extent

    def equals(self, other: Any) -> Truth:
        return guess_alike("count", self.extent, other.extent)


class Copy(Instruction):
    """A clone of a mover. It has the attributes and further operands of its `original`, out of sight."""

    def __init__(self, original: Instruction) -> None:
        super().__init__(None, original.opcode, original.shape)
        self.original = str(original.name)
        self.changed_operands[0] = given(f"{original.name}.0")
        world.objects.setdefault("made", []).append(self)

    @property
    def arity(self) -> Any:
        return inputs.arity(self.original)

    @property
    def operands(self) -> Vector:
        return self._refuse("the list of operands")

    def operand(self, index: Any) -> Instruction:
        return self.changed_operands[0].actual if index == 0 else self._refuse("a further operand")

    def snapshot(self) -> Hashable:
        return self


def _is_untouched(value: Any, opcodes: frozenset[str]) -> bool:
    is_input = isinstance(value, Instruction) and value.name and not value.is_edited
    return bool(is_input and opcodes.issuperset(value.opcode.possible))


def _clone(usual: Usual, original: Any) -> Any:
    if not _is_untouched(original, MOVERS):
        return usual(original)
    original.require_operands()
    return Copy(original)


def _dimensions(usual: Usual, owner: Any, *index: Any) -> Any:
    is_whole = not index and _is_untouched(owner, frozenset({"transpose"}))
    return Permutation(Turn(owner.name)) if is_whole else usual(owner, *index)


def _transpose(_: Usual, operand: Instruction, axes: Permutation) -> Instruction:
    shape = Shape.with_extent(operand.shape.type, turned(operand.shape.extent, axes.turn))
    return made("transpose", shape, [operand], dimensions=axes)


def _is_elementwise(usual: Usual, instruction: Instruction) -> bool:
    if not is_op(instruction, ("bitcast-convert",)):
        return usual(instruction)
    return guess_alike("sizes", instruction.shape.extent, instruction.operand(0).shape.extent)


def _preserves(usual: Usual, source: Any, target: Any) -> bool:
    """The types stay open, and the proof tries those of which the answer is true."""
    if not (isinstance(source, Lazy) and isinstance(target, Lazy)):
        return usual(source, target)
    return world.choose(("preserves", source.leader, target.leader), lambda: (True, False))


SHAPELESS.update(
    Clone=_clone,
    dimensions=_dimensions,
    MakeTransposeHlo=_transpose,
    IsElementwise=_is_elementwise,
    CastPreservesValues=_preserves,
    ElementsIn=lambda _, shape: _ElementCount(shape.extent),
    InversePermutation=lambda _, axes: Permutation(axes.turn.inverse),
    IsIdentityPermutation=lambda _, axes: axes.turn.is_idle(),
)


@dataclass(frozen=True)
class Call:
    """A call of a test on the inputs with these `names`. `opcodes` has what is known of the way to them."""

    test: Function
    names: tuple[str, ...]
    opcodes: tuple[tuple[str, tuple[str, ...]], ...]


def _call_of(test: Function, names: list[str]) -> Call:
    """Leaves out what lies above the arguments, so that one call stands for many."""
    ways = [[each, *inputs.ancestors(each)] for each in names]
    top = next(each for each in ways[0] if all(each in way for way in ways))
    opcodes = {x: inputs.opcode(x).possible for way in ways for x in way if x.startswith(top)}
    branches = list(dict.fromkeys(way[way.index(top) - 1] for way in ways if way[0] != top))
    renamed = {top: inputs.ROOT}
    if top not in names and len(branches) == 2 and are_known_alike("sizes", *map(Extent, branches)):
        # The operands of a `map` share their sizes and nothing else.
        opcodes[top] = ("map",)
        renamed = {each: f"{inputs.ROOT}.{at}" for at, each in enumerate(branches)} | renamed

    def anew(name: str) -> str:
        return next(new + name.removeprefix(old) for old, new in renamed.items() if name.startswith(old))

    return Call(test, tuple(map(anew, names)), tuple(sorted((anew(x), y) for x, y in opcodes.items())))


def _guess(test: Function, *arguments: Any) -> bool:
    """Records the call too, since the test has yet to be shown to do no harm there."""
    are_inputs = all(isinstance(x, Instruction) and x.name and not {"^", "@"} & {*x.name} for x in arguments)
    if not (arguments and are_inputs) or has_changes():
        raise NotRead(f"`{test.name}` needs shapes")
    names = [each.name for each in arguments]
    world.choices["call", _call_of(test, names)] = True
    return world.guess(f"`{test.name}`", (test, *names))


FUNCTIONS["guess a test"] = Model(_guess, is_query=True)
