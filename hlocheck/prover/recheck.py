"""Judges the input of a finding again, for the same rule or for another."""

from contextlib import suppress

from hlocheck.ir.kinds import Kind
from hlocheck.ir.rule import Rule
from hlocheck.ir.types import TYPES
from hlocheck.ir.values import read_bits
from hlocheck.prover.scalar.classify import Difference, Other, classify
from hlocheck.prover.scalar.steps import describe
from hlocheck.prover.tensor.arrays import Tensors, read_tensor
from hlocheck.prover.tensor.paths import TooLarge
from hlocheck.prover.tensor.problems import Framing
from hlocheck.prover.tensor.witness import Witness, meets_precondition, shape_finding
from hlocheck.results.records import Element, Finding
from hlocheck.semantics.ops.complex import PARTS, NotModelled
from hlocheck.semantics.ops.instance import Inputs, Instance
from hlocheck.semantics.tensors.cases import Case, case_at


def situate(rule: Rule, finding: Finding) -> tuple[Instance, Inputs]:
    """Returns a rule of real scalars at the finding's type, and the finding's inputs as bits."""
    instance = Instance(rule, TYPES[finding.type])
    return instance, {
        node.label: read_bits(node.type, str(finding.inputs[node.label])) for node in instance.variables
    }


def _witness(rule: Rule, case: Case, tensors: Tensors, at: Element) -> Witness:
    output = at.output if case.lhs[1:] else 0  # a rule from C++ has only the result that differs
    return Witness(case, tensors, output, at.index, PARTS.index(at.part or "real"), Framing(rule, None))


def _tensors(case: Case, finding: Finding) -> Tensors:
    return {each.label: read_tensor(each, finding.inputs[each.label]) for each in case.variables}


def scalar_problem(rule: Rule, finding: Finding) -> tuple[Instance, Inputs]:
    """Returns the real element that differs as a scalar rule, and the inputs that it reads."""
    if (instance := Instance(rule, TYPES[finding.type])).is_scalar:
        return situate(rule, finding)
    if finding.element is None:
        raise NotModelled("the sides differ in shape")
    case = case_at(instance, finding.sizes)
    witness = _witness(rule, case, _tensors(case, finding), finding.element)
    return witness.instance, witness.elements.inputs


def judge(rule: Rule, finding: Finding, ulps: int) -> tuple[Difference | Other, Finding | None]:
    """Returns what the input shows, and the finding as it would be written now. A bad input raises."""
    instance = Instance(rule, TYPES[finding.type])
    if instance.is_scalar:
        instance, inputs = situate(rule, finding)
        judged = classify(instance, inputs, ulps, agree=lambda _: False)
        is_difference = isinstance(judged, Difference) or judged is Other.UNCLEAR
        return judged, describe(instance, finding.kind, inputs, ulps) if is_difference else None
    case, at = case_at(instance, finding.sizes), finding.element
    tensors = _tensors(case, finding)
    if not case.shapes_agree and not meets_precondition(case, tensors):
        return Other.OUTSIDE, None
    if not case.shapes_agree:
        return Difference(Kind.SHAPE), shape_finding(case, tensors, finding.type)
    with suppress(TooLarge, NotModelled):
        if at and all(0 <= each < size for each, size in zip(at.index, case.lhs[0].shape, strict=True)):
            witness = _witness(rule, case, tensors, at)
            judged = witness.judge(ulps)
            return judged, witness.finding(finding.kind, finding.type, ulps) if isinstance(
                judged, Difference
            ) else None
    return Other.OUTSIDE, None


def judged_again(rule: Rule, finding: Finding, ulps: int) -> Finding | None:
    """Returns the finding as it would be written now, or None if it is no counterexample of its kind."""
    judged, fresh = judge(rule, finding, ulps)
    # Where intervals cannot tell the kind, the proofs of the original run did, and it was no error.
    return fresh if not isinstance(judged, Difference) or judged.kind is finding.kind else None
