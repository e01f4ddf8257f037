"""Gives graphs their meaning as expressions, and states what XLA's verifier requires of each instruction."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hlocheck.cpp.concolic.graph.graphs import Assignment, Graph, walk
from hlocheck.cpp.concolic.graph.opcodes import BARRIER, ELEMENTWISE, kind_of, taken_types
from hlocheck.cpp.concolic.machine.values import Lazy
from hlocheck.cpp.hlo import preserves_values
from hlocheck.ir.node import Node, Shape, constant, make, rounded_constant, variable
from hlocheck.ir.types import F64, PRED, TYPES, ElementType
from hlocheck.ir.values import round_to
from hlocheck.semantics.ops.complex import NotModelled
from hlocheck.semantics.ops.op import Trait
from hlocheck.semantics.ops.table import FOLDS, OPS
from hlocheck.semantics.ops.term import truth
from hlocheck.semantics.tensors.algebra import Polynomial, both
from hlocheck.semantics.tensors.arranging import bitcast_between, index_vectors_last, transposed
from hlocheck.semantics.tensors.indexing import DynamicSlice, DynamicUpdateSlice, Gather, Scatter
from hlocheck.semantics.tensors.movement import (
    Broadcast,
    Concatenate,
    Iota,
    Pad,
    Reshape,
    Reverse,
    Slice,
    Stack,
    Transpose,
)
from hlocheck.semantics.tensors.op import Body, Reducer, body_parameter
from hlocheck.semantics.tensors.reductions import Convolution, Dot, Reduce, ReduceWindow
from hlocheck.semantics.tensors.shapes import ShapeError, equal_sizes, require, require_axes
from hlocheck.semantics.tensors.sizes import SIZE
from hlocheck.semantics.tensors.table import build

Attributes = Mapping[str, Any]
_WINDOW = ("stride", "padding_low", "padding_high", "base_dilation", "window_dilation")
_ON_PRED = {"add": "or", "mul": "and"}  # which have the laws that a proof needs


def extreme(type_: ElementType, name: str) -> float:
    """The value that `least`, `greatest`, `lowest` or `largest` has at a type. The last two are finite."""
    is_low = name in ("least", "lowest")
    if type_.is_complex:
        raise NotModelled("a complex type has no least or greatest value")
    if type_.is_float:
        return (-1 if is_low else 1) * (math.inf if name in ("least", "greatest") else type_.largest)
    return type_.min_integer if is_low else type_.max_integer


def number_at(type_: ElementType, value: Any) -> Any:
    """Converts a number as `Literal::Convert` does."""
    value = extreme(type_, value) if isinstance(value, str) else value
    if type_ is PRED:
        return int(value != 0)
    if type_.part.is_float:
        return round_to(type_.part, float(value))
    if isinstance(value, float):
        return 0 if math.isnan(value) else int(min(max(value, type_.min_integer), type_.max_integer))
    return type_.wrap(value)


def scalar(type_: ElementType, value: Any) -> Node:
    if isinstance(value, Polynomial):
        return make(SIZE, type_, attributes=(value,))  # type: ignore[arg-type]
    number = number_at(type_, value)
    if type_.is_complex and number == 1:
        return constant("1", type_)  # as the formulas of complex ops spell it
    return truth(bool(number)).node if type_ is PRED else rounded_constant(type_, number)


def _filled(node: Node, shape: Shape) -> Node:
    return Broadcast(shape).on(node.type, node) if shape and not node.shape else node


def _require_alike(*types: ElementType) -> None:
    if len(set(types)) > 1:
        if all(each.is_float for each in types):
            raise NotModelled("it has an op whose operands and result differ in precision")
        raise ShapeError(f"it mixes the types {' and '.join(map(str, dict.fromkeys(types)))}")


def _broadcast(a: Attributes, shape: Shape, x: Node) -> Node:
    made = Broadcast(shape, a["dimensions"]).on(x.type, x)
    require(equal_sizes(x.shape, [shape[each] for each in a["dimensions"]]), "sizes differ")
    return made


def _convolution(a: Attributes, _: Shape, x: Node, kernel: Node) -> Node:
    orders = [
        (a[f"{first}_dimension"], a[f"{second}_dimension"], *a[f"{owner}_spatial_dimensions"])
        for owner, first, second in (
            ("input", "input_batch", "input_feature"),
            ("kernel", "kernel_output_feature", "kernel_input_feature"),
            ("output", "output_batch", "output_feature"),
        )
    ]
    for each in orders:
        require(len(each) == len(x.shape), "its dimension numbers do not fit the rank")
        require_axes(each, len(each))
    x, kernel = transposed(x, orders[0]), transposed(kernel, orders[1])
    require(equal_sizes(a["size"], kernel.shape[2:]), "the window is not the kernel's size")
    if reversed_axes := tuple(axis + 2 for axis, flag in enumerate(a["window_reversal"]) if flag):
        kernel = Reverse(reversed_axes).on(kernel.type, kernel)
    op = Convolution(*map(a.__getitem__, (*_WINDOW, "feature_group_count", "batch_group_count")))
    return transposed(op.on(x.type, x, kernel), tuple(map(orders[2].index, range(len(x.shape)))))


def _indices(indices: Node, a: Attributes, batching: str) -> tuple[Node, tuple[int, ...]]:
    require(0 <= a["index_vector_dim"] <= len(indices.shape), "`index_vector_dim` is outside the rank")
    require(a["index_vector_dim"] not in a[batching], "`index_vector_dim` is a batching dimension")
    return index_vectors_last(indices, a["index_vector_dim"], a[batching])


def _gather(a: Attributes, _: Shape, x: Node, indices: Node) -> Node:
    indices, paired = _indices(indices, a, "start_indices_batching_dims")
    names = (
        "gather_slice_sizes",
        "offset_dims",
        "collapsed_slice_dims",
        "start_index_map",
        "operand_batching_dims",
    )
    return Gather(*map(a.__getitem__, names), paired).on(x.type, x, indices)  # type: ignore[call-arg]


def _scatter(a: Attributes, _: Shape, x: Node, indices: Node, updates: Node) -> Node:
    indices, paired = _indices(indices, a, "scatter_indices_batching_dims")
    names = (
        "update_window_dims",
        "inserted_window_dims",
        "scatter_dims_to_operand_dims",
        "input_batching_dims",
    )
    numbers = [*map(a.__getitem__, names), paired]
    return Scatter(a.get("to_apply", "add"), *numbers).on(x.type, x, indices, updates)


def _concatenate(a: Attributes, _: Shape, *xs: Node) -> Node:
    require(xs, "it has no operand")
    return Concatenate(*a["dimensions"]).on(xs[0].type, *xs)


def _plain(op: Any, names: str = "") -> Callable[..., Node]:
    return lambda a, _, x, *rest: op(*map(a.__getitem__, names.split())).on(x.type, x, *rest)


def _reduction(make_op: Callable[[Attributes, Reducer], Any]) -> Callable[..., Node]:
    return lambda a, _, *xs: make_op(a, a.get("to_apply", "add")).on(xs[0].type, *xs[:: len(xs) // 2 or 1])


# Each takes the attributes, the shape that the instruction declares, and the operands.
TENSOR_MEANINGS: dict[str, Callable[..., Node]] = {
    "broadcast": _broadcast,
    "reshape": lambda _, shape, x: Reshape(shape).on(x.type, x),
    "bitcast": lambda _, shape, x: Reshape(shape).on(x.type, x),
    "transpose": _plain(Transpose, "dimensions"),
    "reverse": _plain(Reverse, "dimensions"),
    "slice": _plain(Slice, "slice_starts slice_limits slice_strides"),
    "pad": _plain(Pad, "edge_padding_low edge_padding_high interior_padding"),
    "concatenate": _concatenate,
    "dynamic-slice": _plain(DynamicSlice, "dynamic_slice_sizes"),
    "dynamic-update-slice": _plain(DynamicUpdateSlice),
    "dot": _plain(
        Dot, " ".join(f"{x}_{y}_dimensions" for y in ("contracting", "batch") for x in ("lhs", "rhs"))
    ),
    "convolution": _convolution,
    "gather": _gather,
    "scatter": _scatter,
    "reduce": _reduction(lambda a, reducer: Reduce(a["dimensions"], reducer)),
    "reduce-window": _reduction(
        lambda a, reducer: ReduceWindow(a["size"], reducer, *map(a.__getitem__, _WINDOW))
    ),
}
# The operands from this one on are indices.
FIRST_INDEX = {"dynamic-slice": 1, "dynamic-update-slice": 2, "gather": 1, "scatter": 1}


def is_index(opcode: str, slot: int) -> bool:
    return slot == 1 if opcode == "scatter" else slot >= FIRST_INDEX.get(opcode, slot + 1)


def sizes_of(opcode: str, attributes: Attributes, declared: Any, operands: Sequence[Any]) -> Shape:
    """Infers a shape, and requires what the op needs of its operands' sizes."""
    types = (TYPES["s32" if is_index(opcode, at) else "f32"] for at in range(len(operands)))
    nodes = [variable(str(at), *each) for at, each in enumerate(zip(types, operands, strict=True))]
    return TENSOR_MEANINGS[opcode](attributes, declared, *nodes).shape


class NoSuchOp(NotModelled):
    """The language has no meaning for an op at some type, so no input has that op there."""


def _bitcast(a: Attributes, type_: ElementType, shape: Shape, x: Node) -> Node:
    if x.type is type_:
        return bitcast_between(x, a["from"], shape, a["to"])
    if any(each is PRED or each.is_complex for each in (x.type, type_)):
        raise NotModelled(f"a bitcast from {x.type} to {type_} is not modelled")
    flat = (
        (math.prod(shape), type_.bits // x.type.bits) if type_.bits > x.type.bits else (math.prod(x.shape),)
    )
    stored = Reshape(flat).on(x.type, transposed(x, a["from"][::-1]))
    retyped = build("bitcast_convert" if type_.bits == x.type.bits else "reinterpret", type_, [stored])
    return bitcast_between(retyped, tuple(range(len(retyped.shape)))[::-1], shape, a["to"])


def _elementwise(opcode: str, a: Attributes, type_: ElementType, operands: Sequence[Node]) -> Node:
    op, first = ELEMENTWISE[opcode], int(opcode == "select")
    require(len(operands) == op.arity, f"it has {len(operands)} operands")
    given = operands[first].type
    if given.name not in taken_types(opcode):
        raise (ShapeError if op.xla_accepts else NoSuchOp)(f"`{opcode}` does not take {given}")
    if opcode == "bitcast-convert" and given.bits != type_.bits:
        return build("reinterpret", type_, operands)
    if opcode in ("convert", "bitcast-convert"):
        if given.is_complex and not type_.is_complex:
            is_test = type_ is PRED
            part = (
                build("ne", PRED, [operands[0], scalar(given, 0)])
                if is_test
                else build("real", given.part, operands)
            )
            return _elementwise(opcode, a, type_, [part])
        return operands[0] if given is type_ else build(op.name, type_, operands)
    if opcode == "stochastic-convert":
        is_typed = given.is_float and type_.is_integer and operands[1].type.name == f"u{given.bits}"
        require(is_typed and equal_sizes(operands[0].shape, operands[1].shape), "its operands do not fit")
        if not type_.is_signed:
            raise NoSuchOp("`stochastic-convert` is not modelled for an unsigned result")
        return build(op.name, type_, operands)
    _require_alike(*(each.type for each in operands[first:]))
    require(not first or operands[0].type is PRED, "its predicate is not of the type pred")
    may_be_scalars = {"select": (0,), "clamp": (0, 2)}.get(opcode, ())
    shapes = [x.shape for at, x in enumerate(operands) if x.shape or at not in may_be_scalars]
    require(both(*(equal_sizes(each, shapes[0]) for each in shapes)), "its operands differ in shape")
    name = a["comparison_direction"][-2:].lower() if opcode == "compare" else op.name
    name = f"{name}_total_order" if a.get("type") == "TOTALORDER" and given.is_float else name
    name = _ON_PRED.get(name, name) if given is PRED else name
    require(not given.is_complex or name not in ("lt", "le", "gt", "ge"), "complex numbers have no order")
    if opcode == "complex":
        require(given.whole, f"it does not take {given}")
    result = {"compare": PRED, "is-finite": PRED, "complex": given.whole, "part": given.part}.get(
        kind_of(opcode), given
    )
    numbers = [a[each] for each in op.attributes]
    if any(isinstance(each, Polynomial) for each in numbers):
        raise NotModelled(f"the attributes of `{opcode}` are symbolic")
    return build(name, result or given, operands, numbers)


class Meaning:
    """`resolve` is applied to each size.

    The reductions of `identities_in` start from their reducer's identity.
    """

    def __init__(
        self,
        assignment: Assignment,
        resolve: Callable[[Any], Any] = lambda size: size,
        identities_in: Sequence[Graph] = (),
        has_one_precision: bool = False,
    ) -> None:
        self._assignment, self._resolve, self._known = assignment, resolve, dict[Graph, tuple[Node, ...]]()
        self.has_one_precision = has_one_precision
        self.identities: dict[str, float] = {}  # by the name of the input
        for node in (each for each in walk(*identities_in) if each.opcode in ("reduce", "reduce-window")):
            reducer = self.reducer(node) if len(node.operands) == 2 else "add"
            for initial in node.operands[len(node.operands) // 2 :] if reducer in FOLDS else ():
                identity = scalar(
                    type_ := self.type(initial), value := FOLDS[str(reducer)].identity(type_.part)
                )
                if not initial.name or "value" in initial.attributes or initial in self._known:
                    given = self(initial)[0]
                    require(
                        given.op != "const" or given.literal == identity.literal,
                        "it starts from another value",
                    )
                else:
                    self._known[initial], self.identities[initial.name] = (identity,), value

    def rule_out_nans(self, graphs: Sequence[Graph]) -> None:
        """Reads each NaN of these inputs as 0."""
        for node in graphs:
            (value,) = self(node)
            zero = _filled(scalar(value.type, 0), value.shape)
            self._known[node] = (build("select", value.type, [build("is_nan", PRED, [value]), zero, value]),)

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._resolved, value))
        return self._resolve(value) if isinstance(value, Polynomial) else value

    def _attributes(self, node: Graph) -> dict[str, Any]:
        return {name: self._resolved(value) for name, value in node.pairs}

    def chosen(self, value: Any) -> Any:
        return self._assignment[value] if isinstance(value, Lazy) else value

    def type(self, node: Graph, part: int = 0) -> ElementType:
        if (name := self.chosen(node.arrays[part].type)) not in TYPES:
            raise NotModelled(f"the type {name} is not modelled")
        return F64 if self.has_one_precision and TYPES[name].is_float else TYPES[name]

    def _applied(self, body: Graph, arguments: Sequence[Node]) -> Node:
        if body.opcode == "parameter":
            number = body.attributes["parameter_number"]
            require(
                number < len(arguments) and arguments[number].type is self.type(body),
                "its computation does not fit",
            )
            return arguments[number]
        if not body.operands:
            return self(body)[0]
        operands = [self._applied(each, arguments) for each in body.operands]
        shape = max((each.shape for each in operands), key=len)
        return _elementwise(
            body.opcode, body.attributes, self.type(body), [_filled(x, shape) for x in operands]
        )

    def reducer(self, node: Graph) -> Reducer:
        applied, type_ = node.attributes["to_apply"], self.type(node)
        if not isinstance(applied, Graph):
            name = self.chosen(applied)
            require(
                name == "set" or type_.name in taken_types(str(OPS[name].opcode)),
                "the reducer does not take the type",
            )
            require(name != "mul" or not type_.is_complex, "a complex product has no identity")
            return _ON_PRED.get(name, name) if type_ is PRED else name
        result = self._applied(applied, parameters := tuple(body_parameter(at, type_) for at in range(2)))
        is_commutative = (
            result.op in OPS and Trait.COMMUTATIVE in OPS[result.op].traits
        ) or result.op in FOLDS
        if result.operands == parameters or (is_commutative and result.operands == parameters[::-1]):
            return result.op
        return "set" if result is parameters[1] else Body((result,))

    def _input(self, node: Graph, part: int) -> Node:
        type_, shape, a = (
            self.type(node, part),
            self._resolved(node.arrays[part].sizes),
            self._attributes(node),
        )
        if "data" in a:
            return Stack(shape).on(type_, *(scalar(type_, each) for each in a["data"]))
        if "value" not in a:
            return variable(node.name + f"#{part}" * node.is_tuple, type_, shape)
        if node.name and isinstance(node.attributes["value"], Polynomial):
            value = a["value"]
            require(both(value >= type_.min_integer, value <= type_.max_integer), "the type cannot hold it")
        return _filled(scalar(type_, a["value"]), shape)

    def _of_several(self, node: Graph, operands: list[Node]) -> tuple[Node, ...]:
        """A reduction of several tensors is read as one for each, where `require_modelled` allows that."""
        count, meaning = len(operands) // 2, TENSOR_MEANINGS[node.opcode]
        return tuple(
            meaning({**self._attributes(node), "to_apply": "or" if x.type is PRED else "add"}, (), x, initial)
            for x, initial in zip(operands[:count], operands[count:], strict=True)
        )

    def _computed(self, node: Graph, parts: list[tuple[Node, ...]]) -> tuple[Node, ...]:
        opcode, a, shape = node.opcode, self._attributes(node), self._resolved(node.arrays[0].sizes)
        if opcode == "get-tuple-element":
            require(
                node.operands[0].is_tuple and 0 <= a["tuple_index"] < len(parts[0]),
                "there is no such element",
            )
            return (parts[0][a["tuple_index"]],)
        if opcode == BARRIER:
            return parts[0]
        if any(each.is_tuple for each in node.operands):
            raise NotModelled(f"an operand of `{opcode}` is a tuple")
        operands = [each[0] for each in parts]
        is_uniform = all(each.op == "broadcast" and not each.operands[0].shape for each in operands)
        if opcode == "bitcast":
            return (_bitcast(a, self.type(node), shape, *operands),)
        if opcode == "tuple" or (opcode == "sort" and (a["is_trivial"] or is_uniform)):
            return tuple(operands)
        if opcode == "iota":
            return (Iota(shape, a["iota_dimension"]).on(self.type(node)),)
        if opcode in ELEMENTWISE:
            return (_elementwise(opcode, a, self.type(node), operands),)
        if opcode == "map":
            require(
                both(*(equal_sizes(each.shape, shape) for each in operands)), "its operands differ in shape"
            )
            if isinstance(a["to_apply"], Graph):
                return (_filled(self._applied(a["to_apply"], operands), shape),)
            name = str(self.reducer(node))
            return (
                operands[1]
                if name == "set"
                else _elementwise(str(OPS[name].opcode), {}, operands[0].type, operands),
            )
        if opcode not in TENSOR_MEANINGS:
            raise NotModelled(f"`{opcode}` is not modelled")
        if "to_apply" in a and len(operands) > 3:
            return self._of_several(node, operands)
        a = {**a, "to_apply": self.reducer(node)} if "to_apply" in a else a
        indices = [each.type for at, each in enumerate(operands) if is_index(opcode, at)]
        values = [each.type for at, each in enumerate(operands) if not is_index(opcode, at)]
        _require_alike(*indices)
        if opcode in ("dot", "convolution") and len({*values, self.type(node)}) > 1:
            type_ = self.type(node)
            if not all(preserves_values(each, type_) for each in values):
                raise NotModelled(f"an operand of a `{opcode}` has values that its result's type lacks")
            operands, values = [_elementwise("convert", {}, type_, [each]) for each in operands], [type_]
        _require_alike(*values)
        return (TENSOR_MEANINGS[opcode](a, shape, *operands),)

    def _as_declared(self, made: Node, node: Graph, part: int) -> Node:
        _require_alike(made.type, self.type(node, part))
        sizes = self._resolved(node.arrays[part].sizes)
        require(both(*(size >= 0 for size in sizes)), "a size is negative")
        if (fits := equal_sizes(made.shape, sizes)) is not True:
            require(
                fits,
                ""
                if fits is not False
                else f"it has the shape {list(sizes)}, but its operands give {list(made.shape)}",
            )
        is_operand = any(made in self._known[each] for each in node.operands)
        return made if is_operand else make(made.op, made.type, made.operands, made.attributes, sizes)

    def __call__(self, node: Graph) -> tuple[Node, ...]:
        """Returns one expression for each array. Raises ShapeError or NotModelled, and must be `gathered`."""
        if node not in self._known:
            parts = list(map(self, node.operands))
            try:
                is_input = node.opcode in ("parameter", "constant")
                made = (
                    tuple(self._input(node, x) for x in range(len(node.arrays)))
                    if is_input
                    else self._computed(node, parts)
                )
                require(len(made) == len(node.arrays), "it has another number of results")
                made = tuple(self._as_declared(each, node, at) for at, each in enumerate(made))
            except ShapeError as error:
                raise ShapeError(f"its `{node.opcode}` is ill-formed: {error}") from None
            self._known[node] = made
        return self._known[node]
