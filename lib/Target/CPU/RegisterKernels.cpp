#include "RegisterKernels.h"

#include "rf/Conversion/CodeBuilder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/FormatVariadic.h"

namespace rf {
namespace {

using namespace mlir;
using Values = CodeBuilder::Values;

/// With 4 or 2 vectors each, six rows leave just enough of 32 or 16 registers for the operands.
/// Operands in halves take twice as many.
constexpr int64_t kTileRows = 6, kTileRowsWithHalves = 4;
/// So many rows of the right side stay in the second-level cache, together with the next ones.
constexpr int64_t kDepthBlock = 512;
/// Rows that are further apart than this compete for few sets of the cache, so fewer go at once.
constexpr int64_t kWidestPacked = 272, kStridedDepthBlock = 64;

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

  int64_t vectorsPerLine() const { return 512 / (lanes * type.getElementTypeBitWidth()); }
  int64_t linesOf(int64_t vectors) const {
    return llvm::divideCeilSigned(vectors, vectorsPerLine());
  }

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
    VectorType loaded = type.clone(getElementTypeOrSelf(memory));
    if (mask)
      return vector::MaskedLoadOp::create(b, loaded, memory, address, mask,
                                          arith::ConstantOp::create(b, b.getZeroAttr(loaded)));
    return vector::LoadOp::create(b, loaded, memory, address);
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

func::FuncOp defineFunction(SymbolTable &symbols, const Twine &name, TypeRange inputs,
                            function_ref<void(CodeBuilder &, ValueRange)> build) {
  MLIRContext *context = symbols.getOp()->getContext();
  CodeBuilder b(UnknownLoc::get(context), context);
  auto function = func::FuncOp::create(b, name.str(), b.getFunctionType(inputs, {}));
  function.setPrivate();
  symbols.insert(function);
  b.setInsertionPointToStart(function.addEntryBlock());
  build(b, function.getArguments());
  func::ReturnOp::create(b);
  return function;
}

/// Equal tiles next to and below each other.
struct TileGrid {
  static TileGrid from(ValueRange all) {
    return {Rows::at(all, 0), Rows::at(all, 1), Rows::at(all, 2),
            all[9],           all[10],          all[11],
            all[12],          all[13],          Rows::at(all.drop_front(14), 0),
            all[17],          all[18],          all[19],
            all[20]};
  }
  Values flatten() const {
    return {lhs.memory,     lhs.offset,  lhs.stride,   rhs.memory,   rhs.offset,   rhs.stride,
            sums.memory,    sums.offset, sums.stride,  rows,         columns,      depth,
            isFirst,        lhsStep,     ahead.memory, ahead.offset, ahead.stride, aheadPerLine,
            aheadPerColumn, aheadPerRow, aheadLimit};
  }

  Rows lhs, rhs, sums;
  Value rows, columns, depth;
  /// Whether the sums start from 0.
  Value isFirst;
  /// The distance between the columns of `lhs`.
  Value lhsStep;
  /// What to prefetch, with one row for each step of a tile.
  Rows ahead;
  /// The distances between the prefetches of one step, and from one tile to its neighbors.
  Value aheadPerLine, aheadPerColumn, aheadPerRow;
  /// The last offset at which a tile starts its prefetches.
  Value aheadLimit;
};

/// The code for one shape of tiles. As a function of its own it has all registers to itself.
class TileKernel : public VectorCode {
public:
  TileKernel(CodeBuilder &b, const Arithmetic &arithmetic, int64_t rows, int64_t vectors,
             bool hasSteps)
      : VectorCode(b, arithmetic.sums), arithmetic(arithmetic), rows(rows), vectors(vectors),
        hasSteps(hasSteps) {}

  /// With `isMasked` there is one column of tiles, whose last vector may be partial.
  void build(const TileGrid &grid, bool isMasked) {
    if (isMasked)
      mask = maskOf(b.sub(grid.columns, b.index((vectors - 1) * lanes)));
    Value zero = b.index(0), limit = lastPrefetchStart(grid);
    b.loop(zero, grid.rows, b.index(rows), grid.ahead.offset, [&](Value row, ValueRange start) {
      b.loop(zero, grid.columns, b.index(vectors * lanes), start,
             [&](Value column, ValueRange ahead) {
               TileGrid tile = grid;
               tile.lhs = grid.lhs.shifted(b, row, zero);
               tile.rhs = grid.rhs.shifted(b, zero, column);
               tile.sums = grid.sums.shifted(b, row, column);
               tile.ahead.offset = b.min(ahead[0], limit);
               emitTile(tile);
               return Values{b.add(ahead[0], grid.aheadPerColumn)};
             });
      return Values{b.add(start[0], grid.aheadPerRow)};
    });
  }

private:
  Value maskFor(int64_t vector) const { return vector + 1 == vectors ? mask : Value(); }

  /// Prefetches stay within their memory. Each one of a page that is not mapped would walk the page
  /// tables anew, which takes as long as twenty steps.
  Value lastPrefetchStart(const TileGrid &grid) {
    Value one = b.index(1), lines = b.index(linesOf(vectors) - 1);
    Value reach = b.add(b.mul(b.sub(grid.depth, one), grid.ahead.stride),
                        b.add(b.mul(lines, grid.aheadPerLine), one));
    Value room = b.sub(memref::DimOp::create(b, grid.ahead.memory, 0), reach);
    return b.min(grid.aheadLimit, b.max(room, b.index(0)));
  }

  void emitTile(const TileGrid &tile) {
    auto place = [&](int64_t i) {
      return tile.sums.address(b, b.index(i / vectors), b.index(i % vectors * lanes));
    };
    auto loadSums = [&] {
      return llvm::map_to_vector(llvm::seq(rows * vectors), [&](int64_t i) {
        return load(tile.sums.memory, place(i), maskFor(i % vectors));
      });
    };
    int64_t perLine = vectorsPerLine();
    for (int64_t i = 0; i < rows * vectors; i += perLine)
      memref::PrefetchOp::create(b, tile.sums.memory, place(i), /*isWrite=*/true,
                                 /*localityHint=*/3, /*isDataCache=*/true);
    Value goesOn = arith::XOrIOp::create(b, tile.isFirst, arith::ConstantIntOp::create(b, 1, 1));
    Values sums = b.choose(goesOn, loadSums, Values(rows * vectors, zero()));
    auto starts = llvm::map_to_vector(llvm::seq(rows), [&](int64_t row) {
      return tile.lhs.address(b, b.index(row), b.index(0));
    });
    sums = b.loop(b.index(0), tile.depth, b.index(1), sums, [&](Value at, ValueRange old) {
      for (int64_t line = 0; line * perLine < vectors; ++line)
        memref::PrefetchOp::create(
            b, tile.ahead.memory,
            tile.ahead.address(b, at, b.mul(tile.aheadPerLine, b.index(line))), /*isWrite=*/false,
            /*localityHint=*/2, /*isDataCache=*/true);
      auto right = llvm::map_to_vector(llvm::seq(vectors), [&](int64_t vector) {
        Value factor = load(tile.rhs.memory, tile.rhs.address(b, at, b.index(vector * lanes)),
                            maskFor(vector));
        return arithmetic.split(b, factor, /*isLeft=*/false);
      });
      Values next;
      Value column = hasSteps ? b.mul(at, tile.lhsStep) : at;
      // A transposed left side has a line per step. Narrow vectors leave no time to ask for it.
      if (hasSteps && perLine == 1 && vectors > 1)
        memref::PrefetchOp::create(b, tile.lhs.memory,
                                   b.add(b.add(starts.front(), column), b.index(2 * lanes)),
                                   /*isWrite=*/false, /*localityHint=*/2, /*isDataCache=*/true);
      for (Value start : starts) {
        Value left = vector::BroadcastOp::create(
            b, arithmetic.operands,
            memref::LoadOp::create(b, tile.lhs.memory, b.add(start, column)));
        Values pieces = arithmetic.split(b, left, /*isLeft=*/true);
        for (const Values &factor : right)
          next.push_back(arithmetic.multiplyAdd(b, pieces, factor, old[next.size()]));
      }
      return next;
    });
    for (int64_t i : llvm::seq(rows * vectors))
      store(sums[i], tile.sums.memory, place(i), maskFor(i % vectors));
  }

  const Arithmetic &arithmetic;
  int64_t rows, vectors;
  bool hasSteps;
  Value mask;
};

class Multiplier : public VectorCode {
public:
  Multiplier(CodeBuilder &b, const Arithmetic &arithmetic, SymbolTable &symbols, bool hasSteps)
      : VectorCode(b, arithmetic.sums), arithmetic(arithmetic), symbols(symbols),
        hasSteps(hasSteps), tileRows(arithmetic.splitsWords() ? kTileRowsWithHalves : kTileRows),
        vectors(lanes * type.getElementTypeBitWidth() >= 512 ? 4 : 2) {}

  void build(ValueRange arguments) {
    Value one = b.index(1), zero = b.index(0);
    Values all(arguments);
    all.append(2, zero);
    TileGrid whole = TileGrid::from(all);
    Value panel = b.index(vectors * lanes),
          tiles = b.max(b.ceilDiv(whole.rows, b.index(tileRows)), one);
    Value isStrided = b.isBelow(b.index(kWidestPacked), whole.rhs.stride);
    // One tile of rows waits for memory, which is faster with fewer streams.
    Value strided = b.select(b.isBelow(one, tiles), b.index(kStridedDepthBlock),
                             b.index(kStridedDepthBlock / 4));
    Value most = b.select(isStrided, strided, b.index(kDepthBlock));
    Value blocks = b.max(b.ceilDiv(whole.depth, most), one);
    Value size = b.ceilDiv(whole.depth, blocks);
    // Rows are shared evenly, since a tile of one or two would wait for its loads.
    Value least = b.div(whole.rows, tiles), taller = b.sub(whole.rows, b.mul(least, tiles));
    // All tiles together fetch the block of the right side that comes after theirs: each a piece of
    // its memory, or else a part of each of its rows.
    Value panels = b.max(b.ceilDiv(whole.columns, panel), one), part = b.ceilDiv(panel, tiles);
    Value step = b.ceilDiv(whole.rhs.stride, b.mul(tiles, panels));
    whole.ahead.stride = b.select(isStrided, whole.rhs.stride, step);
    whole.aheadPerColumn = b.select(isStrided, panel, b.mul(step, size));
    whole.aheadPerRow = b.select(isStrided, part, b.mul(whole.aheadPerColumn, panels));
    int64_t lines = linesOf(vectors);
    whole.aheadPerLine = b.div(b.select(isStrided, part, step), b.index(lines));
    whole.aheadLimit = b.index(std::numeric_limits<int64_t>::max());
    Value hasOwnStride = b.isBelow(zero, arguments[17]);
    TileGrid own = fetchInRows(TileGrid::from(all), arguments[17], arguments[18], size, lines);
    whole = TileGrid::from(
        llvm::map_to_vector(llvm::zip_equal(own.flatten(), whole.flatten()), [&](auto both) {
          return b.select(hasOwnStride, std::get<0>(both), std::get<1>(both));
        }));

    b.loop(zero, blocks, [&](Value block) {
      TileGrid grid = whole;
      Value begin = b.mul(block, size);
      grid.depth = b.min(size, b.sub(whole.depth, begin));
      grid.isFirst = arith::AndIOp::create(b, whole.isFirst, b.isBelow(block, one));
      grid.rhs = whole.rhs.shifted(b, begin, zero);
      Value isLast =
          arith::OrIOp::create(b, b.isBelow(b.sub(blocks, block), b.index(2)), hasOwnStride);
      Rows next{b.select(isLast, whole.ahead.memory, whole.rhs.memory),
                b.select(isLast, whole.ahead.offset, grid.rhs.address(b, grid.depth, zero)),
                whole.ahead.stride};
      b.loop(zero, b.index(2), [&](Value group) {
        Value isTaller = b.isBelow(group, one), height = b.sub(b.add(least, one), group);
        Value before = b.select(isTaller, zero, taller), row = b.mul(before, b.add(least, one));
        grid.rows = b.mul(b.select(isTaller, taller, b.sub(tiles, taller)), height);
        grid.lhs = whole.lhs.shifted(b, row, b.mul(begin, whole.lhsStep));
        grid.sums = whole.sums.shifted(b, row, zero);
        grid.ahead = next.shifted(b, zero, b.mul(before, whole.aheadPerRow));
        b.branch(b.isBelow(zero, grid.rows),
                 [&] { dispatch(height, tileRows, [&](int64_t rows) { emitTiles(grid, rows); }); });
      });
    });
  }

private:
  /// Of a matrix that lies in memory unlike the right side, each tile fetches `lines` whole rows in
  /// its `steps`.
  TileGrid fetchInRows(TileGrid grid, Value height, Value width, Value steps, int64_t lines) {
    Value zero = b.index(0);
    grid.aheadLimit = grid.ahead.address(b, b.max(b.sub(height, b.index(lines)), zero), zero);
    grid.aheadPerLine = grid.ahead.stride;
    grid.aheadPerColumn = b.mul(grid.aheadPerLine, b.index(lines));
    grid.aheadPerRow =
        b.mul(grid.aheadPerColumn, b.ceilDiv(grid.columns, b.index(vectors * lanes)));
    grid.ahead.stride = b.ceilDiv(width, b.max(steps, b.index(1)));
    return grid;
  }

  void emitTiles(TileGrid grid, int64_t rows) {
    Value zero = b.index(0),
          rest = b.lowBits(grid.columns, b.index(llvm::Log2_64(vectors * lanes)));
    Value full = grid.columns = b.sub(grid.columns, rest);
    b.branch(b.isBelow(zero, full), [&] { call(grid, rows, vectors, /*isMasked=*/false); });
    grid.rhs = grid.rhs.shifted(b, zero, full);
    grid.sums = grid.sums.shifted(b, zero, full);
    grid.ahead = grid.ahead.shifted(
        b, zero, b.mul(b.div(full, b.index(vectors * lanes)), grid.aheadPerColumn));
    grid.columns = rest;
    b.branch(b.isBelow(zero, rest), [&] {
      dispatch(b.ceilDiv(rest, b.index(lanes)), vectors,
               [&](int64_t count) { call(grid, rows, count, /*isMasked=*/true); });
    });
  }

  void call(const TileGrid &grid, int64_t rows, int64_t count, bool isMasked) {
    Values arguments = grid.flatten();
    std::string name = llvm::formatv("rf_tile_{0}_{1}x{2}{3}", arithmetic.getName(), rows,
                                     count * lanes, isMasked ? "_masked" : "");
    auto build = [&](CodeBuilder &inner, ValueRange all) {
      TileKernel(inner, arithmetic, rows, count, hasSteps).build(TileGrid::from(all), isMasked);
    };
    func::CallOp::create(b, defineFunction(symbols, name, ValueRange(arguments).getTypes(), build),
                         arguments);
  }

  const Arithmetic &arithmetic;
  SymbolTable &symbols;
  bool hasSteps;
  int64_t tileRows, vectors;
};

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

} // namespace

func::FuncOp defineMultiply(SymbolTable &symbols, const Arithmetic &arithmetic, TypeRange inputs,
                            bool hasSteps) {
  return defineFunction(symbols, "rf_multiply_" + arithmetic.getName(), inputs,
                        [&](CodeBuilder &b, ValueRange arguments) {
                          Multiplier(b, arithmetic, symbols, hasSteps).build(arguments);
                        });
}

func::FuncOp defineTranspose(SymbolTable &symbols, VectorType type, TypeRange inputs) {
  return defineFunction(
      symbols, "rf_transpose_f" + Twine(type.getElementTypeBitWidth()), inputs,
      [&](CodeBuilder &b, ValueRange arguments) { Transposer(b, type).build(arguments); });
}

} // namespace rf
