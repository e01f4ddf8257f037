"""Proposals are held to the evaluators, apart from the verifier that proved them."""

import itertools
import json
import re
import shlex
from dataclasses import replace
from functools import cache

import pytest
from cpp_support import extracted, handler
from jaxlib import _hlo
from support import ROOT, check, inputs_of, run_cli, special_points

import hlocheck
from hlocheck.commands.guard.search import propose
from hlocheck.ir.kinds import Kind
from hlocheck.ir.node import walk
from hlocheck.ir.types import F32, TYPES
from hlocheck.options import Options
from hlocheck.prover.scalar.classify import Difference, classify
from hlocheck.semantics.evaluate.ieee import IeeeEvaluator
from hlocheck.semantics.ops.instance import Instance

ERRORS = (Kind.VALUE, Kind.DOMAIN, Kind.NONFINITE)


def guard_of(rule, **options):
    return list(propose(rule, Options(timeout=120, **options)))[-1]


@cache
def guarded(text, types="f32", deny=()):
    return guard_of(*hlocheck.parse(text, types=types), deny=frozenset(deny))


def instances(proposal):
    (rule,) = hlocheck.parse(proposal.text)
    return [Instance(rule, type_) for type_ in rule.types]


def admits(proposal, **values):
    instance = instances(proposal)[0]
    return bool(IeeeEvaluator(inputs_of(instance, **values))(instance.when))


def kinds_at_special_points(proposal):
    judged = (
        classify(instance, point, 4, agree=lambda _: False)
        for instance in instances(proposal)
        for point in special_points(instance, 1500)
    )
    return {each.kind for each in judged if isinstance(each, Difference)}


def named(result, ending):
    return next(each for each in result.proposals if each.name.endswith(ending))


LOG_POW = "log(pow(A, B)) => B * log(abs(A))"


def test_the_static_guard_of_log_pow_admits_positive_bases_and_even_exponents():
    proposal = named(guarded(LOG_POW), "guarded")
    sizes = (1e-45, 1e-20, 0.5, 1, 1.5, 2, 1e10, 3e38)
    exponents = (0, -0.0, *sizes, *(-each for each in sizes))
    assert all(admits(proposal, A=a, B=b) for a, b in itertools.product(sizes, exponents))
    assert all(
        admits(proposal, A=-a, B=b) for a, b in itertools.product(sizes, (0, -0.0, 2, -2, 1e10, -3e38))
    )
    assert not admits(proposal, A=-2, B=0.5)
    assert 0.4 < proposal.share <= proposal.attainable < 0.9


def test_the_runtime_form_of_log_pow_has_no_precondition_and_no_power():
    proposal = named(guarded(LOG_POW), "runtime")
    assert (proposal.style, proposal.when) == ("runtime", None)
    assert "pow" not in {node.op for node in walk(instances(proposal)[0].rhs)}
    assert proposal.lhs_cost.ops == 2 < proposal.rhs_cost.ops <= 42


@pytest.mark.parametrize(
    ("text", "types"),
    [
        (LOG_POW, "f32"),
        ("exp(log(A)) => A", "f16 f64"),
        ("A / A => 1", "f32 s8"),
        ("max(A, B) => select(A > B, A, B)", "bf16"),
        ("vars: P: pred\nA * convert(P, T) => select(P, A, 0)", "f32 u8"),
        ("A / 2 => shift_right_arithmetic(A, 1)", "signed"),
        ("abs(A * A) => A * A", "s8"),
        ("A + B < C => A < C - B", "s16"),
        ("max(A, B) => A", "pred"),
    ],
)
def test_every_proposal_is_free_of_errors(text, types):
    result = guarded(text, types)
    assert (result.verdict, result.exit_code) == ("unsound", 0)
    assert any(each.when for each in result.proposals)
    for proposal in result.proposals:
        assert not [each for each in proposal.undecided if each.level == "error"]
        assert proposal.requires or not kinds_at_special_points(proposal) & set(ERRORS), proposal.text


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("log(sqrt(A)) => log(A) * 0.25", "f32"),
        ("A + B => A - B", "f32"),
        ("A * B => A + B", "s32"),
        ("A - B => 0", "s8"),
        ("convert(A, f16) => A", "f32"),
        ("1 + 1 => 3", "f32"),
    ],
)
def test_a_rule_that_holds_only_in_special_cases_gets_nothing(text, types):
    result = guarded(text, types)
    assert (result.proposals, result.exit_code) == ((), 1)
    assert result.reason


def test_a_constant_may_be_pinned():
    assert named(guarded("const: C\nA * C => A", "s32"), "testable").when == "C == 1"


def test_what_a_compiler_can_test_comes_first_and_fast_math_last():
    result = guarded("pow(A, 0.5) => sqrt(A)")
    assert [each.name for each in result.proposals] == [
        f"rule_{each}" for each in ("testable", "guarded", "runtime", "fast_math")
    ]
    assert [each.testable for each in result.proposals[:2]] == [True, False]
    assert result.proposals[0].when == "nonnegative(A)"
    assert guarded("A - A => 0", "f32 s8").proposals[0].types == ("s8",)


def test_fast_math_is_offered_only_for_what_it_allows():
    assert not [each for each in guarded(LOG_POW).proposals if each.requires]  # 0, 0 makes NaN of 0
    assert named(guarded("A - A => 0", "f32 s8"), "fast_math").requires == ("fast_math",)


def test_a_runtime_form_does_not_compute_the_left_side_again():
    result = guarded("select(A * 4 - 1 == 1234567, 0, A) => A")
    assert [each.when for each in result.proposals] == ["A * 4 - 1 != 1234567"]


def test_a_precondition_is_kept():
    result = guarded("when: A != 3\nA - A => 0")
    assert result.proposals and not any(admits(each, A=3) for each in result.proposals)


@pytest.mark.parametrize("text", ["exp(A) * exp(B) => exp(A + B)", "log(A * B) => log(A) + log(B)"])
def test_denying_range_gives_a_guard_with_no_overflow(text):
    proposal = named(guarded(text, deny=(Kind.RANGE,)), "guarded")
    assert "range" in {each.kind for each in proposal.proofs}
    assert not kinds_at_special_points(proposal) & {Kind.RANGE, *ERRORS}
    assert admits(proposal, A=30, B=0.01)


def test_a_rule_without_errors_needs_no_guard():
    assert (guarded("A * 1 => A").proposals, guarded("A * 1 => A").exit_code) == ((), 0)
    assert guarded("(A + B) + C => A + (B + C)").exit_code == 0


def test_at_the_time_limit_it_says_so():
    result = list(propose(*hlocheck.parse(LOG_POW), Options(timeout=0.01)))[-1]
    assert result.exit_code and "time limit" in json.dumps(result.to_dict())


CLAMP = """
if (Match(hlo, m::Maximum(m::Op(&a), m::Clamp(m::Op(), m::Op(&b), m::Op(&c)))) && rhs->operand(0) == a) {
  STATEMENTS
  if (is_safe) return ReplaceInstruction(hlo, rhs);
}"""
CONSTANT_VALUE = """std::optional<double> GetConstantValue(const HloInstruction* each) {
  if (each->opcode() != HloOpcode::kConstant) return std::nullopt;
  if (!ShapeUtil::IsEffectiveScalar(each->shape())) return std::nullopt;
  if (each->shape().element_type() != F32) return std::nullopt;
  return static_cast<double>(each->literal().GetFirstElement<float>()); }"""


def clamp_rules(statements):
    rules = extracted(handler("Maximum", CLAMP.replace("STATEMENTS", statements), CONSTANT_VALUE)).rules
    return [replace(each, types=(F32,)) for each in rules if F32 in each.types]


def test_the_cpp_condition_mends_the_source_that_it_is_for():
    (faulty,) = clamp_rules("const bool is_safe = true;")
    mended = clamp_rules(named(guard_of(faulty), "constant").cpp)
    assert mended and all(each.when and not each.unread for each in mended)
    assert {check(each).verdict for each in mended} <= {"sound", "exact"}


def test_only_a_rule_from_cpp_gets_cpp_and_a_regression_test():
    assert not guarded(LOG_POW).regression_test and not any(each.cpp for each in guarded(LOG_POW).proposals)
    result = guarded("source: pass.cc:7\npow(A, 0.5) => sqrt(A)")
    assert "IsNonNegative(a, options_)" in result.proposals[0].cpp
    assert "At A = -inf the result must be inf" in result.regression_test
    assert re.search(r"ROOT \S+ = f32\[\] power\(%A, constant", result.regression_test)
    assert hlocheck.check(result.regression_test, result.regression_test, confirm=False).verdict == "exact"
    assert "power" in _hlo.hlo_module_from_text(result.regression_test).to_string()  # XLA's own parser


def test_verify_names_a_command_whose_output_is_a_rule_file(tmp_path):
    (tmp_path / "two's.rule").write_text("rule fine\n A => A\nrule faulty\n A - A => 0\n")
    verified = run_cli("verify", "two's.rule", "--type", "f16", "--no-confirm", cwd=tmp_path)
    (command,) = re.findall("to propose a fix  hlocheck (.*)", verified.stdout)
    run = run_cli(*shlex.split(command), cwd=tmp_path)
    assert run.returncode == 0
    proposals = hlocheck.parse(run.stdout)
    assert [each.name for each in proposals] == ["faulty_guarded", "faulty_runtime", "faulty_fast_math"]
    assert {each.types for each in proposals} == {(TYPES["f16"],)}


def test_json_and_exit_codes():
    run = run_cli("guard", "-e", "A * 0 => 0", "-e", "A + 1 => A - 1", "--type", "f16", "--format", "json")
    fixed, hopeless = json.loads(run.stdout)["rules"]
    assert run.returncode == 1 and hopeless["proposals"] == [] and "nowhere" in hopeless["reason"]
    assert {(each["style"], each["verdict"]) for each in fixed["proposals"]} == {
        ("static", "sound"),
        ("runtime", "sound"),
    }
    for arguments in (["-e", "A +"], ["-e", "A => A", "--rule", "other"], []):
        run = run_cli("guard", *arguments)
        assert run.returncode == 2 and "Traceback" not in run.stderr


def test_the_shipped_fix_has_the_guards_that_the_command_gives():
    shipped = {each.name: each for each in hlocheck.parse(ROOT / "rules/log_pow_guarded.rule")}
    (result,) = hlocheck.guard(ROOT / "rules/log_pow.rule", timeout=200).rules
    assert list(shipped) == [each.name for each in result.proposals]
    assert shipped["log_pow_guarded"].when is hlocheck.parse(named(result, "guarded").text)[0].when


NAMED = """HloInstruction *base, *power;
if (Match(hlo, m::Log(m::Power(m::Op(&base), m::Op(&power))))) {
  HloInstruction* inner = hlo->AddInstruction(HloInstruction::CreateUnary(hlo->shape(), HloOpcode::kLog, base));
  return ReplaceWithNewInstruction(hlo, HloInstruction::CreateBinary(hlo->shape(), HloOpcode::kMultiply, inner, power));
}"""
UNNAMED = """if (Match(hlo, m::Abs(m::Negate(m::Op())))) {
  return ReplaceInstruction(hlo, hlo->mutable_operand(0)->mutable_operand(0));
}"""


@pytest.mark.parametrize(
    ("op", "body", "names", "pattern"),
    [
        ("Log", NAMED, {"A": "base", "B": "power"}, "m::Log(m::Power(m::Parameter(0), m::Parameter(1)))"),
        ("Abs", UNNAMED, {"A": "hlo->operand(0)->operand(0)"}, "m::Abs(m::Negate(m::Parameter(0)))"),
    ],
    ids=["captured", "reached by operands"],
)
def test_the_cpp_of_a_file_has_the_names_of_its_site(tmp_path, op, body, names, pattern):
    source = (
        f"namespace m = match;\nStatus V::Handle{op}(HloInstruction* hlo) {{ {body} return OkStatus(); }}"
    )
    (path := tmp_path / "simplifier.cc").write_text(source)
    (result,) = hlocheck.guard(path, types="f32", timeout=10, jobs=1).rules
    assert result.cpp_names == names and f"GmockMatch({pattern})" in result.test_f
    assert any(f"{names['A']}->shape()" in (each.cpp or "") for each in result.proposals)
    assert "ENTRY" in result.findings[0].module
