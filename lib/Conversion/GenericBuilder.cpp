#include "GenericBuilder.h"

#include "Scalars.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/Kernels/Stage.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {

GenericBuilder::GenericBuilder(CodeBuilder &outer, const Storage &storage, const Box &box,
                               DimsRef loops)
    : outer(outer), storage(storage), box(box), loops(loops), b(outer.getLoc(), outer.getContext()),
      root{nullptr, body.get()} {
  b.setInsertionPointToEnd(body.get());
}

Value GenericBuilder::positionOf(DimAttr dim, Scope &scope) {
  if (Value position = scope.moved.lookup(dim))
    return position;
  if (scope.parent)
    return positionOf(dim, *scope.parent);
  const auto *loop = llvm::find(loops, dim);
  if (loop == loops.end())
    return box.at(dim).begin;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(body.get());
  return root.moved[dim] =
             b.add(linalg::IndexOp::create(b, loop - loops.begin()), box.at(dim).begin);
}

Value GenericBuilder::evaluate(Value tensor, Scope &scope) {
  if (scope.parent &&
      llvm::none_of(dimsOf(tensor), [&](DimAttr dim) { return scope.moved.contains(dim); }))
    return evaluate(tensor, *scope.parent);
  if (Value known = scope.values.lookup(tensor))
    return known;
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToEnd(scope.block);
  auto stored = storage.tensors.find(tensor);
  Value value = stored != storage.tensors.end() ? read(stored->second, scope)
                                                : compute(tensor.getDefiningOp(), scope);
  return scope.values[tensor] = value;
}

Value GenericBuilder::read(const Buffer &buffer, Scope &scope) {
  Value stored = scope.parent ? buffer.load(b, [&](DimAttr dim) { return positionOf(dim, scope); })
                              : addOperand(inputs, buffer, intersect(buffer.dims, loops));
  return fromStorage(b, stored, buffer.element);
}

Value GenericBuilder::compute(Operation *op, Scope &scope) {
  Type element = elementTypeOf(op->getResult(0));
  auto fromIndex = [&](Value index) {
    // Lengths fit into i32, whose vectors are half as wide.
    Type narrow = b.getI32Type();
    return emitConversion(b, b.createOrFold<arith::IndexCastOp>(narrow, index), narrow, element);
  };
  auto extentOf = [&](DimAttr dim) {
    Type wide = b.getI64Type();
    return emitConversion(b, b.createOrFold<arith::IndexCastOp>(wide, storage.extent(b, dim)), wide,
                          element);
  };
  return TypeSwitch<Operation *, Value>(op)
      .Case([&](ConstantOp op) { return emitConstant(b, getSplat(op)); })
      .Case([&](IotaOp op) { return fromIndex(positionOf(dimsOf(op).front(), scope)); })
      .Case([&](DimExtentOp op) { return extentOf(tagOf(op.getDim())); })
      .Case([&](DimSizeOp op) {
        DimAttr dim = tagOf(op.getDim());
        if (!dim.isRagged())
          return extentOf(dim);
        const Buffer &lengths = storage.dims.at(dim).lengths;
        return emitConversion(b, read(lengths, scope), lengths.element, element);
      })
      .Case<ExpandDimsOp, TransposeOp>([&](auto op) { return evaluate(op.getSource(), scope); })
      .Case([&](GatherOp op) { return gather(op, scope); })
      .Case([&](ElementwiseOp op) {
        auto operands = llvm::map_to_vector(op->getOperands(),
                                            [&](Value tensor) { return evaluate(tensor, scope); });
        b.setLoc(op.getLoc());
        return emitElementwise(b, op, operands);
      });
}

/// Doing the arithmetic on positions lets a target see which accesses are contiguous.
Value GenericBuilder::evaluateIndex(Value indices, Scope &scope) {
  LinearIndex index(indices);
  Value sum = b.index(index.constant);
  for (auto [term, factor] : index.others)
    sum =
        b.add(sum, b.mul(toIndex(b, evaluate(term, scope), elementTypeOf(term)), b.index(factor)));
  for (auto [dim, step] : index.steps)
    sum = b.add(sum, b.mul(positionOf(dim, scope), b.index(step)));
  return sum;
}

Value GenericBuilder::gather(GatherOp op, Scope &scope) {
  Scope inner{&scope, scope.block};
  Dims along = toDims(op.getAlong());
  DimAttr merged = matchMerge(op);
  bool isFlat = matchFlatMerge(op) != nullptr;
  for (const auto &[axis, dim, indices] : llvm::enumerate(along, op.getIndices())) {
    Value position = merged ? positionOf(merged, scope) : evaluateIndex(indices, scope);
    if (isFlat) {
      position = dim == withoutUnitDims(along).back() ? position : b.index(0);
    } else if (merged) {
      position = b.div(position, b.index(staticVolume(DimsRef(along).drop_front(axis + 1))));
      if (axis > 0)
        position = b.createOrFold<arith::RemUIOp>(position, storage.extent(b, dim));
    }
    inner.moved[dim] = position;
  }
  if (op.getBounds() == GatherBounds::InBounds)
    return evaluate(op.getSource(), inner);
  return gatherChecked(op, parentsFirst(unite(along, maskedDims(dimsOf(op.getSource()), along))),
                       inner);
}

/// One test per dim, each within the last: a length is known only once its parents are in range.
Value GenericBuilder::gatherChecked(GatherOp op, DimsRef unchecked, Scope &scope) {
  if (unchecked.empty())
    return evaluate(op.getSource(), scope);
  DimAttr dim = unchecked.front();
  Value limit = storage.bound(b, dim, dimsOf(op.getSource()),
                              [&](DimAttr parent) { return positionOf(parent, scope); });
  if (op.getBounds() == GatherBounds::Clip && scope.moved.contains(dim))
    scope.moved[dim] = b.min(b.max(scope.moved[dim], b.index(0)), b.sub(limit, b.index(1)));
  Value isInside = b.isBelow(positionOf(dim, scope), limit);

  auto block = std::make_unique<Block>();
  Scope inside(scope.parent, block.get());
  inside.moved = scope.moved;
  b.setInsertionPointToEnd(block.get());
  Value value = gatherChecked(op, unchecked.drop_front(), inside);
  return guard(isInside, std::move(block), scope.block, value, b.getZeroAttr(value.getType()))
      .front();
}

// The branch is created after its body, which may add ops to the blocks around it.
ValueRange GenericBuilder::guard(Value condition, std::unique_ptr<Block> block, Block *parent,
                                 ValueRange values, ArrayRef<TypedAttr> defaults) {
  b.setInsertionPointToEnd(block.get());
  scf::YieldOp::create(b, values);
  b.setInsertionPointToEnd(parent);
  auto constants = llvm::map_to_vector(
      defaults, [&](TypedAttr value) -> Value { return arith::ConstantOp::create(b, value); });
  auto branch = scf::IfOp::create(b, values.getTypes(), condition, /*addThenBlock=*/false,
                                  /*addElseBlock=*/true);
  branch.getThenRegion().push_back(block.release());
  OpBuilder otherwise = OpBuilder::atBlockEnd(branch.elseBlock());
  scf::YieldOp::create(otherwise, b.getLoc(), constants);
  return branch.getResults();
}

void GenericBuilder::skipPadding(DimsRef ragged) {
  for (DimAttr dim : ragged) {
    const Buffer &lengths = storage.dims.at(dim).lengths;
    Value position = valid.moved[dim] = positionOf(dim, root);
    Value isInside = arith::CmpIOp::create(
        b, arith::CmpIPredicate::slt, b.createOrFold<arith::IndexCastOp>(lengths.element, position),
        read(lengths, root));
    isValid = isValid ? arith::AndIOp::create(b, isValid, isInside) : isInside;
  }
  if (isValid) {
    top = &valid;
    b.setInsertionPointToEnd(validBlock.get());
  }
}

void GenericBuilder::prefetch(const Buffer &buffer, Value distance) {
  constexpr uint32_t kSecondLevel = 2;
  Value address = buffer.address(b, [&](DimAttr dim) { return positionOf(dim, root); });
  memref::PrefetchOp::create(b, buffer.memory, b.add(address, distance), /*isWrite=*/false,
                             kSecondLevel, /*isDataCache=*/true);
}

Value GenericBuilder::reduceSerially(ReduceOp op) {
  DimAttr members = toDims(op.getOver()).front();
  Type type = elementTypeOf(op);
  auto block = std::make_unique<Block>();
  Scope inside(top, block.get());
  inside.moved[members] = block->addArgument(b.getIndexType(), op.getLoc());
  Value term = evaluate(op.getSource(), inside);
  b.setInsertionPointToEnd(block.get());
  scf::YieldOp::create(b,
                       emitReduction(b, op.getMode(), block->addArgument(type, op.getLoc()), term));

  b.setInsertionPointToEnd(top->block);
  const Buffer &lengths = storage.dims.at(members).lengths;
  Value zero = b.index(0), count = toIndex(b, read(lengths), lengths.element), one = b.index(1);
  auto loop = scf::ForOp::create(b, zero, count, one,
                                 emitConstant(b, getNeutralElement(op.getMode(), type)));
  loop.getBody()->erase();
  loop.getRegion().push_back(block.release());
  return loop.getResult(0);
}

void GenericBuilder::write(Value tensor, Value value) {
  if (auto found = storage.tensors.find(tensor); found != storage.tensors.end())
    store(found->second, value);
  top->values[tensor] = value;
}

void GenericBuilder::store(const Buffer &buffer, Value value) {
  outputs.push_back({buffer, std::nullopt, toStorage(b, value, buffer.element)});
}

void GenericBuilder::accumulate(const Buffer &buffer, ReduceMode mode, Value value) {
  outputs.push_back({buffer, mode, value});
}

Value GenericBuilder::addOperand(SmallVector<Value> &operands, const Buffer &buffer, DimsRef axes) {
  operands.push_back(buffer.view(outer, box, axes));
  auto indices = llvm::map_to_vector(axes, [&](DimAttr dim) {
    return b.getAffineDimExpr(llvm::find(loops, dim) - loops.begin());
  });
  maps.push_back(AffineMap::get(loops.size(), 0, indices, b.getContext()));
  return body->addArgument(storageType(buffer.element), b.getLoc());
}

void GenericBuilder::finish() {
  if (isValid) {
    SmallVector<Value> values;
    SmallVector<TypedAttr> defaults;
    for (const Output &output : outputs) {
      values.push_back(output.value);
      defaults.push_back(
          getNeutralElement(output.mode.value_or(ReduceMode::Sum), output.value.getType()));
    }
    for (auto [output, value] : llvm::zip_equal(
             outputs, guard(isValid, std::move(validBlock), body.get(), values, defaults)))
      output.value = value;
  }

  Dims reduced;
  for (const Output &output : outputs)
    if (output.mode)
      reduced = subtract(loops, output.buffer.dims);
  // Linalg takes the size of each loop from an operand. Where none has it, as in the sum of an
  // iota, an unread view with the stride 0 does.
  Dims unsized;
  for (auto [i, dim] : llvm::enumerate(loops))
    if (llvm::is_contained(reduced, dim) &&
        llvm::none_of(maps, [i](AffineMap map) { return map.isFunctionOfDim(i); }))
      unsized.push_back(dim);
  if (!unsized.empty())
    addOperand(inputs, llvm::find_if(outputs, [](auto &out) { return out.mode; })->buffer, unsized);

  SmallVector<Value> targets, results;
  for (const Output &output : outputs) {
    Value old = addOperand(targets, output.buffer, intersect(output.buffer.dims, loops));
    results.push_back(output.mode ? emitReduction(b, *output.mode, old, output.value)
                                  : output.value);
  }
  linalg::YieldOp::create(b, results);
  auto iterators = llvm::map_to_vector(loops, [&](DimAttr dim) {
    return llvm::is_contained(reduced, dim) ? utils::IteratorType::reduction
                                            : utils::IteratorType::parallel;
  });
  auto op = linalg::GenericOp::create(outer, inputs, targets, maps, iterators);
  op.getRegion().push_back(body.release());
}

} // namespace rf
