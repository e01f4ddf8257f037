"""Writes graphs of concrete sizes as the text of an HLO module."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hlocheck.cpp.concolic.graph.graphs import Array, Graph, walk
from hlocheck.cpp.concolic.graph.meaning import number_at
from hlocheck.cpp.concolic.graph.opcodes import BARRIER
from hlocheck.ir.types import TYPES
from hlocheck.ir.values import spell
from hlocheck.results.records import EXAMPLE_HEADING
from hlocheck.semantics.ops.table import OPS

_SPELLINGS = {BARRIER: "opt-barrier"}
_RENAMED = {
    "gather_slice_sizes": "slice_sizes",
    "tuple_index": "index",
    **{f"{x}_{y}_dimensions": f"{x}_{y}_dims" for x in ("lhs", "rhs") for y in ("batch", "contracting")},
}
_WINDOW = {"size": "size", "stride": "stride", "lhs_dilate": "base_dilation", "rhs_dilate": "window_dilation"}


def _listed(values: Sequence[Any]) -> str:
    return ",".join(map(str, values))


def _array(array: Array) -> str:
    is_usual = array.layout is None or list(array.layout) == sorted(array.layout, reverse=True)
    return f"{array.type}[{_listed(array.sizes)}]" + (
        "" if is_usual else f"{{{_listed(array.layout or ())}}}"
    )


def _shape(node: Graph) -> str:
    return f"({', '.join(map(_array, node.arrays))})" if node.is_tuple else _array(node.arrays[0])


def _by_axis(*columns: Sequence[Any]) -> str:
    return "x".join("_".join(map(str, row)) for row in zip(*columns, strict=True))


def _literal(node: Graph) -> str:
    type_, a = TYPES[str(node.arrays[0].type)], node.attributes

    def spelled(value: Any) -> Any:
        if isinstance(value, list):
            return f"{{{', '.join(map(spelled, value))}}}"
        text = spell(type_.part, number_at(type_, value))
        return f"({text}, 0)" if type_.is_complex else text

    values = np.array(a["data"] if "data" in a else a["value"], object)
    sizes: Any = node.arrays[0].sizes
    return spelled((values.reshape(sizes) if "data" in a else np.broadcast_to(values, sizes)).tolist())


def _labels(a: dict[str, Any], owner: str, letters: Mapping[str, str]) -> str:
    labels = {a.pop(f"{owner}_{name}_dimension"): letter for letter, name in letters.items()}
    labels |= {axis: str(number) for number, axis in enumerate(a.pop(f"{owner}_spatial_dimensions"))}
    return "".join(labels[each] for each in sorted(labels))


def _attributes(node: Graph) -> dict[str, Any]:
    a = {x: y for x, y in node.pairs if x not in ("from", "to", "is_trivial", "to_apply", "parameter_number")}
    if node.opcode == "slice":
        rows = zip(*(a.pop(f"slice_{each}") for each in ("starts", "limits", "strides")), strict=True)
        a["slice"] = tuple("[{}:{}:{}]".format(*each) for each in rows)
    if node.opcode == "pad":
        a["padding"] = (
            _by_axis(*map(a.pop, ("edge_padding_low", "edge_padding_high", "interior_padding"))) or None
        )
    if "stride" in a:
        fields = {name: _by_axis(a.pop(key)) for name, key in _WINDOW.items()}
        fields["pad"] = _by_axis(a.pop("padding_low"), a.pop("padding_high"))
        fields |= {"rhs_reversal": _by_axis(flags)} if any(flags := a.pop("window_reversal", ())) else {}
        a["window"] = "{" + " ".join(f"{x}={y}" for x, y in fields.items() if y) + "}"
    if node.opcode == "convolution":
        usual, kernel = {"b": "batch", "f": "feature"}, {"o": "output_feature", "i": "input_feature"}
        a["dim_labels"] = (
            f"{_labels(a, 'input', usual)}_{_labels(a, 'kernel', kernel)}->{_labels(a, 'output', usual)}"
        )
    if node.opcode == "compare":
        a["direction"] = a.pop("comparison_direction")[-2:].upper()
    is_optional = ("batch", "batching")
    return {
        _RENAMED.get(name, name): "true"
        if value is True
        else f"{{{_listed(value)}}}"
        if isinstance(value, tuple)
        else value
        for name, value in a.items()
        if value is not None
        and value is not False
        and (value != () or not any(x in name for x in is_optional))
    }


def _reducer(name: str, types: Sequence[Any]) -> list[str]:
    """The lines of a computation that applies an op to each pair of its parameters."""
    lines = [f"p{at} = {type_}[] parameter({at})" for at, type_ in enumerate((*types, *types))]
    opcode = "copy" if name == "set" else OPS[name].opcode
    for at, type_ in enumerate(types):
        lines.append(f"r{at} = {type_}[] {opcode}({f'p{at}, ' * (name != 'set')}p{at + len(types)})")
    return lines


class _Writer:
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names, self.computations = names, list[str]()

    def _computation(self, node: Graph) -> str:
        applied, types = node.attributes["to_apply"], [each.type for each in node.arrays]
        if node.opcode == "sort":
            lines = [*_reducer("add", types)[: 2 * len(types)], "r = pred[] compare(p0, p1), direction=LT"]
        elif isinstance(applied, Graph):
            given = [each.arrays[0].type for each in node.operands] if node.opcode == "map" else types * 2
            lines = [f"p{at} = {type_}[] parameter({at})" for at, type_ in enumerate(given)]
            lines += self.lines([applied])[0]
            lines.sort(
                key=lambda line: (
                    applied.opcode == "parameter"
                    and line.startswith(f"p{applied.attributes['parameter_number']} ")
                )
            )
        else:
            lines = _reducer(applied, types)
        if node.is_tuple and node.opcode != "sort":
            results = [line.partition(" ")[0] for line in lines[-len(types) :]]
            lines.append(f"t = ({', '.join(f'{each}[]' for each in types)}) tuple({', '.join(results)})")
        self.computations.append(block(name := f"f{len(self.computations)}", lines))
        return name

    def lines(self, roots: Sequence[Graph]) -> tuple[list[str], dict[Graph, str]]:
        lines, names = list[str](), dict[Graph, str]()
        for node in walk(*roots):
            if node.opcode == "parameter":
                names[node] = (
                    self._names[node.name] if node.name else f"p{node.attributes['parameter_number']}"
                )
                continue
            names[node] = name = f"{node.opcode.replace('-', '_')}.{len(names)}"
            inner = (
                _literal(node)
                if node.opcode == "constant"
                else ", ".join(map(names.__getitem__, node.operands))
            )
            attributes = {} if node.opcode == "constant" else _attributes(node)
            if "to_apply" in node.attributes or node.opcode == "sort":
                attributes["to_apply"] = self._computation(
                    node if node.opcode != "sort" else _with_a_comparator(node)
                )
            lines.append(
                f"{name} = {_shape(node)} {_SPELLINGS.get(node.opcode, node.opcode)}({inner})"
                + "".join(f", {x}={y}" for x, y in attributes.items())
            )
        return lines, names


def _with_a_comparator(sort: Graph) -> Graph:
    return Graph(sort.opcode, sort.arrays, sort.is_tuple, sort.operands, (("to_apply", "add"),), "")


def block(heading: str, lines: Sequence[str]) -> str:
    body = "".join(f"  {'ROOT ' * (at == len(lines))}{line}\n" for at, line in enumerate(lines, 1))
    return f"{heading} {{\n{body}}}\n"


def parameters_of(*roots: Graph) -> list[Graph]:
    return [each for each in walk(*roots) if each.opcode == "parameter"]


def module_text(
    results: Sequence[Graph], parameters: Sequence[Graph], names: Mapping[str, str], is_wrapped: bool
) -> str:
    """`names` has the name to give each parameter. If it `is_wrapped`, even one result is put in a tuple."""
    writer = _Writer(names)
    lines = [f"{names[x.name]} = {_shape(x)} parameter({at})" for at, x in enumerate(parameters)]
    body, written = writer.lines(results)
    if is_wrapped or results[1:]:
        body.append(
            f"results = ({', '.join(map(_shape, results))}) "
            f"tuple({', '.join(map(written.__getitem__, results))})"
        )
    elif results[0].opcode == "parameter":
        body.append(f"result = {_shape(results[0])} copy({written[results[0]]})")
    return "\n".join([EXAMPLE_HEADING, *writer.computations, block("ENTRY main", lines + body)])
