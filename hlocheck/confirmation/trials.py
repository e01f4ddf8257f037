"""A counterexample as something to run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hlocheck.confirmation import script
from hlocheck.confirmation.literals import dtype_source, input_source
from hlocheck.ir.node import Node
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import TYPES, ElementType
from hlocheck.ops.instance import Instance
from hlocheck.results import Finding
from hlocheck.tensors.cases import case_at

_MODULES = """

def compiled(text, **options):
    from jaxlib import _hlo, _jax

    def run(*values):
        module = _hlo.hlo_module_from_text(text).as_serialized_hlo_module_proto()
        settings = _jax.CompileOptions()
        settings.env_option_overrides = list(options.items())
        device = jax.device_put(0).device
        executable = device.client.compile_and_load(_jax.mlir.hlo_to_stablehlo(module), [device], settings)
        return executable.execute(values)

    return run


runs = {{
    "{0}": compiled(before, xla_disable_hlo_passes="algsimp"),
    "{1}": compiled(after, xla_disable_hlo_passes="algsimp"),
    "{2}": compiled(before),
    "{3}": compiled(before, xla_disable_hlo_passes="algsimp"),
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


def trial_of_rule(rule: Rule, finding: Finding) -> Trial | None:
    """None if the right side is ill-formed at the finding's sizes."""
    instance = Instance(rule, TYPES[finding.type])
    if not instance.is_scalar:
        if not (case := case_at(instance, finding.sizes)).rhs:
            return None
        instance = Instance(replace(rule, lhs=case.lhs[0], rhs=case.rhs[0], when=case.when), instance.type)
    source = script.program(instance, finding.inputs), script.arguments(instance, finding.inputs)
    return Trial(*source, instance.written_lhs.type.part, instance.written_rhs.type.part, rule.requires)


def _unfused(module: str) -> str:
    """A back end takes only fusions of its own making."""
    calls = re.sub(r"(?<![\w.%-])fusion\(", "call(", re.sub(r",\s*kind=k\w+", "", module))
    return re.sub(r"\bcalls=", "to_apply=", calls)


def trial_of_modules(before: str, after: str, parameters: Sequence[Node], finding: Finding) -> Trial:
    """XLA reads the texts itself, so this checks hlocheck's reading of them too."""
    types = dict.fromkeys(each.type for each in parameters)
    definitions = [f"{type_} = {dtype_source(type_)}\n" for type_ in types]
    definitions += [f"before = {_unfused(before)!a}\n", f"after = {_unfused(after)!a}\n"]
    values = ", ".join(input_source(each, finding.inputs[each.label]) for each in parameters)
    type_ = TYPES[finding.element.type if finding.element else finding.type].part
    program = script.IMPORTS + "".join(definitions) + _MODULES.format(*script.RUNS)
    caveat = (
        "JAX chooses its own layouts, on which a `bitcast` depends" if " bitcast(" in before + after else None
    )
    return Trial(program, f"arguments = [{values}]\n", type_, type_, caveat=caveat)
