"""Small passes that only shift the ops that move elements, and others that need a rarer model."""


def driver(helpers, body, loop="for (HloInstruction* hlo : computation->MakeInstructionPostOrder()) {"):
    return f"""namespace xla {{
{helpers}
absl::StatusOr<bool> Some::RunImpl(HloModule* module, const Threads& threads) {{
  bool changed = false;
  for (HloComputation* computation : module->MakeNonfusionComputations(threads)) {{
    {loop}
      {body}
      changed = true;
    }}
  }}
  return changed;
}}
}}
"""


SINKER = driver(
    """bool IsWorthSinking(const HloInstruction* turn) {
  return turn->dimensions().size() > 1 && turn->dimensions(1) != 1;
}""",
    """if (hlo->opcode() != HloOpcode::kSubtract) continue;
      HloInstruction* turn = hlo->mutable_operand(0);
      if (turn->opcode() != HloOpcode::kTranspose || !IsWorthSinking(turn)) continue;
      HloInstruction* first = turn->mutable_operand(0);
      TF_ASSIGN_OR_RETURN(HloInstruction * second,
          MakeTransposeHlo(hlo->mutable_operand(1), InversePermutation(turn->dimensions())));
      HloInstruction* inner = hlo->AddInstruction(hlo->CloneWithNewOperands(first->shape(), {first, second}));
      TF_RETURN_IF_ERROR(computation->ReplaceWithNewInstruction(
          hlo, HloInstruction::CreateTranspose(hlo->shape(), inner, turn->dimensions())));""",
)
FOLDER = driver(
    "",
    """if (hlo->opcode() != HloOpcode::kDot) continue;
      HloInstruction* move = hlo->mutable_operand(1);
      if (move->opcode() != HloOpcode::kGather && move->opcode() != HloOpcode::kSlice) continue;
      HloInstruction* wide = move->mutable_operand(0);
      if (wide->opcode() != HloOpcode::kConvert) continue;
      HloInstruction* narrow = wide->mutable_operand(0);
      PrimitiveType type = narrow->shape().element_type();
      if (!primitive_util::CastPreservesValues(type, wide->shape().element_type())) continue;
      HloInstruction* twin = move->AddInstruction(move->Clone());
      twin->mutable_shape()->set_element_type(type);
      TF_RETURN_IF_ERROR(twin->ReplaceOperandWithDifferentShape(0, narrow));
      TF_RETURN_IF_ERROR(hlo->ReplaceOperandWithDifferentShape(1, twin));""",
)
EMPTIER = driver(
    "",
    """if (!ShapeUtil::IsZeroElementArray(hlo->shape()) || hlo->IsConstant()) continue;
      if (hlo->HasSideEffect() || !computation->IsSafelyRemovable(hlo)) continue;
      TF_RETURN_IF_ERROR(computation->ReplaceWithNewInstruction(
          hlo, HloInstruction::CreateConstant(Literal::CreateFromShape(hlo->shape()))));""",
)
UNBARRER = driver(
    "",
    """HloInstruction* hlo = *it;
      if (hlo->opcode() != HloOpcode::kOptimizationBarrier) continue;
      if (module->has_schedule()) module->schedule().remove_instruction(computation, hlo);
      TF_RETURN_IF_ERROR(hlo->ReplaceAllUsesWith(hlo->mutable_operand(0)));""",
    """std::vector<HloInstruction*> all = computation->MakeInstructionPostOrder();
    for (auto it = all.rbegin(); it != all.rend(); ++it) {""",
)
NARROWER = driver(
    "",
    """if (hlo->opcode() != HloOpcode::kOptimizationBarrier || hlo->user_count() != 1) continue;
      HloInstruction* user = hlo->users()[0];
      if (!hlo->shape().IsTuple() || user->opcode() != HloOpcode::kGetTupleElement) continue;
      HloInstruction* kept = hlo->AddInstruction(
          HloInstruction::CreateGetTupleElement(hlo->mutable_operand(0), user->tuple_index()));
      HloInstruction* tuple = hlo->AddInstruction(HloInstruction::CreateTuple({kept}));
      TF_RETURN_IF_ERROR(hlo->ReplaceOperandWithDifferentShape(0, tuple));
      *hlo->mutable_shape() = tuple->shape();
      user->set_tuple_index(0);""",
)
REMAKER = driver(
    "",
    """if (!HloPredicateIsOp<HloOpcode::kAdd, HloOpcode::kSubtract, HloOpcode::kDivide>(hlo)) continue;
      HloInstruction *a = hlo->mutable_operand(0), *b = hlo->mutable_operand(1);
      if (!HloPredicateIsOp<HloOpcode::kAdd, HloOpcode::kSubtract, HloOpcode::kDivide>(a)) continue;
      if (hlo->shape().element_type() != S32) continue;
      HloInstruction* inner = hlo->AddInstruction(
          HloInstruction::CreateBinary(a->shape(), a->opcode(), a->mutable_operand(0), a->mutable_operand(1)));
      TF_RETURN_IF_ERROR(computation->ReplaceWithNewInstruction(
          hlo, HloInstruction::CreateBinary(hlo->shape(), hlo->opcode(), inner, b)));""",
)
REREDUCER = driver(
    """HloInstruction* Turned(HloInstruction* x, int64_t first, int64_t second) {
  return x->AddInstruction(HloInstruction::CreateTranspose(
      ShapeUtil::PermuteDimensions({first, second}, x->shape()), x, {first, second}));
}""",
    """if (hlo->opcode() != HloOpcode::kReduce || hlo->operand_count() != 4) continue;
      if (hlo->dimensions().size() != 2 || hlo->operand(0)->shape().dimensions().size() != 2) continue;
      HloInstruction *keys = hlo->mutable_operand(0), *places = hlo->mutable_operand(1);
      TF_RETURN_IF_ERROR(computation->ReplaceWithNewInstruction(hlo, HloInstruction::CreateReduce(
          hlo->shape(), {Turned(keys, 1, 0), Turned(places, 1, 0)},
          {hlo->mutable_operand(2), hlo->mutable_operand(3)}, {0, 1}, hlo->to_apply())));""",
)
