"""Models of XLA's helpers for gathers, scatters and copies."""

from typing import Any

from hlocheck.cpp.concolic.machine.containers import Map, Struct, Vector, elements, numbers, tuple_of
from hlocheck.cpp.concolic.machine.operators import concrete, decided, equal
from hlocheck.cpp.concolic.machine.registry import queries
from hlocheck.cpp.concolic.machine.types import INT64
from hlocheck.cpp.concolic.machine.values import Cell, at
from hlocheck.cpp.concolic.models.instructions import Instruction
from hlocheck.cpp.concolic.models.messages import flattened, message_of
from hlocheck.semantics.tensors.positions import others


def _passed_through(gather: Instruction, slice_sizes: Any) -> Struct:
    """The axes of the operand that each slice has whole, and where they are in the result."""
    flat, sizes = flattened(gather.attribute("gather_dimension_numbers")), gather.operand(0).shape.sizes
    kept = others(flat["collapsed_slice_dims"] + flat["operand_batching_dims"], len(sizes))
    pairs = zip(kept, flat["offset_dims"], strict=True)
    whole = [pair for pair in pairs if decided(equal(at(elements(slice_sizes), pair[0]), sizes[pair[0]]))]
    lists = {
        name: [each[place] for each in whole] for place, name in enumerate(("operand_dims", "output_dims"))
    }
    return Struct({name: Cell(Vector(axes, INT64)) for name, axes in lists.items()})


def _batching_outputs(batching: Any, vector: Any, offsets: Any, rank: Any, result_rank: Any) -> Map:
    pairs = zip(
        others([concrete(vector)], concrete(rank)),
        others(numbers(offsets), concrete(result_rank)),
        strict=False,
    )
    return Map(INT64, items=(tuple_of(*each) for each in pairs if each[0] in numbers(batching)))


def _is_simplified(scatter: Instruction) -> bool:
    flat = flattened(scatter.attribute("scatter_dimension_numbers"))
    operand, indices, updates = (len(scatter.operand(each).shape.sizes) for each in range(3))
    window = flat["update_window_dims"]
    is_plain = flat["index_vector_dim"] + 1 == indices and not flat["inserted_window_dims"]
    return bool(operand) and is_plain and updates - len(window) <= 1 and 0 not in window


def _gather_numbers(offsets: Any, collapsed: Any, mapped: Any, vector: Any, *batching: Any) -> Any:
    names = (
        "offset_dims collapsed_slice_dims start_index_map operand_batching_dims start_indices_batching_dims"
    )
    lists = [*map(numbers, (offsets, collapsed, mapped, *batching)), [], []]
    flat = dict(zip(names.split(), lists, strict=False)) | {"index_vector_dim": concrete(vector)}
    return message_of("GatherDimensionNumbers", flat)


queries("HloGatherInstruction", {"MakeGatherDimNumbers": _gather_numbers})
queries("hlo_sharding_util", {"GetGatherOperandPassthroughDims": _passed_through})
queries("", {"GetStartIndicesDimToOutputDimForExplicitBatchingDims": _batching_outputs})
queries("ScatterSimplifier", {"IsSimplifiedScatter": _is_simplified})
queries("host_offload_utils", {"IsSynchronousCopyFromOrToHost": lambda _: False})
