//===- AttentionEmitter.cpp - Attention with an online softmax ------------===//
//
// A task has a block of queries and goes through the keys block by block. For a few queries at a
// time it computes the scores, raises each query's running maximum, scales down what it has summed
// under the old one, and adds the weighted values. The blocks follow from a sequence's own lengths,
// so its result does not depend on its batch.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "GenericBuilder.h"
#include "Scalars.h"
#include "Schedule.h"
#include "Tiles.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/Conversion/Passes.h"
#include "rf/IR/Precision.h"

namespace rf {
namespace {

using Values = CodeBuilder::Values;

struct BlockSizes {
  /// The queries of a task, those whose scores it holds at once, and the keys of a block.
  int64_t queries, group, keys;
};
constexpr BlockSizes kOnCPU{144, 24, 256}, kCausalOnCPU{144, 12, 256};
/// A GPU takes the first whose tiles fit into so many KiB. With 72, two blocks share a
/// multiprocessor of an A100. All queries of a task form one group.
constexpr std::array<std::pair<BlockSizes, int64_t>, 6> kOnGPU{{{{64, 64, 64}, 72},
                                                                {{32, 32, 64}, 72},
                                                                {{32, 32, 32}, 72},
                                                                {{16, 16, 32}, 90},
                                                                {{16, 16, 16}, 90},
                                                                {{8, 8, 16}, 90}}};

class AttentionEmitter {
public:
  AttentionEmitter(CodeBuilder &b, Storage &storage, KernelOp kernel, AttentionOp op,
                   const AttentionLayout &layout)
      : b(b), storage(storage), kernel(kernel), op(op), layout(layout), query(layout.query),
        key(layout.key), space(uniteDims(op.getOperands())), element(elementTypeOf(op)),
        tiles(b, storage, element),
        isCausal(isBoundedByLengths(key, space) && llvm::is_contained(key.getPer(), query)),
        sizes(isCausal ? kCausalOnCPU : kOnCPU) {
    for (const ScoreProduct &product : layout.findProducts(op))
      products.emplace_back(product);
    auto fits = [&](auto choice) { return countBytes(choice.first) <= choice.second * 1024; };
    if (storage.isOnGPU)
      sizes = std::find_if(kOnGPU.begin(), kOnGPU.end() - 1, fits)->first;
  }

  void emit() {
    Value most = b.index(sizes.queries), extent = storage.extent(b, query);
    SmallVector<Value> counts = storage.extents(b, layout.grid);
    counts.push_back(b.ceilDiv(extent, most));
    Value work = b.count(
        {b.min(extent, most), storage.extent(b, key), b.index(staticVolume(layout.columns))});
    b.parallel(counts, work, [&](ValueRange task) {
      allocate();
      Dims all = space;
      for (const Product &product : products)
        all = unite(all, product.depth);
      Box box = storage.wholeBox(b, all);
      for (auto [dim, position] : llvm::zip(layout.grid, task))
        box[dim] = {position, {}};
      storage.splitAtLengths(b, box, intersect(raggedIn(space), layout.grid), [&](Box valid) {
        Value length = storage.bound(b, query, space, cornerOf(valid));
        Value size = evenShare(length, sizes.queries), begin = b.mul(task.back(), size);
        valid[query] = {begin, b.min(size, b.sub(length, begin))};
        b.branch(b.isBelow(begin, length), [&] { emitTask(valid); });
      });
      tiles.release();
    });
    for (const Product &product : products)
      storage.tensors.erase(product.op->getResult(0));
  }

private:
  struct Product : ScoreProduct {
    explicit Product(const ScoreProduct &found)
        : ScoreProduct(found), depth(toDims(op.getOver())) {}

    Dims depth;
    Staged rows, columns;
    Matrix sums;
    /// For a shifted product: memory for its index, and that index at the task's first query and
    /// key 0.
    Value cell, origin;
    /// The first of the columns in `columns`.
    Value firstColumn;
  };

  /// The size of the fewest equal parts of `count` that are no larger than `most`.
  Value evenShare(Value count, int64_t most) {
    return b.ceilDiv(count, b.max(b.ceilDiv(count, b.index(most)), b.index(1)));
  }

  /// No less than what allocate takes on a GPU.
  int64_t countBytes(BlockSizes block) const {
    constexpr int64_t kPadding = 7;
    int64_t features = staticVolume(layout.columns) + kPadding, operand = block.keys * features;
    int64_t perRow = features + block.keys + kPadding + std::ssize(perQuery);
    if (hasNarrowOperands(op))
      perRow += (block.keys / 2) + kPadding;
    for (const Product &product : products) {
      int64_t depth = staticVolume(product.depth) + kPadding;
      int64_t width = block.keys + (std::abs(product.queryStep) * block.queries) + kPadding;
      perRow += depth + width;
      operand = std::max(operand, depth * width);
    }
    return ((block.queries * perRow) + operand) * element.getIntOrFloatBitWidth() / 8;
  }

  void allocate() {
    int64_t features = staticVolume(layout.columns);
    for (Product &product : products) {
      int64_t depth = staticVolume(product.depth), slope = std::abs(product.queryStep);
      int64_t width = sizes.keys + (slope * sizes.queries);
      Type type = elementTypeOf(product.rowSide);
      product.rows = tiles.allocateLeft(type, sizes.queries, depth);
      product.columns = tiles.allocateRight(type, depth, width,
                                            Tiles::runsAlong(product.columnSide, product.depth));
      product.sums = tiles.allocate(sizes.group, sizes.keys + (slope * sizes.group));
      if (product.shift)
        product.cell = memref::AllocaOp::create(b, MemRefType::get({1}, b.getI64Type()));
    }
    values = tiles.allocateRight(elementTypeOf(op.getValues()), sizes.keys, features);
    if (storage.isOnGPU) {
      SmallVector<Matrix *> operands{&values.filled};
      for (Product &product : products)
        operands.push_back(&product.columns.filled);
      tiles.overlay(operands);
    }
    scoreTile = tiles.allocate(sizes.group, sizes.keys);
    weights = hasNarrowOperands(op)
                  ? tiles.allocateLeft(elementTypeOf(op.getValues()), sizes.group, sizes.keys)
                  : Staged{scoreTile, {}, /*isLeft=*/true};
    totals = tiles.allocate(sizes.queries, features);
    for (Matrix &numbers : perQuery)
      numbers = tiles.allocate(sizes.queries, 1);
  }

  Value number(CodeBuilder &builder, double value) const {
    return arith::ConstantOp::create(builder, builder.getFloatAttr(element, value));
  }

  static Value exponential(CodeBuilder &builder, Value x, Value shift) {
    auto result = math::ExpOp::create(builder, arith::SubFOp::create(builder, x, shift));
    result->setAttr(kNonpositiveAttr, builder.getUnitAttr());
    return result;
  }

  /// The fewest and the most keys that a query of `box` has.
  std::pair<Value, Value> countKeys(Box box) {
    if (!isCausal) {
      Value length = storage.bound(b, key, space, cornerOf(box));
      return {length, length};
    }
    Span queries = box.at(query);
    Values range = b.loop(queries.begin, b.add(queries.begin, queries.size), b.index(1),
                          {b.index(kMaxLength), b.index(0)}, [&](Value at, ValueRange seen) {
                            box[query].begin = at;
                            Value length = storage.bound(b, key, space, cornerOf(box));
                            return Values{b.min(seen[0], length), b.max(seen[1], length)};
                          });
    return {range[0], range[1]};
  }

  void findOrigin(Product &product, const Box &box) {
    Value indices = product.shift.getIndices().front();
    Buffer cell = Buffer::dense(b, product.cell, b.getI64Type(), {}, {});
    GenericBuilder generic(b, storage, box, {});
    CodeBuilder &body = generic.builder();
    generic.store(cell,
                  arith::IndexCastOp::create(body, b.getI64Type(), generic.evaluateIndex(indices)));
    generic.finish();
    // Far outside the product is as good as any other place outside, and cannot overflow.
    Value origin = toIndex(b, cell.load(b, cornerOf(box)), cell.element),
          far = b.index(8 * kMaxLength);
    product.origin = b.min(b.max(origin, b.sub(b.index(0), far)), far);
  }

  /// `box` with the columns of a product that its queries and keys read.
  Box withColumns(const Product &product, Box box) {
    if (!product.shift)
      return box;
    Span queries = box.at(query), keys = box.at(key);
    Value step = b.index(product.queryStep), zero = b.index(0);
    Value corner =
        b.add(b.add(product.origin, keys.begin), b.mul(step, b.sub(queries.begin, firstQuery)));
    Value slant = b.mul(step, b.sub(queries.size, b.index(1)));
    Value bound = storage.bound(b, product.column, dimsOf(product.op->getResult(0)), cornerOf(box));
    auto clamp = [&](Value position) { return b.min(b.max(position, zero), bound); };
    Value begin = clamp(b.add(corner, b.min(slant, zero)));
    Value end = clamp(b.add(b.add(corner, keys.size), b.max(slant, zero)));
    box[product.column] = {begin, b.sub(end, begin)};
    return box;
  }

  void emitTask(Box box) {
    firstQuery = box.at(query).begin;
    highest = tiles.place(perQuery[0], query, {}, box);
    previous = tiles.place(perQuery[1], query, {}, box);
    shift = tiles.place(perQuery[2], query, {}, box);
    scale = tiles.place(perQuery[3], query, {}, box);
    sum = tiles.place(perQuery[4], query, {}, box);
    total = tiles.place(totals, query, layout.columns, box);
    highest.fill(b, box, number(b, -kInfinity));
    previous.fill(b, box, number(b, -kInfinity));
    sum.fill(b, box, number(b, 0));
    tiles.clear(totals, box.at(query).size, tiles.count(layout.columns, box));
    for (Product &product : products) {
      fetch(product.rows, product.rowSide, query, product.depth, box);
      if (product.shift)
        findOrigin(product, box);
    }
    Value length = countKeys(box).second;
    Value step = b.roundUp(b.max(evenShare(length, sizes.keys), b.index(1)), kLanes);
    b.loop(b.index(0), length, step, {}, [&](Value at, ValueRange) {
      Box block = box;
      block[key] = {at, b.min(step, b.sub(length, at))};
      emitBlock(block);
      return Values();
    });
    emitEpilogue(box);
  }

  void fetch(const Staged &staged, Value tensor, DimsRef rows, DimsRef columns, const Box &box) {
    tiles.fill(staged.filled, tensor, rows, columns, box);
    tiles.finish(staged, tiles.count(rows, box), tiles.count(columns, box));
  }

  void fetchColumns(Product &product, const Box &box) {
    Box band = withColumns(product, box);
    product.firstColumn = band.at(product.column).begin;
    fetch(product.columns, product.columnSide, product.depth, product.column, band);
  }

  void fetchValues(const Box &box) { fetch(values, op.getValues(), key, layout.columns, box); }

  /// On a GPU, each operand is fetched only when it is needed, into the memory of the last one.
  void emitBlock(const Box &block) {
    if (!storage.isOnGPU) {
      for (Product &product : products)
        fetchColumns(product, block);
      fetchValues(block);
    }
    Span queries = block.at(query), keys = block.at(key);
    Value step = b.index(sizes.group);
    b.loop(b.index(0), queries.size, step, {}, [&](Value row, ValueRange) {
      Box group = block;
      group[query] = {b.add(queries.begin, row), b.min(step, b.sub(queries.size, row))};
      auto within = [&](Value length) {
        return b.min(b.max(b.sub(length, keys.begin), b.index(0)), keys.size);
      };
      auto [fewest, most] = countKeys(group);
      group[key].size = within(most);
      b.branch(b.isBelow(b.index(0), group.at(key).size), [&, fewest = fewest] {
        emitScores(group, row);
        emitWeights(group);
        if (storage.isOnGPU)
          fetchValues(group);
        addValues(group, row, within(fewest));
      });
      return Values();
    });
  }

  Dims causalDims() const { return isCausal ? Dims{key} : Dims(); }

  void emitScores(const Box &box, Value row) {
    for (Product &product : products) {
      if (storage.isOnGPU)
        fetchColumns(product, box);
      Box band = withColumns(product, box);
      Span columns = band.at(product.column);
      tiles.multiply(tiles.shift(tiles.operand(product.rows), row, b.index(0)),
                     tiles.shift(tiles.operand(product.columns), b.index(0),
                                 b.sub(columns.begin, product.firstColumn)),
                     product.sums, box.at(query).size, columns.size,
                     tiles.count(product.depth, box),
                     /*isFirst=*/b.boolean(true));
      storage.tensors[product.op->getResult(0)] =
          tiles.place(product.sums, query, product.column, band);
    }
    Buffer scores = tiles.place(scoreTile, query, key, box);
    GenericBuilder generic(b, storage, box, {query, key});
    generic.skipPadding(causalDims());
    Value score = generic.evaluate(op.getScores());
    generic.store(scores, score);
    generic.accumulate(highest, ReduceMode::MaxNum, score);
    generic.finish();
  }

  /// While a query has seen only -inf, its weights are taken relative to 0, which makes them 0.
  void raiseMaximum(const Box &box) {
    GenericBuilder generic(b, storage, box, query);
    CodeBuilder &body = generic.builder();
    Value now = generic.read(highest);
    Value isLowest =
        arith::CmpFOp::create(body, arith::CmpFPredicate::OEQ, now, number(body, -kInfinity));
    Value reference = body.select(isLowest, number(body, 0), now);
    Value factor = exponential(body, generic.read(previous), reference);
    generic.store(sum, arith::MulFOp::create(body, generic.read(sum), factor));
    generic.store(previous, now);
    generic.store(shift, reference);
    generic.store(scale, factor);
    generic.finish();
  }

  void emitWeights(const Box &box) {
    raiseMaximum(box);
    Buffer scores = tiles.place(scoreTile, query, key, box);
    GenericBuilder generic(b, storage, box, {query, key});
    generic.skipPadding(causalDims());
    Value score = generic.read(scores);
    Value weight = exponential(generic.builder(), score, generic.read(shift));
    Value factor = op.getFactors() ? generic.evaluate(op.getFactors()) : Value();
    Value scaled = factor ? arith::MulFOp::create(generic.builder(), weight, factor) : weight;
    Buffer target = tiles.place(weights.filled, query, key, box);
    generic.store(target, emitConversion(generic.builder(), scaled, element, target.element));
    generic.accumulate(sum, ReduceMode::Sum, weight);
    generic.finish();
  }

  /// All queries of `box` have its first `shared` keys. A weight of 0 would not keep a NaN among
  /// the values of the others out, so these are skipped.
  void addValues(Box box, Value row, Value shared) {
    Dims loops = Tiles::loopsOf(unite(query, layout.columns), box);
    b.branch(b.isBelow(b.index(0), box.at(key).begin), [&] {
      GenericBuilder generic(b, storage, box, loops);
      Value old = generic.read(total);
      generic.store(total, arith::MulFOp::create(generic.builder(), old, generic.read(scale)));
      generic.finish();
    });
    if (Value parts = b.index(countPerWord(elementTypeOf(op.getValues()))); isCausal)
      shared = b.mul(b.div(shared, parts), parts);
    else
      tiles.finish(weights, box.at(query).size, shared);
    tiles.multiply(tiles.operand(weights), tiles.operand(values),
                   tiles.shift(totals, row, b.index(0)), box.at(query).size,
                   tiles.count(layout.columns, box), shared, /*isFirst=*/b.boolean(false));
    if (!isCausal)
      return;
    Buffer weight = tiles.place(weights.filled, query, key, box);
    Buffer value = tiles.place(values.filled, key, layout.columns, box);
    box[key] = {b.add(box.at(key).begin, shared), b.sub(box.at(key).size, shared)};
    GenericBuilder generic(b, storage, box, unite({query, key}, loops));
    generic.skipPadding(key);
    Value factor = generic.read(weight);
    generic.accumulate(total, ReduceMode::Sum,
                       arith::MulFOp::create(generic.builder(), factor, generic.read(value)));
    generic.finish();
  }

  void emitEpilogue(const Box &box) {
    GenericBuilder inverse(b, storage, box, query);
    CodeBuilder &body = inverse.builder();
    Value length =
        storage.bound(body, key, space, [&](DimAttr dim) { return inverse.positionOf(dim); });
    Value factor = arith::DivFOp::create(body, number(body, 1), inverse.read(sum));
    inverse.store(scale, body.select(body.isBelow(body.index(0), length), factor, number(body, 0)));
    inverse.finish();

    GenericBuilder generic(b, storage, box, Tiles::loopsOf(unite(query, layout.columns), box));
    Value average = generic.read(total);
    generic.write(op, arith::MulFOp::create(generic.builder(), average, generic.read(scale)));
    for (auto keep : kernel.getOps<KeepOp>())
      generic.write(keep, generic.evaluate(keep.getSource()));
    generic.finish();
  }

  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  CodeBuilder &b;
  Storage &storage;
  KernelOp kernel;
  AttentionOp op;
  const AttentionLayout &layout;
  DimAttr query, key;
  Dims space;
  Type element;
  Tiles tiles;
  /// Whether the number of keys varies from query to query.
  bool isCausal;
  BlockSizes sizes;
  SmallVector<Product, 2> products;
  /// The weights replace the scores, unless they are narrower.
  Staged values, weights;
  Matrix scoreTile, totals;
  std::array<Matrix, 5> perQuery;
  Value firstQuery;
  /// Per query: the highest score with and without the present block, what the weights are relative
  /// to, the factor for older sums, the sum of the weights, and that of the weighted values.
  Buffer highest, previous, shift, scale, sum, total;
};

} // namespace

void emitAttention(CodeBuilder &b, Storage &storage, KernelOp kernel, AttentionOp op) {
  if (std::optional<AttentionLayout> layout = AttentionLayout::of(op))
    AttentionEmitter(b, storage, kernel, op, *layout).emit();
}

} // namespace rf
