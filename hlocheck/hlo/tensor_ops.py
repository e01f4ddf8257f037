"""HLO's tensor instructions as ops of the language. A KeyError names an attribute that is missing."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from hlocheck.ir.node import Attribute, Node
from hlocheck.ir.types import ElementType
from hlocheck.tensors.op import Ints, Reducer, require
from hlocheck.tensors.table import build


class NoMeaning(Exception):
    """This form of the instruction is not modelled, so it is opaque."""


@dataclass(frozen=True)
class Use:
    """An instruction with its operands read. `type` and `sizes` are as declared, if they are."""

    operands: list[Node]
    attributes: dict[str, str]
    type: ElementType
    sizes: Ints | None
    reducer: Callable[[list[ElementType]], Reducer]

    @property
    def shape(self) -> Ints:
        require(self.sizes is not None, "it needs its shape")
        return self.sizes or ()

    def numbers(self, key: str, default: str | None = None) -> Ints:
        return _numbers(self.attributes[key] if default is None else self.attributes.get(key, default))

    def number(self, key: str, default: str | None = None) -> int:
        (number,) = self.numbers(key, default)
        return number

    def build(self, op: str, *attributes: Attribute, operands: list[Node] | None = None) -> Node:
        return build(op, self.type, self.operands if operands is None else operands, attributes)

    def alike(self, count: int | None = None) -> list[Node]:
        """The first operands in the result's type: HLO may mix precisions."""
        return [
            *(converted(each, self.type) for each in self.operands[:count]),
            *self.operands[len(self.operands[:count]) :],
        ]


def converted(node: Node, type_: ElementType) -> Node:
    return node if node.type is type_ else build("convert", type_, [node])


def _numbers(text: str) -> Ints:
    if not re.fullmatch(r"[-\d\s,{}\[\]:x_]*", text):
        raise ValueError(text)
    return tuple(map(int, re.findall(r"-?\d+", text)))


def _columns(rows: list[Ints], defaults: tuple[int | None, ...]) -> list[Ints]:
    filled = [(*row, *defaults[len(row) :]) for row in rows]
    if any(None in row or len(row) != len(defaults) for row in filled):
        raise ValueError(rows)
    return [tuple(row[at] or 0 for row in filled) for at in range(len(defaults))]


def transposed(node: Node, permutation: Ints) -> Node:
    is_identity = permutation == tuple(range(len(node.shape)))
    return node if is_identity else build("transpose", node.type, [node], [permutation])


def _window(use: Use, rank: int) -> dict[str, Ints]:
    fields = dict(re.findall(r"(\w+)=([-\dx_]+)", use.attributes.get("window", "")))
    window = {
        key: _numbers(fields.get(key, "")) or (1,) * rank
        for key in ("size", "stride", "lhs_dilate", "rhs_dilate")
    }
    edges = _numbers(fields.get("pad", "")) or (0, 0) * rank
    return window | {
        "low": edges[::2],
        "high": edges[1::2],
        "reversal": _numbers(fields.get("rhs_reversal", "")),
    }


def _layout(window: dict[str, Ints]) -> list[Ints]:
    return [window[key] for key in ("stride", "low", "high", "lhs_dilate", "rhs_dilate")]


def _reduction(use: Use, op: str, first: Ints, *rest: Ints) -> Node | tuple[Node, ...]:
    xs, initials = use.operands[: len(use.operands) // 2], use.operands[len(use.operands) // 2 :]
    operands = [*(converted(x, initial.type) for x, initial in zip(xs, initials, strict=True)), *initials]
    reducer = use.reducer([each.type for each in initials])
    if reducer == "set":
        raise NoMeaning
    results = tuple(
        build(op, each.type, operands, (first, reducer, *rest, at)) for at, each in enumerate(initials)
    )
    return results if len(results) > 1 else converted(results[0], use.type)


def _reduce_window(use: Use) -> Node | tuple[Node, ...]:
    window = _window(use, len(use.operands[0].shape))
    return _reduction(use, "reduce_window", window["size"], *_layout(window))


def _convolution(use: Use) -> Node:
    x_labels, kernel_labels, result_labels = re.split(r"_|->", use.attributes["dim_labels"])
    space = "".join(map(str, range(len(result_labels) - 2)))
    x, kernel = use.alike()
    x = transposed(x, tuple(map(x_labels.index, "bf" + space)))
    kernel, window = (
        transposed(kernel, tuple(map(kernel_labels.index, "oi" + space))),
        _window(use, len(space)),
    )
    require(window["size"] == kernel.shape[2:], "the window is not the kernel's size")
    if reversed_axes := tuple(axis + 2 for axis, flag in enumerate(window["reversal"]) if flag):
        kernel = use.build("reverse", reversed_axes, operands=[kernel])
    groups = use.number("feature_group_count", "1"), use.number("batch_group_count", "1")
    result = use.build("convolution", *_layout(window), *groups, operands=[x, kernel])
    return transposed(result, tuple(map(("bf" + space).index, result_labels)))


def _index_vectors_last(use: Use, indices: Node, batching_key: str) -> tuple[Node, Ints]:
    axis, rank = use.number("index_vector_dim"), len(indices.shape)
    batching = tuple(each - (each > axis) for each in use.numbers(batching_key, ""))
    if axis == rank:
        return build("reshape", indices.type, [indices], [(*indices.shape, 1)]), batching
    return transposed(indices, (*(each for each in range(rank) if each != axis), axis)), batching


def _gather(use: Use) -> Node:
    x, indices = use.alike(1)
    indices, paired = _index_vectors_last(use, indices, "start_indices_batching_dims")
    numbers = map(use.numbers, ("slice_sizes", "offset_dims", "collapsed_slice_dims", "start_index_map"))
    return use.build(
        "gather", *numbers, use.numbers("operand_batching_dims", ""), paired, operands=[x, indices]
    )


def _scatter(use: Use) -> Node:
    if len(use.operands) != 3:
        raise NoMeaning
    x, indices, updates = use.alike(1)
    indices, paired = _index_vectors_last(use, indices, "scatter_indices_batching_dims")
    numbers = map(use.numbers, ("update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"))
    attributes = use.reducer([x.type]), *numbers, use.numbers("input_batching_dims", ""), paired
    return use.build("scatter", *attributes, operands=[x, indices, converted(updates, x.type)])


def _with_scalar_starts(use: Use, count: int) -> list[Node]:
    """Older HLO gives the starts as one vector."""
    operands = use.alike(count)
    if len(operands) != count + 1 or not (starts := operands[-1]).shape:
        return operands
    pieces = (
        build("slice", starts.type, [starts], [(at,), (at + 1,)]) for at in range(len(operands[0].shape))
    )
    return [*operands[:count], *(build("reshape", starts.type, [each], [()]) for each in pieces)]


def _slice(use: Use) -> Node:
    rows = [_numbers(each) for each in re.findall(r"\[([^\]]*)\]", use.attributes["slice"])]
    return use.build("slice", *_columns(rows, (None, None, 1)), operands=use.alike())


def _pad(use: Use) -> Node:
    rows = [_numbers(each) for each in use.attributes.get("padding", "").split("x") if each]
    return use.build("pad", *_columns(rows, (None, None, 0)), operands=use.alike())


def _dot(use: Use) -> Node:
    keys = ("lhs_contracting_dims", "rhs_contracting_dims", "lhs_batch_dims", "rhs_batch_dims")
    if len(use.operands) > 2:
        raise NoMeaning
    return use.build("dot", *(use.numbers(key, "") for key in keys), operands=use.alike())


def _fft(use: Use) -> Node:
    op, (x,) = use.attributes["fft_type"].lower(), use.operands
    if op not in ("fft", "ifft", "rfft", "irfft") or 0 in use.numbers("fft_length"):
        raise NoMeaning
    type_ = x.type.part if op == "irfft" else x.type.whole or x.type
    return build(op, type_, [x], [use.numbers("fft_length")])


def _reshape(use: Use) -> Node:
    return use.build("reshape", use.shape, operands=use.alike())


def _moving(op: str) -> Callable[[Use], Node]:
    return lambda use: use.build(op, use.numbers("dimensions"), operands=use.alike())


TENSOR_OPCODES: dict[str, Callable[[Use], Node | tuple[Node, ...]]] = {
    "broadcast": lambda use: use.build(
        "broadcast", use.shape, use.numbers("dimensions", ""), operands=use.alike()
    ),
    "reshape": _reshape,
    "transpose": _moving("transpose"),
    "reverse": _moving("reverse"),
    "slice": _slice,
    "pad": _pad,
    "concatenate": lambda use: use.build("concatenate", use.number("dimensions"), operands=use.alike()),
    "iota": lambda use: use.build("iota", use.shape, use.number("iota_dimension", "0")),
    "dynamic-slice": lambda use: use.build(
        "dynamic_slice", use.numbers("dynamic_slice_sizes"), operands=_with_scalar_starts(use, 1)
    ),
    "dynamic-update-slice": lambda use: use.build(
        "dynamic_update_slice", operands=_with_scalar_starts(use, 2)
    ),
    "gather": _gather,
    "scatter": _scatter,
    "reduce": lambda use: _reduction(use, "reduce", use.numbers("dimensions")),
    "reduce-window": _reduce_window,
    "dot": _dot,
    "convolution": _convolution,
    "fft": _fft,
}
