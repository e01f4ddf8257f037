"""Records what a shapeless run did, as a `Rewrite` of one element.

An op that only moves elements commutes with any elementwise op. So each such *move* is pushed down to the
inputs, where it becomes a part of their names, and what is left is a graph of scalars.
"""

from collections.abc import Hashable, Iterator
from typing import Any

from hlocheck.cpp.concolic.freezing import Freezing, settled
from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.extents import Extent, Turn, class_of, require_alike, turned
from hlocheck.cpp.concolic.graph.graphs import Array, Graph, graph
from hlocheck.cpp.concolic.graph.opcodes import ELEMENTWISE
from hlocheck.cpp.concolic.machine.world import NotRead, world
from hlocheck.cpp.concolic.models.instructions import Instruction, every_instruction, given
from hlocheck.cpp.concolic.models.shapeless import MOVERS, Copy
from hlocheck.cpp.concolic.models.shapes import Shape

Moves = tuple[Hashable, ...]  # in the order in which they are applied to a row-major list of the elements
_PRODUCTS = frozenset(("dot", "convolution"))
_NO_AXES = {f"{x}_{y}_dimensions": () for x in ("lhs", "rhs") for y in ("batch", "contracting")}


def _after_a_turn(turn: Turn, source: Extent, result: Extent, later: Moves) -> Moves:
    require_alike("sizes", turned(source, turn), result)
    if turn.is_known_to_be_idle:
        return later
    is_undone = later[:1] == ((turn.inverse, class_of("sizes", result)),)
    return later[1:] if is_undone else ((turn, class_of("sizes", source)), *later)


class Flattening(Freezing):
    """Raises NotRead for any graph that it cannot show to be well-formed."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, Moves], str] = {}
        super().__init__()

    def _arrays(self, shape: Shape) -> tuple[Array, ...]:
        if shape.parts:
            raise NotRead("a tuple needs shapes")
        return (Array(settled(shape.type), ()),)

    def _leaf(self, instruction: Instruction, moves: Moves) -> Graph:
        name = self._names.setdefault((str(instruction.name), moves), f"x{len(self._names)}")
        return graph("parameter", self._arrays(instruction.shape), name=name)

    def _moved(self, mover: Instruction, later: Moves) -> Graph:
        operand, opcode = mover.operand(0), settled(mover.opcode)
        source, result = operand.shape.extent, mover.shape.extent
        like = mover.original if isinstance(mover, Copy) else mover.name
        if self._arrays(mover.shape) != self._arrays(operand.shape):
            raise NotRead("an op that moves elements may change their type")
        if opcode == "reshape":
            require_alike("count", source, result)
        elif opcode == "transpose":
            turn = Turn(like) if like else mover.attributes["dimensions"].turn
            later = _after_a_turn(turn, source, result, later)
        elif like:
            require_alike("sizes", source, Extent(f"{like}.0"))
            require_alike("sizes", result, Extent(like))
            later = (like, *later)
        else:
            raise NotRead(f"a new `{opcode}` needs shapes")
        return self._element(operand, later)

    def _element(self, instruction: Instruction, moves: Moves = ()) -> Graph:
        """Returns the expression of one element, once the instruction's elements have been moved."""
        if instruction.name and instruction.name not in self._opened:
            return self._leaf(instruction, moves)
        shape, possible = instruction.shape, getattr(instruction.opcode, "possible", [instruction.opcode])
        if MOVERS.issuperset(possible):
            return self._moved(instruction, moves)
        opcode, attributes = self._one_of(instruction.opcode, shape.type), dict[str, Any]()
        if opcode == "reduce" and instruction.name:
            # With as many elements as its operand, it combines each with the initial value and no other.
            require_alike("count", shape.extent, instruction.operand(0).shape.extent)
            operands = [self._element(instruction.operand(0), moves), self._leaf(instruction.operand(1), ())]
            applied = self._applied(instruction, opcode, instruction.attribute("to_apply"))
            attributes = {"dimensions": (), "to_apply": applied}
        elif opcode in ELEMENTWISE:
            for each in instruction.operands.items:
                require_alike("sizes", each.shape.extent, shape.extent)
            operands = [self._element(each, moves) for each in instruction.operands.items]
            attributes = self._attributes(instruction, opcode)
        else:
            raise NotRead(f"`{opcode}` needs shapes")
        return graph(opcode, self._arrays(shape), tuple(operands), attributes)

    def _of_a_product(self, root: Instruction) -> Iterator[tuple[Graph, Graph]]:
        """It converts its operands to the type of its result. Each path is for one of those that changed."""
        slot = world.choose(("in focus",), lambda: sorted(root.changed_operands))
        old, new, arrays = given(f"{root.name}.{slot}"), root.operand(slot), self._arrays(root.shape)
        require_alike("sizes", old.shape.extent, new.shape.extent)
        yield self._element(old), graph("convert", arrays, (self._element(new),))
        # This has no meaning, and so no proof, if the conversion may lose a value.
        product = graph("dot", arrays, (graph("parameter", self._arrays(new.shape), name="y"),) * 2, _NO_AXES)
        yield product, product

    def results(self, is_crash: bool) -> Iterator[tuple[Graph, Graph]]:
        root, *others = [x for x in every_instruction() if x.successor or (x.name and x.is_edited)]
        if others or root.name != inputs.ROOT or self._depends_on(root, root):
            raise NotRead("a change of more than the handled instruction needs shapes")
        if any(each.has_given_access for each in every_instruction()):
            raise NotRead("an edit of an attribute needs shapes")
        if root.successor and not root.is_edited:
            require_alike("sizes", root.shape.extent, root.successor.shape.extent)
            yield self._element(root), self._element(root.successor)
        elif root.successor or not root.shape.is_that_of(inputs.ROOT):
            raise NotRead("an edit of a shape needs shapes")
        elif _PRODUCTS.issuperset(root.opcode.possible):
            yield from self._of_a_product(root)
        else:
            raise NotRead("a change of this op's operands needs shapes")

    def _depends_on(self, user: Instruction, used: Instruction) -> bool:
        return any(x is used or self._depends_on(x, used) for x in user.own_operands)
