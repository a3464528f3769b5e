//===- MapToThreads.cpp - Turns parallel loops into kernels and launches --===//
#include "Threads.h"
#include "rf/Conversion/Isolate.h"
#include "rf/Conversion/Passes.h"
#include "rf/IR/Precision.h"
#include "rf/Runtime/ABI.h"
#include "rf/Target/Lowering.h"
#include "rf/Target/NVIDIA/Passes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Transforms/RegionUtils.h"

namespace rf {
#define GEN_PASS_DEF_CUDAMAPTOTHREADS
#include "rf/NVIDIAPasses.h.inc"

namespace {

/// 4 KiB of parameters.
constexpr size_t kMostParameters = 512;

/// The first parameters of a kernel, as rf_launch passes them.
enum Parameter : uint8_t { FirstTask, TeamSize, Counters, Scratch, ScratchStride };

class KernelBuilder {
public:
  KernelBuilder(scf::ForallOp loop, gpu::GPUModuleOp module, int64_t number)
      : loop(loop), b(loop.getLoc(), loop), number(number) {
    loop.getBody()->walk([&](Operation *op) {
      hasTeams |= isa<scf::ForallOp, scf::ParallelOp>(op);
      hasProducts |= isTiledProduct(op);
      if (auto linalg = dyn_cast<linalg::LinalgOp>(op);
          linalg && linalg.getNumReductionLoops() > 0 && !isTiledProduct(op))
        sharedBytes = kExchangeBytesPerThread * runtime::kMaxBlockSize;
    });
    Type index = b.getIndexType();
    auto inModule = OpBuilder::atBlockEnd(module.getBody());
    kernel = gpu::GPUFuncOp::create(
        inModule, b.getLoc(), "rf_kernel_" + std::to_string(number),
        b.getFunctionType({index, index, index, pointerTo(b.getI8Type()), index}, {}));
    kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  }

  LogicalResult replaceLoop() {
    SmallVector<Value> counts = loop.getUpperBound(b);
    Value tasks = b.count(counts), work = takeWorkHint(b, loop);
    if (hasProducts)
      work = b.min(work, b.index(kThreadsForProducts * runtime::kWorkPerThreadOfBlock));
    b.setInsertionPointToStart(&kernel.front());
    threads.emplace(b, hasTeams ? kernel.getArgument(TeamSize) : b.index(1),
                    kernel.getArgument(Counters));
    scratch = findScratch();
    Value task = b.add(kernel.getArgument(FirstTask), threads->team);
    gpu::ReturnOp::create(b);

    b.setInsertionPoint(loop);
    Value scratchBytes = placeInScratch(
        b, loop, /*includesStack=*/true, [&](MemRefType type, Value offset, Value size) {
          return memref::ViewOp::create(b, type, scratch, offset,
                                        type.hasStaticShape() ? ValueRange() : ValueRange(size));
        });
    // Tiles are read so often that they are worth all of the shared memory. Knowing that they are
    // there also gives faster loads.
    if (std::optional<int64_t> bytes = getConstantIntValue(scratchBytes);
        hasProducts && !hasTeams && bytes && sharedBytes + *bytes <= runtime::kMaxSharedBytes) {
      sharedBytes += *bytes;
      scratchBytes = b.index(0);
      kernel.getArgument(ScratchStride).replaceAllUsesWith(scratchBytes);
    }
    moveBody(loop, kernel.front(), task, counts);
    if (failed(mapBlock(kernel.front(), /*isAlone=*/!hasTeams)))
      return failure();

    FailureOr<Value> arguments = passArguments();
    if (failed(arguments))
      return failure();
    b.callRuntime("rf_launch", {},
                  {b.index(number), *arguments, tasks, work, scratchBytes, b.index(sharedBytes),
                   b.index(hasTeams ? 1 : 0)});
    loop.erase();
    return success();
  }

private:
  /// A memref without dims is passed as its address.
  static MemRefType pointerTo(Type element) { return MemRefType::get({}, element); }

  /// Kernels never ask for the size of a memref.
  Value flatten(Value pointer, MemRefType type) {
    OpFoldResult size = type.hasStaticShape() ? OpFoldResult(b.getIndexAttr(type.getNumElements()))
                                              : b.index(std::numeric_limits<int64_t>::max());
    return memref::ReinterpretCastOp::create(b, type, pointer, b.getIndexAttr(0), size,
                                             OpFoldResult(b.getIndexAttr(1)));
  }

  Value findScratch() {
    auto bytes = MemRefType::get({ShapedType::kDynamic}, b.getI8Type());
    Value stride = kernel.getArgument(ScratchStride), isGlobal = b.isBelow(b.index(0), stride);
    Value memory = b.select(isGlobal, flatten(kernel.getArgument(Scratch), bytes),
                            memref::MemorySpaceCastOp::create(b, bytes, sharedMemory(b)));
    Value offset = b.select(isGlobal, b.mul(threads->team, stride), b.index(sharedBytes));
    return memref::ViewOp::create(b, bytes, memory, offset, stride);
  }

  /// Moves a parallel loop's body to the end of `target`, as its iteration `flat`.
  void moveBody(Operation *parallel, Block &target, Value flat, ArrayRef<Value> counts) {
    Block &body = parallel->getRegion(0).front();
    b.setInsertionPoint(target.getTerminator());
    for (auto [variable, position] :
         llvm::zip_equal(body.getArguments(), b.delinearize(flat, counts)))
      variable.replaceAllUsesWith(position);
    for (Operation &op : llvm::make_early_inc_range(body.without_terminator()))
      op.moveBefore(target.getTerminator());
  }

  /// Replaces a parallel loop within a task by one in which each of `step` members takes a share.
  scf::ForOp shareLoop(Operation *parallel, ArrayRef<Value> counts, Value first, Value step) {
    auto range = scf::ForOp::create(b, first, b.count(counts), step);
    threads->waitForTeam();
    moveBody(parallel, *range.getBody(), range.getInductionVar(), counts);
    parallel->erase();
    return range;
  }

  /// `isAlone` says that no other block runs this code for the same task.
  LogicalResult mapBlock(Block &block, bool isAlone) {
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
      b.setLoc(op->getLoc());
      b.setInsertionPoint(op);
      if (failed(mapOp(op, isAlone)))
        return failure();
    }
    return success();
  }

  LogicalResult mapOp(Operation *op, bool isAlone) {
    if (auto linalg = dyn_cast<linalg::LinalgOp>(op))
      return mapLinalg(linalg, isAlone);
    if (auto call = dyn_cast<func::CallOp>(op); call && call.getCallee() == kWorkHint) {
      call.erase();
      return success();
    }
    if (auto chunks = dyn_cast<scf::ForallOp>(op); chunks && !isAlone) {

      threads->waitForTeam();
      scf::ForOp range = shareLoop(op, chunks.getUpperBound(b), threads->rank, threads->teamSize);
      return mapBlock(*range.getBody(), /*isAlone=*/true);
    }
    if (auto spread = dyn_cast<scf::ParallelOp>(op);
        spread && !isAlone && op->getNumResults() == 0 &&
        llvm::all_of(spread.getLowerBound(), isZeroInteger) &&
        llvm::all_of(spread.getStep(), isOneInteger)) {
      Value first = b.add(b.mul(threads->rank, threads->count), threads->index);
      shareLoop(op, llvm::to_vector_of<Value>(spread.getUpperBound()), first,
                b.mul(threads->teamSize, threads->count));
      return success();
    }
    if (!isa<scf::IfOp, scf::ForOp>(op))
      return isa<memref::LoadOp, gpu::ReturnOp>(op) || isMemoryEffectFree(op)
                 ? success()
                 : op->emitOpError("cannot run on all threads of a task");
    for (Region &region : op->getRegions())
      if (!region.empty() && failed(mapBlock(region.front(), isAlone)))
        return failure();
    return success();
  }

  bool isInScratch(Value memory) const {
    while (auto view = memory.getDefiningOp<ViewLikeOpInterface>()) {
      if (memory = view.getViewSource(); memory == scratch)
        return true;
    }
    return false;
  }

  LogicalResult mapLinalg(linalg::LinalgOp op, bool isAlone) {
    if (Operation *next = op->getNextNode();
        isa<linalg::FillOp>(op) && isTiledProduct(next) &&
        next->getOperands().back() == op.getDpsInits()[0] &&
        op->getOperand(0).getType() == getElementTypeOrSelf(op.getDpsInits()[0])) {
      startOfSums = op->getOperand(0);
      op->erase();
      return success();
    }
    // No one reads the padding that a fill writes to a result, so no one waits for it either.
    bool isPadding = isa<linalg::FillOp>(op) && !isInScratch(op.getDpsInits()[0]);
    std::unique_ptr<LoopNest> nest = isTiledProduct(op) ? nullptr : LoopNest::from(b, op);
    LogicalResult result = success();
    auto emit = [&] {
      if (isTiledProduct(op))
        multiplyInTiles(b, op, std::exchange(startOfSums, {}), *threads,
                        [&](Value memory) { return isInScratch(memory); });
      else if (nest)
        distribute(b, *nest, *threads, isPadding && !isAlone);
      else
        b.branch(b.isBelow(threads->index, b.index(1)), [&] {
          IRRewriter rewriter(b);
          result = linalg::linalgOpToLoops(rewriter, op);
        });
      if (!isPadding)
        threads->waitForBlock();
    };
    if (isAlone || (isPadding && nest))
      emit();
    else
      b.branch(b.isBelow(threads->rank, b.index(1)), emit);
    op->erase();
    return result;
  }

  /// Makes parameters of what the kernel uses from the host, and gives an array of their values.
  FailureOr<Value> passArguments() {
    SmallVector<Value> used = copyConstantsInto(kernel.getBody()), words;
    if (kernel.getNumArguments() + used.size() > kMostParameters)
      return loop.emitError() << "a kernel takes more than " << kMostParameters
                              << " tensors and sizes";
    for (Value value : used) {
      auto type = dyn_cast<MemRefType>(value.getType());
      if (type ? type.getRank() != 1 || !type.getLayout().isIdentity() : !value.getType().isIndex())
        return loop.emitError() << "a kernel cannot take a value of the type " << value.getType();
      b.setInsertionPointToStart(&kernel.front());
      Value inside = kernel.front().addArgument(
          type ? pointerTo(type.getElementType()) : value.getType(), value.getLoc());
      replaceAllUsesInRegionWith(value, type ? flatten(inside, type) : inside, kernel.getBody());
      b.setInsertionPoint(loop);
      words.push_back(type ? memref::ExtractAlignedPointerAsIndexOp::create(b, value) : value);
    }
    kernel.setFunctionType(b.getFunctionType(kernel.front().getArgumentTypes(), {}));

    b.setInsertionPointToStart(&loop->getParentOfType<FunctionOpInterface>().front());
    Value array =
        memref::AllocaOp::create(b, MemRefType::get({std::ssize(words)}, b.getIndexType()));
    b.setInsertionPoint(loop);
    for (auto [i, word] : llvm::enumerate(words))
      memref::StoreOp::create(b, word, array, b.index(i));
    return Value(memref::CastOp::create(
        b, MemRefType::get({ShapedType::kDynamic}, b.getIndexType()), array));
  }

  scf::ForallOp loop;
  CodeBuilder b;
  int64_t number;
  gpu::GPUFuncOp kernel;
  std::optional<Threads> threads;
  Value scratch;
  /// What a fill has left to the product after it.
  Value startOfSums;
  bool hasTeams = false, hasProducts = false;
  int64_t sharedBytes = 0;
};

struct CUDAMapToThreads final : impl::CUDAMapToThreadsBase<CUDAMapToThreads> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!module.getOps<gpu::GPUModuleOp>().empty())
      return;
    FailureOr<SmallVector<scf::ForallOp>> loops = findOutermostLoops(module);
    if (failed(loops))
      return signalPassFailure();
    if (!loops->empty() && !module->hasAttr(kForGPUAttr)) {
      module.emitError("the kernels are scheduled for the CPU; use --rf-to-linalg=for-gpu");
      return signalPassFailure();
    }
    if (precisionOf(module) == Precision::Int8)
      emitRemark(module.getLoc(), "a GPU quantizes the weights in each call, so int8 will not be "
                                  "faster there; use bf16");
    OpBuilder unplaced(&getContext());
    auto kernels = gpu::GPUModuleOp::create(unplaced, module.getLoc(), "kernels");
    SymbolTable(module).insert(kernels);
    for (auto [number, loop] : llvm::enumerate(*loops))
      if (failed(KernelBuilder(loop, kernels, number).replaceLoop()))
        return signalPassFailure();
    eraseWorkHints(module);
  }
};
} // namespace
} // namespace rf
