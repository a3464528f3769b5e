#include "rf/Autodiff/Passes.h"
#include "rf/IR/ProgramPass.h"
namespace rf {
#define GEN_PASS_DEF_DIFFERENTIATE
#include "rf/AutodiffPasses.h.inc"
namespace {
struct Differentiate final : ProgramPass<impl::DifferentiateBase<Differentiate>> {
  void runOnProgram(func::FuncOp) override {}
};
} // namespace
} // namespace rf
