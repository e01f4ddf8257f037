"""Writes a program as a few lines of JAX."""

import enum
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core

from hlocheck.commands.explain.bench import loop_numbers
from hlocheck.commands.explain.comparison import Array
from hlocheck.commands.explain.programs import Program, Step, Value, as_stored, is_key, program_of

HEAD = "import jax\nimport jax.numpy as jnp\nimport numpy as np\nfrom jax import lax\n"
_RENAMED = {name: f"bitwise_{name}" for name in ("and", "or", "xor", "not")}
_SIZES = ("shape", "new_sizes", "limit_indices", "slice_sizes", "length")
# The parameters that each of these functions of `lax` takes, in order, after its operand.
_POSITIONAL = {
    "convert_element_type": ("new_dtype",),
    "bitcast_convert_type": ("new_dtype",),
    "broadcast_in_dim": ("shape", "broadcast_dimensions"),
    "integer_pow": ("y",),
    "reshape": ("new_sizes", "dimensions"),
    "transpose": ("permutation",),
    "squeeze": ("dimensions",),
    "slice": ("start_indices", "limit_indices", "strides"),
    "rev": ("dimensions",),
    "pad": ("padding_config",),
    "reduce_sum": ("axes",),
    "reduce_max": ("axes",),
    "reduce_min": ("axes",),
}


class NotWritten(Exception):
    """Why a program cannot be written as source."""


def _nested(values: Any) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_nested, values))}]"
    return f"complex({str(values)!r})" if isinstance(values, complex) else values


def array_source(array: Array) -> str:
    dtype, flat = f'"{array.dtype.name}"', array.ravel()
    if flat.size > 8 and array.dtype.kind in "fiu" and np.array_equal(flat, np.arange(flat.size) + flat[0]):
        return f"jnp.arange({flat[0]}, {flat[0] + flat.size}, dtype={dtype}).reshape({array.shape})"
    texts = [complex(x) if array.dtype.kind == "c" else str(x) for x in flat]
    texts = [x.replace("nan", "np.nan").replace("inf", "np.inf") if isinstance(x, str) else x for x in texts]
    if not flat.size or (flat.size > 4 and len(set(texts)) == 1):
        return f"jnp.full({array.shape}, {_nested(texts[0]) if texts else 0}, {dtype})"
    return f"jnp.array({_nested(np.array(texts, object).reshape(array.shape).tolist())}, {dtype})"


def value_source(array: Array, aval: Any) -> str:
    source = array_source(array)
    return f'jax.random.wrap_key_data({source}, impl="{aval.dtype._impl.name}")' if is_key(aval) else source


class Writer:
    """`sizes` maps the size of an axis to a smaller one to write in its place."""

    def __init__(self, sizes: Mapping[int, int]) -> None:
        self._sizes, self._names, self._count = sizes, dict[Value, str](), itertools.count(1)
        self.functions: list[str] = []

    def _name(self, value: Value) -> str:
        if value.constant is None:
            return self._names.get(value) or self._names.setdefault(value, f"v{next(self._count)}")
        array = as_stored(value.constant, value.aval)
        if array.shape or is_key(value.aval) or array.dtype.kind == "c":
            return value_source(
                array[tuple(slice(self._sizes.get(each)) for each in array.shape)], value.aval
            )
        number = str(array[()]).replace("nan", "np.nan").replace("inf", "np.inf")
        return (
            f"jnp.dtype('{array.dtype.name}').type({number})"
            if array.dtype.kind == "V"
            else f"np.{array.dtype.name}({number})"
        )

    def _parameter(self, value: Any, is_size: bool = False) -> str:
        if isinstance(value, enum.Enum) and hasattr(lax, type(value).__name__):
            return f"lax.{type(value).__name__}.{value.name}"
        if isinstance(value, np.dtype):
            return f'jnp.dtype("{value.name}")'
        if isinstance(value, tuple | list):
            items = ", ".join(self._parameter(each, is_size) for each in value)
            return (
                f"lax.{type(value).__name__}({items})"
                if hasattr(value, "_fields")
                else f"({items}{',' * (len(value) == 1)})"
            )
        if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
            program = program_of(value)
            zeros = ", ".join(f'jnp.zeros({x.aval.shape}, "{x.aval.dtype.name}")' for x in program.inputs)
            return f"jax.make_jaxpr({self.function(program)})({zeros})" + ".jaxpr" * isinstance(
                value, core.Jaxpr
            )
        if isinstance(value, jax.sharding.Sharding):
            return "None"
        if isinstance(value, int | np.integer) and not isinstance(value, bool):
            return str(self._sizes.get(int(value), value) if is_size else value)
        if isinstance(value, bool | float | str | None):
            return repr(value)
        raise NotWritten(f"a parameter of the type {type(value).__name__} cannot be written")

    def _control(self, step: Step, operands: list[str]) -> str:
        bodies, numbers = list(map(self.function, step.bodies)), loop_numbers(step)
        if step.name == "cond":
            return f"lax.switch({operands[0]}, [{', '.join(bodies)}], {', '.join(operands[1:])})"
        if step.name == "while":
            first, second = numbers["cond_nconsts"], numbers["cond_nconsts"] + numbers["body_nconsts"]
            test, body = (", ".join([*each, "*s"]) for each in (operands[:first], operands[first:second]))
            state = ", ".join(operands[second:])
            return (
                f"lax.while_loop(lambda s: {bodies[0]}({test})[0], lambda s: {bodies[1]}({body}), [{state}])"
            )
        first, count = numbers["num_consts"], numbers["num_carry"]
        given = ", ".join([*operands[:first], "*s", "*x"])
        state, rows = ", ".join(operands[first : first + count]), ", ".join(operands[first + count :])
        body = f"lambda s, x: ((r := {bodies[0]}({given}))[:{count}], r[{count}:])"
        length = self._parameter(numbers["length"], True)
        return f"sum(lax.scan({body}, [{state}], [{rows}], {length}, {numbers['reverse']}), [])"

    def _call(self, step: Step) -> str:
        operands, name, parameters = list(map(self._name, step.inputs)), step.name, dict(step.equation.params)
        if step.bodies:
            return self._control(step, operands)
        if name in _POSITIONAL:
            given = [self._parameter(parameters[each], each in _SIZES) for each in _POSITIONAL[name]]
            return f"lax.{name}({', '.join(operands + given)})"
        is_plain = (
            all(each is None for each in parameters.values()) and not step.equation.primitive.multiple_results
        )
        if is_plain and name != "dynamic_update_slice" and hasattr(lax, _RENAMED.get(name, name)):
            return f"lax.{_RENAMED.get(name, name)}({', '.join(operands)})"
        owners = {"lax": lax, "lax.linalg": lax.linalg, "jax.extend.core.primitives": core.primitives}
        found = (
            f"{x}.{z}"
            for x, y in owners.items()
            for z in dir(y)
            if z.endswith("_p") and getattr(y, z, None) is step.equation.primitive
        )
        if not (primitive := next(found, None)):
            raise NotWritten(f"JAX has no public name for the primitive `{name}`")
        if callable(parameters.get("computation")):
            parameters["computation"] = None  # only its jaxpr is used
        keywords = [f"{key}={self._parameter(value, key in _SIZES)}" for key, value in parameters.items()]
        return f"{primitive}.bind({', '.join(operands + keywords)})"

    def _listed(self, values: Iterable[Value]) -> str:
        return ", ".join(map(self._name, values))

    def function(self, program: Program, name: str = "") -> str:
        """Writes a function that returns a list, and returns its name."""
        name = name or f"body{next(self._count)}"
        lines = [f"def {name}({self._listed(program.inputs)}):"]
        for step in program.steps:
            call, results = self._call(step), self._listed(step.outputs)
            lines.append(
                f"{f'[{results}]' if step.equation.primitive.multiple_results else results} = {call}"
            )
        self.functions.append("\n    ".join([*lines, f"return [{self._listed(program.outputs)}]"]) + "\n")
        return name


def script(program: Program, arguments: Sequence[Array], sizes: Mapping[int, int], ending: str) -> str:
    """`ending` uses the function `f` and the list `args`. Raises NotWritten."""
    (writer := Writer(sizes)).function(program, "f")
    given = "".join(
        f"    {value_source(x, y.aval)},\n" for x, y in zip(arguments, program.inputs, strict=True)
    )
    avals = (each.aval for step in program.every_step() for each in (*step.inputs, *step.outputs))
    is_wide = any(not is_key(x) and x.dtype.itemsize // (1 + (x.dtype.kind == "c")) == 8 for x in avals)
    head = HEAD + "import jax.extend\n" * any("jax.extend" in each for each in writer.functions)
    head += '\njax.config.update("jax_enable_x64", True)\n' * is_wide
    return "\n\n".join([head, *writer.functions, f"args = [\n{given}]\n{ending}"])
