#include "Tasks.h"

#include "rf/Conversion/Isolate.h"
#include "rf/Target/Lowering.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace rf {
namespace {
using namespace mlir;

class TaskOutliner {
public:
  TaskOutliner(scf::ForallOp loop, SymbolTable &symbols, const LLVMTypeConverter &converter)
      : loop(loop), symbols(symbols), converter(converter), b(loop.getLoc(), loop),
        pointer(LLVM::LLVMPointerType::get(loop.getContext())), word(b.getI64Type()) {}

  /// Gives the new function, whose own parallel loops are still to be outlined.
  FailureOr<LLVM::LLVMFuncOp> outline(bool isOutermost) {
    auto parent = loop->getParentOfType<FunctionOpInterface>();
    auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                            {pointer, word, word, pointer});
    OpBuilder unplaced(b.getContext());
    task = LLVM::LLVMFuncOp::create(unplaced, b.getLoc(), (parent.getName() + "_tasks").str(), type,
                                    LLVM::Linkage::Internal);
    symbols.insert(task, parent->getIterator());
    task.addEntryBlock(unplaced);

    SmallVector<Value> counts = loop.getUpperBound(b);
    Value tasks = b.count(counts);
    Value scratchBytes = isOutermost
                             ? placeInScratch(b, loop, /*includesStack=*/false,
                                              [&](auto... view) { return viewScratch(view...); })
                             : b.index(0);
    bool hasInnerLoops = loop.getBody()
                             ->walk([](scf::ForallOp) { return WalkResult::interrupt(); })
                             .wasInterrupted();
    moveBody(counts);
    Value captures = capture(parent);

    SmallVector<Value> arguments{LLVM::AddressOfOp::create(b, task), captures};
    for (Value number :
         {tasks, takeWorkHint(b, loop), scratchBytes, b.index(hasInnerLoops ? 1 : 0)})
      arguments.push_back(convert(number, word));
    FailureOr<LLVM::LLVMFuncOp> runtime = LLVM::lookupOrCreateFn(
        b, symbols.getOp(), "rf_parallel_for", llvm::to_vector(ValueRange(arguments).getTypes()),
        type.getReturnType());
    if (failed(runtime))
      return failure();
    LLVM::CallOp::create(b, *runtime, arguments);
    loop.erase();
    return task;
  }

private:
  Value convert(Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
  }

  Value viewScratch(MemRefType type, Value offset, Value size) {
    Value start =
        LLVM::GEPOp::create(b, pointer, b.getI8Type(), task.getArgument(3), convert(offset, word));
    auto descriptor = MemRefDescriptor::poison(b, b.getLoc(), converter.convertType(type));
    descriptor.setAllocatedPtr(b, b.getLoc(), start);
    descriptor.setAlignedPtr(b, b.getLoc(), start);
    descriptor.setConstantOffset(b, b.getLoc(), 0);
    descriptor.setSize(b, b.getLoc(), 0, convert(size, word));
    descriptor.setConstantStride(b, b.getLoc(), 0, 1);
    return convert(descriptor, type);
  }

  void moveBody(ArrayRef<Value> counts) {
    OpBuilder::InsertionGuard guard(b);
    Block &entry = task.front();
    b.setInsertionPointToStart(&entry);
    Value begin = convert(task.getArgument(1), b.getIndexType());
    auto range =
        scf::ForOp::create(b, begin, convert(task.getArgument(2), b.getIndexType()), b.index(1));
    LLVM::ReturnOp::create(b, ValueRange());

    b.setInsertionPointToStart(range.getBody());
    for (auto [variable, position] :
         llvm::zip_equal(loop.getInductionVars(), b.delinearize(range.getInductionVar(), counts)))
      variable.replaceAllUsesWith(position);
    for (Operation &op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
      auto alloca = dyn_cast<memref::AllocaOp>(op);
      op.moveBefore(alloca && op.getNumOperands() == 0 ? range : range.getBody()->getTerminator());
    }
  }

  /// Passes what the function uses from outside through a struct, and gives its address.
  Value capture(FunctionOpInterface parent) {
    SmallVector<Value> used = copyConstantsInto(task.getBody());
    auto fields = llvm::map_to_vector(
        used, [&](Value value) { return converter.convertType(value.getType()); });
    auto record = LLVM::LLVMStructType::getLiteral(b.getContext(), fields);

    auto start = OpBuilder::atBlockBegin(&parent.front());
    Value one = LLVM::ConstantOp::create(start, b.getLoc(), word, 1);
    Value captures = LLVM::AllocaOp::create(start, b.getLoc(), pointer, record, one);
    for (const auto &[field, value, type] : llvm::enumerate(used, fields)) {
      auto fieldOf = [&, field = static_cast<int32_t>(field)](Value base) {
        return LLVM::GEPOp::create(b, pointer, record, base, ArrayRef<LLVM::GEPArg>{0, field});
      };
      LLVM::StoreOp::create(b, convert(value, type), fieldOf(captures));
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(&task.front());
      Value loaded = LLVM::LoadOp::create(b, type, fieldOf(task.getArgument(0)));
      replaceAllUsesInRegionWith(value, convert(loaded, value.getType()), task.getBody());
    }
    return captures;
  }

  scf::ForallOp loop;
  SymbolTable &symbols;
  const LLVMTypeConverter &converter;
  CodeBuilder b;
  Type pointer, word;
  LLVM::LLVMFuncOp task;
};

LogicalResult outlineWithin(Operation *root, SymbolTable &symbols,
                            const LLVMTypeConverter &converter) {
  FailureOr<SmallVector<scf::ForallOp>> loops = findOutermostLoops(root);
  if (failed(loops))
    return failure();
  for (scf::ForallOp loop : *loops) {
    FailureOr<LLVM::LLVMFuncOp> task =
        TaskOutliner(loop, symbols, converter).outline(isa<ModuleOp>(root));
    if (failed(task) || failed(outlineWithin(*task, symbols, converter)))
      return failure();
  }
  return success();
}
} // namespace

LogicalResult outlineTasks(ModuleOp module, const LLVMTypeConverter &converter) {
  SymbolTable symbols(module);
  if (failed(outlineWithin(module, symbols, converter)))
    return failure();
  eraseWorkHints(module);
  return success();
}

} // namespace rf
