"""Refuses a rewrite that rests on more than the meanings of its ops: a promise, or a joint reducer."""

from hlocheck.cpp.concolic.graph.graphs import Graph, walk
from hlocheck.cpp.concolic.machine.world import NotRead
from hlocheck.semantics.tensors.positions import others

PROMISES = ("indices_are_sorted", "unique_indices")
_REARRANGE = ("copy", "reshape", "transpose", "bitcast")


def _has_indices_of(new: Graph, old: Graph) -> bool:
    """Whether a gather or a scatter has the index vectors of another, in the same order."""
    indices, given_, vector = new.operands[1], old.operands[1], old.attributes["index_vector_dim"]
    if indices is given_:
        return True
    is_last = new.attributes["index_vector_dim"] == len(indices.arrays[0].sizes) - 1
    maps = ("start_index_map", "scatter_dims_to_operand_dims")
    while indices.opcode == "reshape" and indices is not given_:
        indices = indices.operands[0]
    rank = len(given_.arrays[0].sizes)
    is_moved = indices.opcode == "transpose" and indices.operands[0] is given_
    is_moved = is_moved and indices.attributes["dimensions"] == (*others([vector], rank), vector)
    is_alike = is_last and all(new.attributes.get(each) == old.attributes.get(each) for each in maps)
    return is_alike and (is_moved or (indices is given_ and vector >= rank - 1))


def _reduces_several(node: Graph) -> bool:
    return "to_apply" in node.attributes and len(node.operands) > 3


def _way_from(source: Graph, node: Graph) -> tuple[object, ...] | None:
    """The ops that rearrange one instruction into another."""
    if node is source:
        return ()
    if node.opcode not in _REARRANGE or (earlier := _way_from(source, node.operands[0])) is None:
        return None
    return earlier if node.opcode == "copy" else (*earlier, node.opcode, node.pairs, node.arrays[0].sizes)


def _only_rearranges(before: tuple[Graph, ...], after: tuple[Graph, ...]) -> bool:
    """Whether a reduction of several tensors is replaced by one that keeps their elements together.

    Only then does a proof for each tensor's sum hold for any computation, such as that of an `argmax`.
    """
    old, olds = before[0], set(walk(*before))
    new, *others = (x for x in walk(*after) if x not in olds and x.opcode not in _REARRANGE)
    count = len(old.operands) // 2
    if (
        before[1:]
        or not (old.opcode == new.opcode == "reduce")
        or old.operands[count:] != new.operands[count:]
    ):
        return False
    ways = set(map(_way_from, old.operands[:count], new.operands))
    return (
        len(ways) == 1 and None not in ways and {x.opcode for x in others} <= {"tuple", "get-tuple-element"}
    )


def require_modelled(before: tuple[Graph, ...], after: tuple[Graph, ...]) -> None:
    olds = set(walk(*before))
    for node in (each for each in walk(*after) if each not in olds):
        if _reduces_several(node) and not _only_rearranges(before, after):
            raise NotRead("it makes a reduction of several tensors")
        for name in (each for each in PROMISES if node.attributes.get(each)):
            if not any(
                x.attributes.get(name) == node.attributes[name] and _has_indices_of(node, x) for x in olds
            ):
                raise NotRead(f"it promises `{name}` of other indices than before")
