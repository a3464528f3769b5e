#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {
#define GEN_PASS_DEF_EXPANDDERIVEDDIMS
#include "rf/TransformsPasses.h.inc"

namespace {

Value computeLengths(TensorBuilder &b, DeriveKind kind, Value lhs, Value rhs) {
  using enum ElementwiseKind;
  switch (kind) {
  case DeriveKind::Add:
    return b.apply(Relu, b.add(lhs, rhs));
  case DeriveKind::Sub:
  case DeriveKind::SubLeft:
    return b.apply(Relu, b.sub(lhs, rhs));
  case DeriveKind::Mul: {
    auto factor = dyn_cast_or_null<IntegerAttr>(getSplat(rhs));
    return factor && factor.getInt() == 1 ? lhs : b.mul(lhs, rhs);
  }
  case DeriveKind::CeilDiv:
  case DeriveKind::CeilDivLeft:
    return b.apply(Neg, b.apply(FloorDiv, {b.apply(Neg, lhs), rhs}));
  default:
    return b.apply(FloorDiv, {lhs, rhs});
  }
}

/// What rf.dim_size gives: 0 where the lengths of a nested dim have padding themselves. Unless an
/// op reads that padding, the masks fold away.
Value clearPadding(TensorBuilder &b, Value lengths) {
  for (DimAttr dim : dimsOf(lengths))
    if (isBoundedByLengths(dim, dimsOf(lengths))) {
      Value mask = b.apply(ElementwiseKind::Less, {b.iota(dim, b.getI64Type()), b.size(dim)});
      lengths = b.where(mask, lengths, b.like(lengths, 0));
    }
  return lengths;
}

struct ExpandDerivedDims final : ProgramPass<impl::ExpandDerivedDimsBase<ExpandDerivedDims>> {
  void runOnProgram(func::FuncOp function) override {
    TensorBuilder b(function);
    // Lengths pass from one derivation to the next as tensors, as they may be negative on the way.
    DenseMap<DimAttr, Value> lengths;
    auto lengthsOf = [&](OpFoldResult side) {
      auto dim = dyn_cast<Value>(side);
      if (!dim)
        return b.constant(getConstantIntValue(side).value_or(0), b.getI64Type());
      Value known = lengths.lookup(tagOf(dim));
      return known ? known : b.size(tagOf(dim));
    };

    for (auto derive : opsOf<DeriveDimOp>(function)) {
      b.moveTo(derive);
      DimAttr tag = tagOf(derive);
      if (tag.isStatic()) {
        derive.replaceAllUsesWith(b.valueOf(tag));
        derive.erase();
        continue;
      }
      Value lhs = lengthsOf(derive.getLhs()), rhs = lengthsOf(derive.getRhs());
      Value result = lengths[tag] = computeLengths(b, derive.getKind(), lhs, rhs);
      // A dim that labels no axis need not be bound, and may have negative lengths.
      bool isAxis = !llvm::all_of(derive->getUsers(), llvm::IsaPred<DeriveDimOp, DimSizeOp>);
      for (Operation *user : llvm::to_vector(derive->getUsers()))
        if (!isAxis && isa<DimSizeOp>(user))
          b.replace(user->getResult(0), clearPadding(b, result));
      derive.replaceAllUsesWith(b.bind(tag, result));
      derive.erase();
    }
    eraseDeadOps(function);
  }
};
} // namespace
} // namespace rf
