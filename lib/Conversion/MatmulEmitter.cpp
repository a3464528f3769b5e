//===- MatmulEmitter.cpp - The kernel of matmuls and their epilogue -------===//
//
// A task has a tile of rows and some tiles of columns. Rows and depth run through the ends of
// sequences, so the tiles are full whatever the lengths. Operands that are no plain matrices, such
// as windows, are first evaluated into the task's memory. The sums stay there too, until the
// epilogue has read them. Each sum is added up in one order, so the tiles have no effect on the
// results. Only a small result has its depth cut into chunks, which follow from the sizes alone.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "Frames.h"
#include "GenericBuilder.h"
#include "MatmulPlan.h"
#include "Schedule.h"
#include "Tiles.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Precision.h"

#include <numeric>

namespace rf {
namespace {

using Product = MatmulPlan::Product;

class MatmulEmitter {
public:
  MatmulEmitter(CodeBuilder &b, Storage &storage, KernelOp kernel, const MatmulPlan &plan)
      : b(b), storage(storage), kernel(kernel), plan(plan), products(plan.products),
        space(uniteDims({products.front().lhs, products.front().rhs})), rows(plan.rows.dims()),
        columns(plan.columns.dims()), depth(plan.depth.dims()),
        tiles(b, storage, elementTypeOf(products.front().result)),
        rowFrames(b, storage, plan.rows, space), depthFrames(b, storage, plan.depth, space) {}

  void emit() {
    if (plan.mostChunks > 1)
      reserveChunks();
    emitTasks();
    if (chunks)
      combineChunks();
    for (const Product &product : products)
      storage.tensors.erase(product.result);
  }

private:
  /// A block of a right side: its tile of columns, and its first frame of the depth.
  struct Place {
    Value tile, frame;
  };

  void emitTasks() {
    Value one = b.index(1), frames = rowFrames.count(nullptr);
    Value columnTiles = b.ceilDiv(storage.extent(b, plan.columns.major), b.index(plan.tileColumns));
    Value rowTiles = b.ceilDiv(frames, b.index(plan.tileRows)), groups = columnTiles;
    SmallVector<Value> counts = storage.extents(b, plan.grid);
    if (chunks)
      counts.push_back(chunks);
    if (!storage.isOnGPU) {
      // Rows are shared out first: then a thread finds what it wrote in its own cache.
      Value threads = b.callRuntime("rf_thread_count", b.getIndexType(), {}).front();
      Value points = b.max(b.count(counts), one), sharers = b.ceilDiv(threads, points);
      Value most = b.div(b.mul(frames, b.index(plan.rows.inner())), b.index(kFewRows));
      Value even = b.mul(b.ceilDiv(rowTiles, sharers), sharers);
      rowTiles = b.max(rowTiles, b.min(even, b.min(most, frames)));
      Value wanted = b.mul(sharers, b.index(kTasksPerThread));
      if (!plan.stagedRows.empty() && !plan.isBlocked)
        groups = b.min(groups, b.ceilDiv(wanted, b.max(rowTiles, one)));
    }
    Value height = b.ceilDiv(frames, b.max(rowTiles, one));
    Value width = b.ceilDiv(columnTiles, b.max(groups, one));
    Value steps = b.count(storage.extents(b, unite(plan.outerDepth, plan.depth.allDims())));
    // A multiply-add takes a fraction of the time of other element operations.
    Value work = b.count({height, width,
                          b.index(plan.rows.inner() * plan.tileWidth() * std::ssize(products) / 4),
                          chunks ? b.div(steps, chunks) : steps});
    counts.append({rowTiles, groups});
    b.parallel(counts, work, [&](ValueRange task) {
      allocate();
      Box box = storage.wholeBox(b, space);
      for (auto [dim, position] : llvm::zip(plan.grid, task))
        box[dim] = {position, {}};
      chunk = chunks ? task[plan.grid.size()] : Value();
      storage.splitAtLengths(b, box, intersect(raggedIn(space), plan.grid), [&](const Box &valid) {
        Value first = b.mul(task[task.size() - 2], height);
        Value end = b.min(b.add(first, height), rowFrames.count(&valid));
        b.branch(b.isBelow(first, end), [&] {
          rowFrames.select(first, end, valid);
          emitTask(valid, b.mul(task.back(), width), width);
        });
      });
      tiles.release();
    });
  }

  void allocate() {
    int64_t height = plan.tileRows * plan.rows.inner(), width = plan.tileWidth();
    int64_t block = plan.blockDepth * plan.depth.inner();
    // A few taps would leave most lanes idle.
    bool fillsVectors = withoutUnitDims(rows).back().getSize().value_or(kLanes) >= kLanes / 2;
    for (Value lhs : plan.stagedRows)
      stagedRows[lhs] = tiles.allocateLeft(elementTypeOf(lhs), height, block,
                                           fillsVectors && Tiles::runsAlong(lhs, rows));
    for (auto [i, product] : llvm::enumerate(products)) {
      if (!chunks && i >= plan.room.size())
        ownSums.push_back(tiles.allocate(height, width));
      bool isTransposed = isFilledTransposed(product);
      if (!stagedColumns[isTransposed].filled.memory && !product.readsRightInPlace())
        stagedColumns[isTransposed] =
            tiles.allocateRight(elementTypeOf(product.rhs), block, width, isTransposed);
    }
  }

  bool isFilledTransposed(const Product &product) const {
    return !product.right && Tiles::runsAlong(product.rhs, depth);
  }

  /// The other sequences follow the first one, as if it were that long.
  Matrix locate(const StoredMatrix &stored, const Box &box) {
    Type element = stored.buffer.element;
    return tiles.operand(Matrix{stored.buffer.memory, stored.buffer.address(b, cornerOf(box)),
                                stored.stride, stored.isTransposed,
                                countPerWord(element) > 1 ? element : Type()});
  }

  Matrix locateRows(const StoredMatrix &stored, Box box) {
    box[plan.rows.major].begin = rowFrames.first;
    return locate(stored, box);
  }

  /// A block of the right side, if it is a matrix in memory. It may lie beyond the last.
  Matrix locateColumns(const Product &product, Box box, Place place) {
    box[plan.columns.major].begin = b.mul(place.tile, b.index(plan.tileColumns));
    box[plan.depth.major].begin = place.frame;
    GatherOp merge = product.packing;
    if (!merge)
      return product.right ? locate(*product.right, box) : Matrix();
    auto enter = [&](GatherOp pieces, Value position) {
      Dims along = toDims(pieces.getAlong());
      box[along[0]] = {position, {}};
      box[along[1]] = {b.index(0), {}};
      return pieces.getSource();
    };
    Value source = enter(merge, place.tile), parts = b.index(plan.parts);
    if (product.words)
      source = enter(product.words, b.div(box.at(matchMerge(product.words)).begin, parts));
    return locate({storage.tensors.at(source), b.index(plan.tileWidth() * plan.parts)}, box);
  }

  void stageRows(const Box &box) {
    for (auto &[lhs, staged] : stagedRows) {
      rowFrames.forEachPiece(box, [&](const Box &piece, Value row) {
        depthFrames.forEachPiece(piece, [&](const Box &part, Value step) {
          tiles.fill(tiles.shift(staged.filled, row, step), lhs, rows, depth, part);
        });
      });
      tiles.finish(staged, rowFrames.size(), depthFrames.size());
    }
  }

  /// `stored` is the block in memory, transposed, if it is there.
  Matrix stageColumns(const Product &product, Matrix stored, const Box &box) {
    Staged staged = stagedColumns[isFilledTransposed(product)];
    if (stored.memory)
      staged = {stored, staged.filled};
    else
      depthFrames.forEachPiece(box, [&](const Box &piece, Value step) {
        tiles.fill(tiles.shift(staged.filled, step, b.index(0)), product.rhs, depth, columns,
                   piece);
      });
    tiles.finish(staged, depthFrames.size(), tiles.count(columns, box));
    return tiles.operand(staged);
  }

  /// Adds the products over the present frames of the depth. `after` is where the next block is.
  void addBlock(Box box, Value tile, Value isFirst, Place after) {
    if (plan.isBlocked)
      stageRows(box);
    Place here{tile, depthFrames.first};
    box[plan.depth.major].begin = here.frame;
    Value height = rowFrames.size(), width = tiles.count(columns, box), steps = depthFrames.size();
    for (size_t i = 0; i < products.size(); ++i) {
      const Product &product = products[i];
      Matrix left = product.left ? locateRows(*product.left, box)
                                 : tiles.operand(stagedRows.lookup(product.lhs));
      Matrix right = locateColumns(product, box, here), next;
      if (!storage.isOnGPU && plan.outerDepth.empty())
        next = locateColumns(products[(i + 1) % products.size()], box,
                             i + 1 == products.size() ? after : here);
      if (!product.readsRightInPlace())
        right = stageColumns(product, right, box);
      // With all its depth, a transposed tile is one piece of memory.
      tiles.multiply(left, right, sums[i], height, width, steps, isFirst,
                     {next, next.isTransposed && plan.isBlocked});
    }
  }

  /// Goes through the dims `outer`, and within them through the depth in blocks of equal size.
  void addBlocks(Box box, Value tile, DimsRef outer) {
    if (!outer.empty())
      return b.loop(b.index(0), storage.bound(b, outer[0], space, cornerOf(box)), [&](Value at) {
        box[outer[0]] = {at, {}};
        addBlocks(box, tile, outer.drop_front());
      });
    Value one = b.index(1), begin = b.index(0), end = depthFrames.count(&box);
    if (chunks) {
      Value share = b.roundUp(b.ceilDiv(end, chunks), plan.parts);
      begin = b.min(b.mul(chunk, share), end);
      end = b.min(b.add(begin, share), end);
    }
    Value count = b.max(b.sub(end, begin), one), step = b.index(plan.blockDepth);
    if (!storage.isOnGPU)
      step = b.roundUp(b.ceilDiv(count, b.ceilDiv(count, step)), std::gcd(plan.blockDepth, kLanes));
    if (!startsCleared())
      b.branch(b.isBelow(end, b.add(begin, one)), [&] { clearSums(box); });
    b.loop(begin, end, step, {}, [&](Value at, ValueRange) {
      depthFrames.select(at, b.min(b.add(at, step), end), box);
      Value goesOn = b.isBelow(depthFrames.end, end);
      addBlock(
          box, tile, startsCleared() ? b.boolean(false) : b.isBelow(at, b.add(begin, one)),
          {b.select(goesOn, tile, b.add(tile, one)), b.select(goesOn, depthFrames.end, begin)});
      return CodeBuilder::Values();
    });
  }

  /// Otherwise the first block overwrites the sums.
  bool startsCleared() const { return storage.isOnGPU || !plan.outerDepth.empty(); }

  void clearSums(const Box &box) {
    for (Matrix sum : sums)
      tiles.clear(sum, rowFrames.size(), tiles.count(columns, box));
  }

  void emitTask(Box box, Value firstTile, Value tileCount) {
    Value bound = storage.bound(b, plan.columns.major, space, cornerOf(box));
    Value step = b.index(plan.tileColumns);
    if (!plan.isBlocked) {
      depthFrames.select(b.index(0), b.index(plan.blockDepth), box);
      stageRows(box);
    }
    b.loop(firstTile, b.min(b.add(firstTile, tileCount), b.ceilDiv(bound, step)), [&](Value tile) {
      Value begin = b.mul(tile, step);
      bool isEven = plan.columns.major.getSize().value_or(1) % plan.tileColumns == 0 &&
                    plan.columns.major.isStatic();
      box[plan.columns.major] = {begin, isEven ? step : b.min(step, b.sub(bound, begin))};
      for (size_t i = 0; i < products.size(); ++i)
        sums.push_back(chunks                 ? locateChunk(i, chunk, begin)
                       : i < plan.room.size() ? locateRows(plan.room[i], box)
                                              : ownSums[i - plan.room.size()]);
      if (startsCleared())
        clearSums(box);
      if (plan.isBlocked)
        addBlocks(box, tile, plan.outerDepth);
      else
        addBlock(box, tile, b.boolean(true), {b.add(tile, b.index(1)), b.index(0)});
      if (!chunks)
        rowFrames.forEachPiece(box, [&](const Box &piece, Value row) { emitEpilogue(piece, row); });
    });
  }

  void emitEpilogue(const Box &box, Value row) {
    for (auto [product, sum] : llvm::zip_equal(products, sums))
      storage.tensors[product.result] =
          tiles.place(tiles.shift(sum, row, b.index(0)), rows, columns, box);
    GenericBuilder generic(b, storage, box, Tiles::loopsOf(unite(rows, columns), box));
    for (auto keep : kernel.getOps<KeepOp>())
      generic.write(keep, generic.evaluate(keep.getSource()));
    generic.finish();
  }

  /// A power of two of chunks is shared out evenly.
  void reserveChunks() {
    Value one = b.index(1), frames = depthFrames.count(nullptr);
    Value most = b.div(b.mul(frames, b.index(plan.depth.inner())), b.index(kChunkDepth));
    most = b.max(b.min(b.min(most, frames), b.index(plan.mostChunks)), one);
    chunks = b.shiftUp(one, b.sub(b.log2Ceil(b.add(most, one)), one));
    int64_t height = std::ssize(products) * staticVolume(plan.rows.allDims());
    chunkSums = tiles.reserve(b.mul(chunks, b.index(height)), staticVolume(columns));
  }

  /// The sums of a product over one chunk, from the present rows and `column` on.
  Matrix locateChunk(int64_t product, Value index, Value column) {
    Value matrix = b.add(b.mul(index, b.index(std::ssize(products))), b.index(product));
    Value frame = b.add(b.mul(matrix, rowFrames.count(nullptr)), rowFrames.first);
    return tiles.shift(chunkSums, b.mul(frame, b.index(plan.rows.inner())),
                       b.mul(column, b.index(plan.columns.inner())));
  }

  /// Adds the other chunks to the first in their order, and runs the epilogue on that.
  void combineChunks() {
    int64_t size = plan.rows.inner() * staticVolume(columns);
    Value zero = b.index(0), frames = rowFrames.count(nullptr);
    Value height = b.index(std::max<int64_t>(kTaskSize / size, 1));
    Value work = b.count({height, chunks, b.index(size)});
    b.parallel(b.ceilDiv(frames, height), work, [&](ValueRange task) {
      Box box = storage.wholeBox(b, space);
      Value first = b.mul(task[0], height);
      rowFrames.select(first, b.min(b.add(first, height), frames), box);
      for (size_t i = 0; i < products.size(); ++i)
        sums[i] = locateChunk(i, zero, zero);
      rowFrames.forEachPiece(box, [&](const Box &piece, Value row) {
        auto place = [&](Matrix matrix) {
          return tiles.place(tiles.shift(matrix, row, zero), rows, columns, piece);
        };
        b.loop(b.index(1), chunks, [&](Value index) {
          GenericBuilder generic(b, storage, piece, Tiles::loopsOf(unite(rows, columns), piece));
          for (auto [i, sum] : llvm::enumerate(sums))
            generic.accumulate(place(sum), ReduceMode::Sum,
                               generic.read(place(locateChunk(i, index, zero))));
          generic.finish();
        });
        emitEpilogue(piece, row);
      });
    });
  }

  CodeBuilder &b;
  Storage &storage;
  KernelOp kernel;
  const MatmulPlan &plan;
  ArrayRef<Product> products;
  Dims space, rows, columns, depth;
  Tiles tiles;
  /// The rows of the present task, and the depth of its present block.
  Frames rowFrames, depthFrames;
  llvm::SmallMapVector<Value, Staged, 2> stagedRows;
  /// The right sides take turns in these. The second is for those that are filled transposed.
  std::array<Staged, 2> stagedColumns;
  /// Per product. Those without room in a result have sums of their own.
  SmallVector<Matrix> sums, ownSums;
  /// If the depth is cut into chunks: their number, the task's own, and the sums of all.
  Value chunks, chunk;
  Matrix chunkSums;
};

} // namespace

void emitMatmuls(CodeBuilder &b, Storage &storage, KernelOp kernel) {
  if (std::optional<MatmulLayout> layout = MatmulLayout::of(*kernel.getOps<MatmulOp>().begin())) {
    MatmulPlan plan(*layout, kernel, b, storage);
    MatmulEmitter(b, storage, kernel, plan).emit();
  }
}

} // namespace rf
