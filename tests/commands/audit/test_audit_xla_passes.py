"""Mistakes planted in XLA's other passes fail an audit, and neutral edits pass."""

import difflib

import pytest
from xla_support import HAS_HISTORY, REFERENCE, XLA, needs_xla, needs_xla_history, xla_file, xla_paths

import hlocheck

EDITS = [
    ("logistic_expander", "kDivide", "kMultiply", 1),
    ("logistic_expander", "1.0f", "2.0f", 1),
    ("logistic_expander", "== HloOpcode::kLogistic", "== HloOpcode::kTanh", 1),
    ("logistic_expander", "one_constant, exp_instr", "exp_instr, one_constant", 0),
    ("logistic_expander", "denominator", "below", 0),
    ("simplify_fp_conversions", "::IsFloatingPointType", "::IsArrayType", 1),
    ("broadcast_canonicalizer", "transposed_operand, new_dims", "transposed_operand, original_dims", 1),
    ("broadcast_canonicalizer", "original_dims", "given", 0),
    ("batch_dot_simplification", "(batch_dim) == 1", "(batch_dim) == 2", 1),
    ("batch_dot_simplification", "i < e; i++", "i < e; ++i", 0),
    ("dot_dimension_merger", "batch_size *=", "batch_size +=", 1),
    ("dot_dimension_merger", "(i - shift)", "(i + shift)", 1),
    ("slice_hoister", "lhs_slice, rhs_slice", "rhs_slice, lhs_slice", 1),
    ("slice_hoister", "slice_strides(), inversed_dimensions_", "slice_strides(), dimensions_", 1),
    ("dot_decomposer", " contracting_size *=", " contracting_size +=", 1),
    ("convert_mover", "!IsLosslesslyConvertibleTo(operand->literal(), src_ty)", "false", 1),
    ("tree_reduction_rewriter", "Padding::kSame", "Padding::kValid", 1),
    ("reshape_mover", "print_no_metadata", "plainly", 0),
    ("reshape_mover", "size_t i = 0", "size_t i = 1", 1),
    ("reshape_mover", "if (!IsIdentityPermutation", "if (IsIdentityPermutation", 1),
    ("reshape_mover", "operands.size(); ++i", "operands.size(); i++", 0),
    ("convert_operand_folder", "DifferentShape(0, operand)", "DifferentShape(1, operand)", 1),
    ("convert_operand_folder", "operand_count(); ++i", "operand_count(); i++", 0),
]


@needs_xla
@pytest.mark.parametrize(("name", "old", "new", "exit_code"), EDITS)
def test_an_edit_of_a_pass_gets_its_exit_code(name, old, new, exit_code, tmp_path):
    (path,) = (each for each in xla_paths() if each.endswith(f"/{name}.cc"))
    source = xla_file(path)
    assert old in source
    sides = (each.splitlines(keepends=True) for each in (source, source.replace(old, new)))
    (patch := tmp_path / "edit.diff").write_text(
        "".join(difflib.unified_diff(*sides, f"a/{path}", f"b/{path}"))
    )
    found = hlocheck.audit(REFERENCE if HAS_HISTORY else None, patch=patch, repo=XLA, confirm=False, jobs=1)
    assert found.exit_code == exit_code, str(found)


@needs_xla_history
def test_a_rule_that_a_back_end_turns_off_is_listed_with_those_that_remain():
    found = hlocheck.audit("5d3d9b6e32", repo=XLA, confirm=False)
    assert ("changed", ("gpu",)) in [(each.change, each.backends) for each in found.rules]
