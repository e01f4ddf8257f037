"""`verify FILE.cc` runs each handler on graphs with shapes."""

import json

import pytest
from cpp_support import edited
from support import run_cli
from tensor_cpp import MISTAKES, RIGHT, mistaken, right, tensor_handler

import hlocheck

KEEP = "return ReplaceInstruction(hlo, x);"


@pytest.fixture
def verified(tmp_path):
    def run(source, confirm=False, **options):
        (path := tmp_path / "simplifier.cc").write_text(source)
        return hlocheck.verify(path, confirm=confirm, jobs=1, **options)

    return run


def test_right_rewrites_are_proved_at_every_size_up_to_rank_3(verified):
    report = verified("".join(map(right, RIGHT)))
    assert [(each.verdict, each.max_rank, each.gaps) for each in report.sites] == [("exact", 3, ())] * len(
        RIGHT
    )
    assert report.exit_code == 0 and all(each.bound is None for each in report.rules)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_a_module_and_its_line(verified, name):
    report = verified(source := mistaken(name))
    (rule,) = (each for each in report.rules if each.verdict == "unsound")
    assert report.exit_code == 1 and rule.findings[0].kind in (MISTAKES[name][3], "shape")
    assert "ENTRY" in rule.findings[0].module
    assert {"Replace", "push_back"} & {
        x for x in ("Replace", "push_back") if x in source.splitlines()[rule.source.line - 1]
    }


def test_a_proof_says_how_high_it_goes(verified):
    (site,) = verified(mistaken("an order that matters only at rank 3"), rank=2).sites
    assert (site.verdict, site.max_rank) == ("exact", 2)


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ("hlo->dimensions().size() > 3", "no input up to rank 3 reaches it"),
        ("hlo->has_sharding()", "no input up to rank 3 reaches it"),
        ("hlo->dimensions().empty() || IsLucky(hlo)", "line 4 is not read: `IsLucky` has no model"),
    ],
)
def test_what_was_not_reached_or_not_read_is_not_proved(verified, condition, reason):
    report = verified(tensor_handler("Reverse", f"if ({condition}) {KEEP}"))
    (site,) = report.unread
    assert report.exit_code == 3 and reason in (site.reason, *site.gaps)


def test_time_that_runs_out_is_no_proof(verified):
    report = verified(right("Slice"), timeout=0.001)
    assert report.exit_code == 3 and report.sites[0].verdict in (None, "unknown")


def test_a_fault_that_needs_an_empty_tensor_is_a_warning(verified):
    body = f"if (hlo->dimensions().size() == 1) {{ CHECK_GT(hlo->shape().dimensions(hlo->dimensions(0)), 0); }} {RIGHT['Reverse']}"
    report = verified(tensor_handler("Reverse", body))
    (warning,) = (each for each in report.rules if each.verdict == "fragile")
    assert report.exit_code == 0 and "empty tensor" in warning.assumptions[0]


def test_a_helper_of_an_included_file_is_run(verified, tmp_path):
    (folder := tmp_path / "util").mkdir()
    (folder / "sizes.h").write_text("namespace xla { namespace sizes { bool IsShort(int64_t size); } }")
    source = '#include "util/sizes.h"\n' + edited(
        right("Reverse"), "hlo->shape().dimensions(i) <= 1", "sizes::IsShort(hlo->shape().dimensions(i))"
    )
    codes = []
    for limit in (2, 3):
        helper = f"namespace xla {{ namespace sizes {{ bool IsShort(int64_t size) {{ return size < {limit}; }} }} }}"
        (folder / "sizes.cc").write_text(helper)
        codes.append(verified(source).exit_code)
    assert codes == [0, 1]


def test_a_report_with_modules_is_confirmed_again_and_gets_its_scripts(verified, tmp_path):
    report = verified(mistaken("a bound that is one too high") + mistaken("an index past the end"))
    again = hlocheck.confirm(json.loads(json.dumps(report.to_dict())), repro=tmp_path / "scripts")
    runs = {
        each.findings[0].kind: each.findings[0].runs[0] for each in again.rules if each.verdict == "unsound"
    }
    assert {kind: run.status for kind, run in runs.items()} == {
        "value": "reproduced",
        "shape": "not_reproduced",
    }
    assert again.exit_code == 1 and len(list((tmp_path / "scripts").iterdir())) >= 2


def test_the_rank_is_refused_past_its_limit():
    assert run_cli("verify", "-e", "A => A", "--rank", "6").returncode == 2


def test_a_scatter_s_counterexample_is_read_back(verified):
    report = verified(tensor_handler("Scatter", KEEP), rank=1)
    (rule,) = (each for each in report.rules if each.verdict == "unsound")
    assert ", sub, " in rule.rule and hlocheck.confirm(report.to_dict()).rules[0].findings[0].runs


def test_a_sign_that_is_known_of_a_moved_tensor_says_nothing_of_its_operand(verified):
    test = "x->opcode() == HloOpcode::kBroadcast && IsNonNegative(x, options_)"
    report = verified(tensor_handler("Reverse", f"if ({test}) {KEEP}"), rank=2)
    assert report.exit_code in (1, 3)


def test_a_second_replacement_does_not_undo_the_first(verified):
    negated = "hlo->AddInstruction(HloInstruction::CreateUnary(hlo->shape(), HloOpcode::kNegate, hlo))"
    body = (
        f"if (hlo->dimensions().empty()) {{ TF_RETURN_IF_ERROR(hlo->ReplaceAllUsesWith({negated})); {KEEP} }}"
    )
    assert verified(tensor_handler("Reverse", body), rank=1).exit_code == 1


@pytest.mark.parametrize(("bound", "exit_code"), [(0, 0), (1, 1)])
def test_a_helper_s_answer_may_be_kept_for_the_next_statement(verified, bound, exit_code):
    body = f"bool is_idle = hlo->dimensions().size() <= {bound}; if (is_idle) {KEEP}"
    assert verified(tensor_handler("Reverse", body), rank=2).exit_code == exit_code


@pytest.mark.parametrize(
    ("pattern", "exit_code"),
    [
        ("m::Broadcast(m::ConstantScalar(1))", 0),
        ("m::Broadcast(m::Reshape(m::ConstantScalar(1)))", 0),
        ("m::Broadcast(m::Op())", 1),
        ("m::Broadcast(m::Constant())", 1),
        ("m::Reshape(m::Op())", 1),
        ("m::Slice(m::Broadcast(m::Iota()))", 1),
    ],
)
def test_an_op_that_moves_a_tensor_is_uniform_only_if_its_operand_is(verified, pattern, exit_code):
    report = verified(tensor_handler("Reverse", f"if (Match(x, {pattern})) {KEEP}"), rank=2)
    assert report.exit_code == exit_code


def test_the_axes_that_a_gather_passes_through_are_those_of_its_operand_and_its_result(verified):
    body = """const auto through = hlo_sharding_util::GetGatherOperandPassthroughDims(*hlo, hlo->gather_slice_sizes());
    for (int64_t i = 0; i < through.operand_dims.size(); ++i) {
      CHECK_EQ(x->shape().dimensions(through.operand_dims[i]), hlo->shape().dimensions(through.output_dims[i]));
    }"""
    assert not verified(tensor_handler("Gather", body + f"if (hlo->has_sharding()) {KEEP}"), rank=2).rules
    assert (
        verified(
            tensor_handler(
                "Gather",
                edited(body, "through.output_dims", "through.operand_dims")
                + f"if (hlo->has_sharding()) {KEEP}",
            ),
            rank=2,
        ).exit_code
        == 1
    )


def test_an_error_in_a_later_result_is_confirmed(verified):
    body = """if (hlo->operand_count() == 2 && ShapeUtil::Compatible(x->shape(), hlo->operand(1)->shape())) {
      return ReplaceWithNewInstruction(hlo, HloInstruction::CreateTuple({x, x})); }"""
    report = verified(tensor_handler("Tuple", body), confirm=True, rank=1)
    (finding,) = report.rules[0].findings
    assert finding.element.output == 1 and finding.runs
    assert hlocheck.confirm(report).rules[0].findings[0].earlier_runs == finding.runs


def test_a_reduction_of_several_tensors_has_no_plain_sum_for_its_computation(verified):
    body = f"""if (Match(hlo->to_apply()->root_instruction(), m::Add(m::Parameter(0), m::Parameter(1)))) {{
      CHECK(!hlo->shape().IsTuple());
      if (hlo->has_sharding()) {KEEP} }}"""
    assert not verified(tensor_handler("Reduce", body), rank=1).rules


def test_a_sum_that_does_not_overflow_may_be_negative(verified):
    body = f"""std::optional<int64_t> sum = OverflowSafeAdd(ShapeUtil::ElementsIn(x->shape()), -9);
    if (sum.has_value() && *sum < 0) {KEEP}"""
    assert verified(tensor_handler("Reverse", body), rank=1).exit_code == 1
