//===- LoopEmitter.cpp - The host's loop, and what it carries -------------===//
//
// A carried tensor lives in the slot of its result. The body stores the next value in another slot,
// and the two then change places. Likewise, the dim of a result holds the lengths in between.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "GenericBuilder.h"
#include "HostMemory.h"
#include "Tiles.h"
#include "rf/Analysis/Loops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {

int64_t slotOf(Value tensor) {
  if (auto append = tensor.getDefiningOp<AppendOp>())
    return slotOf(findGrownArgument(append));
  if (WhileOp loop = findCarrier(tensor))
    return loop.getSlotsAttr()[cast<BlockArgument>(tensor).getArgNumber()];
  auto result = cast<OpResult>(tensor);
  return result.getOwner()->getAttrOfType<DenseI64ArrayAttr>("slots")[result.getResultNumber()];
}

void emitLoop(CodeBuilder &b, Storage &storage, HostMemory &memory, WhileOp loop,
              function_ref<void()> emitBody) {
  auto holds = [&](Value condition) {
    Buffer buffer = storage.tensors.at(condition);
    if (storage.isOnGPU)
      memory.transfer("rf_download", buffer);
    return b.isBelow(b.index(0), toIndex(b, buffer.load(b, {}), b.getI8Type()));
  };
  auto copyDims = [&](ValueRange targets, ValueRange sources) {
    for (auto [target, source] : llvm::zip_equal(targets, sources))
      if (!isTensor(target))
        b.callRuntime("rf_copy_dim", {},
                      {memory.numberOf(tagOf(target)), memory.numberOf(tagOf(source))});
  };
  auto fetch = [&](ValueRange values) {
    for (Value dim : llvm::make_filter_range(values, std::not_fn(isTensor)))
      memory.fetchDim(tagOf(dim));
    for (Value tensor : llvm::make_filter_range(values, isTensor))
      storage.tensors[tensor] = memory.open(tensor, slotOf(tensor));
  };

  Block::BlockArgListType arguments = loop.getBody()->getArguments();
  auto test = [&](OpBuilder &, Location, ValueRange goesOn) {
    scf::ConditionOp::create(b, goesOn[0], ValueRange());
  };
  auto iterate = [&] {
    auto known = storage.dims;
    copyDims(arguments, loop.getResults());
    fetch(arguments);
    emitBody();
    b.setLoc(loop.getLoc());
    Value goesOn = holds(loop.getNextCondition());
    copyDims(loop.getResults(), loop.getNext());
    for (auto [argument, next] : llvm::zip_equal(arguments, loop.getNext()))
      if (isTensor(argument) && !growsInPlace(argument))
        b.callRuntime("rf_swap_workspace", {}, {b.index(slotOf(argument)), b.index(slotOf(next))});
    b.callRuntime("rf_poll", {}, {});
    scf::YieldOp::create(b, goesOn);
    storage.dims = std::move(known);
  };
  copyDims(loop.getResults(), loop.getInitial());
  auto repeat = scf::WhileOp::create(b, TypeRange(), holds(loop.getCondition()), test, nullptr);
  b.setInsertionPointToEnd(repeat.getAfterBody());
  iterate();
  b.setInsertionPointAfter(repeat);
  fetch(loop.getResults());
}

AppendOp findDirectAppend(Value tail) {
  auto op = tail.hasOneUse() ? dyn_cast<AppendOp>(*tail.user_begin()) : AppendOp();
  if (!op || !tail.getDefiningOp<KernelOp>() || tail.getParentBlock() != op->getBlock() ||
      !findCarrier(op.getSource()) || toDims(op.getAlong()).front().isRagged())
    return {};
  Dims order = unite(DimsRef(toDims(op.getAlong())).drop_front(), dimsOf(op).drop_front());
  return DimsRef(order) == dimsOf(tail) ? op : AppendOp();
}

/// Gives the bytes of the source's slot, which has room for `rows` positions along its first dim.
static Value grow(CodeBuilder &b, Storage &storage, HostMemory &memory, AppendOp op, Value rows) {
  Type element = elementTypeOf(op);
  SmallVector<Value> widths = storage.extents(b, dimsOf(op.getSource()));
  widths[0] = rows;
  Value bytes = memory.callForBytes("rf_grow_workspace",
                                    {b.index(slotOf(op)), memory.countBytes(element, widths)});
  // The memory may have moved.
  Value moved = memory.viewAs(bytes, element, {}, {}).memory;
  for (; op; op = op.getSource().getDefiningOp<AppendOp>())
    storage.tensors[op.getSource()].memory = moved;
  return bytes;
}

static Value addExtents(CodeBuilder &b, const Storage &storage, AppendOp op) {
  Dims along = toDims(op.getAlong());
  return b.add(storage.extent(b, along[0]),
               along.size() > 1 ? storage.extent(b, along[1]) : b.index(1));
}

Buffer placeTail(CodeBuilder &b, Storage &storage, HostMemory &memory, AppendOp op) {
  Value bytes = grow(b, storage, memory, op, addExtents(b, storage, op));
  Type element = elementTypeOf(op);
  DimsRef dims = dimsOf(op.getTail());
  Value taken = memory.countBytes(element, storage.extents(b, dimsOf(op.getSource())));
  return memory.viewAs(bytes, element, dims, storage.extents(b, dims), taken);
}

void makeRoom(CodeBuilder &b, Storage &storage, HostMemory &memory, AppendOp op) {
  SmallVector<Value> widths = storage.extents(b, dimsOf(op));
  // That is enough even if the program's lengths do not add up.
  Value bytes = grow(b, storage, memory, op, b.max(widths[0], addExtents(b, storage, op)));
  storage.tensors[op] = memory.viewAs(bytes, elementTypeOf(op), dimsOf(op), widths);
}

void emitAppend(CodeBuilder &b, const Storage &storage, AppendOp op) {
  Dims along = toDims(op.getAlong());
  DimsRef space = dimsOf(op.getTail()), source = dimsOf(op.getSource());
  Dims grid =
      intersect(space, isBoundedByLengths(along[0], source) ? along[0].getPer() : DimsRef());
  if (space.size() > 1)
    grid = unite(grid, space.front());
  Value work = b.count(storage.extents(b, subtract(space, grid)));
  b.parallel(storage.extents(b, grid), work, [&](ValueRange task) {
    Box box = storage.wholeBox(b, space);
    for (auto [dim, position] : llvm::zip_equal(grid, task))
      box[dim] = {position, {}};
    storage.splitAtLengths(b, box, raggedIn(space), [&](const Box &valid) {
      Buffer target = storage.tensors.at(op);
      target.offset = b.mul(storage.bound(b, along[0], source, cornerOf(valid)), target.strides[0]);
      if (along.size() > 1) {
        target.dims[0] = along[1];
      } else {
        target.dims.erase(target.dims.begin());
        target.strides.erase(target.strides.begin());
      }
      GenericBuilder generic(b, storage, valid, Tiles::loopsOf(target.dims, valid));
      generic.store(target, generic.evaluate(op.getTail()));
      generic.finish();
    });
  });
}

} // namespace rf
