//===- ConvertRFToLinalg.cpp - Builds the host function of a program ------===//
#include "Emitters.h"
#include "GemmPlan.h"
#include "HostMemory.h"
#include "KernelList.h"
#include "Legality.h"
#include "Scalars.h"
#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/Conversion/Isolate.h"
#include "rf/Conversion/Passes.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Signature.h"
#include "rf/Kernels/Stage.h"
#include "rf/Runtime/ABI.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

namespace rf {
#define GEN_PASS_DEF_CONVERTRFTOLINALG
#include "rf/ConversionPasses.h.inc"

namespace {

/// The functions that it calls are those of rf/Runtime/ABI.h.
class HostEmitter {
public:
  HostEmitter(func::FuncOp program, SymbolTable &symbols, bool isForGPU)
      : program(program), symbols(symbols), signature(program),
        b(program.getLoc(), program.getContext()), memory(b, storage, program, signature),
        kernelList(program, signature) {
    storage.isOnGPU = isForGPU;
    storage.switches = findSwitches(program.front());
  }

  void replaceProgram() {
    b.setInsertionPoint(program);
    host = func::FuncOp::create(b, program.getName(), b.getFunctionType({}, {}));
    b.setInsertionPointToStart(host.addEntryBlock());
    for (auto [index, input] : llvm::enumerate(signature.getInputs()))
      inputIndices[input] = index;
    if (numberConstants()) {
      Value isLoading = b.isBelow(b.index(0), memory.callForIndex("rf_is_loading", {}));
      b.branch(
          isLoading, [&] { outline("load", [&] { emitLoad(); }); },
          [&] { outline("call", [&] { emitCall(); }); });
    } else {
      emitCall();
    }
    func::ReturnOp::create(b);
    llvm::json::Object lowered{{"constants", llvm::json::Array(constantBytes)},
                               {"kernels", std::move(kernelList.entries)}};
    host->setAttr(kSignatureAttr, b.getStringAttr(signature.toJSON(std::move(lowered))));
    symbols.erase(program);
  }

private:
  /// Makes each result that a kernel at load leaves for the calls one of the program's constants.
  /// False if there is no such kernel.
  bool numberConstants() {
    constexpr int64_t kTooMany = int64_t{1} << 52;
    for (auto kernel : program.getOps<KernelOp>())
      for (Value result : kernel.getResults())
        if (kernel.getAtLoad() && isReadInCalls(result)) {
          constantNumbers[result] = constantBytes.size();
          constantBytes.push_back(std::min(staticVolume(dimsOf(result)), kTooMany) *
                                  (storageType(elementTypeOf(result)).getIntOrFloatBitWidth() / 8));
        }
    return !constantBytes.empty();
  }

  /// A weight that calls do not read is given up after its last kernel, so that loading takes
  /// little more memory than one copy of the weights.
  void emitLoad() {
    auto kernels =
        llvm::filter_to_vector(program.getOps<KernelOp>(), std::mem_fn(&KernelOp::getAtLoad));
    DenseMap<Value, KernelOp> lastReaders;
    for (KernelOp kernel : kernels)
      for (Value tensor : readBy(kernel))
        lastReaders[tensor] = kernel;
    for (KernelOp kernel : kernels) {
      b.setLoc(kernel.getLoc());
      fetchWeights(kernel);
      emit(kernel);
      for (Value tensor : readBy(kernel))
        if (isa<BlockArgument>(tensor) && lastReaders[tensor] == kernel && !isReadInCalls(tensor))
          b.callRuntime("rf_release_weight", {}, memory.number(inputIndices.at(tensor)));
    }
  }

  void emitCall() {
    for (BlockArgument argument : program.getArguments())
      if (!isTensor(argument))
        memory.fetchDim(tagOf(argument));
    for (BlockArgument input : signature.getInputs())
      if (!isWeight(input))
        memory.fetchInput(inputIndices.at(input), input);
    emitOps(program.front());
  }

  void emitOps(Block &block) {
    for (Operation &op : block) {
      if (auto kernel = dyn_cast<KernelOp>(op); kernel && kernel.getAtLoad())
        continue;
      b.setLoc(op.getLoc());
      fetchWeights(&op);
      TypeSwitch<Operation *>(&op)
          .Case<KernelOp, BucketizeOp, CumsumOp, SortOp, SearchSortedOp, BindDimOp, AssertOp,
                PauseOp, WhileOp, AppendOp>([&](auto op) { emit(op); });
    }
  }

  bool isWeight(Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && !findCarrier(argument) &&
           program.getArgAttr(argument.getArgNumber(), kWeightAttr);
  }

  /// Fetching them where they are needed keeps few values alive in the host function.
  void fetchWeights(Operation *op) {
    for (Value tensor : readBy(op))
      if (isWeight(tensor))
        memory.fetchInput(inputIndices.at(tensor), tensor);
      else if (constantNumbers.contains(tensor))
        viewConstant(tensor);
  }

  void viewConstant(Value tensor) {
    auto type = MemRefType::get({ShapedType::kDynamic}, storageType(elementTypeOf(tensor)));
    Value bytes = memory.callForBytes("rf_constant", memory.number(constantNumbers.at(tensor)));
    Value data =
        memref::ViewOp::create(b, type, bytes, b.index(0), b.index(staticVolume(dimsOf(tensor))));
    storage.tensors[tensor] = Buffer::dense(b, data, elementTypeOf(tensor), dimsOf(tensor),
                                            storage.extents(b, dimsOf(tensor)));
  }

  /// Puts a list of numbers into the module's constant data.
  void fetchConstant(ConstantOp op) {
    auto elements = cast<DenseElementsAttr>(op.getValue());
    Type element = elementTypeOf(op), stored = storageType(element);
    elements = elements.reshape(RankedTensorType::get({elements.size()}, element));
    elements = isBool(element)
                   ? elements.mapValues(stored, [](const APInt &bit) { return bit.zext(8); })
                   : elements.bitcast(stored);
    auto type = MemRefType::get({elements.size()}, stored);
    OpBuilder unplaced(b.getContext());
    auto global =
        memref::GlobalOp::create(unplaced, op.getLoc(), "list", b.getStringAttr("private"), type,
                                 elements, /*constant=*/true, IntegerAttr());
    Value data = memref::GetGlobalOp::create(b, type, symbols.insert(global, host->getIterator()));
    storage.tensors[op] =
        Buffer::dense(b, data, element, dimsOf(op), storage.extents(b, dimsOf(op)));
    if (storage.isOnGPU)
      memory.transfer("rf_upload", storage.tensors[op]);
  }

  /// Calls a new function with the code that `emitBody` builds.
  void outline(StringRef role, function_ref<void()> emitBody) {
    auto function = func::FuncOp::create(b.getLoc(), (host.getName() + "_" + role).str(),
                                         b.getFunctionType({}, {}));
    function.setPrivate();
    symbols.insert(function, host->getIterator());
    {
      OpBuilder::InsertionGuard guard(b);
      b.setInsertionPointToStart(function.addEntryBlock());
      emitBody();
      func::ReturnOp::create(b);
    }
    SmallVector<Value> arguments = copyConstantsInto(function.getBody());
    for (Value value : arguments)
      replaceAllUsesInRegionWith(value, function.front().addArgument(value.getType(), b.getLoc()),
                                 function.getBody());
    function.setType(b.getFunctionType(ValueRange(arguments).getTypes(), {}));
    func::CallOp::create(b, function, arguments);
  }

  /// The same for the code of `kernel`, which a profile can time.
  void launch(Operation *kernel, StringRef role, function_ref<void()> emitBody) {
    if (!isLaunched(kernel))
      return outline(role, emitBody);
    b.callRuntime("rf_begin_kernel", {}, {});
    outline(role, emitBody);
    b.callRuntime("rf_end_kernel", {}, memory.number(kernelList.add(kernel)));
  }

  void emit(KernelOp kernel) {
    SmallVector<Value> returned = program.front().getTerminator()->getOperands();
    for (auto [result, slot] :
         llvm::zip_equal(kernel.getResults(), kernel.getSlotsAttr().asArrayRef())) {
      size_t output = llvm::find(returned, result) - returned.begin();
      if (output < returned.size())
        storage.tensors[result] = memory.viewAs(
            memory.callForBytes("rf_output", memory.number(output)), elementTypeOf(result),
            dimsOf(result), storage.extents(b, dimsOf(result)));
      else if (constantNumbers.contains(result))
        viewConstant(result);
      else if (AppendOp append = findDirectAppend(result))
        storage.tensors[result] = placeTail(b, storage, memory, append);
      else
        storage.tensors[result] = memory.allocate(result, slot);
    }
    for (auto matmul : kernel.getOps<MatmulOp>())
      if (std::optional<MatmulLayout> layout = MatmulLayout::of(matmul))
        for (const MatrixAxis &axis : {layout->rows, layout->depth})
          if (axis.isRagged())
            memory.fetchStarts(axis.major);
    if (std::optional<GemmShape> gemm = GemmShape::of(kernel);
        storage.isOnGPU && gemm && gemm->ragged)
      memory.fetchStarts(gemm->ragged);
    for (auto constant : kernel.getOps<ConstantOp>())
      if (!getSplat(constant))
        fetchConstant(constant);
    launch(kernel, "kernel", [&] { emitKernel(b, storage, kernel, returned); });
  }

  /// Whether some loop or size depends on the largest bucket, which takes a pass to find.
  bool needsExtent(DimAttr members) {
    auto check = [&](Operation *op) {
      bool hasMembers = llvm::is_contained(withAncestors(uniteDims(op->getOperands())), members);
      bool isNeeded =
          TypeSwitch<Operation *, bool>(op)
              .Case([&](DimExtentOp op) { return tagOf(op.getDim()) == members; })
              .Case([&](GatherOp op) { return llvm::is_contained(op.getAlong(), members); })
              .Case([&](ReduceOp op) {
                return hasMembers && !(llvm::is_contained(op.getOver(), members) &&
                                       isBoundedByLengths(members, dimsOf(op.getSource())));
              })
              .Case<KeepOp, BucketizeOp, CumsumOp, SortOp, SearchSortedOp>([&](Operation *op) {
                return hasMembers || llvm::is_contained(op->getOperandTypes(),
                                                        DimType::get(op->getContext(), members));
              })
              .Default(false);
      return isNeeded ? WalkResult::interrupt() : WalkResult::advance();
    };
    return program.walk(check).wasInterrupted();
  }

  void emit(BucketizeOp op) {
    DimAttr dim = tagOf(op.getMembers());
    ArrayRef<int64_t> slots = op.getSlotsAttr().asArrayRef();
    SmallVector<Value> widths = storage.extents(b, dim.getPer());
    Value buckets = b.count(widths);
    Value sources = b.count(storage.extents(b, dimsOf(op.getIndices())));

    // One slot holds the lengths, and after them the starts.
    Storage::DynamicDim members;
    Value bytes =
        memory.callForBytes("rf_workspace", {b.index(slots[0]), b.mul(buckets, b.index(16))});
    members.lengths = members.starts = memory.viewAs(bytes, b.getI64Type(), dim.getPer(), widths);
    members.starts.memory = memref::ViewOp::create(b, members.lengths.memory.getType(), bytes,
                                                   b.mul(buckets, b.index(8)), buckets);
    members.average = b.ceilDiv(sources, b.max(buckets, b.index(1)));
    members.extent = sources;
    storage.dims[dim] = members;
    for (auto [positions, slot] : llvm::zip_equal(op.getPositions(), slots.drop_front())) {
      Buffer buffer = memory.workspace(slot, b.getI32Type(), dim, sources);
      buffer.rowStarts = std::make_shared<Buffer>(members.starts);
      storage.tensors[positions] = buffer;
    }
    launch(op, "bucketize",
           [&] { (storage.isOnGPU ? emitBucketSort : emitBucketize)(b, storage, op); });
    if (!needsExtent(dim))
      return;
    Storage onHost;
    onHost.dims = storage.dims;
    for (DimAttr ragged : raggedIn(unite(dim.getPer(), dim)))
      if (storage.isOnGPU)
        memory.transfer("rf_download", onHost.dims[ragged].lengths);
    storage.dims[dim].extent = emitExtent(b, onHost, dim);
  }

  void emit(CumsumOp op) {
    storage.tensors[op] = memory.allocate(op, op.getSlotsAttr()[0]);
    launch(op, "cumsum", [&] { emitCumsum(b, storage, op); });
  }

  void emit(SortOp op) {
    for (auto [result, slot] : llvm::zip_equal(op->getResults(), op.getSlotsAttr().asArrayRef()))
      storage.tensors[result] = memory.allocate(result, slot);
    launch(op, "sort", [&] { emitSort(b, storage, op); });
  }

  void emit(SearchSortedOp op) {
    storage.tensors[op] = memory.allocate(op, op.getSlotsAttr()[0]);
    launch(op, "search", [&] { emitSearchSorted(b, storage, op); });
  }

  void emit(WhileOp loop) {
    emitLoop(b, storage, memory, loop, [&] { emitOps(*loop.getBody()); });
  }

  void emit(AppendOp op) {
    makeRoom(b, storage, memory, op);
    if (!findDirectAppend(op.getTail()))
      launch(op, "append", [&] { emitAppend(b, storage, op); });
  }

  void emit(BindDimOp op) {
    b.callRuntime("rf_bind_dim", {},
                  {memory.numberOf(tagOf(op)), b.index(slotOf(op.getLengths()))});
    memory.fetchDim(tagOf(op));
  }

  void emit(PauseOp op) {
    b.callRuntime("rf_pause", {}, {});
    for (auto [i, answer] : llvm::enumerate(op.getAnswers()))
      memory.fetchInput(signature.getInputs().size() + i, answer);
  }

  void emit(AssertOp op) {
    SmallVector<Value> arguments{memory.number(assertions++)};
    for (Value tensor : op->getOperands())
      arguments.push_back(memory.addressOf(storage.tensors.at(tensor).memory));
    arguments.resize(4, b.index(0));
    b.callRuntime("rf_check", {}, arguments);
  }

  func::FuncOp program, host;
  SymbolTable &symbols;
  ProgramSignature signature;
  CodeBuilder b;
  Storage storage;
  HostMemory memory;
  size_t assertions = 0;
  DenseMap<Value, size_t> inputIndices;
  KernelList kernelList;
  DenseMap<Value, size_t> constantNumbers;
  SmallVector<int64_t> constantBytes;
};

struct ConvertRFToLinalg final : impl::ConvertRFToLinalgBase<ConvertRFToLinalg> {
  using Base::Base;

  void runOnOperation() override {
    auto programs = llvm::filter_to_vector(getOperation().getOps<func::FuncOp>(), isProgram);
    for (func::FuncOp program : programs)
      if (failed(verifyPlanned(program, forGPU)))
        return signalPassFailure();
    for (auto symbol : getOperation().getOps<SymbolOpInterface>())
      if (!programs.empty() && symbol.getName().starts_with("rf_") &&
          symbol.getName() != runtime::kEntrySymbol) {
        symbol.emitError("names that start with 'rf_' are reserved for the runtime");
        return signalPassFailure();
      }
    SymbolTable symbols(getOperation());
    for (func::FuncOp program : programs)
      HostEmitter(program, symbols, forGPU).replaceProgram();
    if (forGPU && !programs.empty())
      getOperation()->setAttr(kForGPUAttr, UnitAttr::get(&getContext()));
  }
};
} // namespace
} // namespace rf
