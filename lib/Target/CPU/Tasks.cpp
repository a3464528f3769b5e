#include "Tasks.h"

#include "rf/Conversion/Isolate.h"
#include "rf/Conversion/Passes.h"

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

constexpr int64_t kCacheLine = 64;

class TaskOutliner {
public:
  TaskOutliner(scf::ForallOp loop, SymbolTable &symbols, const LLVMTypeConverter &converter)
      : loop(loop), symbols(symbols), converter(converter), b(loop.getLoc(), loop),
        pointer(LLVM::LLVMPointerType::get(loop.getContext())), word(b.getI64Type()) {}

  /// Gives the new function, whose own parallel loops are still to be outlined.
  FailureOr<LLVM::LLVMFuncOp> outline(bool isOutermost) {
    if (!loop.isNormalized() || !loop.getOutputs().empty())
      return loop.emitOpError("must count up from 0 by 1 and have no results");
    auto parent = loop->getParentOfType<FunctionOpInterface>();
    auto type = LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                            {pointer, word, word, pointer});
    OpBuilder unplaced(b.getContext());
    task = LLVM::LLVMFuncOp::create(unplaced, b.getLoc(), (parent.getName() + "_tasks").str(), type,
                                    LLVM::Linkage::Internal);
    symbols.insert(task, parent->getIterator());
    task.addEntryBlock(unplaced);

    SmallVector<Value> counts = loop.getUpperBound(b);
    Value tasks = index(1);
    for (Value count : counts)
      tasks = b.createOrFold<arith::MulIOp>(tasks, count);
    Value scratchBytes = isOutermost ? placeInScratch() : index(0);
    bool hasInnerLoops = loop.getBody()
                             ->walk([](scf::ForallOp) { return WalkResult::interrupt(); })
                             .wasInterrupted();
    moveBody(counts);
    Value captures = capture(parent);

    SmallVector<Value> arguments{LLVM::AddressOfOp::create(b, task), captures};
    for (Value number : {tasks, takeWorkHint(), scratchBytes, index(hasInnerLoops ? 1 : 0)})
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
  Value index(int64_t value) { return arith::ConstantIndexOp::create(b, value); }

  Value convert(Value value, Type type) {
    return value.getType() == type
               ? value
               : UnrealizedConversionCastOp::create(b, type, value).getResult(0);
  }

  /// Without a hint, each task is taken to be worth a thread.
  Value takeWorkHint() {
    for (Operation *op = loop->getPrevNode(); op; op = op->getPrevNode())
      if (auto call = dyn_cast<func::CallOp>(op); call && call.getCallee() == kWorkHint) {
        Value work = call.getOperand(0);
        call.erase();
        return work;
      }
    return index(std::numeric_limits<int32_t>::max());
  }

  /// Replaces allocations whose sizes are known before the loop, and gives their bytes.
  Value placeInScratch() {
    Value bytes = index(0);
    for (auto alloc : llvm::make_early_inc_range(loop.getBody()->getOps<memref::AllocOp>())) {
      MemRefType type = alloc.getType();
      if (type.getRank() != 1 || !type.getLayout().isIdentity() ||
          !type.getElementType().isIntOrFloat() ||
          !areValuesDefinedAbove(alloc.getOperands(), loop.getRegion()))
        continue;
      Value size = type.hasStaticShape() ? index(type.getNumElements()) : alloc.getOperand(0);
      {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPoint(alloc);
        Value start = LLVM::GEPOp::create(b, pointer, b.getI8Type(), task.getArgument(3),
                                          convert(bytes, word));
        auto descriptor = MemRefDescriptor::poison(b, b.getLoc(), converter.convertType(type));
        descriptor.setAllocatedPtr(b, b.getLoc(), start);
        descriptor.setAlignedPtr(b, b.getLoc(), start);
        descriptor.setConstantOffset(b, b.getLoc(), 0);
        descriptor.setSize(b, b.getLoc(), 0, convert(size, word));
        descriptor.setConstantStride(b, b.getLoc(), 0, 1);
        for (Operation *user : llvm::make_early_inc_range(alloc->getUsers()))
          if (isa<memref::DeallocOp>(user))
            user->erase();
        alloc.replaceAllUsesWith(convert(descriptor, type));
        alloc.erase();
      }
      Value end = b.createOrFold<arith::AddIOp>(
          bytes, b.createOrFold<arith::MulIOp>(
                     size, index(llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8))));
      bytes = b.createOrFold<arith::AndIOp>(
          b.createOrFold<arith::AddIOp>(end, index(kCacheLine - 1)), index(-kCacheLine));
    }
    return bytes;
  }

  void moveBody(ArrayRef<Value> counts) {
    OpBuilder::InsertionGuard guard(b);
    Block &entry = task.front();
    b.setInsertionPointToStart(&entry);
    Value begin = convert(task.getArgument(1), b.getIndexType());
    auto range =
        scf::ForOp::create(b, begin, convert(task.getArgument(2), b.getIndexType()), index(1));
    LLVM::ReturnOp::create(b, ValueRange());

    b.setInsertionPointToStart(range.getBody());
    Value rest = range.getInductionVar();
    for (size_t axis = counts.size() - 1; axis > 0; --axis) {
      loop.getInductionVar(axis).replaceAllUsesWith(
          b.createOrFold<arith::RemUIOp>(rest, counts[axis]));
      rest = b.createOrFold<arith::DivUIOp>(rest, counts[axis]);
    }
    loop.getInductionVar(0).replaceAllUsesWith(rest);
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
    for (auto [field, value, type] : llvm::enumerate(used, fields)) {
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
  ImplicitLocOpBuilder b;
  Type pointer, word;
  LLVM::LLVMFuncOp task;
};

LogicalResult outlineWithin(Operation *root, SymbolTable &symbols,
                            const LLVMTypeConverter &converter) {
  SmallVector<scf::ForallOp> loops;
  root->walk<WalkOrder::PreOrder>([&](scf::ForallOp loop) {
    loops.push_back(loop);
    return WalkResult::skip();
  });
  for (scf::ForallOp loop : loops) {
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
  // Simplifications may have removed a loop and left its hint.
  module.walk([](func::CallOp call) {
    if (call.getCallee() == kWorkHint)
      call.erase();
  });
  if (Operation *hint = symbols.lookup(kWorkHint))
    symbols.erase(hint);
  return success();
}

} // namespace rf
