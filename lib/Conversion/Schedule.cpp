//===- Schedule.cpp - The tasks and loops of a kernel ---------------------===//
//
// 1. Loops follow the memory order of the largest tensor that the kernel touches.
// 2. The costliest stage picks the dim that is cheapest to run in vectors.
// 3. The parallel dims are tiled from the inside until a task is worth its overhead.
// 4. Stages share a sweep where their order allows, and each sweep picks its own vector dim.
// 5. A kernel with few tasks per sequence also cuts its sweeps into parallel chunks.
//
//===----------------------------------------------------------------------===//
#include "Schedule.h"

#include "rf/Analysis/Views.h"

namespace rf {
namespace {

/// In elements: a task that stays in the second-level cache, and a piece of a row that is long
/// enough for the hardware's prefetcher.
constexpr int64_t kCachedSize = 65536, kRowPiece = 1024;
/// A task that fits into the last-level cache together with the next.
constexpr int64_t kPrefetchedSize = 1 << 20;
/// The side of a tile that is read and written in different orders.
constexpr int64_t kTransposeSide = 64;
/// A tile whose windows and filters stay in the first-level cache.
constexpr int64_t kWindowLanes = 64, kWindowSteps = 64;
/// Guesses at dynamic sizes.
constexpr int64_t kTypicalBucket = 8, kTypicalBatch = 16, kTypicalLength = 200;
/// How much shorter than its estimate a dynamic dim may be before tasks get too small.
constexpr int64_t kShortening = 16;
constexpr int64_t kChunkSize = 16384, kChunkRows = 64;
/// How many tasks fill all cores, and all of a GPU.
constexpr int64_t kEnoughTasks = 16, kEnoughBlocks = 1024;
/// The piece of a row that a warp reads at once.
constexpr int64_t kWarpPiece = 128;

/// The longest dim along which consecutive positions are neighbors in memory, or null.
DimAttr contiguousDim(const Read &access) {
  Dims dims = access.contiguousDims();
  return dims.empty() ? DimAttr() : *llvm::max_element(dims, [](DimAttr a, DimAttr b) {
    return a.getSize().value_or(kTypicalLength) < b.getSize().value_or(kTypicalLength);
  });
}

class Scheduler {
public:
  Scheduler(Schedule &schedule, KernelOp kernel, const Storage &storage, Schedule::Guesses guesses)
      : schedule(schedule), kernel(kernel), storage(storage), guesses(guesses) {}

  void run() {
    for (Operation &op : *kernel.getBody())
      if (isStored(&op))
        order = unite(order, schedule.stages.emplace_back(&op).space());
    if (storage.isOnGPU)
      serializeBuckets();
    const Stage &heaviest = *llvm::max_element(schedule.stages, [&](auto &a, auto &b) {
      return volume(a.space()) * a.cost < volume(b.space()) * b.cost;
    });
    findLargestAccesses();
    if (!largest.empty())
      order = unite(subtract(order, largest.front().varyingDims()), largest.front().varyingDims());
    schedule.grid = intersect(order, toDims(kernel.getParallel()));

    if (guesses.batchFillsVectors)
      schedule.maskedBatch = findInnermostBatch();
    schedule.localOrder = chooseLoops({&heaviest});
    if (schedule.maskedBatch &&
        !llvm::is_contained(DimsRef(schedule.localOrder).take_back(), schedule.maskedBatch))
      schedule.maskedBatch = {};
    schedule.batchInLanes = schedule.maskedBatch;
    if (!storage.isOnGPU && !schedule.localOrder.empty()) {
      if (storage.isMembers(schedule.localOrder.back())) {
        serializeBuckets();
        schedule.localOrder = chooseLoops({&heaviest});
      } else if (isBatch(schedule.localOrder.back()) &&
                 volume(heaviest.space()) > kLanes * kTypicalBatch) {
        schedule.batchInLanes = schedule.localOrder.back();
      }
    }

    formSweeps();
    chooseTiles(heaviest);
    bool needsChunks = hasFewTasks();
    for (Sweep &sweep : schedule.sweeps) {
      sweep.loops = chooseLoops(sweep.stages);
      if (needsChunks)
        chooseChunks(sweep);
    }
    if (!storage.isOnGPU)
      choosePrefetches(heaviest);
  }

private:
  void serializeBuckets() {
    for (Stage &stage : schedule.stages)
      if (Dims reduced = stage.reduced(); guesses.bucketsAreSmall && reduced.size() == 1 &&
                                          storage.isMembers(reduced[0]) &&
                                          isBoundedByLengths(reduced[0], stage.space())) {
        stage.isSerial = true;
        schedule.serialMembers = unite(schedule.serialMembers, reduced);
      }
  }

  bool isBatch(DimAttr dim) const {
    return !dim.isStatic() && !dim.isRagged() &&
           (dim.getKind() == DimKind::Batch || boundsAnother(dim, order));
  }

  bool hasBuckets() const {
    return llvm::any_of(order, [&](DimAttr dim) { return storage.isMembers(dim); });
  }

  DimAttr findInnermostBatch() const {
    DimAttr dim = largest.empty() ? DimAttr() : contiguousDim(largest.front());
    auto isPacked = [&](Value tensor) {
      return storage.tensors.lookup(tensor).rowStarts != nullptr;
    };
    bool hasPacked =
        llvm::any_of(KernelOp(kernel).getResults(), isPacked) ||
        llvm::any_of(schedule.stages, [&](const Stage &stage) {
          return llvm::any_of(llvm::map_range(stage.reads, std::mem_fn(&Read::tensor)), isPacked);
        });
    return dim && !dim.isRagged() && boundsAnother(dim, order) && !hasBuckets() && !hasPacked
               ? dim
               : DimAttr();
  }

  /// Whether the loops over `space` take one position of `dim` at a time, to look up lengths.
  bool becomesPoint(DimAttr dim, DimsRef space) const {
    return llvm::any_of(schedule.cutIn(space),
                        [&](DimAttr child) { return llvm::is_contained(child.getPer(), dim); });
  }

  /// A guess at the positions that a loop covers.
  int64_t estimate(DimAttr dim) const {
    if (llvm::is_contained(storage.switches, dim))
      return 1;
    int64_t size =
        dim.getSize().value_or(storage.isMembers(dim) ? kTypicalBucket
                               : isBatch(dim) ? (guesses.batchFillsVectors ? kTypicalBatch : 1)
                                              : kTypicalLength);
    auto tile = schedule.tiles.find(dim);
    return std::max<int64_t>(tile == schedule.tiles.end() ? size : std::min(size, tile->second), 1);
  }

  double volume(DimsRef dims) const {
    double product = 1;
    for (DimAttr dim : dims)
      product *= static_cast<double>(estimate(dim));
    return product;
  }

  bool isLocal(Value tensor) {
    return tensor.getParentBlock() == kernel.getBody() &&
           !llvm::is_contained(kernel.getBody()->getTerminator()->getOperands(), tensor);
  }

  /// What a stage writes, followed by what it reads.
  static SmallVector<Read, 0> accessesOf(const Stage &stage) {
    auto axes = llvm::map_to_vector<4>(dimsOf(stage.result()),
                                       [](DimAttr dim) { return AxisIndex::along(dim); });
    SmallVector<Read, 0> accesses{{stage.result(), axes, {}}};
    accesses.append(stage.reads);
    return accesses;
  }

  void findLargestAccesses() {
    double most = 0;
    for (const Stage &stage : schedule.stages)
      for (const Read &access : accessesOf(stage)) {
        double size = isLocal(access.tensor) ? -1 : volume(access.varyingDims());
        if (size > most)
          largest.clear();
        if (size >= most)
          largest.push_back(access);
        most = std::max(most, size);
      }
  }

  /// Roughly the instructions that a vector of a stage's accesses takes along `dim`.
  double accessCost(const Stage &stage, DimAttr dim) {
    double cost = 0;
    for (const Read &access : accessesOf(stage)) {
      bool isContiguous = llvm::is_contained(access.contiguousDims(), dim);
      if (isLocal(access.tensor)) {
        Dims axes = intersect(schedule.localOrder, dimsOf(access.tensor));
        llvm::erase_if(axes, [&](DimAttr axis) { return estimate(axis) == 1; });
        isContiguous = axes.empty() || axes.back() == dim;
      }
      bool isIndirect = llvm::any_of(access.axes, [&](const AxisIndex &axis) {
        return llvm::is_contained(axis.indirect, dim);
      });
      bool isWrite = access.tensor == stage.result();
      if (llvm::is_contained(access.varyingDims(), dim))
        cost +=
            isContiguous ? 1 : ((isIndirect && !storage.isOnGPU) || isWrite ? 2.0 : 1.0) * kLanes;
    }
    return cost;
  }

  /// The dims of the stages in memory order, but with the best one for vectors last.
  Dims chooseLoops(ArrayRef<const Stage *> stages) {
    DimsRef space = stages.front()->space();
    Dims loops = intersect(order, space), best;
    double lowest = std::numeric_limits<double>::infinity();
    for (DimAttr dim : llvm::reverse(loops)) {
      if (becomesPoint(dim, space) || estimate(dim) == 1)
        continue;
      auto steps = static_cast<double>(llvm::divideCeil(estimate(dim), kLanes));
      double cost = 0;
      for (const Stage *stage : stages) {
        cost += steps * (stage->cost + accessCost(*stage, dim));
        cost += llvm::is_contained(stage->reduced(), dim) ? kLanes : 0;
      }
      if (cost /= static_cast<double>(estimate(dim)); cost < lowest) {
        lowest = cost;
        best = {dim};
      }
    }
    return unite(subtract(loops, best), best);
  }

  /// A dim along which a reduction reads the same elements again for the next position, or null.
  static DimAttr findSlidingDim(const Stage &stage) {
    for (const Read &read : stage.reads)
      for (const AxisIndex &axis : read.axes)
        if (Dims kept = subtract(axis.unit, stage.reduced());
            kept.size() == 1 && staticVolume(intersect(axis.varies, stage.reduced())) > 2)
          return kept.front();
    return {};
  }

  void chooseTiles(const Stage &heaviest) {
    double work = volume(unite(subtract(heaviest.space(), schedule.grid), schedule.serialMembers));
    DimAttr vectorDim = schedule.localOrder.empty() ? DimAttr() : schedule.localOrder.back();
    Dims contiguous;
    for (const Read &access : largest)
      if (DimAttr dim = contiguousDim(access))
        contiguous = unite(contiguous, dim);
    DimAttr sliding = findSlidingDim(heaviest);
    bool readsTwice = sweepsLike(heaviest).size() > 1;
    auto fitting = [&](int64_t size) {
      return static_cast<int64_t>(static_cast<double>(size) / work);
    };

    Dims inward = unite(intersect(vectorDim, schedule.grid), intersect(contiguous, schedule.grid));
    inward = unite(inward, llvm::to_vector(llvm::reverse(schedule.grid)));
    bool isDynamic = llvm::any_of(subtract(heaviest.space(), schedule.grid),
                                  [](DimAttr dim) { return !dim.isStatic(); });
    for (DimAttr dim : inward) {
      int64_t tile = std::max<int64_t>(fitting(kTaskSize), 1);
      if (storage.isOnGPU && llvm::any_of(schedule.stages, [&](const Stage &stage) {
            return becomesPoint(dim, stage.space());
          })) {
        tile = 1; // A block would go through such a tile in turn.
      } else if (storage.isOnGPU && dim == vectorDim && contiguous.size() < 2) {
        tile = std::max(tile, kWarpPiece);
      } else if (sliding && !storage.isOnGPU && (dim == sliding || dim == vectorDim)) {
        tile = dim == vectorDim ? std::max(tile, kWindowLanes) : std::max(tile, kWindowSteps);
      } else if (!llvm::is_contained(contiguous, dim)) {
        if (dim == vectorDim)
          tile = kLanes; // Each lane keeps a row in the cache.
        else if (isDynamic && llvm::is_contained(schedule.localOrder, dim))
          schedule.elastic.push_back(dim);
      } else if (contiguous.size() > 1) {
        tile = dim == vectorDim ? kTransposeSide : std::max(tile, kTransposeSide);
      } else {
        tile = std::max(tile, readsTwice ? std::clamp(fitting(kCachedSize), 4 * kLanes, kRowPiece)
                                         : kRowPiece);
      }
      bool isElastic = llvm::is_contained(schedule.elastic, dim);
      schedule.tiles[dim] = balance(dim, isElastic ? fitting(kTaskSize * kShortening) : tile);
      if (isElastic && schedule.tiles[dim] == 1)
        schedule.elastic.pop_back();
      work *= static_cast<double>(estimate(dim));
      isDynamic = isDynamic || !dim.isStatic();
    }
  }

  /// Evens out the tiles of a static dim, and makes those of whole vectors.
  static int64_t balance(DimAttr dim, int64_t tile) {
    int64_t size = std::max<int64_t>(dim.getSize().value_or(kMaxLength), 1);
    tile = std::max<int64_t>(tile, 1);
    if (size <= tile + tile / 4)
      return size;
    tile = llvm::divideCeilSigned(size, llvm::divideCeilSigned(size, tile));
    return tile < kLanes ? tile : std::min<int64_t>(llvm::alignTo(tile, kLanes), size);
  }

  /// Whether `stage` needs what `sweep` stores at positions other than the one it is at.
  static bool waitsFor(const Stage &stage, const Sweep &sweep, bool isSameLoop) {
    return llvm::any_of(stage.reads, [&](const Read &read) {
      return llvm::any_of(sweep.stages, [&](const Stage *other) {
        return other->result() == read.tensor &&
               (!isSameLoop || other->accumulates() || !read.gathered.empty());
      });
    });
  }

  void formSweeps() {
    for (const Stage &stage : schedule.stages) {
      Sweep *target = nullptr;
      for (Sweep &sweep : llvm::reverse(schedule.sweeps)) {
        bool isSameLoop = llvm::all_of(sweep.stages, [&](const Stage *other) {
          // A serial stage would leave the others a single lane of a CPU's vectors.
          return isSameSet(other->space(), stage.space()) &&
                 (storage.isOnGPU || other->isSerial == stage.isSerial) &&
                 (!other->accumulates() || !stage.accumulates() ||
                  isSameSet(other->reduced(), stage.reduced()));
        });
        if (waitsFor(stage, sweep, isSameLoop))
          break;
        if (isSameLoop) {
          target = &sweep;
          break;
        }
      }
      if (!target) {
        target = &schedule.sweeps.emplace_back();
        target->loops = Dims(stage.space());
      }
      target->stages.push_back(&stage);
    }
  }

  SmallVector<Sweep *> sweepsLike(const Stage &stage) {
    return llvm::filter_to_vector(llvm::make_pointer_range(schedule.sweeps), [&](Sweep *sweep) {
      return isSameSet(sweep->loops, stage.space());
    });
  }

  /// A task that works on its rows in the cache would leave the memory idle meanwhile, and
  /// the hardware's prefetcher loses track at the padding between rows.
  void choosePrefetches(const Stage &heaviest) {
    SmallVector<Sweep *> sweeps = sweepsLike(heaviest);
    bool hasGaps = !schedule.localOrder.empty() &&
                   llvm::is_contained(schedule.cutIn(heaviest.space()), schedule.localOrder.back());
    if ((sweeps.size() < 2 && !hasGaps) || hasBuckets() ||
        volume(heaviest.space()) > kPrefetchedSize)
      return;
    auto costOf = [](const Sweep *sweep) {
      size_t cost = 0;
      for (const Stage *stage : sweep->stages)
        cost += stage->cost;
      return cost / (sweep->prefetched.size() + 1);
    };
    SetVector<Value> tensors;
    for (const Read &access : largest)
      if (Value(access.tensor).getParentBlock() != kernel.getBody() && access.gathered.empty() &&
          isSameSet(dimsOf(access.tensor), heaviest.space()) && tensors.insert(access.tensor))
        (*llvm::max_element(sweeps, [&](Sweep *a, Sweep *b) {
          return costOf(a) < costOf(b);
        }))->prefetched.push_back(access.tensor);
  }

  /// Whether a batch of one sequence may have too few tasks for all cores.
  bool hasFewTasks() const {
    double tasks = 1;
    for (DimAttr dim : schedule.grid)
      if (int64_t tile = llvm::is_contained(schedule.elastic, dim) ? 1 : schedule.tiles.at(dim);
          !isBatch(dim) && !llvm::is_contained(storage.switches, dim))
        tasks *=
            static_cast<double>(llvm::divideCeil(dim.getSize().value_or(kTypicalLength), tile));
    return tasks < static_cast<double>(storage.isOnGPU ? kEnoughBlocks : kEnoughTasks);
  }

  void chooseChunks(Sweep &sweep) const {
    DimsRef space = sweep.stages.front()->space();
    Dims free = llvm::filter_to_vector<6>(sweep.loops,
                                          [&](DimAttr dim) { return !becomesPoint(dim, space); });
    // Where chunks are needed, the elastic tiles have shrunk to one position.
    free = subtract(free, schedule.elastic);
    for (DimAttr dim : subtract(free, schedule.grid)) {
      auto size = static_cast<int64_t>(kChunkSize / volume(subtract(free, dim)));
      size = std::max(size, dim.isStatic() && dim != sweep.loops.back() ? 1 : kChunkRows);
      if (!storage.isMembers(dim) && dim.getSize().value_or(kMaxLength) >= 2 * size) {
        sweep.chunked = dim;
        sweep.chunkSize = size;
        return;
      }
    }
  }

  Schedule &schedule;
  KernelOp kernel;
  const Storage &storage;
  Schedule::Guesses guesses;
  /// All dims of the kernel, outermost in memory first.
  Dims order;
  /// The accesses to the largest tensors outside the task.
  SmallVector<Read, 0> largest;
};
} // namespace

Schedule::Schedule(KernelOp kernel, const Storage &storage, Guesses guesses) {
  Scheduler(*this, kernel, storage, guesses).run();
}

Dims Schedule::maskedIn(DimsRef space) const {
  return llvm::filter_to_vector<6>(
      raggedIn(space), [&](DimAttr dim) { return llvm::is_contained(dim.getPer(), maskedBatch); });
}

} // namespace rf
