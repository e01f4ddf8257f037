"""Small passes of each kind, in a checkout with two back ends."""

EXPANDER = """#include "xla/doubler.h"
namespace xla {
bool Doubler::InstructionMatchesPattern(HloInstruction* hlo) {
  return hlo->opcode() == HloOpcode::kNegate && primitive_util::IsSignedIntegralType(hlo->shape().element_type());
}
absl::StatusOr<HloInstruction*> Doubler::ExpandInstruction(HloInstruction* hlo) {
  HloInstruction* x = hlo->mutable_operand(0);
  return MakeBinaryHlo(HloOpcode::kSubtract, MakeScalarLike(x, 0), x).value();
}
}
"""
DRIVER = """#include "xla/unreverser.h"
namespace xla {
absl::StatusOr<bool> Unreverser::RunImpl(HloModule* module, const absl::flat_hash_set<absl::string_view>& threads) {
  bool changed = false;
  for (HloComputation* computation : module->MakeNonfusionComputations(threads)) {
    for (HloInstruction* hlo : computation->MakeInstructionPostOrder()) {
      if (hlo->opcode() != HloOpcode::kReverse || hlo->dimensions().size() > most_axes_) continue;
      if (!absl::c_all_of(hlo->dimensions(), [&](int64_t axis) { return hlo->shape().dimensions(axis) == 1; })) {
        continue;
      }
      TF_RETURN_IF_ERROR(computation->ReplaceInstruction(hlo, hlo->mutable_operand(0)));
      changed = true;
    }
  }
  return changed;
}
}
"""
DRIVER_HEADER = """#include "absl/algorithm/container.h"
#include "xla/hlo/ir/hlo_module.h"
#include "xla/hlo/pass/hlo_pass_interface.h"
#include "tsl/platform/errors.h"
namespace xla {
class Unreverser : public HloModulePass {
 public:
  explicit Unreverser(int64_t most_axes = 1) : most_axes_(most_axes) {}
  absl::string_view name() const override { return "unreverser"; }
  absl::StatusOr<bool> RunImpl(HloModule* module, const absl::flat_hash_set<absl::string_view>& threads) override;
 private:
  int64_t most_axes_;
};
}
"""
OWN_HANDLER = "absl::Status HandleBitcastConvert(HloInstruction* hlo) override { return absl::OkStatus(); }"
VISITOR = f"""namespace xla {{
class RemakerVisitor : public DfsHloRewriteVisitor {{
  {OWN_HANDLER}
  absl::Status HandleElementwiseUnary(HloInstruction* hlo) override {{
    if (hlo->opcode() != HloOpcode::kNegate && hlo->opcode() != HloOpcode::kBitcastConvert) return absl::OkStatus();
    return ReplaceWithNewInstruction(
        hlo, HloInstruction::CreateUnary(hlo->shape(), hlo->opcode(), hlo->mutable_operand(0)));
  }}
}};
absl::StatusOr<bool> Remaker::RunImpl(HloModule* module, const Threads& threads) {{
  return RemakerVisitor().RunOnModule(module, threads);
}}
}}
"""
SIMPLIFIER = """#include "xla/algebraic_simplifier.h"
namespace xla {
absl::Status AlgebraicSimplifierVisitor::HandleAbs(HloInstruction* hlo) {
  if (options_.enable_drop_abs()) return ReplaceInstruction(hlo, hlo->mutable_operand(0));
  return absl::OkStatus();
}
}
"""
OPTIONS = """class AlgebraicSimplifierOptions {
 public:
  void set_enable_drop_abs(bool on) { enable_drop_abs_ = on; }
  bool enable_drop_abs() const { return enable_drop_abs_; }
 private:
  bool enable_drop_abs_{false};
};
class AlgebraicSimplifier : public HloModulePass { AlgebraicSimplifierOptions options_; };
"""
CPU, GPU = "xla/service/cpu/cpu_compiler.cc", "xla/service/gpu/gpu_compiler.cc"


def compiler(passes, drops_abs):
    return f"""void Build(HloPassPipeline& pipeline) {{
  AlgebraicSimplifierOptions options;
  options.set_enable_drop_abs({str(drops_abs).lower()});
  pipeline.AddPass<AlgebraicSimplifier>(options);
  {" ".join(f"pipeline.AddPass<{each}>();" for each in passes)}
}}
"""


CHECKOUT = {
    "xla/passes/doubler.cc": EXPANDER,
    "xla/passes/doubler.h": "class Doubler : public OpExpanderPass {};\n",
    "xla/passes/remaker.cc": VISITOR,
    "xla/passes/remaker.h": "class Remaker : public HloModulePass {};\n",
    "xla/passes/unreverser.cc": DRIVER.replace("xla/unreverser.h", "xla/passes/unreverser.h"),
    "xla/passes/unreverser.h": DRIVER_HEADER,
    "xla/passes/numbers.cc": "int Two() { return 2; }\n",
    "xla/algebraic_simplifier.cc": SIMPLIFIER,
    "xla/algebraic_simplifier.h": OPTIONS,
    CPU: compiler(["Doubler", "Remaker"], drops_abs=False),
    GPU: compiler(["Unreverser", "Remaker"], drops_abs=False),
}
