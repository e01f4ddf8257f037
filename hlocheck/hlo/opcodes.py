"""HLO's names for the elementwise ops of the rule language."""

_RENAMED = {
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "rem": "remainder",
    "pow": "power",
    "neg": "negate",
    "max": "maximum",
    "min": "minimum",
    "exp": "exponential",
    "expm1": "exponential-minus-one",
    "log1p": "log-plus-one",
    "sin": "sine",
    "cos": "cosine",
    "clz": "count-leading-zeros",
}


def opcode_of(op: str) -> str:
    return _RENAMED.get(op) or op.replace("_", "-")
