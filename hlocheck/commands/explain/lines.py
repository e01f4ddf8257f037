"""Finds the call in the user's own code that an equation of a jaxpr comes from, and puts barriers there."""

import linecache
import re
import sysconfig
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jax
from jax import lax
from jax.extend import core

from hlocheck.results.explain import PythonLine
from hlocheck.semantics.ops.op import Trait
from hlocheck.semantics.ops.table import traits_of

Equation = Any

_LIBRARIES = (Path(jax.__file__).parent, Path(__file__).parents[2], Path(sysconfig.get_path("stdlib")))
# `jax.numpy` puts these before an op, to give its operands one type and shape.
_PREPARING = ("convert_element_type", "broadcast_in_dim", "reshape", "squeeze")


@dataclass(frozen=True)
class Call:
    """One call on a line of the user's. `inside` names the jitted function of a library that it calls."""

    file: str
    line: int
    column: int
    inside: str | None = field(default=None, compare=False)

    def python_line(self, op: str) -> PythonLine:
        return PythonLine(
            self.file, self.line, linecache.getline(self.file, self.line).strip(), op, self.inside
        )


@cache
def _is_of_a_library(file: str) -> bool:
    path = Path(file)
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(path.parts) or file == "<string>"
    return is_installed or file.startswith("<frozen") or any(map(path.is_relative_to, _LIBRARIES))


def _library_function(equation: Equation) -> str | None:
    """The trace of such a function is cached, so the lines in it may be those of another caller."""
    callee = equation.params.get("jaxpr") if equation.primitive.name in ("jit", "pjit") else None
    place = re.search(r" at (.*):\d+$", callee.jaxpr.debug_info.func_src_info) if callee else None
    return equation.params["name"] if place and Path(place[1]).is_relative_to(_LIBRARIES[0]) else None


def call_of(equation: Equation, outer: Call | None) -> Call | None:
    """`outer` is the call of the equation that holds this one."""
    if outer and outer.inside:
        return outer
    traceback = equation.source_info.traceback
    for code, at in zip(*traceback.raw_frames(), strict=True) if traceback else ():
        if code.co_filename == _TRACER:
            break  # what lies further out called `explain`
        if not _is_of_a_library(code.co_filename):
            return Call(
                code.co_filename, type(traceback).code_addr2line(code, at), at, _library_function(equation)
            )
    return outer


_TRACER = str(Path(__file__).with_name("calling.py"))


def _behind_a_barrier(equation: Equation, computed: set[int]) -> list[Equation]:
    # Some primitives repeat a scalar operand themselves, and the simplifier looks through that.
    repeats = Trait.JAX_BROADCASTS in traits_of(equation.primitive.name)
    shape = equation.outvars[0].aval.shape if repeats else None
    given = [each for each in equation.invars if id(each) not in computed]

    def barrier(*operands: Any) -> Any:
        return lax.optimization_barrier(
            [x if shape is None else jax.numpy.broadcast_to(x, shape) for x in operands]
        )

    if not given:
        return [equation]
    inner = jax.make_jaxpr(barrier)(*(jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype) for x in given)).jaxpr
    outer, hidden = dict(zip(map(id, inner.invars), given, strict=True)), iter(inner.outvars)
    spliced = [each.replace(invars=[outer.get(id(x), x) for x in each.invars]) for each in inner.eqns]
    return [
        *spliced,
        equation.replace(invars=[x if id(x) in computed else next(hidden) for x in equation.invars]),
    ]


def with_barriers(value: Any, calls: Collection[Call], outer: Call | None = None) -> Any:
    """Rebuilds a jaxpr with a barrier on what goes into each of these calls, and on nothing inside one."""
    if type(value) is tuple:
        return tuple(with_barriers(each, calls, outer) for each in value)
    if not isinstance(value, core.Jaxpr):
        is_closed = isinstance(value, core.ClosedJaxpr)
        return value.replace(jaxpr=with_barriers(value.jaxpr, calls, outer)) if is_closed else value
    owners = [call_of(each, outer) for each in value.eqns]
    computing = {y for x, y in zip(value.eqns, owners, strict=True) if x.primitive.name not in _PREPARING}
    equations, computed = list[Equation](), {each: set[int]() for each in calls}
    for equation, call in zip(value.eqns, owners, strict=True):
        if call is None or call not in computed:
            parameters = {name: with_barriers(each, calls, call) for name, each in equation.params.items()}
            equations.append(equation.replace(params=parameters))
            continue
        prepares = equation.primitive.name in _PREPARING and call in computing
        equations += [equation] if prepares else _behind_a_barrier(equation, computed[call])
        if not prepares or not computed[call].isdisjoint(map(id, equation.invars)):
            computed[call].update(map(id, equation.outvars))
    return value.replace(eqns=equations)
