"""Gives each instruction of a module its value, and refuses a module that is ill-formed."""

import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from hlocheck.errors import InputError
from hlocheck.ir.node import Interpreter, Node, constant, variable, walk
from hlocheck.ir.types import PRED, SIGNED, ElementType
from hlocheck.language.limits import MAX_DEPTH
from hlocheck.semantics.ops.table import OPS, OPS_BY_OPCODE
from hlocheck.semantics.ops.term import Term
from hlocheck.semantics.tensors.op import REDUCERS, Body, Reducer, body_parameter
from hlocheck.semantics.tensors.shapes import ShapeError, require
from hlocheck.semantics.tensors.table import build
from hlocheck.xla.hlo import opaque
from hlocheck.xla.hlo.attributes import unmodelled
from hlocheck.xla.hlo.collectives import COLLECTIVES, collective
from hlocheck.xla.hlo.constants import literal
from hlocheck.xla.hlo.effects import Ordering, has_effect
from hlocheck.xla.hlo.elementwise import bitcast, comparison, elementwise
from hlocheck.xla.hlo.forms import Signature, checked_shape, family_of, require_alike
from hlocheck.xla.hlo.limits import Tally
from hlocheck.xla.hlo.promises import Promise, promises_of
from hlocheck.xla.hlo.syntax import (
    CALLEES,
    UNBOUNDED,
    ArrayShape,
    Computation,
    HloShape,
    Instruction,
    Module,
    are_compatible,
    arrays_in,
)
from hlocheck.xla.hlo.tensor_ops import TENSOR_OPCODES, NoMeaning, Use, converted
from hlocheck.xla.hlo.text import BARE_NEGATIVE_ZERO, callee_names, shape_text
from hlocheck.xla.hlo.values import Value, leaves, nesting_of, shape_of, type_of

_IDENTITIES = ("copy", "opt-barrier", "add-dependency", "domain")
# XLA's verifier lets every other op mix the precisions of floats.
_KEEPS_PRECISION = ("call", "fusion", "conditional", "while", "opt-barrier")
_NARROWER_RESULT = (
    "A dot or a convolution whose result has a narrower type than its operands is read as computing in "
    "theirs and converting last, as XLA's compilers do."
)
_NEGATIVE_ZERO = "The constant `-0` is read as -0.0, as XLA's printer means it. XLA's parser reads it as 0.0."


class _Mapping(Interpreter[Node]):
    """Applies a computation of scalars to each element of its arguments."""

    def interpret(self, node: Node, operands: list[Node]) -> Node:
        return build(node.op, node.type, operands, node.attributes)


@dataclass
class _Scope:
    """What is gathered while a computation and its callees are read.

    `is_certain` is false where an instruction may never run: in a branch, a loop, or code that nothing uses.
    """

    is_certain: bool
    effects: list[Node] = field(default_factory=list)
    earlier: int = 0  # the effects that must be over before the current instruction, as in `Ordering`


class Reader:
    """Reads a module. An elided constant can match one in another module only in the same `compilation`."""

    def __init__(self, module: Module, compilation: str | None = None) -> None:
        self._module, self._compilation = module, compilation
        self._results: dict[tuple[Computation, tuple[Value, ...], bool], Value] = {}
        self._generic: dict[Computation, tuple[opaque.Callee, Value, list[Node]]] = {}
        self._seen: set[Computation] = set()
        self._elided: dict[str, Instruction] = {}
        self._stack: list[Instruction] = []
        self._scope, self._is_used = _Scope(is_certain=True), True
        self._tally = Tally(module)
        self.effects = self._scope.effects
        self.promises: list[Promise] = []
        self.precisions: dict[Node, str] = {}
        self.readings: dict[Node, str] = {}
        self.values: dict[Instruction, Value] = {}  # those of the computation that was read last
        self.origins: dict[Node, Instruction] = {}

    def parameters(self, computation: Computation) -> list[Instruction]:
        found = (each for each in computation.instructions if each.opcode == "parameter")
        ordered = sorted(found, key=lambda each: (len(each.literal), each.literal))
        for number, each in enumerate(ordered):
            if each.literal != str(number) or each.shape is None:
                hint = "give each a shape, and number them from 0"
                raise InputError(f"expected parameter({number}) here", hint, self._module.place(each))
        return ordered

    def run(self, computation: Computation, arguments: tuple[Value, ...]) -> Value:
        scope, is_used = self._scope, self._is_used
        key = computation, arguments, scope.is_certain and is_used
        if key in self._results:
            return self._results[key]
        self._seen.add(computation)
        parameters, effects, earlier = self.parameters(computation), len(scope.effects), scope.earlier
        require(len(parameters) == len(arguments), f"`{computation.name}` takes {len(parameters)} arguments")
        values, ordering = dict(zip(parameters, arguments, strict=True)), Ordering(earlier)
        used = set(computation.needed_by(computation.root) if is_used else ())
        for instruction in computation.instructions:
            first, self._is_used = len(scope.effects), instruction in used
            scope.earlier = before = ordering.before(instruction)
            with self._reading(instruction):
                if instruction not in values:
                    values[instruction] = self._read(
                        instruction, [values[each] for each in instruction.operands]
                    )
                self._tally.add(instruction, value := values[instruction], len(scope.effects))
                if instruction.shape is not None:
                    self.check_shape(instruction, shape_of(value))
            ordering.record(instruction, before, range(first, len(scope.effects)))
            if isinstance(value, Node):
                self.origins.setdefault(value, instruction)
        self.values, self._is_used, scope.earlier = values, is_used, earlier
        if len(scope.effects) == effects:
            self._results[key] = values[computation.root]
        return values[computation.root]

    def check_unused(self) -> None:
        """Reads the computations that nothing calls, only to refuse one that is ill-formed."""
        values = self.values
        for each in self._module.computations.values():
            if each not in self._seen:
                self._at_any_arguments(each)
        self.values = values

    def check_shape(self, instruction: Instruction, shape: HloShape) -> None:
        """Checks the declared shape against the one that the operands and attributes give."""
        if instruction.shape is not None and not are_compatible(instruction.shape, shape):
            declared, actual = (
                shape_text(each, with_layout=False)[:200] for each in (instruction.shape, shape)
            )
            message = f"it is declared {declared}, but is {actual}"
            raise InputError(message, "check its operands and attributes", self._module.place(instruction))

    @contextmanager
    def _reading(self, instruction: Instruction) -> Iterator[None]:
        """Reports any fault that is found in the block as an error at this instruction."""
        if instruction in self._stack or len(self._stack) > MAX_DEPTH:
            message = f"calls are circular, or past the limit of {MAX_DEPTH} levels"
            raise InputError(message, "check which computations it calls", self._module.place(instruction))
        self._stack.append(instruction)
        try:
            yield
        except InputError:
            raise
        except (ShapeError, LookupError, ValueError, TypeError, OverflowError) as error:
            causes = {ShapeError: str(error), KeyError: f"it needs the attribute {error}"}
            cause = causes.get(type(error), "its operands or attributes cannot be read")
            message = f"this `{instruction.opcode}` is ill-formed: {cause}"
            hint = "XLA's operation semantics give its form"
            raise InputError(message, hint, self._module.place(instruction)) from None
        finally:
            self._stack.pop()

    def _read(self, instruction: Instruction, operands: list[Value]) -> Value:
        declared, effects = instruction.shape, self._scope.effects
        for each in arrays_in(declared):
            family_of(each)
        shape = checked_shape(
            instruction, list(map(shape_of, operands)), lambda: self._signatures(instruction)
        )
        if shape is not None and declared is not None:
            shape = self._as_declared(instruction, shape, declared)
        count, promises, gaps = len(effects), len(self.promises), list[str]()
        try:
            value = self._meaning(instruction, operands, shape, gaps)
            shape = shape_of(value)
            self.check_shape(instruction, shape)
            if gaps:
                raise NoMeaning(gaps[0])
            self._require_modelled(instruction, operands, value)
            return value
        except NoMeaning as cause:
            del effects[count:], self.promises[promises:]
            shape = declared if shape is None else shape
            require(shape is not None, "its shape cannot be inferred, so write it")
            assert shape is not None
            return self._as_opaque(
                instruction, operands, _still_dynamic(declared or shape, shape), str(cause)
            )

    def _as_declared(self, instruction: Instruction, inferred: HloShape, declared: HloShape) -> HloShape:
        """Returns the declared shape if XLA would accept it for the inferred one, as for mixed precision."""
        try:
            require_alike("", inferred, declared, is_exact=instruction.opcode in _KEEPS_PRECISION)
        except ShapeError:
            self.check_shape(instruction, inferred)
            return inferred
        return _still_dynamic(declared, inferred)

    def _require_modelled(self, instruction: Instruction, operands: list[Value], value: Value) -> None:
        """Raises NoMeaning unless every attribute and type of the instruction is modelled or recorded."""
        opcode = instruction.opcode
        if opcode in ("tuple", "get-tuple-element") and not instruction.attributes.keys() - {"index"}:
            return
        if extra := unmodelled(instruction):
            raise NoMeaning(f"with `{extra[0]}`")
        if opcode in ("tuple", "get-tuple-element", "call", "fusion", *_IDENTITIES):
            return
        for each in leaves((value, *operands * (opcode != "conditional"))):
            if not each.type.family:
                raise NoMeaning(f"of {each.type}")
        if opcode in ("gather", "scatter") and isinstance(value, Node):
            promises = promises_of(instruction, value)
            if promises and not self._scope.is_certain:
                raise NoMeaning(f"with `{promises[0].attribute}` in a branch or a loop")
            self.promises += promises * self._is_used
        if opcode in ("dot", "convolution") and isinstance(value, Node):
            self._record_precision(instruction, value)
        if opcode == "constant" and re.search(BARE_NEGATIVE_ZERO, instruction.literal):
            self.readings |= {each: _NEGATIVE_ZERO for each in leaves(value) if each.type.part.is_float}

    def _record_precision(self, instruction: Instruction, value: Node) -> None:
        product = value
        while product.op in ("convert", "transpose"):
            product = product.operands[0]
        if product.type is not value.type:
            self.readings[value] = _NARROWER_RESULT
        written = re.findall(r"\w+", instruction.attributes.get("operand_precision", "").lower())
        # XLA's parser gives the default to each operand that is not named.
        precision = ",".join([*written, "default", "default"][:2])
        if product.type.part.is_float and self.precisions.setdefault(product, precision) != precision:
            raise NoMeaning("that is computed in two precisions")

    def _callees(self, instruction: Instruction, *keys: str) -> list[Computation]:
        names = callee_names(instruction, *keys)
        for name in names:
            require(name in self._module.computations, f"there is no computation `{name}`")
        return [self._module.computations[name] for name in names]

    def _signatures(self, instruction: Instruction) -> list[Signature]:
        def result(callee: Computation) -> HloShape:
            declared = callee.root.shape
            return shape_of(self._at_any_arguments(callee)[1]) if declared is None else declared

        return [
            Signature(tuple(each.shape or () for each in self.parameters(callee)), result(callee))
            for callee in self._callees(instruction)
        ]

    def _apart(self, computation: Computation, arguments: tuple[Value, ...]) -> tuple[Value, list[Node]]:
        """Returns the result and the effects of a computation that may run any number of times."""
        outer, self._scope = self._scope, _Scope(is_certain=False)
        try:
            return self.run(computation, arguments), self._scope.effects
        finally:
            self._scope = outer

    def _at_any_arguments(self, callee: Computation) -> tuple[opaque.Callee, Value, list[Node]]:
        if callee not in self._generic:
            shapes = enumerate(each.shape or () for each in self.parameters(callee))
            arguments = tuple(opaque.parameter_value(*each) for each in shapes)
            result, effects = self._apart(callee, arguments)
            summary = opaque.Callee(tuple(leaves(arguments)), len(list(leaves(result))), len(effects))
            self._generic[callee] = summary, result, effects
        return self._generic[callee]

    def _scalar_body(
        self, instruction: Instruction, types: list[ElementType], gaps: list[str]
    ) -> tuple[list[Node], list[Node]]:
        """Returns the parameters and the results of an elementwise `to_apply`."""
        (body,) = self._callees(instruction, "to_apply")
        shapes = [each.shape for each in self.parameters(body)]
        require(len(shapes) == len(types), f"`{body.name}` takes {len(shapes)} arguments")
        require(
            all(isinstance(each, ArrayShape) and not each.sizes for each in shapes), "its callee takes arrays"
        )
        declared = [type_of(each) for shape in shapes for each in arrays_in(shape)]
        parameters = [body_parameter(*each) for each in enumerate(types)]
        value, effects = self._apart(body, tuple(map(converted, parameters, declared)))
        results = list(leaves(value))
        if effects or any(node.op not in (*OPS, "var", "const") or node.shape for node in walk(*results)):
            gaps.append("with a callee that is not elementwise")
        return parameters, results

    def _reducer(self, instruction: Instruction, types: list[ElementType], gaps: list[str]) -> Reducer:
        parameters, results = self._scalar_body(instruction, types * 2, gaps)
        results = list(map(converted, results, types))
        if results == parameters[1:]:
            return "set"
        is_plain = (
            len(results) == 1 and results[0].op in REDUCERS and set(results[0].operands) == set(parameters)
        )
        return results[0].op if is_plain else Body(tuple(results))

    def _conditional(self, instruction: Instruction, choice: Node, arguments: list[Value]) -> Value:
        branches = zip(self._callees(instruction), arguments, strict=True)
        runs = [self._apart(each, (argument,)) for each, argument in branches]
        *others, result = (value for value, _ in runs)
        if any(effects or not all(each.type.family for each in leaves(value)) for value, effects in runs):
            raise NoMeaning

        def chosen(condition: Node, a: Value, b: Value) -> Value:
            if isinstance(a, Node) and isinstance(b, Node):
                return build("select", a.type, [condition, a, b])
            assert isinstance(a, tuple) and isinstance(b, tuple)
            return tuple(chosen(condition, *pair) for pair in zip(a, b, strict=True))

        for number, other in reversed(list(enumerate(others))):
            result = chosen(
                choice if choice.type is PRED else Term(choice).equals(number).node, other, result
            )
        return result

    def _meaning(
        self, instruction: Instruction, operands: list[Value], shape: HloShape | None, gaps: list[str]
    ) -> Value:
        """Returns the instruction's value. `shape` is its shape if known, and `gaps` is as in `Use`."""
        opcode, attributes = instruction.opcode, instruction.attributes
        match opcode, operands:
            case "tuple", _:
                return tuple(operands)
            case "get-tuple-element", [tuple() as items]:
                require(0 <= int(attributes["index"]) < len(items), "the tuple has no such element")
                return items[int(attributes["index"])]
            case "get-tuple-element", _:
                raise ShapeError("its operand is not a tuple")
            case "constant", _:
                require(instruction.shape is not None, "it needs its shape")
                return literal(instruction.literal, instruction.shape or ())
            case (("call" | "fusion"), _):
                (callee,) = self._callees(instruction)
                return self.run(callee, tuple(operands[: len(self.parameters(callee))]))
            case "conditional", [Node() as choice, *_]:
                return self._conditional(instruction, choice, operands[1:])
        if opcode in _IDENTITIES and shape is not None and are_compatible(shape, shape_of(operands[0])):
            return operands[0]
        arrays = [each for each in operands if isinstance(each, Node)]
        declared = list(arrays_in(instruction.shape if shape is None else shape))
        is_unbounded = any(
            UNBOUNDED in each for each in (*(x.shape for x in arrays), *(x.sizes for x in declared))
        )
        if len(arrays) < len(operands) or is_unbounded or not (declared or arrays):
            raise NoMeaning
        if len(declared) > 1 and not opcode.startswith("reduce"):
            raise NoMeaning("with several results")
        types = [type_of(each) for each in declared]
        use = Use(
            arrays,
            attributes,
            types[0] if types else arrays[0].type,
            declared[0].sizes if declared else None,
            lambda types: self._reducer(instruction, types, gaps),
            types,
            gaps,
        )
        result = self._of_arrays(instruction, use)
        is_in_tuple = opcode.startswith("reduce") and isinstance(instruction.shape, tuple)
        return (result,) if is_in_tuple and isinstance(result, Node) else result

    def _of_arrays(self, instruction: Instruction, use: Use) -> Value:
        opcode = instruction.opcode
        # The sizes of a tensor op are worth checking at any type.
        if opcode in TENSOR_OPCODES and (opcode != "fft" or use.operands[0].type.family):
            return TENSOR_OPCODES[opcode](use)
        for each in (use.type, *(operand.type for operand in use.operands)):
            if not each.family:
                raise NoMeaning(f"of {each}" * (opcode in (*OPS_BY_OPCODE, "compare")))
        match opcode:
            case "bitcast":
                return bitcast(instruction, use.operands[0], use.type)
            case "get-dimension-size":
                require(use.number("dimensions") >= 0, "it has no such dimension")
                size = use.operands[0].shape[use.number("dimensions")]
                require(size <= SIGNED[32].max_integer, "the size does not fit s32")
                return constant(str(size), SIGNED[32])
            case "map":
                return self._map(instruction, use)
            case "compare":
                return comparison(use)
        if opcode in COLLECTIVES:
            return collective(opcode, use)
        if opcode not in OPS_BY_OPCODE:
            raise NoMeaning
        return elementwise(OPS_BY_OPCODE[opcode], use)

    def _map(self, instruction: Instruction, use: Use) -> Node:
        shapes = {each.shape for each in use.operands}
        require(len(shapes) == 1, "its operands differ in size")
        parameters, (result,) = self._scalar_body(instruction, [each.type for each in use.operands], use.gaps)
        if use.gaps:
            return variable("", result.type, *shapes)
        mapping = _Mapping()
        mapping.meanings |= dict(zip(parameters, use.operands, strict=True))
        mapped = mapping(result)
        return mapped if mapped.shape else build("broadcast", mapped.type, [mapped], list(shapes))

    def _elided_data(self, instruction: Instruction) -> str:
        """Returns a token that stands for the data that the dump left out of an instruction."""
        is_first = self._elided.setdefault(instruction.name, instruction) is instruction
        self._compilation = self._compilation or uuid.uuid4().hex
        return f"{self._compilation} {instruction.name} {'' if is_first else uuid.uuid4().hex}"

    def _as_opaque(
        self, instruction: Instruction, operands: list[Value], shape: HloShape, reason: str
    ) -> Value:
        scope, inputs, callees = self._scope, list(leaves(tuple(operands))), []
        for callee in self._callees(instruction):
            summary, result, effects = self._at_any_arguments(callee)
            callees.append(summary)
            inputs += [*leaves(result), *effects]
        acts = has_effect(instruction, self._module) or any(each.effect_count for each in callees)
        is_elided = opaque.is_elided(instruction)
        marks = (
            [key for key in CALLEES if key in instruction.attributes],
            nesting_of(tuple(operands)),
            shape_text(shape, with_layout=False),
            (len(scope.effects), hex(scope.earlier)) if acts else None,
            self._elided_data(instruction) if is_elided else None,
        )
        identity = opaque.Identity(
            opaque.text_of(instruction) + repr(marks),
            opaque.ELIDED if is_elided else reason,
            instruction.attributes.get("custom_call_target", ""),
            tuple(callees),
        )
        whole = opaque.whole_node(instruction.opcode, identity, inputs)
        scope.effects += [whole] * acts
        return opaque.opaque_value(shape, whole)


def _still_dynamic(declared: HloShape, inferred: HloShape) -> HloShape:
    """Keeps inferred dynamic sizes, since XLA's verifier lets such a shape be declared static."""
    if isinstance(declared, ArrayShape) and isinstance(inferred, ArrayShape):
        return (
            replace(declared, dynamic=declared.dynamic or inferred.dynamic) if inferred.dynamic else declared
        )
    if isinstance(declared, tuple) and isinstance(inferred, tuple):
        return tuple(map(_still_dynamic, declared, inferred))
    return declared
