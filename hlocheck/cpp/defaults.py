"""Which of the simplifier's options are on by default. `requires:` lists those that must change."""

import re

from hlocheck.cpp.parsing.respell import respell, silence

# These are the defaults of XLA 183fa00cb5. They serve for a file that comes without its header.
_ON_BY_DEFAULT = """
    broadcast_degenerate_dimension conv_operand_swap conv_simplification dot_strength_reduction
    dot_to_multiply_rewrite dynamic_update_slice_to_pad_replacement folding_pad_into_convolution
    minmax_propagate_nan negative_padding_replacement reduce_of_reshape
    rewrite_reshape_transpose_as_slice_concatenate run_to_fixed_point sink_broadcast
    supports_non_canonical_dots unconditional_reduce_of_concat_replacement window_reduce_to_reduce_replacement
"""
_MEMBER = re.compile(rb"\b\w+\s+(?:enable_)?(\w+)_\s*[{=]\s*([-\w.]+)\s*\}?\s*;")
_DEFAULTED = re.compile(rb"\b(?:bool|int\w*)\s+(?:enable_)?(\w+?)_?\s*[{=]\s*([-\w]+)\s*\}?\s*[;,)]")


def member_defaults(*sources: str) -> dict[str, str]:
    """The initial value of each data member, by its name without `enable_` and the last `_`."""
    members = (
        each for source in sources for each in _MEMBER.findall(respell(source.encode(errors="replace")))
    )
    return {name.decode(): value.decode() for name, value in members}


def setting_defaults(header: str, source: str) -> dict[str, str]:
    """The default of each field, member or constructor's parameter that has a plain one, by the same name."""
    found = _DEFAULTED.findall(respell(silence(header.encode(errors="replace"))))
    return member_defaults(source) | {name.decode(): value.decode() for name, value in found}


def options_on_by_default(*sources: str) -> frozenset[str]:
    """The options that default to true. A default in the sources overrides the list above."""
    defaults = dict.fromkeys(_ON_BY_DEFAULT.split(), "true") | member_defaults(*sources)
    return frozenset(name for name, value in defaults.items() if value == "true")
