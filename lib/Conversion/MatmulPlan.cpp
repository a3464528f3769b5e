#include "MatmulPlan.h"

#include "StridedView.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Precision.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

/// The most rows of a tile. More of them share the copy of a right side.
constexpr int64_t kRows = 192, kRowsPerCopy = 480, kRowsOnGPU = 64;
/// In elements: the rows that a task puts together, and a block of the right side. Both stay in the
/// second-level cache.
constexpr int64_t kStagedSize = 1 << 17, kBlockSize = 1 << 16;
/// A dynamic or longer depth is cut into blocks.
constexpr int64_t kLongestDepth = 1 << 14, kDepthBlock = 256, kDepthBlockOnGPU = 32;
/// From this depth on, a tile takes longer than fetching its place in the result.
constexpr int64_t kLongDepth = 128;
constexpr int64_t kWidestTile = 256;
/// The largest result whose depth is cut into chunks, and the most elements of all their sums.
constexpr int64_t kSmallResult = 1 << 17, kChunkedSize = 1 << 21, kMostChunks = 64;

/// The one stride that counts through `axis`, or null.
static Value flatten(const Buffer &buffer, const MatrixAxis &axis) {
  Dims run = withoutUnitDims(axis.isRagged() ? axis.dims() : axis.allDims());
  if (run.empty() || !isRunIn(run, buffer.dims) ||
      (axis.isRagged() ? !buffer.rowStarts || buffer.dims.front() != axis.major
                       : axis.sequences && axis.major.isRagged()))
    return {};
  // A slice leaves gaps between neighboring dims.
  for (auto [outer, inner] : llvm::zip(run, llvm::drop_begin(run)))
    if (std::optional<int64_t> stride = getConstantIntValue(buffer.strideAlong(outer));
        stride && stride != getConstantIntValue(buffer.strideAlong(inner)).value_or(0) *
                                inner.getSize().value_or(0))
      return {};
  return buffer.strideAlong(run.back());
}

/// A GPU has all its tiles in shared memory.
static std::optional<StoredMatrix> findMatrix(CodeBuilder &b, const Storage &storage, Value tensor,
                                              const MatrixAxis &down, const MatrixAxis &across) {
  std::optional<Buffer> buffer = storage.find(tensor);
  if (std::optional<StridedView> view = StridedView::of(tensor, storage); view && !buffer)
    buffer = view->toBuffer(b, dimsOf(tensor));
  if (storage.isOnGPU || !buffer)
    return std::nullopt;
  Value row = flatten(*buffer, down), column = flatten(*buffer, across);
  if (!row || !column || (!isOneInteger(row) && !isOneInteger(column)))
    return std::nullopt;
  bool isTransposed = !isOneInteger(column);
  return StoredMatrix{*buffer, isTransposed ? column : row, isTransposed};
}

MatmulPlan::MatmulPlan(const MatmulLayout &layout, KernelOp kernel, CodeBuilder &b,
                       const Storage &storage)
    : MatmulLayout(layout), tileColumns(columnTile()) {
  for (auto op : kernel.getOps<MatmulOp>()) {
    Product product{op.getLhs(),
                    op.getRhs(),
                    op,
                    findMatrix(b, storage, op.getLhs(), rows, depth),
                    findMatrix(b, storage, op.getRhs(), depth, columns),
                    {},
                    {}};
    parts = countPerWord(elementTypeOf(product.rhs));
    findPacking(product, storage);
    if (product.packing || parts > 1)
      product.right.reset();
    if (product.left && parts > 1 && !hasWholeWords(*product.left))
      product.left.reset();
    if (!product.left)
      stagedRows.insert(product.lhs);
    products.push_back(product);
  }
  chooseSizes(storage.isOnGPU);
  if (!storage.isOnGPU)
    chooseChunks();
  if (mostChunks > 1 || (areStatic(depth.allDims()) && staticVolume(depth.dims()) < kLongDepth))
    return;
  for (Value kept : kernel.getBody()->getTerminator()->getOperands())
    if (std::optional<StoredMatrix> matrix = findMatrix(b, storage, kept, rows, columns);
        matrix && !matrix->isTransposed &&
        elementTypeOf(kept) == elementTypeOf(products.front().result))
      room.push_back(*matrix);
}

void MatmulPlan::findPacking(Product &product, const Storage &storage) const {
  auto merge = product.rhs.getDefiningOp<GatherOp>();
  if (!merge || matchMerge(merge) != columns.major || merge.getAlong().size() != 2 ||
      depth.sequences)
    return;
  DimAttr lane = toDims(merge.getAlong()).back();
  Dims inner = unite(unite(depth.dims(), lane), columns.minors);
  Value tiles = merge.getSource();
  GatherOp words;
  if (parts > 1) {
    words = tiles.getDefiningOp<GatherOp>();
    if (!isMergeOfWords(tiles) || matchMerge(words) != findWordDim(elementTypeOf(tiles)))
      return;
    Dims along = toDims(words.getAlong());
    llvm::replace(inner, matchMerge(words), along[0]);
    inner.push_back(along[1]);
    tiles = words.getSource();
  }
  auto stored = storage.tensors.find(tiles);
  if (stored == storage.tensors.end() || lane.getSize() != tileColumns ||
      dimsOf(tiles).take_back(inner.size()) != DimsRef(inner) ||
      (words && (storage.isOnGPU || !stored->second.memory.getDefiningOp<memref::ViewOp>())))
    return;
  product.packing = merge;
  product.words = words;
}

bool MatmulPlan::hasWholeWords(const StoredMatrix &left) const {
  const Buffer &buffer = left.buffer;
  DimAttr last = findWordDim(buffer.element);
  // A stride that is no constant is a multiple of one that is.
  auto isWhole = [&](auto axis) {
    return llvm::is_contained(depth.dims(), std::get<0>(axis)) ||
           getConstantIntValue(std::get<1>(axis)).value_or(0) % parts == 0;
  };
  return !left.isTransposed && last && staticVolume(last) % parts == 0 &&
         buffer.memory.getDefiningOp<memref::ViewOp>() &&
         getConstantIntValue(buffer.offset).value_or(1) % parts == 0 &&
         llvm::all_of(llvm::zip_equal(buffer.dims, buffer.strides), isWhole);
}

void MatmulPlan::chooseSizes(bool isOnGPU) {
  bool isUnpacked = !isOnGPU && llvm::none_of(products, [](auto &one) { return one.packing; });
  int64_t whole = staticVolume(depth.dims()), inner = depth.inner();
  auto isDeep = [&] { return whole > (isUnpacked ? kBlockSize / tileWidth() : kLongestDepth); };
  isBlocked = isOnGPU || !areStatic(depth.allDims()) || !outerDepth.empty() || isDeep();
  // Blocks of rows are put together anew for each tile of columns, so there should be few. And the
  // right side comes from memory fastest in long pieces of its rows.
  bool isAlongDepth = llvm::all_of(
      products, [](const Product &one) { return one.right && one.right->isTransposed; });
  int64_t widest = staticVolume(columns.dims());
  if (isBlocked && !stagedRows.empty())
    widest = areStatic(columns.dims()) ? widest : kWidestTile;
  else
    widest = isAlongDepth ? 0 : widest / kTasksPerThread;
  if (isUnpacked)
    tileColumns *= std::max<int64_t>(std::min(widest, kWidestTile) / tileWidth(), 1);
  isBlocked = isBlocked || isDeep();

  int64_t block = isAlongDepth ? std::max(kBlockSize / tileWidth(), kDepthBlock) : kDepthBlock;
  blockDepth = isBlocked ? llvm::divideCeilSigned(isOnGPU ? kDepthBlockOnGPU : block, inner)
                         : depth.major.getSize().value_or(1);
  if (isBlocked && inner == 1)
    blockDepth = static_cast<int64_t>(llvm::alignTo(blockDepth, parts));
  bool isCopied = !llvm::all_of(products, std::mem_fn(&Product::readsRightInPlace));
  int64_t most = isOnGPU ? kRowsOnGPU : isCopied ? kRowsPerCopy : kRows;
  if (!stagedRows.empty())
    most =
        std::min(most, std::max(parts * kStagedSize / (blockDepth * inner * std::ssize(stagedRows)),
                                kFewRows / 2));
  if (areStatic(rows.allDims()))
    most = std::min(most, staticVolume(rows.allDims()));
  tileRows = std::max<int64_t>(most / rows.inner(), 1);
}

/// The tiles of a small result are too few for all threads.
void MatmulPlan::chooseChunks() {
  Dims result = unite(rows.allDims(), columns.dims());
  int64_t size = staticVolume(result);
  if (areStatic(result) && size <= kSmallResult && withoutUnitDims(grid).empty() &&
      outerDepth.empty() && isBlocked &&
      (!areStatic(depth.allDims()) || staticVolume(depth.dims()) > kLongestDepth))
    mostChunks = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
        std::clamp<int64_t>(kChunkedSize / (size * std::ssize(products)), 1, kMostChunks)));
}

} // namespace rf
