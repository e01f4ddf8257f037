"""Writes a counterexample as a Python program that needs only JAX.

Confirmation runs this same text, so a reproducer cannot drift from what was reported.
"""

import re
from collections.abc import Callable, Mapping

from hlocheck.ir.node import Interpreter, Node, walk
from hlocheck.ir.types import TYPES, ElementType
from hlocheck.results.records import Values
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.ops.lower import expand
from hlocheck.semantics.ops.op import Signature
from hlocheck.semantics.ops.table import OPS
from hlocheck.semantics.tensors.sizes import Shaping
from hlocheck.semantics.tensors.table import TENSOR_OPS
from hlocheck.xla.confirmation.literals import dtype_source, input_source, value_source, with_helpers

# The names under which the program offers its four runs, and what they are called in a report.
RUNS = {
    "left side, op by op": "lhs",
    "right side, op by op": "rhs",
    "left side under jit": "jit",
    "the same, simplifier off": "jit_without_simplifier",
}

IMPORTS = """\
import jax
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)
"""

HLO_HELPER = '''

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

MAIN = """
if __name__ == "__main__":
    print("jax", jax.__version__, "on", jax.devices()[0].device_kind)
    for title, run in runs.items():
        print(f"{title:26}", run(*jax.device_put(arguments)))
"""


def _identifier(node: Node) -> str:
    """A variable keeps its name unless that could be a keyword or one of the program's own."""
    is_safe = re.fullmatch(r"[A-Z]\w*|[a-z]", node.label) and node.label != "None"
    return node.label if is_safe else f"in_{node.label}"


class Body(Interpreter[str]):
    """Writes a function's body in JAX, one line for each op. A subclass writes it in TensorFlow."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []
        self.shaping = Shaping({})

    def line(self, expression: str) -> str:
        self.lines.append(f"t{len(self.lines) + 1} = {expression}")
        return f"t{len(self.lines)}"

    def interpret(self, node: Node, operands: list[str]) -> str:
        if node.op == "var":
            return _identifier(node)
        if node.op == "const":
            return self.constant(value_source(node.type, node.rounded_literal))
        return (
            self.line(self.tensor_op(node, operands))
            if node.op in TENSOR_OPS
            else self.elementwise(node, operands)
        )

    def constant(self, source: str) -> str:
        return source

    def known_nonnegative(self, name: str, type_: ElementType) -> str:
        return f"lax.abs({name})" if type_.is_float else f"lax.max({name}, {type_}(0))"

    def tensor_op(self, node: Node, operands: list[str]) -> str:
        return TENSOR_OPS[node.op].of(node).jax(node, *operands)

    def elementwise(self, node: Node, operands: list[str]) -> str:
        op = OPS[node.op]
        source = node.operands[op.signature is Signature.SELECT].type
        if source.family not in op.jax_accepts and not source.is_complex:
            expansion = expand(node)
            assert expansion
            return self(self.shaping(expansion))
        template = (source.is_integer and op.jax_on_integers) or op.jax
        if source.is_complex and node.op in ("is_inf", "is_finite"):
            template = f"jax.numpy.{node.op.replace('_', '')}({{0}})"
        shaped = (
            name if each.shape == node.shape else f"lax.broadcast({name}, {node.shape})"
            for name, each in zip(operands, node.operands, strict=True)
        )
        return self.line(template.format(*shaped, *node.attributes, to=node.type, of=source))


def _function(name: str, side: Node, parameters: list[Node], nonnegative: list[Node], body: Body) -> str:
    lines = [
        f"{_identifier(node)} = {body.known_nonnegative(_identifier(node), node.type)}"
        "  # lets the compiler know that it is not negative"
        for node in nonnegative
    ]
    result = body(side)
    lines += [*body.lines, f"return {result}"]
    return f"\n\ndef {name}({', '.join(map(_identifier, parameters))}):\n" + "".join(
        f"    {line}\n" for line in lines
    )


def _parameters(instance: Instance) -> list[Node]:
    return [node for node in instance.variables if node.label not in instance.rule.const]


def functions_of(instance: Instance, body: type[Body]) -> str:
    """Returns source that defines the functions `lhs` and `rhs`."""
    parameters = _parameters(instance)
    assumed = instance.variables_assumed("nonnegative")
    nonnegative = [node for node in assumed if node in parameters and not node.type.is_complex]
    lhs = _function("lhs", instance.written_lhs, parameters, nonnegative, body())
    return lhs + _function("rhs", instance.written_rhs, parameters, [], body())


def definitions(
    instance: Instance,
    inputs: Mapping[str, Values],
    functions: str,
    dtype: Callable[[ElementType], str],
    wrapped: Callable[[str], str] = str,
) -> str:
    """Returns source that defines the types and the constants."""
    types = dict.fromkeys(node.type for node in walk(instance.written_lhs, instance.written_rhs))
    types |= {each: None for name, each in TYPES.items() if re.search(rf"\b{name}\b", functions)}
    constants = (node for node in instance.variables if node not in _parameters(instance))
    return "".join(f"{type_} = {dtype(type_)}\n" for type_ in types) + with_helpers(
        "".join(
            f"{_identifier(node)} = {wrapped(input_source(node, inputs[node.label]))}"
            "  # a compile-time constant\n"
            for node in constants
        )
    )


def array_axes(instance: Instance) -> tuple[int | None, ...] | None:
    """If a rule of scalars is compiled over arrays, this has 0 for each argument that is one."""
    if not instance.rule.broadcast or any(node.shape for node in walk(instance.written_lhs)):
        return None
    return tuple(None if node.label in instance.rule.broadcast else 0 for node in _parameters(instance))


def program(instance: Instance, inputs: Mapping[str, Values]) -> str:
    """Returns source that defines `runs`. It embeds only the constants, so it serves many inputs."""
    functions = functions_of(instance, Body)
    if over_arrays := (axes := array_axes(instance)) is not None:
        functions += _OVER_ARRAYS.format(axes)
    names = definitions(instance, inputs, functions, dtype_source)
    runs = _RUNS.format(*RUNS, jit="jit_over_arrays" if over_arrays else "jax.jit")
    return IMPORTS + names + HLO_HELPER * ("hlo(" in functions) + functions + runs


def arguments(instance: Instance, inputs: Mapping[str, Values]) -> str:
    """Returns source that defines `arguments`. As constants, they could be folded before the rewrite."""
    values = (input_source(node, inputs[node.label]) for node in _parameters(instance))
    return with_helpers(f"arguments = [{', '.join(values)}]\n")


def reproducer(source: str, remarks: list[str]) -> str:
    # `ascii` leaves no line break in a remark. The first two lines could declare an encoding.
    comments = ["Found by hlocheck, which this script does not need.", ""]
    comments += [ascii(remark)[1:-1] for remark in remarks]
    return "".join(f"# {comment}".rstrip() + "\n" for comment in comments) + source
