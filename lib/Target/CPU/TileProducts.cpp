//===- TileProducts.cpp - Register kernels for products and transposes ----===//
#include "rf/Conversion/CodeBuilder.h"
#include "rf/Target/CPU/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {
#define GEN_PASS_DEF_CPUTILEPRODUCTS
#include "rf/CPUPasses.h.inc"

namespace {

using namespace mlir;
using Values = CodeBuilder::Values;

/// With 4 or 2 vectors each, six rows leave just enough of 32 or 16 registers for the operands.
constexpr int64_t kTileRows = 6;
/// So many rows of the right side stay in the second-level cache, together with the next ones.
constexpr int64_t kDepthBlock = 512;

/// Rows of consecutive elements in a flat memref, as three arguments of a function.
struct Rows {
  Value memory, offset, stride;

  static Rows at(ValueRange arguments, size_t index) {
    return {arguments[3 * index], arguments[(3 * index) + 1], arguments[(3 * index) + 2]};
  }
  Value address(CodeBuilder &b, Value row, Value column) const {
    return b.add(offset, b.add(b.mul(row, stride), column));
  }
  Rows shifted(CodeBuilder &b, Value row, Value column) const {
    return {memory, address(b, row, column), stride};
  }
};

class VectorCode {
public:
  VectorCode(CodeBuilder &b, VectorType type) : b(b), type(type), lanes(type.getNumElements()) {}

protected:
  Value zero() { return arith::ConstantOp::create(b, b.getZeroAttr(type)); }

  /// The first `count` lanes.
  Value maskOf(Value count) {
    auto words = VectorType::get({lanes}, b.getI32Type());
    auto ramp = llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes)));
    Value limit = arith::IndexCastOp::create(b, b.getI32Type(), count);
    return arith::CmpIOp::create(
        b, arith::CmpIPredicate::slt,
        arith::ConstantOp::create(b, DenseElementsAttr::get(words, ArrayRef(ramp))),
        vector::BroadcastOp::create(b, words, limit));
  }

  Value load(Value memory, Value address, Value mask) {
    if (mask)
      return vector::MaskedLoadOp::create(b, type, memory, address, mask, zero());
    return vector::LoadOp::create(b, type, memory, address);
  }

  void store(Value value, Value memory, Value address, Value mask) {
    if (mask)
      vector::MaskedStoreOp::create(b, memory, address, mask, value);
    else
      vector::StoreOp::create(b, value, memory, address);
  }

  /// Runs `body` for the one of 1 to `most` that `count` is.
  void dispatch(Value count, int64_t most, function_ref<void(int64_t)> body) {
    if (most == 1)
      return body(1);
    b.branch(
        b.isBelow(count, b.index(most)), [&] { dispatch(count, most - 1, body); },
        [&] { body(most); });
  }

  CodeBuilder &b;
  VectorType type;
  int64_t lanes;
};

/// Takes the left side, the right side, the sums, their rows and columns, the depth, and whether
/// the sums start from 0.
class Multiplier : public VectorCode {
public:
  using VectorCode::VectorCode;

  void build(ValueRange arguments) {
    Rows lhs = Rows::at(arguments, 0), rhs = Rows::at(arguments, 1), sums = Rows::at(arguments, 2);
    Value rows = arguments[9], columns = arguments[10], depth = arguments[11], one = b.index(1);
    int64_t vectors = lanes * type.getElementTypeBitWidth() >= 512 ? 4 : 2;
    Value panel = b.index(vectors * lanes), tiles = b.ceilDiv(rows, b.index(kTileRows));
    Value blocks = b.max(b.ceilDiv(depth, b.index(kDepthBlock)), one),
          size = b.ceilDiv(depth, blocks);
    // Rows are shared evenly, since a tile of one or two would wait for its loads.
    Value least = b.div(rows, b.max(tiles, one)), taller = b.sub(rows, b.mul(least, tiles));
    // Weights lie in the order of their use. All tiles together fetch the block after theirs.
    Value calls = b.max(b.mul(tiles, b.ceilDiv(columns, panel)), one);
    aheadStep = b.min(b.ceilDiv(rhs.stride, calls), b.index(512 / type.getElementTypeBitWidth()));

    b.loop(b.index(0), blocks, [&](Value block) {
      Value begin = b.mul(block, size), count = b.min(size, b.sub(depth, begin));
      Value isFirst = arith::AndIOp::create(b, arguments[12], b.isBelow(block, one));
      Value next = rhs.address(b, b.add(begin, count), b.index(0));
      b.loop(b.index(0), tiles, one, next, [&](Value tile, ValueRange start) {
        Value row = b.add(b.mul(tile, least), b.min(tile, taller));
        Value height = b.add(least, b.select(b.isBelow(tile, taller), one, b.index(0)));
        return b.loop(b.index(0), columns, panel, start, [&](Value column, ValueRange ahead) {
          Tile at{lhs.shifted(b, row, begin),
                  rhs.shifted(b, begin, column),
                  sums.shifted(b, row, column),
                  count,
                  isFirst,
                  ahead[0]};
          emitPanel(at, height, b.sub(columns, column), vectors);
          return Values{b.add(ahead[0], b.mul(count, aheadStep))};
        });
      });
    });
  }

private:
  struct Tile {
    Rows lhs, rhs, sums;
    Value depth, isFirst, ahead;
  };

  void emitPanel(const Tile &tile, Value height, Value width, int64_t vectors) {
    auto emit = [&](int64_t count, Value mask) {
      dispatch(height, kTileRows, [&](int64_t rows) { emitTile(tile, rows, count, mask); });
    };
    b.branch(
        b.isBelow(width, b.index(vectors * lanes)),
        [&] {
          dispatch(b.ceilDiv(width, b.index(lanes)), vectors, [&](int64_t count) {
            emit(count, maskOf(b.sub(width, b.index((count - 1) * lanes))));
          });
        },
        [&] { emit(vectors, {}); });
  }

  /// `mask`, if set, is that of the last vector.
  void emitTile(const Tile &tile, int64_t rows, int64_t vectors, Value mask) {
    auto maskFor = [&](int64_t vector) { return vector + 1 == vectors ? mask : Value(); };
    auto place = [&](int64_t i) {
      return tile.sums.address(b, b.index(i / vectors), b.index(i % vectors * lanes));
    };
    auto loadSums = [&] {
      return llvm::map_to_vector(llvm::seq(rows * vectors), [&](int64_t i) {
        return load(tile.sums.memory, place(i), maskFor(i % vectors));
      });
    };
    Value goesOn = arith::XOrIOp::create(b, tile.isFirst, arith::ConstantIntOp::create(b, 1, 1));
    Values sums = b.choose(goesOn, loadSums, Values(rows * vectors, zero()));
    b.branch(tile.isFirst, [&] {
      for (int64_t i : llvm::seq(rows * vectors))
        memref::PrefetchOp::create(b, tile.sums.memory, place(i), /*isWrite=*/true,
                                   /*localityHint=*/3, /*isDataCache=*/true);
    });
    auto starts = llvm::map_to_vector(llvm::seq(rows), [&](int64_t row) {
      return tile.lhs.address(b, b.index(row), b.index(0));
    });
    sums = b.loop(b.index(0), tile.depth, b.index(1), sums, [&](Value at, ValueRange old) {
      memref::PrefetchOp::create(b, tile.rhs.memory, b.add(tile.ahead, b.mul(at, aheadStep)),
                                 /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
      auto right = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
        return load(tile.rhs.memory, tile.rhs.address(b, at, b.index(vector * lanes)),
                    maskFor(vector));
      });
      Values next;
      for (Value start : starts) {
        Value left = vector::BroadcastOp::create(
            b, type, memref::LoadOp::create(b, tile.lhs.memory, b.add(start, at)));
        for (Value factor : right)
          next.push_back(vector::FMAOp::create(b, left, factor, old[next.size()]));
      }
      return next;
    });
    for (int64_t i : llvm::seq(rows * vectors))
      store(sums[i], tile.sums.memory, place(i), maskFor(i % vectors));
  }

  Value aheadStep;
};

/// Takes the source, the target, and the rows and columns of the source.
class Transposer : public VectorCode {
public:
  using VectorCode::VectorCode;

  void build(ValueRange arguments) {
    Rows source = Rows::at(arguments, 0), target = Rows::at(arguments, 1);
    Value side = b.index(lanes), zero = b.index(0);
    b.loop(zero, arguments[6], side, {}, [&](Value row, ValueRange) {
      return b.loop(zero, arguments[7], side, {}, [&](Value column, ValueRange) {
        Value height = b.sub(arguments[6], row), width = b.sub(arguments[7], column);
        Rows from = source.shifted(b, row, column);
        // NOLINTNEXTLINE(readability-suspicious-call-argument): that is the transposition.
        Rows to = target.shifted(b, column, row);
        b.branch(
            b.isBelow(b.min(height, width), side), [&] { emitBlock(from, to, height, width); },
            [&] { emitBlock(from, to, {}, {}); });
        return Values();
      });
    });
  }

private:
  /// Without a height and a width, the block is whole.
  void emitBlock(Rows from, Rows to, Value height, Value width) {
    auto maskFor = [&](int64_t row, Value rows, Value columns) {
      return rows ? maskOf(b.select(b.isBelow(b.index(row), rows), columns, b.index(0))) : Value();
    };
    Values block = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t row) {
      return load(from.memory, from.address(b, b.index(row), b.index(0)),
                  maskFor(row, height, width));
    });
    // Each round swaps one bit of the row's number with the same bit of the column's.
    for (int64_t bit = 1; bit < lanes; bit *= 2)
      block = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t row) -> Value {
        auto picks = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t column) {
          return ((column & bit) != 0 ? lanes : 0) + ((column & ~bit) | (row & bit));
        });
        return vector::ShuffleOp::create(b, block[row & ~bit], block[row | bit], picks);
      });
    for (int64_t row : llvm::seq(lanes))
      store(block[row], to.memory, to.address(b, b.index(row), b.index(0)),
            maskFor(row, width, height));
  }
};

/// The operand as a row-major view of flat memory, or null.
memref::ReinterpretCastOp asRows(Value operand, Type element) {
  auto view = operand.getDefiningOp<memref::ReinterpretCastOp>();
  auto source = view ? dyn_cast<MemRefType>(view.getSource().getType()) : MemRefType();
  bool isRows = source && source.getRank() == 1 && source.getLayout().isIdentity() &&
                !source.getMemorySpace() && source.getElementType() == element &&
                view.getType().getRank() == 2 && isOneInteger(view.getMixedStrides().back());
  return isRows ? view : memref::ReinterpretCastOp();
}

struct CPUTileProducts final : impl::CPUTileProductsBase<CPUTileProducts> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::isPowerOf2_32(vectorBits) || vectorBits < 128 || vectorBits > 512) {
      getOperation().emitError("vector-bits must be 128, 256 or 512");
      return signalPassFailure();
    }
    SymbolTable symbols(getOperation());
    SmallVector<linalg::LinalgOp> ops;
    getOperation().walk([&](linalg::LinalgOp op) {
      auto matmul = dyn_cast<linalg::MatmulOp>(*op);
      auto transpose = dyn_cast<linalg::TransposeOp>(*op);
      Type element = getElementTypeOrSelf(op->getOperand(0));
      if (((matmul && !matmul.hasUserDefinedMaps()) ||
           (transpose && transpose.getPermutation() == ArrayRef<int64_t>{1, 0})) &&
          (element.isF32() || element.isF64()) &&
          llvm::all_of(op->getOperands(), [&](Value view) { return asRows(view, element); }))
        ops.push_back(op);
    });
    DenseMap<std::pair<OperationName, Type>, func::FuncOp> functions;
    for (linalg::LinalgOp op : ops) {
      CodeBuilder b(op.getLoc(), op);
      Type element = getElementTypeOrSelf(op->getOperand(0));
      SmallVector<Value> arguments = takeArguments(b, op, element);
      func::FuncOp &function = functions[{op->getName(), element}];
      if (!function)
        symbols.insert(function = define(op, element, ValueRange(arguments).getTypes()));
      func::CallOp::create(b, function, arguments);
      op.erase();
    }
  }

  static SmallVector<Value> takeArguments(CodeBuilder &b, Operation *op, Type element) {
    auto valueOf = [&](OpFoldResult number) {
      return getValueOrCreateConstantIndexOp(b, b.getLoc(), number);
    };
    SmallVector<Value> arguments;
    for (Value operand : op->getOperands()) {
      memref::ReinterpretCastOp view = asRows(operand, element);
      arguments.append(
          {b.createOrFold<memref::CastOp>(MemRefType::get({ShapedType::kDynamic}, element),
                                          view.getSource()),
           valueOf(view.getMixedOffsets().front()), valueOf(view.getMixedStrides().front())});
    }
    Value target = op->getOperands().back();
    SmallVector<OpFoldResult> first = asRows(op->getOperand(0), element).getMixedSizes();
    arguments.push_back(valueOf(first.front()));
    if (isa<linalg::MatmulOp>(op))
      arguments.push_back(valueOf(asRows(target, element).getMixedSizes().back()));
    arguments.push_back(valueOf(first.back()));
    if (isa<linalg::MatmulOp>(op))
      arguments.push_back(arith::ConstantIntOp::create(b, takeClearing(op, target) ? 1 : 0, 1));
    return arguments;
  }

  /// Erases the op that fills `target` with 0 right before `op`, if there is one.
  static bool takeClearing(Operation *op, Value target) {
    do
      op = op->getPrevNode();
    while (op && isMemoryEffectFree(op));
    auto fill = dyn_cast_or_null<linalg::FillOp>(op);
    if (!fill || fill.output() != target || !matchPattern(fill.value(), m_PosZeroFloat()))
      return false;
    fill.erase();
    return true;
  }

  func::FuncOp define(Operation *op, Type element, TypeRange inputs) {
    CodeBuilder b(UnknownLoc::get(&getContext()), &getContext());
    bool isProduct = isa<linalg::MatmulOp>(op);
    unsigned bits = element.getIntOrFloatBitWidth();
    auto function = func::FuncOp::create(
        b, (Twine(isProduct ? "rf_multiply_f" : "rf_transpose_f") + Twine(bits)).str(),
        b.getFunctionType(inputs, {}));
    function.setPrivate();
    b.setInsertionPointToStart(function.addEntryBlock());
    auto type = VectorType::get({vectorBits / bits}, element);
    if (isProduct)
      Multiplier(b, type).build(function.getArguments());
    else
      Transposer(b, type).build(function.getArguments());
    func::ReturnOp::create(b);
    return function;
  }
};

} // namespace
} // namespace rf
