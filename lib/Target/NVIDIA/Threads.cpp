#include "Threads.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {
using Values = CodeBuilder::Values;

constexpr int64_t kWarpBits = 5;

Value sharedMemory(CodeBuilder &b) {
  auto space = gpu::AddressSpaceAttr::get(b.getContext(), gpu::AddressSpace::Workgroup);
  return gpu::DynamicSharedMemoryOp::create(
      b,
      MemRefType::get({ShapedType::kDynamic}, b.getI8Type(), MemRefLayoutAttrInterface(), space));
}

Threads::Threads(CodeBuilder &b, Value teamSize, Value counters)
    : index(gpu::ThreadIdOp::create(b, gpu::Dimension::x)),
      count(gpu::BlockDimOp::create(b, gpu::Dimension::x)), teamSize(teamSize), b(b),
      counters(counters) {
  Value block = gpu::BlockIdOp::create(b, gpu::Dimension::x);
  team = b.div(block, teamSize);
  rank = b.sub(block, b.mul(team, teamSize));
}

void Threads::waitForBlock() { gpu::BarrierOp::create(b); }

// One thread per block counts it in and waits. The counter is never reset: each barrier takes it to
// the next multiple of the team's size. The fences pass the block's writes on to the others.
void Threads::waitForTeam() {
  waitForBlock();
  b.branch(b.isBelow(b.index(1), teamSize), [&] {
    b.branch(b.isBelow(index, b.index(1)), [&] {
      Type word = b.getI32Type();
      Value address =
          arith::IndexCastOp::create(b, b.getI64Type(), b.add(counters, b.mul(team, b.index(4))));
      Value counter =
          LLVM::IntToPtrOp::create(b, LLVM::LLVMPointerType::get(b.getContext()), address);
      auto toIndex = [&](Value value) {
        return arith::IndexCastUIOp::create(b, b.getIndexType(), value);
      };
      NVVM::MembarOp::create(b, NVVM::MemScopeKind::GPU);
      Value before = LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add, counter,
                                               arith::ConstantIntOp::create(b, word, 1),
                                               LLVM::AtomicOrdering::monotonic, "device");
      Value goal = b.mul(b.add(b.div(toIndex(before), teamSize), b.index(1)), teamSize);
      scf::WhileOp::create(
          b, TypeRange(), ValueRange(),
          [&](OpBuilder &, Location, ValueRange) {
            Value now = LLVM::LoadOp::create(b, word, counter, 4, /*isVolatile=*/true);
            scf::ConditionOp::create(b, b.isBelow(toIndex(now), goal), ValueRange());
          },
          [&](OpBuilder &, Location, ValueRange) {
            constexpr int64_t kNanoseconds = 32;
            NVVM::NanosleepOp::create(b, arith::ConstantIntOp::create(b, word, kNanoseconds));
            scf::YieldOp::create(b);
          });
      NVVM::MembarOp::create(b, NVVM::MemScopeKind::GPU);
    });
    waitForBlock();
  });
}

Value Threads::shuffle(Value vector, Value laneMask) {
  auto type = cast<VectorType>(vector.getType());
  Type word = b.getI32Type();
  auto words = VectorType::get({type.getNumElements() * type.getElementTypeBitWidth() / 32}, word);
  Value bits = vector::BitCastOp::create(b, words, vector);
  Value offset = arith::IndexCastOp::create(b, word, laneMask);
  Value warp = arith::ConstantIntOp::create(b, word, 1 << kWarpBits);
  auto received = llvm::map_to_vector(llvm::seq(words.getNumElements()), [&](int64_t i) -> Value {
    Value sent = vector::ExtractOp::create(b, bits, i);
    return gpu::ShuffleOp::create(b, sent, offset, warp, gpu::ShuffleMode::XOR).getShuffleResult();
  });
  return vector::BitCastOp::create(b, type, vector::FromElementsOp::create(b, words, received));
}

Value Threads::reduce(vector::CombiningKind kind, Value vector, Value low, Value high) {
  Value one = b.index(1), warpBits = b.index(kWarpBits);
  vector = b.loop(low, b.min(high, warpBits), one, vector, [&](Value bit, ValueRange own) {
              return Values{combine(b, kind, own[0], shuffle(own[0], b.shiftUp(one, bit)))};
            }).front();

  low = b.max(low, warpBits);
  auto acrossWarps = [&] {
    auto type = cast<VectorType>(vector.getType());
    Value shared = sharedMemory(b), width = b.index(type.getNumElements());
    auto elements = cast<MemRefType>(shared.getType()).clone(type.getElementType());
    Value exchange = memref::ViewOp::create(b, elements, shared, b.index(0), b.mul(count, width));
    llvm::Align alignment(
        std::min<int64_t>(type.getNumElements() * type.getElementTypeBitWidth() / 8, 16));
    vector::StoreOp::create(b, vector, exchange, b.mul(index, width), false, alignment);
    waitForBlock();
    Value bits = b.sub(high, low),
          isFirst = b.isBelow(b.lowBits(b.shiftDown(index, low), bits), one);
    Values total = b.loop(one, b.select(isFirst, b.shiftUp(one, bits), one), one, vector,
                          [&](Value warp, ValueRange own) {
                            Value place = b.mul(b.add(index, b.shiftUp(warp, low)), width);
                            Value other =
                                vector::LoadOp::create(b, type, exchange, place, false, alignment);
                            return Values{combine(b, kind, own[0], other)};
                          });
    waitForBlock();
    return total;
  };
  return b.choose(b.isBelow(low, high), acrossWarps, vector).front();
}

} // namespace rf
