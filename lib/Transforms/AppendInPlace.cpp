#include "rf/Analysis/DimClasses.h"
#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_APPENDINPLACE
#include "rf/TransformsPasses.h.inc"

namespace {

class Appender {
public:
  explicit Appender(func::FuncOp function) : b(function) {
    for (Value dim : dimValuesOf(function))
      classes.get(dim);
  }

  void visit(PadOp op) {
    if (op.getMode() == PadMode::Constant && op.getAlong().size() == 1 &&
        getIntegerSplat(op.getLeft().front()) == 0)
      rewrite(op, op.getSource(), op.getFill(), op.getAlong(), op.getInto(), op.getUnmasked());
  }

  void visit(ConcatOp op) {
    if (op.getSources().size() == 2)
      rewrite(op, op.getSources()[0], op.getSources()[1], op.getAlong(), op.getInto(),
              op.getUnmasked());
  }

private:
  DimClasses::Form formOf(DimAttr dim) {
    if (std::optional<int64_t> size = dim.getSize())
      return classes.get(b.getI64IntegerAttr(*size));
    return classes.get(b.binderOf(dim));
  }

  /// A null `tail` stands for 0.
  void rewrite(Operation *op, Value source, Value tail, ArrayAttr alongAttr, ArrayAttr intoAttr,
               bool isUnmasked) {
    source = skipTransposes(source);
    Dims along = toDims(alongAttr), own(DimsRef(along).drop_front());
    DimAttr into = toDims(intoAttr).front();
    Value result = op->getResult(0);
    Dims kept = subtract(dimsOf(source), along[0]), all = unite(along, into);
    auto endsAlike = [&](DimAttr dim) {
      return !dim.isRagged() || (!isUnmasked && isBoundedByLengths(dim, kept));
    };
    if ((!findCarrier(source) && !source.getDefiningOp<AppendOp>()) ||
        !isSameSet(unite(kept, into), dimsOf(result)) || !llvm::all_of(all, endsAlike) ||
        !intersect(all, withAncestors(kept)).empty())
      return;
    DimClasses::Form added = own.empty() ? classes.get(b.getI64IntegerAttr(1)) : formOf(own[0]);
    if (classes.derive(DeriveKind::Add, formOf(along[0]), added, /*isStatic=*/false) !=
        formOf(into))
      return;

    b.moveTo(op);
    tail = b.expandTo(tail ? tail : b.like(source, 0), kept);
    auto append = AppendOp::create(b, TensorType::get(unite(into, kept), elementTypeOf(source)),
                                   source, tail, alongAttr, intoAttr, b.valuesOf(into));
    if (findGrownArgument(append))
      b.replace(result, append);
    else
      append.erase();
  }

  TensorBuilder b;
  DimClasses classes;
};

struct AppendInPlace final : ProgramPass<impl::AppendInPlaceBase<AppendInPlace>> {
  void runOnProgram(func::FuncOp function) override {
    Appender appender(function);
    for (Operation *op : opsOf(function))
      TypeSwitch<Operation *>(op).Case<PadOp, ConcatOp>([&](auto op) { appender.visit(op); });
    eraseDeadOps(function);
  }
};

} // namespace
} // namespace rf
