"""Records what a run did to the graph, as a `Rewrite`."""

from collections.abc import Iterator
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.graphs import Array, Graph, Rewrite, graph, walk
from hlocheck.cpp.concolic.graph.opcodes import ATTRIBUTES, ELEMENTWISE, has_a_free_law, kind_of, result_types
from hlocheck.cpp.concolic.machine.values import Lazy, forced
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.concolic.models.builders import flat_numbers
from hlocheck.cpp.concolic.models.instructions import (
    Computation,
    Instruction,
    every_instruction,
    given,
    is_in_total_order,
    is_only_a_value,
)
from hlocheck.cpp.concolic.models.literals import Literal
from hlocheck.cpp.concolic.models.options import LAYOUT_SENSITIVE
from hlocheck.cpp.concolic.models.shape_functions import is_empty
from hlocheck.cpp.concolic.models.shapes import Shape
from hlocheck.cpp.concolic.unmodelled import PROMISES, require_modelled
from hlocheck.semantics.tensors.algebra import either, negated, same

_REDUCERS = ("add", "max", "mul", "min", "and", "or")
# A scatter may apply any function, so it gets one with no laws first.
_COMBINERS = ("sub", "add", "set")
# Once layouts are assigned, these keep that of their operands.
_KEEP_LAYOUTS = (
    *(each for each in ELEMENTWISE if each != "copy"),
    "concatenate",
    "pad",
    "reverse",
    "map",
    "sort",
)
_KEEP_LAYOUTS += ("slice", "dynamic-slice", "dynamic-update-slice", "reduce-window")


_MOVERS = frozenset(("broadcast", "reshape", "transpose", "reverse", "slice"))


def _aliases() -> Iterator[str]:
    return (key[1] for key in world.choices if key[0] == "alias")


def settled(value: Any) -> Any:
    """A lazy value stays open, under the name that stands for all that equal it."""
    if isinstance(value, Lazy):
        return value.value() if len(value.possible) == 1 or world.is_concrete else value.leader
    return value


def _assume_assigned_layouts(name: str, opcode: str, operands: list[str]) -> None:
    rank = len(inputs.sizes(name))
    for each in operands if opcode in (*_KEEP_LAYOUTS, "bitcast-convert") else ():
        if (other := len(inputs.sizes(each))) == rank:
            inputs.layout(name).join(inputs.layout(each))
        elif opcode == "bitcast-convert":
            # With another order of the shared axes, XLA's evaluator and its documents disagree on the result.
            orders = ([x for x in inputs.layout(y).value() if x < min(rank, other)] for y in (name, each))
            world.assume(next(orders) == next(orders))


class Freezing:
    """Unless the run is coarse, it forks on each opcode that is still open and that the graphs must have."""

    def __init__(self) -> None:
        self._uses_stand_ins = world.limits.is_coarse
        self.stand_ins: dict[Lazy, str] = {}
        self._as_themselves: set[str] = set()  # the opcodes and directions that stand for no others
        self._known: dict[tuple[Any, bool], Graph | None] = {}
        self._edited = [each for each in every_instruction() if each.name and each.is_edited]
        self._opened = {
            inputs.ROOT,
            *(str(each.name) for each in self._edited if not self._is_observer(each)),
        }
        reached: set[Instruction] = set()
        starts = [*self._edited, *filter(None, (each.successor for each in every_instruction()))]
        while starts:
            if (each := starts.pop().actual) not in reached:
                reached.add(each)
                starts += each.own_operands
        replaced = (each for each in every_instruction() if each.successor)
        self._opened |= {
            x for each in (*reached, *replaced) if each.name for x in inputs.ancestors(each.name)
        }
        self._opened |= {
            str(x.name) for x in every_instruction() if x.successor and inputs.is_user(str(x.name))
        }

    @staticmethod
    def _is_observer(instruction: Instruction) -> bool:
        """Whether it is a user of which nothing matters but what it is given."""
        name = str(instruction.name)
        if not inputs.is_user(name) or inputs.opcode(name).possible == ("get-tuple-element",):
            return False  # that one sees only a part of its operand
        return ("form", name) not in world.choices and not instruction.successor

    def _one_of(self, value: Any, type_: Any = None) -> Any:
        is_open = isinstance(value, Lazy) and len(value.possible) > 1 and self._uses_stand_ins
        if not is_open or (type_ is not None and not value.split(kind_of).startswith("elementwise")):
            self._as_themselves.add(value := forced(value))
            return value
        types = getattr(type_, "possible", [type_])
        fit = [each for each in value.possible if type_ is None or not result_types(each).isdisjoint(types)]
        world.assume(bool(fit))
        return self.stand_ins.setdefault(value.leader, min(fit, key=has_a_free_law))

    def part_stand_ins(self) -> None:
        """Forks on a stand-in that is like another op, since a proof would take the two for one."""
        taken = set(self._as_themselves)
        for lazy, value in self.stand_ins.items():
            if value in taken:
                lazy.equals(value)
                return
            taken.add(value)

    def _arrays(self, shape: Shape) -> tuple[Array, ...]:
        parts = shape.parts.items if shape.parts else [shape]
        if not parts or any(each.parts for each in parts):
            raise NotRead("it makes a tuple of tuples" if parts else "it makes an empty tuple")
        return tuple(
            Array(settled(x.type), tuple(x.sizes), x.layout.order if world.is_concrete else None)
            for x in parts
        )

    def _literal(self, literal: Literal, array: Array) -> Graph:
        kind, *arguments = literal.content
        name, own = literal.input or "", Array(settled(literal.shape.type), tuple(literal.shape.sizes))
        scalar = Array(own.type, ())
        if len(own.sizes) != len(array.sizes) or not all(map(same, own.sizes, array.sizes)):
            # The instruction's shape must be that of its literal, which a copy requires too.
            return graph("copy", (array,), (self._literal(literal, own),))
        match kind:
            case "value" | "data":
                return graph("constant", (array,), (), {kind: arguments[0]}, name)
            case "input":
                return graph("constant", (array,), name=name)
            case "first":
                return graph("constant", (array,), name=f"{name} first")
            case "repeats":
                return graph(
                    "broadcast",
                    (array,),
                    (graph("constant", (scalar,), name=f"{name} first"),),
                    {"dimensions": ()},
                )
            case "iota" | "strided":
                iota = graph("iota", (array,), (), {"iota_dimension": 0})
                stride = graph("constant", (array,), (), {"value": world.symbol(f"{name}=")})
                return iota if kind == "iota" else graph("multiply", (array,), (iota, stride))
            case "survives":
                value, zero = (
                    graph("constant", (array,), name=name),
                    graph("constant", (array,), (), {"value": 0}),
                )
                there = graph("convert", (array._replace(type=settled(arguments[0])),), (value,))
                pair, test = (graph("convert", (array,), (there,)), value), array._replace(type="pred")
                is_same = graph(
                    "compare", (test,), pair, {"comparison_direction": "ComparisonDirection::kEq"}
                )
                return graph("select", (array,), (is_same, value, zero))
            case "like" | "converted":
                source = arguments[0] if kind == "converted" else given(arguments[0]).attribute("literal")
                return graph("convert", (array,), (self._literal(source, self._arrays(source.shape)[0]),))
        return graph("constant", (array,), name=f"unknown {id(literal)}")

    def _body(self, instruction: Instruction) -> Graph | None:
        """Returns a computation's expression, if all of it is decided."""
        instruction = instruction.actual
        possible = getattr(instruction.opcode, "possible", [instruction.opcode])
        if not {"parameter", "constant", *ELEMENTWISE}.issuperset(possible) or (
            "parameter" in possible and possible[1:]
        ):
            return None
        opcode, arrays = (
            self._one_of(instruction.opcode, instruction.shape.type),
            self._arrays(instruction.shape),
        )
        if opcode == "constant":
            return self._literal(instruction.attribute("literal"), arrays[0])
        operands = [self._body(instruction.operand(each)) for each in range(forced(instruction.arity))]
        return (
            None
            if None in operands
            else graph(opcode, arrays, tuple(filter(None, operands)), self._attributes(instruction, opcode))
        )

    def _applied(self, owner: Instruction, opcode: str, computation: Computation) -> Any:
        root = computation.root.actual
        if root.shape.parts and computation.parameter_count == 2:
            if root.opcode.possible != ("tuple",):
                return Lazy(("reducer", f"{root.name}.0"), _REDUCERS)
            root = root.operand(0)
        if root.shape.parts:
            if not owner.name and root.name != f"{inputs.ROOT}@":
                raise NotRead("it makes a reduction of several tensors with another computation")
            return "add"
        if body := self._body(root):
            parameters = [each for each in walk(body) if each.opcode == "parameter"]
            if opcode == "map" and owner.name:
                for each in (
                    x
                    for x in every_instruction()
                    if "@" in str(x.name) and x.opcode.possible == ("parameter",)
                ):
                    each.shape.type.join(owner.operand(each.attribute("parameter_number")).shape.type)
            # A reducer that ignores one of its arguments is not associative and commutative.
            world.assume(
                opcode == "map"
                or len(parameters) == 2
                or (opcode == "scatter" and body.opcode == "parameter")
            )
            return body
        if opcode == "map" and owner.name:
            raise NotRead("the computation of a `map` is not known")
        is_scatter = root.name and inputs.kind(root.name.rpartition("@")[0]) == "scatter"
        return Lazy(("reducer", root.name), _COMBINERS if is_scatter else _REDUCERS)

    def _attributes(self, instruction: Instruction, opcode: str) -> dict[str, Any]:
        values = {each: instruction.attribute(each) for each in ATTRIBUTES.get(opcode, ())}
        flat = flat_numbers(opcode, values) | {x: settled(values[x]) for x in PROMISES if x in values}
        if "comparison_direction" in values:
            flat["comparison_direction"] = self._one_of(values["comparison_direction"])
            flat |= {"type": "TOTALORDER"} if is_in_total_order(instruction) else {}
        if "to_apply" in values:
            flat["to_apply"] = self._applied(instruction, opcode, values["to_apply"])
        if opcode == "reduce" and self._uses_stand_ins:
            flat["dimensions"] = tuple(sorted(flat["dimensions"]))  # so that one proof serves each order
        if opcode == "sort":
            size = instruction.operand(0).shape.sizes[flat["dimensions"][0]]
            flat["is_trivial"] = world.holds(either(size <= 1, is_empty(instruction.operand(0).shape)))
        return flat

    def _is_opened(self, name: str) -> bool:
        possible = inputs.opcode(name).possible
        if world.is_concrete or name in self._opened:
            return True
        return (
            len(possible) == 1
            and possible[0] in ATTRIBUTES
            and possible[0] not in ("map", "sort", "stochastic-convert")
        )

    def _is_unexplored(self, name: str) -> bool:
        """Whether the form of an op that only moves one operand is open, and of no concern to the rewrite."""
        is_open = self._uses_stand_ins and name not in self._opened and ("form", name) not in world.choices
        return is_open and _MOVERS.issuperset(inputs.opcode(name).possible) and not inputs.is_user(name)

    def _whatever_its_form(self, instruction: Instruction) -> Graph | None:
        """Stands for an op that moves a constant of one value, or that moves what nothing is known of.

        Each form would otherwise be a path of its own.
        """
        name = inner = str(instruction.name)
        while self._is_unexplored(inner) and ("alias", f"{inner}.0") not in world.choices:
            inner = f"{inner}.0"
        if inner == name or instruction.is_edited or inner in self._opened:
            return None
        arrays, content = self._arrays(instruction.shape), world.choices.get(("content", inner), (None,))
        if content[0] == "value":
            return graph("constant", arrays, (), {"value": content[1]}, name)
        is_blank = "parameter" in inputs.opcode(inner).possible and inner not in map(
            inputs.canonical, _aliases()
        )
        return graph("parameter", arrays, name=name) if is_blank else None

    def _is_empty_and_open(self, instruction: Instruction) -> bool:
        """Whether it is known to have no elements, so that its op makes no difference."""
        name = str(instruction.name)
        if not self._uses_stand_ins or ("form", name) in world.choices or self._opened != {name}:
            return False
        is_filled = negated(is_empty(instruction.shape))
        return not instruction.is_edited and not world.is_possible(is_filled) and is_only_a_value(name)

    def _frozen(self, instruction: Instruction, is_current: bool) -> Graph:
        name, shape = instruction.name, instruction.shape
        if name and (general := self._whatever_its_form(instruction)):
            return general
        if name and self._is_empty_and_open(instruction):
            return graph("parameter", self._arrays(shape), name=name)
        opcode = (
            self._one_of(instruction.opcode, shape.type) if not name or self._is_opened(name) else "parameter"
        )
        arrays, is_tuple = self._arrays(shape), bool(shape.parts)
        if opcode == "parameter":
            if not name or instruction.is_edited:
                raise NotRead("it makes or changes a parameter")
            return graph(opcode, arrays, name=name, is_tuple=is_tuple)
        if opcode == "constant" and not is_tuple:
            return self._literal(instruction.attribute("literal"), arrays[0])
        if name:
            inputs.structure(name)
        operands = [each.actual for each in instruction.operands.items]
        shapes = [each.shape if is_current else Shape(each.name) for each in operands]
        if name and not is_current and world.choices.get(("option", LAYOUT_SENSITIVE)):
            _assume_assigned_layouts(name, opcode, [str(each.name) for each in operands])
        attributes = self._attributes(instruction, opcode)
        if opcode == "bitcast":
            attributes |= {"from": shapes[0].layout.order, "to": shape.layout.order}
        return graph(
            opcode, arrays, tuple(self(each, is_current) for each in operands), attributes, "", is_tuple
        )

    def __call__(self, instruction: Instruction, is_current: bool) -> Graph:
        """Returns an instruction as it is now, or as it was given."""
        instruction = instruction.actual
        if (key := (instruction, is_current)) not in self._known:
            self._known[key] = None
            self._known[key] = self._frozen(
                instruction if is_current else Instruction(instruction.name), is_current
            )
        if not (frozen := self._known[key]):
            raise Crash("it makes an instruction its own operand")
        return frozen

    def _now_seen_for(self, instruction: Instruction) -> Graph:
        for _ in every_instruction():
            instruction = (instruction.successor or instruction).actual
        return self(instruction, True)

    def results(self, is_crash: bool) -> Iterator[tuple[Graph, Graph]]:
        """Yields each value that something outside the known graph may use, as it was and as it is."""
        known = [each for each in every_instruction() if each.name and "@" not in each.name]
        for each in known:
            name = str(each.name)
            users = [x for x in known if inputs.parsed(str(x.name))[:2] == (name, "^")]
            counts = inputs.other_users(name).possible
            if self._is_observer(each):
                used = given(inputs.parsed(name)[0])
                new = next(iter(each.changed_operands.values()), used)
                yield self(used, False), self(used if is_crash else new, not is_crash)
            elif inputs.parsed(name)[1] != "." and (not users or max(counts) > len(users)):
                yield self(each, False), self(each, False) if is_crash else self._now_seen_for(each)
            elif inputs.parsed(name)[1] == "." and max(counts) > len(users):
                may_differ = not is_crash and (name in self._opened or each.successor)
                if may_differ and (seen := self._now_seen_for(each)) is not self(each, False):
                    yield self(each, False), seen
                elif world.is_concrete and min(counts):
                    yield self(each, False), self(each, False)


def _once(freeze: Freezing, is_crash: bool) -> Rewrite:
    before, after = zip(*dict.fromkeys(freeze.results(is_crash)), strict=True)
    signs = (
        given(key[1]) for key, answer in list(world.choices.items()) if key[0] == "nonnegative" and answer
    )
    nonnegative = tuple(freeze(each, False) for each in signs)
    freeze.part_stand_ins()
    nodes = list(walk(*before, *after, *nonnegative, into_computations=True))
    values = (
        x for node in nodes for x in (*(each.type for each in node.arrays), node.attributes.get("to_apply"))
    )
    open_ = list(dict.fromkeys(each for each in values if isinstance(each, Lazy)))
    unlike = (
        (x, y.leader) for x in open_ for y in world.choices.get(("not", x.key), ()) if y.leader in open_
    )
    casts = (
        (key[1].leader, key[2].leader, answer)
        for key, answer in world.choices.items()
        if key[0] == "preserves"
    )
    return Rewrite(
        before,
        () if is_crash else after,
        frozenset(world.facts),
        tuple((each, each.possible) for each in open_),
        frozenset(unlike),
        nonnegative,
        bool(freeze.stand_ins),
        bool(world.choices.get(("option", "fast_math"))),
        world.objects["defaults"].is_of_a_simplifier,
        frozenset((*map(settled, (x, y)), answer) for x, y, answer in casts if x in open_ or y in open_),
    )


def frozen_rewrite(is_crash: bool = False, freezing: type[Freezing] = Freezing) -> Rewrite:
    """Freezing may decide more of the graph, and so change what it has already frozen.

    Then it is done again.
    """
    while True:
        known = dict(world.choices)
        rewrite = _once(freezing(), is_crash)
        if all(known.get(key) is value for key, value in world.choices.items()):
            require_modelled(rewrite.before, rewrite.after)
            return rewrite
