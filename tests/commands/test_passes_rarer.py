"""Passes that are proved with no rank decided, and those on empty results, barriers and several tensors."""

import pytest
from cpp_support import edited
from mover_cpp import EMPTIER, FOLDER, NARROWER, REMAKER, REREDUCER, SINKER, UNBARRER, driver

import hlocheck


def verified(tmp_path, source, **options):
    (path := tmp_path / "some.cc").write_text(source)
    return hlocheck.verify(path, confirm=False, jobs=1, **{"timeout": 4, **options})


@pytest.mark.parametrize("source", [SINKER, FOLDER], ids=["sinker", "folder"])
def test_a_pass_that_shifts_moves_is_proved_at_a_rank_with_too_many_forms_to_list(tmp_path, source):
    report = verified(tmp_path, source, rank=5)
    assert report.exit_code == 0
    assert {(each.verdict, each.max_rank) for each in report.sites} == {("exact", 5)}
    assert max(each.paths for each in report.sites) <= 4


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("InversePermutation(turn->dimensions())", "turn->dimensions()"),
        ("inner, turn->dimensions()", "inner, InversePermutation(turn->dimensions())"),
        ("{first, second}", "{second, first}"),
        ("{first, second}", "{first, hlo->mutable_operand(1)}"),
        ("CloneWithNewOperands(first->shape()", "CloneWithNewOperands(hlo->shape()"),
        ("CreateTranspose(hlo->shape(), inner, turn->dimensions())", "CreateReshape(hlo->shape(), inner)"),
        ("size() > 1 &&", "size() > 0 &&"),
        ("turn->dimensions(1)", "turn->dimensions(2)"),
    ],
)
def test_a_mistake_in_a_sinker_or_in_its_test_is_found(tmp_path, old, new):
    assert verified(tmp_path, edited(SINKER, old, new)).exit_code == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("!primitive_util::", "primitive_util::"),
        ("twin->mutable_shape()->set_element_type(type);", ""),
        ("DifferentShape(1, twin)", "DifferentShape(0, twin)"),
        ("DifferentShape(1, twin)", "DifferentShape(1, narrow)"),
        ("!= HloOpcode::kSlice", "!= HloOpcode::kPad"),
        ("!= HloOpcode::kConvert", "!= HloOpcode::kBitcastConvert"),
        ("!= HloOpcode::kDot", "!= HloOpcode::kAdd"),
    ],
)
def test_a_mistake_in_a_folder_does_not_pass(tmp_path, old, new):
    assert verified(tmp_path, edited(FOLDER, old, new), timeout=1, rank=1).exit_code in (1, 3)


@pytest.mark.parametrize(
    ("source", "old", "new", "exit_code"),
    [
        (EMPTIER, "", "", 0),
        (EMPTIER, "hlo->HasSideEffect() || ", "", 3),
        (EMPTIER, "!ShapeUtil::IsZeroElementArray(hlo->shape())", "hlo->opcode() != HloOpcode::kSlice", 1),
        (UNBARRER, "", "", 0),
        (UNBARRER, "kOptimizationBarrier", "kNegate", 1),
        (UNBARRER, "= *it;", "= *(it + 1);", 3),
        (UNBARRER, "all.rend(); ++it", "all.rend(); it += 2", 3),
        (NARROWER, "", "", 0),
        (NARROWER, "user->set_tuple_index(0);", "", 1),
        (NARROWER, "CreateTuple({kept})", "CreateTuple({})", 3),
        (REREDUCER, "", "", 0),
        (REMAKER, "", "", 0),
        # One open opcode must not be taken for another, for a known one, or for one that commutes.
        (REMAKER, "a->opcode()", "hlo->opcode()", 1),
        (REMAKER, "hlo->opcode()", "HloOpcode::kSubtract", 1),
        (REMAKER, "a->opcode()", "HloOpcode::kAdd", 1),
        (REMAKER, "inner, b", "b, inner", 1),
        (REMAKER, "(0), a->mutable_operand(1)));", "(1), a->mutable_operand(0)));", 1),
    ],
    ids=lambda each: str(each)[:24] if len(str(each)) < 200 else "",
)
def test_a_pass_that_needs_a_rarer_model_gets_its_exit_code(tmp_path, source, old, new, exit_code):
    report = verified(tmp_path, edited(source, old, new) if old else source, rank=2, timeout=2)
    assert report.exit_code == exit_code, str(report)


@pytest.mark.parametrize(
    ("opcodes", "operands"),
    [("kAdd, HloOpcode::kDivide", "{hlo->mutable_operand(1), hlo->mutable_operand(0)}"), ("kCopy, HloOpcode::kSin", "")],
)  # fmt: skip
def test_a_law_of_one_open_opcode_is_not_taken_for_the_others(tmp_path, opcodes, operands):
    new = f"hlo->AddInstruction(hlo->CloneWithNewOperands(hlo->shape(), {operands}))"
    body = f"""if (!HloPredicateIsOp<HloOpcode::{opcodes}>(hlo) || hlo->shape().element_type() != F32) continue;
      TF_RETURN_IF_ERROR(computation->ReplaceInstruction(hlo, {new if operands else "hlo->mutable_operand(0)"}));"""
    assert verified(tmp_path, driver("", body), rank=1, timeout=2).exit_code == 1


def test_a_reduction_that_parts_the_elements_of_its_tensors_is_not_proved_by_their_sums(tmp_path):
    square = "if (keys->shape().dimensions(0) != keys->shape().dimensions(1)) continue; TF_RETURN_IF"
    source = edited(edited(REREDUCER, "TF_RETURN_IF", square), "Turned(places, 1, 0)", "Turned(places, 0, 1)")
    report = verified(tmp_path, source, rank=2, timeout=2)
    assert report.exit_code == 3 and "several tensors" in report.sites[0].reason
