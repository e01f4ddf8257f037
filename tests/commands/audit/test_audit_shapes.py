"""An audit runs the changed code of tensor ops on graphs with shapes."""

import pytest
from cpp_support import edited
from tensor_cpp import MISTAKES, RIGHT, mistaken, right, tensor_handler

import hlocheck

KEEP = "return ReplaceInstruction(hlo, x);"
NO_AXES = "hlo->dimensions().empty()"
LENGTH = "hlo->shape().dimensions().size() == 1 ? hlo->shape().dimensions(0) : 0"


@pytest.fixture
def audit(tmp_path):
    def run(old, new, **options):
        for name, text in {"old.cc": old, "new.cc": new}.items():
            (tmp_path / name).write_text(text)
        return hlocheck.audit(
            old=tmp_path / "old.cc", new=tmp_path / "new.cc", confirm=False, jobs=1, **options
        )

    return run


def reverse(body):
    return tensor_handler("Reverse", body)


@pytest.mark.parametrize("op", RIGHT)
def test_a_right_new_rewrite_passes(audit, op):
    result = audit(tensor_handler(op, ""), right(op))
    # The rule of an elementwise op holds at any rank.
    assert (result.exit_code, result.max_rank) == (0, None if op == "Negate" else 3)
    assert {(each.change, each.verdict) for each in result.rules} == {("added", "exact")}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_a_new_error(audit, name):
    result = audit(right(MISTAKES[name][0]), mistaken(name), new_only=True)
    assert result.exit_code == 1 and "found" in {each.new_errors for each in result.rules}


def test_the_rank_is_raised_until_a_changed_condition_goes_both_ways(audit):
    result = audit(
        reverse(f"if ({NO_AXES}) {KEEP}"), reverse(f"if ({NO_AXES} || hlo->dimensions().size() == 4) {KEEP}")
    )
    assert result.exit_code == 1


def test_a_rewrite_that_fires_less_can_expose_a_later_one(audit):
    """The first statement keeps every reverse that does something away from the second."""
    old = reverse(f"if (hlo->dimensions().size() > 0) return absl::OkStatus(); {KEEP}")
    assert audit(old, edited(old, "> 0", "> 1"), new_only=True).exit_code == 1


def test_a_new_statement_can_change_a_variable_of_a_later_one(audit):
    old = reverse(f"/* here */ if ({NO_AXES}) {KEEP}")
    new = edited(old, "/* here */", "if (x->opcode() == HloOpcode::kNegate) { x = x->mutable_operand(0); }")
    assert audit(old, new).exit_code == 1


UNSEEN = {
    "a lost test of a sharding": (f"if ({NO_AXES} && !hlo->has_sharding()) {KEEP}", f"if ({NO_AXES}) {KEEP}"),
    "a new way in by a sharding": (f"if ({NO_AXES}) {KEEP}", f"if ({NO_AXES} || hlo->has_sharding()) {KEEP}"),
    "a way in by a narrow type": (
        f"if ({NO_AXES}) {KEEP}",
        f"if ({NO_AXES} || hlo->shape().element_type() == S4) {KEEP}",
    ),
    "a way in at rank 6": (
        f"if ({NO_AXES}) {KEEP}",
        f"if ({NO_AXES} || hlo->shape().dimensions().size() > 5) {KEEP}",
    ),
    "a lost care for layouts": (
        f"if ({NO_AXES}) ReplaceInstructionIfCompatible(hlo, x);",
        f"if ({NO_AXES}) TF_RETURN_IF_ERROR(ReplaceInstruction(hlo, x));",
    ),
    "a call with no model": (f"if ({NO_AXES}) {KEEP}", f"Tamper(x); if ({NO_AXES}) {KEEP}"),
    "a narrow integer": (
        f"int64_t size = {LENGTH}; if (size == 1) {KEEP}",
        f"int size = {LENGTH}; if (size == 1) {KEEP}",
    ),
    "a state that outlives the call": (
        f"if ({NO_AXES}) {KEEP}",
        f"static bool is_idle = {NO_AXES}; if (is_idle) {KEEP}",
    ),
}


@pytest.mark.parametrize(("old", "new"), UNSEEN.values(), ids=UNSEEN)
def test_what_no_run_shows_does_not_pass(audit, old, new):
    result = audit(reverse(old), reverse(new))
    assert result.exit_code == 3 and result.unread and result.max_rank is None


def test_an_old_error_is_not_blamed_on_the_patch(audit):
    old = mistaken("a bound that is one too high")
    result = audit(old, edited(old, "<= 2", "< 3"), new_only=True)
    assert result.exit_code == 0


def test_a_refactor_passes_although_the_code_is_wrong(audit):
    old = mistaken("a bound that is one too high")
    helper = "bool IsShort(HloInstruction* x, int64_t axis) { return 3 > x->shape().dimensions(axis); }\n"
    new = helper + edited(old, "hlo->shape().dimensions(i) <= 2", "IsShort(hlo, i)")
    assert audit(old, new).exit_code == 0


def test_a_removed_rewrite_can_expose_a_later_one(audit):
    first = f"if (!{NO_AXES}) return ReplaceWithNewInstruction(hlo, hlo->Clone());"
    assert audit(reverse(f"{first} {KEEP}"), reverse(KEEP), new_only=True).exit_code == 1


def test_a_change_that_shows_at_few_sizes_is_sought_there(audit):
    new = edited(
        right("Slice"),
        "strides.push_back(hlo->slice_strides(i));",
        "strides.push_back(std::min<int64_t>(hlo->slice_strides(i), 9));",
    )
    assert audit(right("Slice"), new, new_only=True).exit_code == 1


def test_a_threshold_on_sizes_goes_the_same_way_in_both_versions(audit):
    old = reverse(f"double share = ShapeUtil::ElementsIn(x->shape()) / 2.0; if (share > 8.0) {KEEP}")
    moved = reverse(f"if (ShapeUtil::ElementsIn(hlo->shape()) / 2.0 > 8.0) {KEEP}")
    assert audit(old, moved).exit_code == 0
    assert audit(old, edited(old, "8.0", "4.0")).exit_code != 0
    assert audit(old, edited(old, "double share", "int64_t share")).exit_code != 0


def test_a_new_constant_that_is_not_modelled_gives_no_counterexample(audit):
    folded = """if (x->IsConstant()) {
      TF_ASSIGN_OR_RETURN(Literal result, HloEvaluator().Evaluate(hlo));
      return ReplaceWithNewInstruction(hlo, HloInstruction::CreateConstant(std::move(result))); }"""
    assert audit(reverse(""), reverse(folded), timeout=5, rank=1).exit_code == 3


@pytest.mark.parametrize(
    "later",
    [
        "if (hlo->operand(0)->IsConstant()) return absl::OkStatus();",
        "if (x->opcode() == HloOpcode::kReverse && x->operand(0)->IsConstant()) return absl::OkStatus();",
        """if (x->opcode() == HloOpcode::kReverse && hlo->dimensions().size() == 1) return ReplaceWithNewInstruction(
            hlo, HloInstruction::CreateReverse(hlo->shape(), x, hlo->dimensions()));""",
    ],
    ids=["its operand", "an operand of its operand", "another replacement"],
)
def test_going_on_after_a_replacement_does_not_pass(audit, later):
    first = "TF_RETURN_IF_ERROR(ReplaceInstruction(hlo, x->mutable_operand(0))); return absl::OkStatus();"
    twice = "x->opcode() == HloOpcode::kReverse && x->dimensions() == hlo->dimensions()"
    old = reverse(f"if ({twice}) {{ {first} }} {later}")
    assert audit(old, edited(old, first, first.removesuffix("return absl::OkStatus();"))).exit_code in (1, 3)


def test_the_conditions_inside_a_rewrite_that_only_moves_need_not_go_both_ways(audit):
    rewrite = f"if ({NO_AXES}) {{ if (x->shape().is_dynamic()) return absl::OkStatus(); {KEEP} }}"
    helper = f"absl::Status Visitor::Try(HloInstruction* hlo, HloInstruction* x) {{ {rewrite} return absl::OkStatus(); }}"
    assert audit(reverse(rewrite), helper + reverse("return Try(hlo, x);")).exit_code == 0
    guard = "if (hlo->has_sharding()) return absl::OkStatus();"
    assert audit(reverse(guard + rewrite), reverse(rewrite + guard)).exit_code == 3
