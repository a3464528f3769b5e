//===- MatmulEmitter.cpp - The kernel of matmuls and their epilogue -------===//
//
// A task has a tile of rows and some tiles of columns. Rows run through the ends of sequences, so
// the tiles are full whatever the lengths. Operands that are no plain matrices, such as windows,
// are first evaluated into the task's memory. The sums stay there too, until the epilogue has read
// them. Each sum is added up in one order, so the tiles have no effect on the results.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "GenericBuilder.h"
#include "Tiles.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"

namespace rf {
namespace {

/// The most rows of a tile, and the fewest that are worth a pass over the weights.
constexpr int64_t kRows = 192, kRowsOnGPU = 64, kFewRows = 48;
/// In elements: the rows that a task puts together, which stay in the second-level cache.
constexpr int64_t kStagedSize = 1 << 17;
/// A dynamic or longer depth is cut into blocks.
constexpr int64_t kLongestDepth = 1 << 14, kDepthBlock = 256, kDepthBlockOnGPU = 32;
/// From this depth on, a tile takes longer than fetching its place in the result.
constexpr int64_t kLongDepth = 128;
constexpr int64_t kWidestTile = 256, kTasksPerThread = 4;

class MatmulEmitter {
public:
  MatmulEmitter(CodeBuilder &b, Storage &storage, KernelOp kernel, const MatmulLayout &layout)
      : b(b), storage(storage), kernel(kernel), layout(layout),
        products(llvm::to_vector(kernel.getOps<MatmulOp>())),
        space(uniteDims(products.front().getOperands())), rows(layout.rows.dims()),
        columns(layout.columns.dims()), depth(layout.depth.dims()),
        tiles(b, storage, elementTypeOf(products.front())), columnTile(layout.columnTile()),
        isRagged(layout.isRagged()) {
    chooseSizes();
  }

  void emit() {
    Value one = b.index(1), frames = countFrames(nullptr);
    Value columnTiles = b.ceilDiv(storage.extent(b, layout.columns.major), b.index(columnTile));
    Value rowTiles = b.ceilDiv(frames, b.index(rowTile)), groups = columnTiles;
    SmallVector<Value> counts = storage.extents(b, layout.grid);
    if (!storage.isOnGPU) {
      // Rows are shared out first: then a thread finds what it wrote in its own cache.
      Value threads = b.callRuntime("rf_thread_count", b.getIndexType(), {}).front();
      Value points = b.max(b.count(counts), one), sharers = b.ceilDiv(threads, points);
      Value most = b.div(b.mul(frames, b.index(layout.rows.inner())), b.index(kFewRows));
      Value even = b.mul(b.ceilDiv(rowTiles, sharers), sharers);
      rowTiles = b.max(rowTiles, b.min(even, b.min(most, frames)));
      Value wanted = b.mul(sharers, b.index(kTasksPerThread));
      if (!stagedRows.empty() && !isBlocked)
        groups = b.min(groups, b.ceilDiv(wanted, b.max(rowTiles, one)));
    }
    Value height = b.ceilDiv(frames, b.max(rowTiles, one));
    Value width = b.ceilDiv(columnTiles, b.max(groups, one));
    // A multiply-add takes a fraction of the time of other element operations.
    Value work = b.count({height, width,
                          b.index(layout.rows.inner() * tileWidth() * std::ssize(products) / 4),
                          b.count(storage.extents(b, unite(layout.outerDepth, depth)))});
    counts.append({rowTiles, groups});
    b.parallel(counts, work, [&](ValueRange task) {
      allocate();
      Box box = storage.wholeBox(b, space);
      for (auto [dim, position] : llvm::zip(layout.grid, task))
        box[dim] = {position, {}};
      storage.splitAtLengths(b, box, intersect(raggedIn(space), layout.grid),
                             [&](const Box &valid) {
                               first = b.mul(task[layout.grid.size()], height);
                               end = b.min(b.add(first, height), countFrames(&valid));
                               b.branch(b.isBelow(first, end),
                                        [&] { emitTask(valid, b.mul(task.back(), width), width); });
                             });
      tiles.release();
    });
    for (MatmulOp product : products)
      storage.tensors.erase(product);
  }

private:
  struct Staged {
    Matrix matrix, spare;
  };

  int64_t tileWidth() const { return columnTile * layout.columns.inner(); }

  void chooseSizes() {
    int64_t whole = staticVolume(depth), inner = layout.depth.inner();
    isBlocked =
        storage.isOnGPU || !areStatic(depth) || !layout.outerDepth.empty() || whole > kLongestDepth;
    depthTile =
        isBlocked ? llvm::divideCeilSigned(storage.isOnGPU ? kDepthBlockOnGPU : kDepthBlock, inner)
                  : layout.depth.major.getSize().value_or(1);
    for (MatmulOp product : products)
      if (!findMatrix(product.getLhs(), depth))
        stagedRows[product.getLhs()] = {};
    // Blocks of rows are put together anew for each tile of columns, so there should be few.
    if (isBlocked && !storage.isOnGPU && !stagedRows.empty() && tileWidth() <= kWidestTile / 4 &&
        llvm::none_of(products, [&](MatmulOp product) { return findPacking(product); }))
      columnTile *= 4;
    // Weights that are read where they are come from memory fastest in long pieces of their rows.
    else if (llvm::all_of(products,
                          [&](MatmulOp product) { return findColumns(product, depth, columns); }))
      columnTile *= std::max<int64_t>(
          std::min(staticVolume(columns) / kTasksPerThread, kWidestTile) / tileWidth(), 1);
    int64_t most = storage.isOnGPU ? kRowsOnGPU : kRows;
    if (!stagedRows.empty())
      most = std::min(
          most, std::max(kStagedSize / (depthTile * inner * std::ssize(stagedRows)), kFewRows / 2));
    rowTile = std::max<int64_t>(most / layout.rows.inner(), 1);
  }

  /// The memory of `tensor`, if it holds all rows at equal distances and each as a run of `inner`.
  /// A GPU has all its tiles in shared memory.
  std::optional<Buffer> findMatrix(Value tensor, DimsRef inner) const {
    Dims order = Renamed(tensor).dims, dims = withoutUnitDims(order), run = withoutUnitDims(inner);
    std::optional<Buffer> buffer = storage.find(tensor);
    if (storage.isOnGPU || !buffer || DimsRef(dims).take_back(run.size()) != DimsRef(run) ||
        !isRunIn(layout.allRows(), dims) ||
        (isRagged ? !buffer->rowStarts || order[1] != layout.rows.major
                  : layout.sequences && layout.rows.major.isRagged()))
      return std::nullopt;
    return buffer;
  }

  /// The memory of the right side, if that is a matrix of `outer` by `inner`, which is contiguous.
  std::optional<Buffer> findColumns(MatmulOp product, DimsRef outer, DimsRef inner) const {
    std::optional<Buffer> buffer = storage.find(product.getRhs());
    if (storage.isOnGPU || !buffer || buffer->rowStarts || withoutUnitDims(outer).empty())
      return std::nullopt;
    Dims dims = withoutUnitDims(buffer->dims), run = withoutUnitDims(inner);
    return DimsRef(dims).take_back(run.size()) == DimsRef(run) && isRunIn(outer, dims)
               ? buffer
               : std::nullopt;
  }

  /// The other sequences follow the first one, as if it were that long.
  Matrix taskRows(const Buffer &buffer, Box box) {
    box[layout.rows.major].begin = first;
    Dims run = withoutUnitDims(rows);
    return {buffer.memory, buffer.address(b, cornerOf(box)),
            buffer.strideAlong(run.empty() ? layout.rows.major : run.back())};
  }

  /// The results whose memory can hold sums until the epilogue overwrites them. That way the cache
  /// fetches their lines while the products run.
  SmallVector<Buffer> findRoomForSums() {
    SmallVector<Buffer> room;
    for (Value kept : kernel.getBody()->getTerminator()->getOperands())
      if (std::optional<Buffer> buffer = findMatrix(kept, columns);
          buffer && staticVolume(depth) >= kLongDepth &&
          elementTypeOf(kept) == elementTypeOf(products.front()))
        room.push_back(*buffer);
    return room;
  }

  /// The merge by which `--rf-arrange-products` presents tiles of weights, or null.
  GatherOp findPacking(MatmulOp product) const {
    auto merge = product.getRhs().getDefiningOp<GatherOp>();
    if (!merge || matchMerge(merge) != layout.columns.major || merge.getAlong().size() != 2 ||
        !storage.tensors.contains(merge.getSource()))
      return {};
    DimAttr lane = toDims(merge.getAlong()).back();
    Dims inner = unite(unite(depth, lane), layout.columns.minors);
    bool isPacked = lane.getSize() == columnTile &&
                    dimsOf(merge.getSource()).take_back(inner.size()) == DimsRef(inner);
    return isPacked ? merge : GatherOp();
  }

  void allocate() {
    int64_t height = rowTile * layout.rows.inner(), block = depthTile * layout.depth.inner();
    for (auto &[lhs, staged] : stagedRows)
      staged = {tiles.allocate(height, block), tiles.allocateSpare(lhs, rows, height, block)};
    room = findRoomForSums();
    for (MatmulOp product : products) {
      if (sums.size() < products.size() - std::min(products.size(), room.size()))
        sums.push_back(tiles.allocate(height, tileWidth()));
      if (findPacking(product) || findColumns(product, depth, columns))
        continue;
      if (!stagedColumns.memory)
        stagedColumns = tiles.allocateColumns(product.getRhs(), depth, block, tileWidth());
      spares[&product.getRhsMutable()] =
          tiles.allocateSpare(product.getRhs(), depth, block, tileWidth());
    }
  }

  /// Where `dim` ends at a position of the grid; without one, at most.
  Value boundOf(DimAttr dim, const Box *box) {
    return box ? storage.bound(b, dim, space, cornerOf(*box)) : storage.extent(b, dim);
  }

  /// The positions along the rows' major dim, of all sequences together.
  Value countFrames(const Box *box) {
    if (isRagged)
      return storage.dims.at(layout.rows.major).total;
    Value length = boundOf(layout.rows.major, box);
    return layout.sequences ? b.mul(boundOf(layout.sequences, box), length) : length;
  }

  Value startOf(Value sequence, const Box &box) {
    if (!isRagged)
      return b.mul(sequence, boundOf(layout.rows.major, &box));
    const Buffer &starts = storage.dims.at(layout.rows.major).starts;
    return toIndex(b, starts.load(b, [&](DimAttr) { return sequence; }), starts.element);
  }

  Value sequenceOf(Value frame, const Box &box) {
    if (!isRagged)
      return b.div(frame, boundOf(layout.rows.major, &box));
    Value count = storage.extent(b, layout.sequences), one = b.index(1), bits = b.log2Ceil(count);
    auto bisect = [&](Value round, ValueRange found) {
      Value next = b.min(b.add(found[0], b.shiftUp(one, b.sub(b.sub(bits, round), one))), count);
      return CodeBuilder::Values{b.select(b.isBelow(frame, startOf(next, box)), found[0], next)};
    };
    return b.loop(b.index(0), bits, one, b.index(0), bisect).front();
  }

  /// Visits the task's rows sequence by sequence, each with the number of the rows before it.
  void forEachPiece(Box box, function_ref<void(const Box &, Value)> visit) {
    if (!layout.sequences) {
      box[layout.rows.major] = {first, b.sub(end, first)};
      return visit(box, b.index(0));
    }
    b.loop(firstSequence, endSequence, [&](Value sequence) {
      Value start = startOf(sequence, box), low = b.max(start, first);
      Value high = b.min(startOf(b.add(sequence, b.index(1)), box), end);
      box[layout.sequences] = {sequence, {}};
      box[layout.rows.major] = {b.sub(low, start), b.sub(high, low)};
      b.branch(b.isBelow(low, high),
               [&] { visit(box, b.mul(b.sub(low, first), b.index(layout.rows.inner()))); });
    });
  }

  void stageRows(const Box &box) {
    for (auto &staged : stagedRows)
      forEachPiece(box, [&](const Box &piece, Value row) {
        tiles.fill(tiles.shift(staged.second.matrix, row, b.index(0)), staged.second.spare,
                   staged.first, rows, depth, piece);
      });
  }

  Matrix findRows(MatmulOp product, const Box &box) {
    std::optional<Buffer> buffer = findMatrix(product.getLhs(), depth);
    return buffer ? taskRows(*buffer, box) : stagedRows.lookup(product.getLhs()).matrix;
  }

  Matrix fetchColumns(MatmulOp product, const Box &box, Value tile) {
    if (Matrix stored = locateColumns(product, box, tile); stored.memory)
      return stored;
    tiles.fill(stagedColumns, spares.lookup(&product.getRhsMutable()), product.getRhs(), depth,
               columns, box);
    return stagedColumns;
  }

  /// What to prefetch for a tile, which may lie beyond the last.
  Matrix findAhead(MatmulOp product, Box box, Value tile) {
    box[layout.columns.major].begin = b.mul(tile, b.index(columnTile));
    if (std::optional<Buffer> transposed = findColumns(product, columns, depth))
      return {transposed->memory, transposed->address(b, cornerOf(box)), {}};
    return locateColumns(product, box, tile);
  }

  /// A tile of the right side, if it is a matrix in memory.
  Matrix locateColumns(MatmulOp product, Box box, Value tile) {
    if (std::optional<Buffer> buffer = findColumns(product, depth, columns))
      return {buffer->memory, buffer->address(b, cornerOf(box)),
              buffer->strideAlong(withoutUnitDims(depth).back())};
    GatherOp merge = findPacking(product);
    if (!merge)
      return {};
    for (auto [dim, position] :
         llvm::zip_equal(toDims(merge.getAlong()), ArrayRef{tile, b.index(0)}))
      box[dim] = {position, {}};
    const Buffer &buffer = storage.tensors.at(merge.getSource());
    return {buffer.memory, buffer.address(b, cornerOf(box)), b.index(tileWidth())};
  }

  void forEachBlock(Box box, DimsRef outer, function_ref<void(const Box &)> visit) {
    DimAttr dim = outer.empty() ? layout.depth.major : outer.front();
    Value bound = boundOf(dim, &box), step = b.index(outer.empty() ? depthTile : 1);
    b.loop(b.index(0), bound, step, {}, [&](Value at, ValueRange) {
      box[dim] = {at, outer.empty() ? b.min(step, b.sub(bound, at)) : Value()};
      if (outer.empty())
        visit(box);
      else
        forEachBlock(box, outer.drop_front(), visit);
      return CodeBuilder::Values();
    });
  }

  void emitTask(Box box, Value firstTile, Value tileCount) {
    if (layout.sequences) {
      firstSequence = sequenceOf(first, box);
      endSequence = b.add(sequenceOf(b.sub(end, b.index(1)), box), b.index(1));
    }
    Value height = b.mul(b.sub(end, first), b.index(layout.rows.inner()));
    Value bound = boundOf(layout.columns.major, &box), step = b.index(columnTile);
    if (!isBlocked)
      stageRows(box);
    b.loop(firstTile, b.min(b.add(firstTile, tileCount), b.ceilDiv(bound, step)), [&](Value tile) {
      Value begin = b.mul(tile, step);
      bool isEven = layout.columns.major.getSize().value_or(1) % columnTile == 0 &&
                    layout.columns.major.isStatic();
      box[layout.columns.major] = {begin, isEven ? step : b.min(step, b.sub(bound, begin))};
      Value width = tiles.count(columns, box);
      for (size_t i = 0; sums.size() < products.size(); ++i)
        sums.insert(sums.begin() + i, taskRows(room[i], box));
      auto addBlock = [&](const Box &block) {
        if (isBlocked)
          stageRows(block);
        for (auto [i, product, sum] : llvm::enumerate(products, sums)) {
          Matrix left = findRows(product, block), right = fetchColumns(product, block, tile), next;
          if (!isBlocked)
            next = findAhead(products[(i + 1) % products.size()], block,
                             b.add(tile, b.index(i + 1 == products.size() ? 1 : 0)));
          tiles.multiply(left, right, sum, height, width, tiles.count(depth, block),
                         /*isFirst=*/!isBlocked, next);
        }
      };
      if (isBlocked) {
        for (Matrix sum : sums)
          tiles.clear(sum, height, width);
        forEachBlock(box, layout.outerDepth, addBlock);
      } else {
        addBlock(box);
      }
      forEachPiece(box, [&](const Box &piece, Value row) { emitEpilogue(piece, row); });
    });
  }

  void emitEpilogue(const Box &box, Value row) {
    for (auto [product, sum] : llvm::zip_equal(products, sums))
      storage.tensors[product] = tiles.place(tiles.shift(sum, row, b.index(0)), rows, columns, box);
    GenericBuilder generic(b, storage, box, Tiles::loopsOf(unite(rows, columns), box));
    for (auto keep : kernel.getOps<KeepOp>())
      generic.write(keep, generic.evaluate(keep.getSource()));
    generic.finish();
  }

  CodeBuilder &b;
  Storage &storage;
  KernelOp kernel;
  const MatmulLayout &layout;
  SmallVector<MatmulOp> products;
  Dims space, rows, columns, depth;
  Tiles tiles;
  /// Positions along the major dims.
  int64_t columnTile, rowTile = 1, depthTile = 1;
  bool isRagged;
  /// Whether the depth is cut into blocks.
  bool isBlocked = false;
  /// For the left operands that are no matrices in memory.
  llvm::SmallMapVector<Value, Staged, 2> stagedRows;
  Matrix stagedColumns;
  DenseMap<OpOperand *, Matrix> spares;
  SmallVector<Buffer> room;
  SmallVector<Matrix> sums;
  /// The task's frames, and the sequences that they belong to.
  Value first, end, firstSequence, endSequence;
};

} // namespace

void emitMatmuls(CodeBuilder &b, Storage &storage, KernelOp kernel) {
  if (std::optional<MatmulLayout> layout = MatmulLayout::of(*kernel.getOps<MatmulOp>().begin()))
    MatmulEmitter(b, storage, kernel, *layout).emit();
}

} // namespace rf
