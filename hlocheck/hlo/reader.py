"""The meaning of an HLO module: its results as expressions in its parameters, with calls and tuples gone."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from hlocheck.dsl.limits import MAX_DEPTH
from hlocheck.errors import InputError
from hlocheck.hlo.constants import literal
from hlocheck.hlo.elementwise import bitcast, elementwise
from hlocheck.hlo.opcodes import ELEMENTWISE
from hlocheck.hlo.syntax import ArrayShape, Computation, HloShape, Instruction, Module, in_order
from hlocheck.hlo.tensor_ops import TENSOR_OPCODES, NoMeaning, Use, converted
from hlocheck.hlo.values import Value, arrays_in, described, leaves, nesting_of, opaque_value, type_of
from hlocheck.ir.node import Interpreter, Node, constant, make, variable, walk
from hlocheck.ir.types import PRED, SIGNED, ElementType
from hlocheck.ops.table import OPS
from hlocheck.ops.term import Term
from hlocheck.tensors.op import REDUCERS, Body, Reducer, ShapeError, body_parameter, require
from hlocheck.tensors.table import OPAQUE, build

_MOST_READ = 500_000  # instructions, with calls inlined
_IDENTITIES = ("copy", "opt-barrier", "add-dependency", "domain")
_CALLEES = (
    "to_apply",
    "calls",
    "body",
    "condition",
    "select",
    "scatter",
    "true_computation",
    "false_computation",
    "branch_computations",
    "called_computations",
)
_REMARKS = ("metadata", "sharding", "frontend_attributes", "control-predecessors", "statistics", "origin")
# Two of these with the same operands may differ, and one counts even if nothing uses it.
_EFFECTS = re.compile(r"rng|rng-get-and-update-state|(infeed|outfeed|send|recv)(-done)?")


@dataclass(frozen=True)
class Program:
    """`effects` act outside the module. `nesting` is that of the result's tuples."""

    module: Module
    parameters: tuple[Node, ...]
    results: tuple[Node, ...]
    effects: tuple[Node, ...]
    nesting: object
    values: dict[Instruction, Value]  # of the entry's instructions
    origins: dict[Node, Instruction]


class _Mapping(Interpreter[Node]):
    """A computation of scalars, applied to each element."""

    def interpret(self, node: Node, operands: list[Node]) -> Node:
        return build(node.op, node.type, operands, node.attributes)


class Reader:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._results: dict[tuple[Computation, tuple[Value, ...]], Value] = {}
        self._stack: list[Instruction] = []
        self._count = 0
        self.effects: list[Node] = []
        self.values: dict[Instruction, Value] = {}  # of the computation that ended last
        self.origins: dict[Node, Instruction] = {}

    def parameters(self, computation: Computation) -> list[Instruction]:
        found: dict[Instruction, None] = {}
        for each in in_order(computation):
            if each.opcode == "parameter":
                found[each] = None
        ordered = sorted(found, key=lambda each: (len(each.literal), each.literal))
        for number, each in enumerate(ordered):
            if each.literal != str(number) or each.shape is None:
                hint = "give each a shape, and number them from 0"
                raise InputError(f"expected parameter({number}) here", hint, self._module.place(each))
        return ordered

    def run(self, computation: Computation, arguments: tuple[Value, ...]) -> Value:
        if (computation, arguments) in self._results:
            return self._results[computation, arguments]
        parameters, effects = self.parameters(computation), len(self.effects)
        require(len(parameters) == len(arguments), f"`{computation.name}` takes {len(parameters)} arguments")
        values = dict(zip(parameters, arguments, strict=True))
        for instruction in in_order(computation):
            if instruction not in values:
                values[instruction] = self._read(instruction, [values[each] for each in instruction.operands])
            self.check_shape(instruction, value := values[instruction])
            if isinstance(value, Node):
                self.origins.setdefault(value, instruction)
        self.values = values
        if len(self.effects) == effects:
            self._results[computation, arguments] = values[computation.root]
        return values[computation.root]

    def check_shape(self, instruction: Instruction, value: Value) -> None:
        if instruction.shape is not None and described(instruction.shape) != described(value):
            message = f"it is declared {described(instruction.shape)}, but is {described(value)}"
            raise InputError(message, "check its operands and attributes", self._module.place(instruction))

    def _read(self, instruction: Instruction, operands: list[Value]) -> Value:
        self._count += 1
        if instruction in self._stack or len(self._stack) > MAX_DEPTH or self._count > _MOST_READ:
            message = f"calls are circular, over {MAX_DEPTH} deep, or over {_MOST_READ:,} steps"
            raise InputError(message, "check a smaller part of the module", self._module.place(instruction))
        self._stack.append(instruction)
        try:
            try:
                return self._meaning(instruction, operands)
            except NoMeaning:
                return self._as_opaque(instruction, operands)
        except InputError:
            raise
        except (ShapeError, LookupError, ValueError, TypeError) as error:
            causes = {ShapeError: str(error), KeyError: f"it needs the attribute {error}"}
            cause = causes.get(type(error), "its operands or attributes cannot be read")
            message = f"this `{instruction.opcode}` is ill-formed: {cause}"
            raise InputError(
                message, "XLA's operation semantics give its form", self._module.place(instruction)
            ) from None
        finally:
            self._stack.pop()

    def _callees(self, instruction: Instruction, *keys: str) -> list[Computation]:
        names = [name for key in keys for name in re.findall(r"[\w.-]+", instruction.attributes.get(key, ""))]
        for name in names:
            require(name in self._module.computations, f"there is no computation `{name}`")
        return [self._module.computations[name] for name in names]

    def _scalar_body(
        self, instruction: Instruction, types: list[ElementType]
    ) -> tuple[list[Node], list[Node]]:
        """The parameters and the results of an elementwise `to_apply`."""
        require("to_apply" in instruction.attributes, "it needs the attribute 'to_apply'")
        (body,) = self._callees(instruction, "to_apply")
        declared = [
            type_of(each) for parameter in self.parameters(body) for each in arrays_in(parameter.shape)
        ]
        if len(declared) != len(types) or not all(each.family for each in declared):
            raise NoMeaning
        parameters = [body_parameter(*each) for each in enumerate(types)]
        results = list(leaves(self.run(body, tuple(map(converted, parameters, declared)))))
        if any(node.op not in (*OPS, "var", "const") for node in walk(*results)):
            raise NoMeaning
        return parameters, results

    def _reducer(self, instruction: Instruction, types: list[ElementType]) -> Reducer:
        parameters, results = self._scalar_body(instruction, types * 2)
        require(len(results) == len(types), "its reducer has another number of results")
        results = list(map(converted, results, types))
        if results == parameters[1:]:
            return "set"
        is_plain = (
            len(results) == 1 and results[0].op in REDUCERS and set(results[0].operands) == set(parameters)
        )
        return results[0].op if is_plain else Body(tuple(results))

    def _conditional(self, instruction: Instruction, choice: Node, arguments: list[Value]) -> Value:
        branches = self._callees(instruction, "true_computation", "false_computation", "branch_computations")
        effects = len(self.effects)
        *others, result = (
            self.run(each, (argument,)) for each, argument in zip(branches, arguments, strict=True)
        )
        if self.effects[effects:] or not all(each.type.family for each in leaves(result)):
            del self.effects[effects:]
            raise NoMeaning

        def chosen(condition: Node, a: Value, b: Value) -> Value:
            if isinstance(a, Node) and isinstance(b, Node):
                return build("select", a.type, [condition, a, b])
            assert isinstance(a, tuple) and isinstance(b, tuple)
            return tuple(chosen(condition, *pair) for pair in zip(a, b, strict=True))

        for number, other in reversed(list(enumerate(others))):
            require(described(other) == described(result), "its branches differ in shape")
            result = chosen(
                choice if choice.type is PRED else Term(choice).equals(number).node, other, result
            )
        return result

    def _meaning(self, instruction: Instruction, operands: list[Value]) -> Value:
        opcode, attributes = instruction.opcode, instruction.attributes
        match opcode, operands:
            case "tuple", _:
                return tuple(operands)
            case "get-tuple-element", [tuple() as items]:
                require(0 <= int(attributes["index"]) < len(items), "the tuple has no such element")
                return items[int(attributes["index"])]
            case "get-tuple-element", _:
                raise ShapeError("its operand is no tuple")
            case (("call" | "fusion"), _):
                (callee,) = self._callees(instruction, "to_apply", "calls")
                return self.run(callee, tuple(operands))
            case "conditional", [Node() as choice, *_]:
                return self._conditional(instruction, choice, operands[1:])
        if opcode in _IDENTITIES and described(operands[0]) == described(instruction.shape or operands[0]):
            return operands[0]
        arrays = [each for each in operands if isinstance(each, Node)]
        declared = list(arrays_in(instruction.shape))
        types = [*map(type_of, declared), *(each.type for each in arrays[opcode == "select" :])]
        if len(arrays) < len(operands) or not types or not all(each.family for each in types):
            raise NoMeaning
        if len(declared) != 1 and instruction.shape is not None and not opcode.startswith("reduce"):
            raise NoMeaning
        use = Use(
            arrays,
            attributes,
            types[0],
            declared[0].sizes if declared else None,
            lambda types: self._reducer(instruction, types),
        )
        result = self._of_arrays(instruction, use)
        return (result,) if isinstance(instruction.shape, tuple) and isinstance(result, Node) else result

    def _of_arrays(self, instruction: Instruction, use: Use) -> Value:
        match opcode := instruction.opcode:
            case "constant":
                return literal(instruction.literal, use.type, use.shape)
            case "bitcast":
                return bitcast(instruction, use.operands[0], use.type)
            case "get-dimension-size":
                return constant(str(use.operands[0].shape[use.number("dimensions")]), SIGNED[32])
            case "map":
                parameters, (result,) = self._scalar_body(instruction, [each.type for each in use.operands])
                mapping = _Mapping()
                mapping.meanings |= dict(zip(parameters, use.operands, strict=True))
                mapped = mapping(result)
                return (
                    mapped
                    if mapped.shape
                    else build("broadcast", mapped.type, [mapped], [use.operands[0].shape])
                )
            case "compare":
                is_total = (
                    "TOTAL" in (use.attributes.get("type", "") + use.attributes.get("order", "")).upper()
                )
                direction = use.attributes["direction"].lower()
                require(direction in OPS and OPS[direction].is_comparison, "it has no such direction")
                return elementwise(OPS[direction + "_total_order" * is_total], use)
        if opcode in ELEMENTWISE:
            return elementwise(ELEMENTWISE[opcode], use)
        if opcode not in TENSOR_OPCODES:
            raise NoMeaning
        return TENSOR_OPCODES[opcode](use)

    def _as_opaque(self, instruction: Instruction, operands: list[Value]) -> Value:
        """The results of its computations are operands too, so that rewrites in them are seen."""
        shape = instruction.shape
        if shape is None and instruction.opcode in ELEMENTWISE:
            shape = instruction.operands[-1].shape
        if shape is None:
            raise ShapeError("it needs its shape")
        inputs, effects = list(leaves(tuple(operands))), len(self.effects)
        for callee in self._callees(instruction, *_CALLEES):
            shapes = [each.shape or () for each in self.parameters(callee)]
            inputs += leaves(
                self.run(
                    callee, tuple(opaque_value(each, (), "parameter", at) for at, each in enumerate(shapes))
                )
            )
        inputs += self.effects[effects:]
        has_effect = bool(self.effects[effects:] or _EFFECTS.fullmatch(instruction.opcode))
        has_effect |= instruction.attributes.get("custom_call_has_side_effect") == "true"
        del self.effects[effects:]
        attributes = sorted(
            (key, value) for key, value in instruction.attributes.items() if key not in (*_CALLEES, *_REMARKS)
        )
        # Only its name tells one elided constant from another.
        identity = instruction.name if "..." in instruction.literal else " ".join(instruction.literal.split())
        layouts = (
            [each.shape for each in (instruction, *instruction.operands)]
            if instruction.opcode == "bitcast"
            else []
        )
        key = (
            instruction.opcode,
            tuple(attributes),
            identity,
            tuple(layouts),
            nesting_of(tuple(operands)),
            effects if has_effect else None,
        )
        if has_effect:
            self.effects.append(make(OPAQUE, PRED, tuple(inputs), key))
        return opaque_value(shape, tuple(inputs), *key)


def _parameter(name: str, shape: HloShape) -> Value:
    if isinstance(shape, ArrayShape):
        return variable(name, type_of(shape), shape.sizes)
    return tuple(_parameter(f"{name}#{at}", each) for at, each in enumerate(shape))


def read_program(module: Module, like: Program | None = None, reader: Reader | None = None) -> Program:
    """With `like`, the parameters must be the same, and take its names."""
    reader = reader or Reader(module)
    declared = reader.parameters(module.entry)
    names = [each.name for each in (reader.parameters(like.module.entry) if like else ())]
    names += [each.name for each in declared[len(names) :]]
    arguments = tuple(_parameter(name, each.shape or ()) for name, each in zip(names, declared, strict=False))
    places = tuple(
        module.place(each) for each, value in zip(declared, arguments, strict=True) for _ in leaves(value)
    )
    parameters = tuple(leaves(arguments))
    if like and parameters != like.parameters:
        at = next(
            at for at, pair in enumerate(zip_longest(parameters, like.parameters)) if pair[0] is not pair[1]
        )
        here, there = (
            described(each[at]) if at < len(each) else "missing" for each in (parameters, like.parameters)
        )
        message = f"parameter {at} is {here} here, but {there} in {like.module.source.file}"
        place = places[at] if at < len(places) else module.place(module.entry)
        raise InputError(message, "give one module before a pass and after it", place)
    result = reader.run(module.entry, arguments)
    return Program(
        module,
        parameters,
        tuple(leaves(result)),
        tuple(reader.effects),
        nesting_of(result),
        reader.values,
        reader.origins,
    )
