"""Models of `HloInstruction` and of the computations that instructions apply."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from operator import contains
from typing import Any

from hlocheck.cpp.concolic.graph import inputs
from hlocheck.cpp.concolic.graph.opcodes import (
    ARITIES,
    ATTRIBUTES,
    DIRECTIONS,
    ELEMENTWISE,
    MAY_HAVE_EFFECTS,
    opcode_named,
)
from hlocheck.cpp.concolic.machine.containers import Optional, Span, Struct, Vector, elements, tuple_of
from hlocheck.cpp.concolic.machine.operators import concrete, decided, equal, integer
from hlocheck.cpp.concolic.machine.registry import (
    CONSTANTS,
    METHOD_FAMILIES,
    Model,
    function,
    method,
    queries,
)
from hlocheck.cpp.concolic.machine.types import INT64, POINTER, converted, type_of
from hlocheck.cpp.concolic.machine.values import (
    OK,
    Lazy,
    Opaque,
    Pointer,
    Pure,
    Token,
    Value,
    at,
    classified,
    copied,
    forced,
    pointer_to,
    read,
    snapshot,
)
from hlocheck.cpp.concolic.machine.world import Crash, NotRead, world
from hlocheck.cpp.concolic.models.element_types import asked
from hlocheck.cpp.concolic.models.literals import Literal
from hlocheck.cpp.concolic.models.messages import UNSET_ALGORITHM, flattened, kind_of_attribute, message_of
from hlocheck.cpp.concolic.models.reshapes import inserted_or_deleted
from hlocheck.cpp.concolic.models.shapes import Shape
from hlocheck.semantics.tensors.algebra import Truth, both

_ALGORITHMS = (
    UNSET_ALGORITHM,
    "PrecisionConfig::ALG_DOT_F32_F32_F32",
    "PrecisionConfig::ALG_DOT_BF16_BF16_F32",
)
_UNTRIED_ELEMENTWISE = ("map", "rng", "fusion", "stochastic-convert", "reduce-precision")


def _has_attribute(name: str, opcode: str) -> bool | None:
    """None says that the answer, or the attribute, is not modelled."""
    is_known = opcode in ATTRIBUTES and (opcode, name) not in (("sort", "to_apply"), ("iota", "dimensions"))
    return name in ATTRIBUTES[opcode] if is_known else None


class Instruction(Value):
    """One of the input has a `name`, and takes what the code has not changed from `inputs`."""

    def __init__(self, name: str | None, opcode: Any = None, shape: Shape | None = None) -> None:
        self.name, self._opcode, self.shape = name, opcode, shape.copy() if shape else Shape(name)
        self.listed: Vector | None = None  # its operands, once they are needed as a list
        self.changed_operands: dict[int, Instruction] = {}
        self.attributes: dict[str, Any] = {}
        self.successor: Instruction | None = None  # what its users outside the known graph now use
        self.is_removed = False
        self.may_be_removed = False  # with an instruction that used it
        self.ordered_as = name  # the input whose order of floats it compares in, if it is a `compare`
        self.has_given_access = False  # to its attributes, for writing

    @property
    def actual(self) -> "Instruction":
        """The object for the instruction, which may since have been found to be one with another."""
        return given(self.name) if self.name and ("alias", self.name) in world.choices else self

    @property
    def opcode(self) -> Any:
        return inputs.opcode(self.name) if self.name else self._opcode

    @property
    def arity(self) -> Any:
        return len(self.listed.items) if self.listed else inputs.arity(str(self.name))

    def require_operands(self) -> None:
        """XLA takes the operands from an instruction that it removes."""
        if world.is_in_cpp and self.is_removed:
            raise Crash("it takes an operand of an instruction that it has replaced")
        if world.is_in_cpp and self.may_be_removed:
            raise NotRead("it takes an operand of an instruction that a replacement may have removed")

    def operand(self, index: Any) -> "Instruction":
        self.require_operands()
        slot = concrete(index)
        if not classified(self.arity, lambda count: 0 <= slot < count):
            raise Crash(f"it takes operand {slot} of an instruction that has none")
        if self.listed:
            return self.listed.items[slot].actual
        return (self.changed_operands.get(slot) or given(f"{self.name}.{slot}")).actual

    @property
    def operands(self) -> Vector:
        if self.name:
            self.require_operands()
        if not self.listed:
            self.listed = Vector(map(self.operand, range(forced(self.arity))), POINTER)
        return self.listed

    @property
    def own_operands(self) -> list["Instruction"]:
        """Those that the code has given it."""
        return self.listed.items if self.listed and not self.name else list(self.changed_operands.values())

    def set_operand(self, slot: int, new: "Instruction") -> None:
        if self.listed:
            self.listed.items[slot] = new
        self.changed_operands[slot] = new

    def attribute(self, name: str) -> Any:
        if name not in self.attributes:
            answer = classified(self.opcode, partial(_has_attribute, name))
            if answer is None or (answer and not self.name):
                raise NotRead(f"`{name}` is not modelled for this opcode")
            world.require(answer, f"it asks for `{name}` of an instruction that has none")
            self.attributes[name] = _given_attribute(str(self.name), name)
        return self.attributes[name]

    @property
    def is_edited(self) -> bool:
        if not (name := self.name):
            return True
        written = self.attributes.items() if self.has_given_access else ()
        pairs = ({snapshot(_given_attribute(name, x)), snapshot(y)} for x, y in written)
        return (
            bool(self.changed_operands) or not self.shape.is_that_of(name) or any(len(x) > 1 for x in pairs)
        )

    def truth(self) -> Truth:
        return True

    def equals(self, other: Any) -> Truth:
        if other is not None and not isinstance(other, Instruction):
            return self._refuse("`==`")
        if other is None or not (self.name and other.name):
            return self is other
        a, b = self.actual, other.actual
        if a is not b and (a.is_edited or b.is_edited or a.successor or b.successor):
            return False
        return inputs.are_one(self.name, other.name)

    def snapshot(self) -> Hashable:
        if self.name:
            return Instruction, self.name
        parts = self._opcode, self.shape, self.listed, self.ordered_as
        return Instruction, *map(snapshot, parts), _by_key(self.attributes)


def _by_key(values: Mapping[Any, Any]) -> Hashable:
    return tuple((key, snapshot(values[key])) for key in sorted(values))


def given(name: str) -> Instruction:
    name, known = inputs.canonical(name), world.objects.setdefault("given", {})
    return known.get(name) or known.setdefault(name, Instruction(name))


def made(opcode: Any, shape: Shape, operands: Iterable[Instruction] = (), **attributes: Any) -> Instruction:
    new = Instruction(None, opcode, shape)
    new.listed, new.attributes = Vector(operands, POINTER), {x: copied(y) for x, y in attributes.items()}
    world.require(None not in new.listed.items, "it makes an instruction with a null operand")
    world.objects.setdefault("made", []).append(new)
    return new


def every_instruction() -> list[Instruction]:
    inputs_ = (each for each in world.objects.get("given", {}).values() if each.actual is each)
    return [*inputs_, *world.objects.get("made", ())]


def has_changes() -> bool:
    return any(each.name and (each.successor or each.is_edited) for each in every_instruction())


def effects() -> Hashable:
    """A snapshot of all that the run has changed in the graph, or added to it."""
    every = every_instruction()
    edited = [each for each in every if each.name and each.is_edited]
    return (
        frozenset(Counter(each.snapshot() for each in every if not each.name).items()),
        frozenset((x.snapshot(), x.successor.snapshot(), x.is_removed) for x in every if x.successor),
        frozenset(
            (x.name, x.shape.snapshot(), _by_key(x.changed_operands), _by_key(x.attributes)) for x in edited
        ),
    )


@dataclass(frozen=True, eq=False)
class Computation(Value):
    root: Instruction
    parameter_count: int = 2

    def truth(self) -> Truth:
        return True

    def equals(self, other: Any) -> Truth:
        return other is not None and equal(self.root, other.root)

    def snapshot(self) -> Hashable:
        return Computation, self.root.snapshot()


@dataclass(frozen=True)
class _Precision(Value):
    """That of an operand of an input. No input packs two numbers into a byte, as older XLA allows."""

    owner: str
    slot: int

    def equals(self, other: Any) -> Truth:
        return False if other == "PrecisionConfig::PACKED_NIBBLE" else self._refuse("`==`")


def _given_attribute(name: str, attribute: str) -> Any:
    match attribute:
        case "literal":
            return Literal(Shape(name), ("input", name))
        case "to_apply":
            count = 2 if inputs.kind(name) == "scatter" else forced(inputs.arity(name))
            return Computation(given(f"{name}@"), count)
        case "parameter_number":
            owner = name.rpartition("@")[0]
            return Lazy(
                (attribute, name),
                tuple(range(_given_attribute(owner, "to_apply").parameter_count if owner else 2)),
            )
        case "comparison_direction":
            return Lazy((attribute, name), DIRECTIONS)
        case "tuple_index":
            return inputs.tuple_index(name)
        case "indices_are_sorted" | "unique_indices":
            return Lazy((attribute, name), (False, True))
        case "precision_config":
            precisions = [_Precision(name, each) for each in range(2)]
            return message_of(
                "PrecisionConfig",
                {"operand_precision": precisions, "algorithm": Lazy(("algorithm", name), _ALGORITHMS)},
            )
    flat = inputs.structure(name).attributes
    if attribute == "window":
        flags = (Lazy(("reversal", name, axis), (False, True)) for axis in range(len(flat["size"])))
        flat = flat | {"window_reversal": tuple(flags)}
    if kind := kind_of_attribute(attribute):
        return message_of(kind, flat)
    return Vector(flat[attribute], INT64) if isinstance(flat[attribute], tuple) else flat[attribute]


def known_users(instruction: Instruction) -> list[Instruction]:
    """The users through which an input was reached, and those that the code has made or changed."""
    names = [instruction.name] if instruction.name else []
    names += [
        key[1] for key in world.choices if key[0] == "alias" and inputs.canonical(key[1]) == instruction.name
    ]
    found = []
    for owner, mark, slot in map(inputs.parsed, names):
        if mark == "." and not inputs.is_user(owner) and slot not in given(owner).changed_operands:
            found.append(given(owner))
    for each in every_instruction():
        found += [each] * any(operand.actual is instruction for operand in each.own_operands)
    return [each for each in dict.fromkeys(found) if not each.is_removed]


def other_users(instruction: Instruction) -> int:
    return (
        inputs.other_users(instruction.name).value() if instruction.name and not instruction.successor else 0
    )


def users(instruction: Instruction) -> Vector:
    others = (given(f"{instruction.name}^{each}") for each in range(other_users(instruction)))
    return Vector([*known_users(instruction), *others], POINTER)


def user_count(instruction: Instruction) -> int:
    return len(known_users(instruction)) + other_users(instruction)


def is_op(instruction: Instruction, opcodes: Any) -> bool:
    return classified(instruction.actual.opcode, Pure(contains, tuple(opcodes)))


def _is_elementwise(instruction: Instruction) -> bool:
    if isinstance(opcode := instruction.opcode, Lazy) and (
        instruction.name != inputs.ROOT or "parameter" in opcode.possible
    ):
        opcode.restrict(each for each in opcode.possible if each not in _UNTRIED_ELEMENTWISE)
    if is_op(instruction, ("bitcast-convert",)):
        return len(instruction.shape.sizes) == len(instruction.operand(0).shape.sizes)
    return is_op(instruction, (*ELEMENTWISE, *_UNTRIED_ELEMENTWISE, "constant"))


def _reshapes_ones(instruction: Instruction) -> Optional:
    if not is_op(instruction, ("reshape",)):
        return Optional()
    return inserted_or_deleted(instruction.operand(0).shape, instruction.shape)


def _half(instruction: Instruction, is_second: bool) -> Span:
    half = len(items := instruction.operands.items) // 2
    return Span(items, half * is_second, half * (1 + is_second))


def _window_axes(instruction: Instruction) -> Vector:
    flat = flattened(instruction.attribute("window"))
    usual = {
        "size": 1,
        "stride": 1,
        "padding_low": 0,
        "padding_high": 0,
        "window_dilation": 1,
        "base_dilation": 1,
    }
    axes = range(len(flat["size"]))
    return Vector(
        (x for x in axes if not world.holds(both(*(flat[y][x] == z for y, z in usual.items())))), INT64
    )


def is_in_total_order(instruction: Instruction) -> bool:
    """An input compares floats in total order only on a path that has asked for its order."""
    name = instruction.ordered_as
    return bool(name and world.choices.get(("total order", inputs.canonical(name))))


def _order(instruction: Instruction) -> str:
    world.require(is_op(instruction, ("compare",)), "it asks for the order of what is no `compare`")
    family = asked(lambda x: "complex" if x.is_complex else x.is_float, instruction.operand(0).shape.type)
    if family is True and instruction.ordered_as:
        world.choose(("total order", inputs.canonical(instruction.ordered_as)), lambda: (False, True))
    return "Order::kTotal" if family is False or is_in_total_order(instruction) else "Order::kPartial"


def _outermost_tuple(instruction: Instruction) -> Struct:
    path = list[Any]()
    while is_op(instruction, ("get-tuple-element",)):
        path.insert(0, forced(instruction.attribute("tuple_index")))
        instruction = instruction.operand(0)
        if instruction.name:
            world.notes.add("No tuple holds another tuple.")
            world.assume(not is_op(instruction, ("get-tuple-element",)))
    return tuple_of(instruction, Vector(path, INT64))


def _comparison_type(instruction: Instruction) -> str:
    if is_in_total_order(instruction):
        return "Type::kFloatTotalOrder"
    return asked(
        lambda x: (
            "Type::kFloat" if x.part.is_float else "Type::kSigned" if x.is_signed else "Type::kUnsigned"
        ),
        instruction.operand(0).shape.type,
    )


def _is_custom_call(instruction: Instruction, target: Any) -> bool:
    is_known = instruction.name and getattr(target, "term", None)
    question = ("target", instruction.name, target.term) if is_known else None
    answer = is_op(instruction, ("custom-call",)) and world.guess("the target of a custom call", question)
    if answer:
        world.choices["is picked", instruction.name] = True
    return answer


def _has_effects(instruction: Instruction) -> bool:
    question = instruction.name and ("effects", instruction.name)
    return is_op(instruction, MAY_HAVE_EFFECTS) and world.guess("the effects of an instruction", question)


def is_only_a_value(name: str) -> bool:
    """Whether the run knows that an input does nothing but give its result."""
    may_have_effects = world.choices.get(("guess", ("effects", name)), True)
    if not may_have_effects or set(inputs.opcode(name).possible).isdisjoint(MAY_HAVE_EFFECTS):
        return True
    if is_picked := ("is picked", name) in world.choices:
        world.notes.add("A custom call that is picked by its target is taken only to give its result.")
    return is_picked


def _shapes(values: Iterable[Shape]) -> Vector:
    return Vector(map(pointer_to, values), POINTER)


def on_actual(run: Any) -> Any:
    return lambda instruction, *arguments: run(instruction.actual, *arguments)


ENTRY, MODULE = Token("computation"), Token("module")
CONSTANTS["HloDotInstruction::kOperands"] = 2
CONSTANTS.update({f"ComparisonOrder::{each}": f"Order::{each}" for each in ("kTotal", "kPartial")})
_READERS: dict[str, Any] = {
    "get": lambda x: x,
    "opcode": lambda x: x.opcode,
    "shape": lambda x: x.shape,
    "mutable_shape": lambda x: pointer_to(x.shape),
    "operand mutable_operand": Instruction.operand,
    "operands mutable_operands": lambda x: x.operands,
    "operand_count": lambda x: x.arity,
    "OperandIndices": lambda x, y: Vector(
        (at for at, z in enumerate(x.operands.items) if decided(equal(z, y))), INT64
    ),
    "users": users,
    "user_count": user_count,
    "parent": lambda _: ENTRY,
    "GetModule": lambda _: MODULE,
    "IsRoot": lambda x: not user_count(x),
    "IsConstant": lambda x: is_op(x, ("constant",)),
    "IsElementwise": _is_elementwise,
    "IsElementwiseBinary": lambda x: _is_elementwise(x) and equal(x.arity, 2),
    "IsCustomCall": _is_custom_call,
    "HasSideEffect": _has_effects,
    "Identical": lambda x, y, *_: equal(x, y),
    "IsDead has_sharding has_frontend_attributes HasControlDependencies has_backend_config": lambda _: False,
    "control_predecessors control_successors": lambda _: Vector((), POINTER),
    "name ToString ToShortString custom_call_target": lambda *_: Opaque("a string"),
    "metadata frontend_attributes": lambda _: Opaque("metadata"),
    "sparsity_config": lambda _: Token("sparsity"),
    "sparse_operands": lambda _: 0,
    "sparsity": lambda _: Vector(()),
    "original_value": lambda _: None,
    "ReshapeMerelyInsertsOrDeletes1SizedDimensions": _reshapes_ones,
    "concatenate_dimension sort_dimension": lambda x: at(x.attribute("dimensions").items, 0),
    "slice_sizes": lambda x, axis: x.attribute("dynamic_slice_sizes").item(axis),
    "direction": lambda x: x.attribute("comparison_direction"),
    "type": _comparison_type,
    "order": _order,
    "LatestNonGteAncestorAndIndex": _outermost_tuple,
    "first_index_operand_number": lambda x: 1 + is_op(x, ("dynamic-update-slice",)),
    "called_computations": lambda x: (
        Vector([x.attribute("to_apply")], POINTER)
        if is_op(x, ("reduce", "reduce-window", "scatter", "map"))
        else x._refuse("`called_computations`")
    ),
    "inputs": partial(_half, is_second=False),
    "init_values": partial(_half, is_second=True),
    "input_count": lambda x: len(x.operands.items) // 2,
    "input_shapes": lambda x: _shapes(each.actual.shape for each in _half(x, False).values),
    "output_shapes": lambda x: _shapes(x.shape.parts.items if x.shape.parts else [x.shape]),
    "non_trivial_window_dimensions": _window_axes,
    "padding_value mutable_padding_value": lambda x: x.operand(1),
    "scatter_operands": lambda x: Span(x.operands.items, 0, 1),
    "scatter_indices": lambda x: x.operand(1),
    "scatter_updates": lambda x: Span(x.operands.items, 2, 3),
    "scatter_operand_count": lambda _: 1,
}
queries(Instruction, {names: on_actual(run) for names, run in _READERS.items()})
# These copy or drop only what describes an instruction, or says where it runs.
_DESCRIBING = "SetupDerivedInstruction set_metadata clear_sharding set_frontend_attributes set_original_value"
method(Instruction, _DESCRIBING)(lambda *_: None)
method(Instruction, "CopyAllControlDepsFrom DropAllControlDeps")(lambda *_: OK)  # no input has any
_SWAPPED = {"kLt": "kGt", "kGt": "kLt", "kLe": "kGe", "kGe": "kLe"}
queries("", {"SwapComparisonDirection": lambda x: re.sub(r"k[LG][te]$", lambda y: _SWAPPED[y[0]], forced(x))})
queries(
    Computation,
    {
        "root_instruction": lambda x: x.root.actual,
        "num_parameters": lambda x: x.parameter_count,
    },
)


def _get(name: str, instruction: Instruction, *index: Any) -> Any:
    value = instruction.actual.attribute(name)
    return value.item(*index) if index else value


def _mutable(name: str, instruction: Instruction, *index: Any) -> Pointer:
    instruction.actual.has_given_access = True
    return pointer_to(_get(name, instruction, *index))


def _set(name: str, instruction: Instruction, value: Any) -> None:
    old = read(_mutable(name, instruction).place)
    instruction.actual.attributes[name] = converted(type_of(old), value)


@cache
def _accessor(name: str) -> Model | None:
    verb, _, attribute = name.partition("_")
    if any(name in each for each in ATTRIBUTES.values()):
        return Model(partial(_get, name), is_query=True)
    if verb not in ("set", "mutable") or not any(attribute in each for each in ATTRIBUTES.values()):
        return None
    return Model(partial(_set if verb == "set" else _mutable, attribute))


METHOD_FAMILIES[Instruction] = lambda _, name: _accessor(name)


def _is_of_class(name: str, instruction: Instruction) -> bool:
    if name == "HloDynamicIndexInstruction":
        return is_op(instruction, ("dynamic-slice", "dynamic-update-slice"))
    match = re.fullmatch(r"Hlo(\w+)Instruction", name)
    if not match or (opcode := opcode_named(match[1])) not in ARITIES:
        raise NotRead(f"the class `{name}` is not modelled")
    return is_op(instruction, (opcode,))


@function("Cast", is_query=True, is_template=True)
def _cast(templates: list[Any], instruction: Instruction) -> Instruction:
    name = templates[0].arguments[0]
    world.require(instruction is not None and _is_of_class(name, instruction), f"`Cast<{name}>` fails")
    return instruction


function("DynCast", is_query=True, is_template=True)(
    lambda x, y: y if _is_of_class(x[0].arguments[0], y) else None
)
function("HloPredicateIsOp", is_query=True, is_template=True)(lambda opcodes, x: is_op(x, opcodes))
function("HloPredicateIsNotOp", is_query=True, is_template=True)(lambda opcodes, x: not is_op(x, opcodes))
queries(
    "",
    {
        "IsUnstridedSlice": lambda x: both(
            *(integer(y) == 1 for y in elements(x.actual.attribute("slice_strides")))
        )
    },
)
