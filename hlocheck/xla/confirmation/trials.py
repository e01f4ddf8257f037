"""Turns a counterexample into a program that can be run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import Node, walk
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import TYPES, ElementType
from hlocheck.options import Framework
from hlocheck.results.records import Finding
from hlocheck.semantics.ops.instance import Instance
from hlocheck.semantics.tensors.cases import case_at
from hlocheck.xla.confirmation import script, tensorflow_script
from hlocheck.xla.confirmation.literals import dtype_source, input_source, with_helpers
from hlocheck.xla.confirmation.tensorflow_script import NoSuchCall
from hlocheck.xla.hlo.text import for_jaxlib

_MOST_ELEMENTS = 1 << 28

_COMPILER = """

def compiled(text, **options):
    from jaxlib import _hlo, _jax

    module = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
    settings = _jax.CompileOptions()
    settings.env_option_overrides = list(options.items())
    device = jax.device_put(0).device
    return device.client.compile_and_load(_jax.mlir.hlo_to_stablehlo(module), [device], settings)
"""

_RUNS = """

def running(text, **options):
    return lambda *values: compiled(text, **options).execute(values)


runs = {{
    "{0}": running(before, xla_disable_hlo_passes="algsimp"),
    "{1}": running(after, xla_disable_hlo_passes="algsimp"),
    "{2}": running(before),
    "{3}": running(before, xla_disable_hlo_passes="algsimp"),
}}
"""


@dataclass(frozen=True)
class Trial:
    """Python source that defines `runs` and `arguments`, and the types of the values to compare."""

    program: str
    arguments: str
    lhs_type: ElementType
    rhs_type: ElementType
    requires: tuple[str, ...] = ()
    caveat: str | None = None  # why the device may show no difference
    library_call: str | None = None  # the framework's own routine, if the left side is a call of one
    main: str = script.MAIN  # the source that turns the program into a script
    joins_a_batch: bool = False  # its runs are those of its functions `lhs` and `rhs`, of scalars
    axes: tuple[int | None, ...] | None = None  # as `array_axes` gives them


def _can_join_a_batch(instance: Instance) -> bool:
    """A batch traces the sides, and tracing converts a constant in NumPy and not on the device."""
    nodes = list(walk(instance.written_lhs, instance.written_rhs))
    converted = (each.operands[0] for each in nodes if each.op == "convert")
    converts_a_constant = any(
        each.op == "const" or (each.op == "var" and each.label in instance.rule.const) for each in converted
    )
    return not converts_a_constant and not any(each.shape for each in nodes)


def trial_of_rule(rule: Rule, finding: Finding, framework: Framework) -> Trial | str:
    """Returns the program that reproduces this finding, or the reason that it cannot be run."""
    instance = Instance(rule, TYPES[finding.type])
    if not instance.is_scalar:
        if not (case := case_at(instance, finding.sizes)).rhs:
            return "the right side is ill-formed"
        if sum(math.prod(each.shape) for each in walk(*case.lhs, *case.rhs)) > _MOST_ELEMENTS:
            return "its tensors would take too much memory"
        instance = Instance(replace(rule, lhs=case.lhs[0], rhs=case.rhs[0], when=case.when), instance.type)
    arguments, lhs = script.arguments(instance, finding.inputs), instance.written_lhs
    trial = Trial("", arguments, lhs.type.part, instance.written_rhs.type.part, rule.requires)
    if framework is Framework.JAX:
        joins = finding.kind is not Kind.SHAPE and _can_join_a_batch(instance)
        program = script.program(instance, finding.inputs)
        return replace(trial, program=program, joins_a_batch=joins, axes=script.array_axes(instance))
    try:
        program = tensorflow_script.program(instance, finding.inputs)
    except NoSuchCall as error:
        return str(error)
    call = tensorflow_script.library_call(lhs)
    return replace(trial, program=program, library_call=call, main=tensorflow_script.MAIN)


def trial_of_modules(before: str, after: str, parameters: Sequence[Node], finding: Finding) -> Trial:
    """Returns a trial in which XLA parses the texts itself, so it tests hlocheck's reading of them too."""
    types = dict.fromkeys(each.type for each in parameters)
    definitions = [f"{type_} = {dtype_source(type_)}\n" for type_ in types]
    definitions += [f"before = {for_jaxlib(before)!a}\n", f"after = {for_jaxlib(after)!a}\n"]
    values = ", ".join(input_source(each, finding.inputs[each.label]) for each in parameters)
    type_ = TYPES[finding.element.type if finding.element else finding.type].part
    program = script.IMPORTS + "".join(definitions) + _COMPILER + _RUNS.format(*script.RUNS)
    caveat = (
        "JAX chooses its own layouts, on which a `bitcast` depends" if " bitcast(" in before + after else None
    )
    return Trial(program, with_helpers(f"arguments = [{values}]\n"), type_, type_, caveat=caveat)


def compiling(module: str) -> str:
    """Returns a script that only compiles the module."""
    return f"{script.IMPORTS}{_COMPILER}\n\ncompiled({for_jaxlib(module)!a})\nprint('It compiled.')\n"
