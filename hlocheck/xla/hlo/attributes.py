"""Sorts each attribute into one of three groups: modelled, harmless, or part of its instruction's identity.

An instruction with an attribute of the third group is opaque, so an attribute that XLA adds later is never
assumed to be harmless.
"""

import json
import re

from hlocheck.semantics.tensors.table import TENSOR_OPS
from hlocheck.xla.hlo.collectives import COLLECTIVES
from hlocheck.xla.hlo.parser import STRING
from hlocheck.xla.hlo.syntax import CALLEES, Instruction

# What the reader gives a meaning to, besides the computations that are called.
_MODELLED = {op.opcode: op.hlo_attributes for op in TENSOR_OPS.values()} | {
    "compare": "direction type order",
    "get-tuple-element": "index",
    "get-dimension-size": "dimensions",
    "reduce-precision": "exponent_bits mantissa_bits",
    "call": "to_apply",
    "fusion": "calls",
    "conditional": "true_computation false_computation branch_computations",
    "map": "dimensions to_apply",
    **dict.fromkeys(COLLECTIVES, "dimensions to_apply replica_groups"),
}

_ONLY_DESCRIBES = "it only describes the instruction"
HARMLESS = {
    "metadata": _ONLY_DESCRIBES,
    "origin": _ONLY_DESCRIBES,
    "statistics": _ONLY_DESCRIBES,
    "control-predecessors": "it orders instructions, and the order of those with effects is modelled",
    "domain": "it only delimits shardings",
    "inferred_dimension": "it matters only for a dynamic shape, which is opaque",
    "is_composite": "a composite must compute what its body does",
}
# These two cannot change what a built-in op computes. Other code may read them, such as a custom call's.
HARMLESS_ON_BUILT_INS = {
    "sharding": "it says where the elements are, not what they are",
    "frontend_attributes": "they are hints on where and when the op runs",
}
_READ_BY_OTHER_CODE = re.compile(r"custom-call.*|async-.*|infeed|outfeed|(send|recv)(-done)?")
# The values that mean the same as leaving the attribute out, and the kinds of fusion that run their bodies.
_PLAIN_VALUES = {
    "algorithm": ("unset",),
    "result_accuracy": ("{mode=default}", "{mode=DEFAULT}"),
    "kind": ("kLoop", "kInput", "kOutput"),
}
# These fields of a `backend_config` say only when and on which threads an op runs, or what it costs.
SCHEDULING_FIELDS = {
    "operation_queue_id",
    "wait_on_operation_queues",
    "force_earliest_schedule",
    "reification_cost",
    "device_type",
    "outer_dimension_partitions",
}
HARMLESS_ON_MODULES = {
    "entry_computation_layout": "it says how arguments and results are stored, not what they are",
    "input_output_alias": "it says which buffers are reused",
    "buffer_donor": "it says which buffers are reused",
    "alias_passthrough_params": "it says which buffers are reused",
    "is_scheduled": "the order of effects is compared in any case",
    "allow_spmd_sharding_propagation_to_parameters": "it only steers sharding",
    "allow_spmd_sharding_propagation_to_output": "it only steers sharding",
    "origin_recovery_table": "it only describes the module",
    "debug_attributes": "it only describes the module",
}


def normalised(text: str) -> str:
    """Removes the white space next to punctuation, except inside strings."""
    return re.sub(rf"({STRING})|(?<=[,=({{\[])\s+|\s++(?=[,=)}}\]])", r"\1", text)


def _only_schedules(config: str) -> bool:
    try:
        fields = json.loads(config)
        fields = json.loads(fields or "{}") if isinstance(fields, str) else fields
    except (ValueError, RecursionError):
        return False
    return isinstance(fields, dict) and fields.keys() <= SCHEDULING_FIELDS


def _is_harmless(opcode: str, key: str, value: str) -> bool:
    if key in HARMLESS:
        return True
    if _READ_BY_OTHER_CODE.fullmatch(opcode):
        return False
    if key == "backend_config":
        return _only_schedules(value)
    return key in HARMLESS_ON_BUILT_INS or normalised(value) in _PLAIN_VALUES.get(key, ())


def identifying(instruction: Instruction) -> dict[str, str]:
    """Returns the attributes that tell an opaque instruction from another, apart from its callees."""
    return {
        key: normalised(value)
        for key, value in sorted(instruction.attributes.items())
        if key not in CALLEES and not _is_harmless(instruction.opcode, key, value)
    }


def unmodelled(instruction: Instruction) -> list[str]:
    """Returns the attributes that are neither modelled nor harmless."""
    modelled = _MODELLED.get(instruction.opcode, "").split()
    return [
        key
        for key, value in instruction.attributes.items()
        if key not in modelled and not _is_harmless(instruction.opcode, key, value)
    ]
