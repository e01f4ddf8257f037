"""HLO's opcodes and element types, by the names that its text gives them."""

from functools import cache

from hlocheck.cpp.hlo import operand_types, snake_case
from hlocheck.ir.types import GROUPS, TYPES
from hlocheck.semantics.ops.op import Op, Signature, Trait
from hlocheck.semantics.ops.table import OPS

INDEX_TYPES = ("s32", "s64", "u32", "u64", "s16", "u16", "s8", "u8")
TYPE_NAMES = ("f32", *INDEX_TYPES, "f64", "bf16", "f16", "pred", *(each.name for each in GROUPS["complex"]))
DIRECTIONS = tuple(f"ComparisonDirection::k{each}" for each in ("Lt", "Le", "Gt", "Ge", "Eq", "Ne"))

# The first of each kind may stand in for the others, so it has no special laws.
_ORDER = {"subtract": 0, "negate": 1}
ELEMENTWISE: dict[str, Op] = {
    op.opcode: op
    for op in sorted(OPS.values(), key=lambda op: _ORDER.get(op.opcode or "", 2))
    if op.opcode and (op.opcode != "compare" or op.name == "eq")
}
BARRIER = "optimization-barrier"
_VARIADIC = (1, 2, 3)
_MODELLED: dict[str, tuple[int, ...]] = {
    "parameter": (0,), "constant": (0,), "iota": (0,),
    **{name: (op.arity,) for name, op in ELEMENTWISE.items()},
    **dict.fromkeys(("broadcast", "reshape", "transpose", "reverse", "slice", "bitcast"), (1,)),
    **dict.fromkeys(("pad", "dot", "convolution", "gather"), (2,)),
    **dict.fromkeys(("reduce", "reduce-window"), (2, 4)),
    **dict.fromkeys(("map", "sort", "tuple"), (1, 2)),
    "concatenate": _VARIADIC, "scatter": (3,), "get-tuple-element": (1,), BARRIER: (1,),
    "dynamic-slice": tuple(range(1, 8)), "dynamic-update-slice": tuple(range(2, 8)),
}  # fmt: skip
_OTHERS = """custom-call call fusion while conditional rng rng-bit-generator rng-get-and-update-state
    partition-id replica-id after-all add-dependency domain infeed outfeed fft cholesky
    triangular-solve select-and-scatter top-k scan ragged-dot scaled-dot dynamic-reshape get-dimension-size
    set-dimension-size batch-norm-training batch-norm-inference batch-norm-grad all-gather all-gather-start
    all-gather-done all-reduce all-reduce-start all-reduce-done reduce-scatter all-to-all ragged-all-to-all
    collective-permute collective-permute-start collective-permute-done collective-broadcast async-start
    async-update async-done copy-start copy-done send send-done recv recv-done"""
ARITIES = _MODELLED | dict.fromkeys(_OTHERS.split(), (0, *_VARIADIC))
OPCODES = tuple(ARITIES)
MAY_HAVE_EFFECTS = tuple(_OTHERS.split())
_BY_CPP_NAME = {op.cpp_name: name for name, op in ELEMENTWISE.items()} | {"Round": "round-nearest-afz"}

_WINDOW, _PROMISE = "window", "indices_are_sorted"
# The attributes of each opcode, by the names of their accessors.
ATTRIBUTES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_MODELLED, ()),
    **dict.fromkeys(("broadcast", "transpose", "reverse", "concatenate", "sort"), ("dimensions",)),
    **dict.fromkeys(("reduce", "map"), ("dimensions", "to_apply")),
    "parameter": ("parameter_number",),
    "constant": ("literal",),
    "iota": ("iota_dimension",),
    "compare": ("comparison_direction",),
    "reduce-precision": ("exponent_bits", "mantissa_bits"),
    "get-tuple-element": ("tuple_index",),
    "slice": ("slice_starts", "slice_limits", "slice_strides"),
    "pad": ("padding_config",),
    "dynamic-slice": ("dynamic_slice_sizes",),
    "reduce-window": (_WINDOW, "to_apply"),
    "dot": ("dot_dimension_numbers", "precision_config"),
    "convolution": (
        *(_WINDOW, "convolution_dimension_numbers", "feature_group_count", "batch_group_count"),
        "precision_config",
    ),
    "gather": ("gather_dimension_numbers", "gather_slice_sizes", _PROMISE),
    "scatter": ("scatter_dimension_numbers", "to_apply", _PROMISE, "unique_indices"),
}


def opcode_named(name: str) -> str:
    """The opcode that C++ calls `Maximum`, as in `kMaximum` or `HandleMaximum`."""
    return _BY_CPP_NAME.get(name) or snake_case(name).replace("_", "-")


@cache
def kind_of(opcode: str) -> str:
    """Opcodes of one kind have the same operands, shapes and relations between their types."""
    op = ELEMENTWISE.get(opcode)
    if opcode in ("abs", "real", "imag"):
        return "part"
    is_plain = op and op.signature is Signature.SAME and not op.attributes and opcode != "complex"
    return f"elementwise {op.arity}" if op and is_plain else opcode


def has_a_free_law(opcode: str) -> bool:
    """Whether a proof may drop the op or swap its operands, and not count that as a law."""
    return opcode == "copy" or (opcode in ELEMENTWISE and Trait.COMMUTATIVE in ELEMENTWISE[opcode].traits)


@cache
def taken_types(opcode: str) -> frozenset[str]:
    """The types that the operands of an elementwise op may have."""
    is_any = opcode in ("select", "copy")
    return frozenset(TYPES if is_any else (each.name for each in operand_types(ELEMENTWISE[opcode].name)))


@cache
def result_types(opcode: str) -> frozenset[str]:
    names = frozenset(TYPE_NAMES)
    complexes = frozenset(each.name for each in GROUPS["complex"])
    if opcode in ("compare", "is-finite"):
        return frozenset({"pred"})
    if opcode == "complex":
        return complexes
    if opcode in ("dot", "convolution", "iota"):
        return names - {"pred"}
    if opcode == "bitcast-convert":
        return names - complexes - {"pred"}
    if opcode not in ELEMENTWISE or opcode in ("convert", "stochastic-convert"):
        return names
    return taken_types(opcode) - complexes if kind_of(opcode) == "part" else taken_types(opcode)
