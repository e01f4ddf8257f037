"""A counterexample as a Python program that needs only JAX.

Confirmation runs this same text, so a reproducer cannot drift from what was reported.
"""

import math
import re

from hlocheck.ir.node import Interpreter, Node, walk
from hlocheck.ir.types import PRED, ElementType
from hlocheck.ir.values import Value, from_bits, spell, spell_bits, to_bits
from hlocheck.ops.instance import Inputs, Instance
from hlocheck.ops.lower import expand
from hlocheck.ops.table import OPS, Signature

# The names under which the program offers its four runs, and what they are called in a report.
RUNS = {
    "left side, op by op": "lhs",
    "right side, op by op": "rhs",
    "left side under jit": "jit",
    "the same, simplifier off": "jit_without_simplifier",
}

_IMPORTS = """\
import jax
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)
"""

_HLO_HELPER = '''

def hlo(name, dtype, *operands):
    """An HLO op that jax.lax does not offer for these types."""
    from jax.extend.core import Primitive
    from jax.extend.mlir import ir
    from jax.interpreters import mlir

    def lower(context, *values):
        element = mlir.dtype_to_ir_type(np.dtype(dtype))
        result = ir.RankedTensorType.get(context.avals_out[0].shape, element)
        return ir.Operation.create(name, [result], values).results

    primitive = Primitive(name)
    primitive.def_abstract_eval(lambda first, *_: first.update(dtype=np.dtype(dtype)))
    mlir.register_lowering(primitive, lower)
    return jax.jit(primitive.bind)(*operands)
'''

_OVER_ARRAYS = '''

def jit_over_arrays(function, **options):
    """The rule is for a broadcast, so the compiler gets some arguments as scalars and the rest as arrays."""
    axes = {}
    jitted = jax.jit(jax.vmap(function, axes, axis_size=2), **options)
    return lambda *xs: jitted(*(x if axis is None else lax.full((2,), x) for x, axis in zip(xs, axes)))[0]
'''

_RUNS = """

runs = {{
    "{}": lhs,
    "{}": rhs,
    "{}": {jit}(lhs),
    "{}": {jit}(lhs, compiler_options={{"xla_disable_hlo_passes": "algsimp"}}),
}}
"""

_MAIN = """
if __name__ == "__main__":
    print("jax", jax.__version__, "on", jax.devices()[0].device_kind)
    for title, run in runs.items():
        print(f"{title:26}", run(*jax.device_put(arguments)))
"""


def _identifier(node: Node) -> str:
    """A variable keeps its name unless that could be a keyword or one of the program's own."""
    is_safe = re.fullmatch(r"[A-Z]\w*|[a-z]", node.label) and node.label != "None"
    return node.label if is_safe else f"in_{node.label}"


def _value(type_: ElementType, value: Value) -> str:
    if type_ is PRED:
        return f"pred({bool(value)})"
    # ml_dtypes rounds through f32, so the narrow types get every digit.
    text = spell(type_, value) if type_.bits >= 32 else repr(value)
    return (
        f"{type_}({text if math.isfinite(value) else re.sub('inf|nan', lambda word: f'np.{word[0]}', text)})"
    )


def _input(type_: ElementType, bits: int) -> str:
    value = from_bits(type_, bits)
    if value != value and bits != to_bits(type_, value):
        return f"np.uint{type_.bits}({bits:#x}).view({type_})"
    return _value(type_, value)


class _Body(Interpreter[str]):
    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def interpret(self, node: Node, operands: list[str]) -> str:
        if node.op == "var":
            return _identifier(node)
        if node.op == "const":
            return _value(node.type, node.rounded_literal)
        op = OPS[node.op]
        source = node.operands[op.signature is Signature.SELECT].type
        if source.family not in op.jax_accepts:
            expansion = expand(node)
            assert expansion
            return self(expansion)
        template = (source.is_integer and op.jax_on_integers) or op.jax
        name = f"t{len(self.lines) + 1}"
        self.lines.append(f"{name} = {template.format(*operands, *node.attributes, to=node.type, of=source)}")
        return name


def _function(name: str, side: Node, parameters: list[Node], nonnegative: list[Node]) -> str:
    lines = []
    for node in nonnegative:
        shown = _identifier(node)
        known = f"lax.abs({shown})" if node.type.is_float else f"lax.max({shown}, {node.type}(0))"
        lines.append(f"{shown} = {known}  # lets the compiler know that it is not negative")
    body = _Body()
    result = body(side)
    lines += [*body.lines, f"return {result}"]
    return f"\n\ndef {name}({', '.join(map(_identifier, parameters))}):\n" + "".join(
        f"    {line}\n" for line in lines
    )


def _parameters(instance: Instance) -> list[Node]:
    return [node for node in instance.variables if node.label not in instance.rule.const]


def program(instance: Instance, inputs: Inputs) -> str:
    """Defines `runs`. Of the inputs it holds only the constants, so one compilation serves many."""
    parameters = _parameters(instance)
    nonnegative = [node for node in instance.variables_assumed("nonnegative") if node in parameters]
    functions = _function("lhs", instance.written_lhs, parameters, nonnegative)
    functions += _function("rhs", instance.written_rhs, parameters, [])
    if instance.rule.broadcast:
        axes = tuple(None if node.label in instance.rule.broadcast else 0 for node in parameters)
        functions += _OVER_ARRAYS.format(axes)
    types = dict.fromkeys(node.type for node in walk(instance.written_lhs, instance.written_rhs))
    if "pred(" in functions:
        types[PRED] = None
    definitions = [f"{type_} = {_dtype(type_)}\n" for type_ in types]
    definitions += [
        f"{_identifier(node)} = {_input(node.type, inputs[node.label])}  # a compile-time constant\n"
        for node in instance.variables
        if node not in parameters
    ]
    runs = _RUNS.format(*RUNS, jit="jit_over_arrays" if instance.rule.broadcast else "jax.jit")
    return _IMPORTS + "".join(definitions) + _HLO_HELPER * ("hlo(" in functions) + functions + runs


def _dtype(type_: ElementType) -> str:
    if "float8" in type_.numpy_name or type_.numpy_name == "bfloat16":
        return f"jax.numpy.{type_.numpy_name}.dtype.type"
    return "np.bool_" if type_ is PRED else f"np.{type_.numpy_name}"


def arguments(instance: Instance, inputs: Inputs) -> str:
    """Defines `arguments`. Passing them at run time keeps constant folding from hiding the rewrite."""
    values = (_input(node.type, inputs[node.label]) for node in _parameters(instance))
    return f"arguments = [{', '.join(values)}]\n"


def reproducer(instance: Instance, inputs: Inputs, remarks: list[str]) -> str:
    at = ", ".join(
        f"{node.label} = {spell_bits(node.type, inputs[node.label])}" for node in instance.variables
    )
    # `ascii` leaves no line break in a remark. The first two lines could declare an encoding.
    comments = ["A counterexample to a rewrite, found by hlocheck. It needs only JAX.", ""]
    comments += [ascii(remark)[1:-1] for remark in [*remarks, f"input: {at or 'none'}"]]
    header = "".join(f"# {comment}".rstrip() + "\n" for comment in comments)
    return header + program(instance, inputs) + arguments(instance, inputs) + _MAIN
