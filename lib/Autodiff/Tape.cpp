#include "Tape.h"

#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"

#include "mlir/IR/BuiltinOps.h"

namespace rf {

using StandIn = UnrealizedConversionCastOp;

Carrier::Carrier(ViewBuilder &b, WhileOp loop) : b(b), loop(loop) {
  for (auto [argument, result] : llvm::zip_equal(loop.getBody()->getArguments(), loop.getResults()))
    if (!isTensor(argument))
      resultTags[tagOf(argument)] = tagOf(result);
}

Dims Carrier::resultDims(DimsRef dims) const {
  return llvm::map_to_vector<6>(dims, [&](DimAttr dim) { return resultTags.lookup_or(dim, dim); });
}

Carrier::Carried Carrier::carry(Value initial, Type type) {
  loop.getInitialMutable().append(initial);
  BlockArgument argument = loop.getBody()->addArgument(type, loop.getLoc());
  yield()->insertOperands(yield()->getNumOperands(), argument);

  if (isTensor(argument)) {
    type = TensorType::get(resultDims(dimsOf(argument)), elementTypeOf(argument));
  } else {
    DimAttr tag = b.fresh.like(tagOf(argument), resultDims(tagOf(argument).getPer()));
    type = b.getType<DimType>(resultTags[tagOf(argument)] = tag);
  }
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointAfter(loop);
  Value result = StandIn::create(b, type, ValueRange()).getResult(0);
  if (!isTensor(argument)) {
    b.recordBinder(argument);
    b.recordBinder(result);
  }
  return {argument, result};
}

Carrier::Carried Carrier::carryZeros(DimsRef initial, DimsRef dims, Type element) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(loop);
  return carry(b.expandTo(b.constant(0.0, element), initial), TensorType::get(dims, element));
}

void Carrier::setNext(const Carried &carried, Value next) {
  yield()->setOperand(carried.argument.getArgNumber() + 1, next);
}

void completeLoops(ViewBuilder &b, func::FuncOp function) {
  OpBuilder::InsertionGuard guard(b);
  for (WhileOp loop : opsOf<WhileOp>(function)) {
    SmallVector<Value> results(loop.getResults());
    size_t given = results.size();
    results.resize(loop.getBody()->getNumArguments());
    if (results.size() == given)
      continue;
    // The latest stand-in is the nearest.
    Operation *op = loop;
    for (Value &result : llvm::reverse(MutableArrayRef(results).drop_front(given))) {
      do
        op = op->getNextNode();
      while (!isa<StandIn>(op));
      result = op->getResult(0);
    }
    b.setInsertionPoint(loop);
    auto wider = WhileOp::create(b, loop.getLoc(), ValueRange(results).getTypes(),
                                 loop.getCondition(), loop.getInitial(), DenseI64ArrayAttr());
    wider.getRegion().takeBody(loop.getRegion());
    for (auto [old, now] : llvm::zip_equal(results, wider.getResults())) {
      old.replaceAllUsesWith(now);
      if (!isTensor(now))
        b.recordBinder(now);
    }
    for (Value standIn : ArrayRef(results).drop_front(given))
      standIn.getDefiningOp()->erase();
    loop.erase();
  }
}

Tape::Tape(Carrier &carrier) : b(carrier.b), carrier(carrier) { findRows({}); }

Dims Tape::changingAmong(DimsRef dims) const {
  return llvm::filter_to_vector<6>(dims, [&](DimAttr dim) {
    return !dim.isStatic() && isDefinedIn(b.binderOf(dim), carrier.loop);
  });
}

Tape::Rows Tape::findRows(DimsRef changing) {
  for (const Rows &rows : allRows)
    if (isSameSet(rows.changing, changing))
      return rows;

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(carrier.loop);
  Rows rows;
  rows.changing = Dims(changing);
  rows.none = b.fresh.createStatic("empty tape", 0);
  DimAttr before = b.fresh.create("tape", {});
  rows.count = carrier.carry(b.valueOf(rows.none), b.getType<DimType>(before));

  b.setInsertionPoint(carrier.yield());
  Value start = b.extent(before), added = b.countPadded(changing);
  rows.longer = b.fresh.create("longer tape", {});
  carrier.setNext(rows.count, b.bind(rows.longer, b.plus(start, added)));
  if (!changing.empty()) {
    rows.added = tagOf(b.bind(b.fresh.create("rows of a step", {}), added));
    rows.starts = record(start).history;
  }
  return allRows.emplace_back(rows);
}

Tape::Record Tape::record(Value tensor) {
  tensor = skipTransposes(tensor);
  if (auto known = records.find(tensor); known != records.end())
    return known->second;
  Rows rows = findRows(changingAmong(dimsOf(tensor)));
  Dims kept = subtract(dimsOf(tensor), rows.changing), along{tagOf(rows.count.argument)};
  Type element = elementTypeOf(tensor);
  Carrier::Carried history =
      carrier.carryZeros(unite(rows.none, kept), unite(along, kept), element);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(carrier.yield());
  Value tail = tensor;
  if (rows.added) {
    tail = b.reshape(tensor, rows.changing, rows.added);
    along.push_back(rows.added);
  }
  carrier.setNext(history, AppendOp::create(b, TensorType::get(unite(rows.longer, kept), element),
                                            history.argument, tail, b.dimsAttr(along),
                                            b.dimsAttr(rows.longer), b.valuesOf(rows.longer)));
  return records[tensor] = {history.result, tagOf(rows.count.result), rows.changing, rows.starts};
}

Value Tape::read(const Record &record, Value step, DimsRef changing) {
  Value row = step;
  if (record.starts) {
    auto positions = llvm::map_to_vector(changing, [&](DimAttr dim) { return b.positions(dim); });
    row = b.plus(b.flatten(positions, changing),
                 b.gather(record.starts, step, steps(), GatherBounds::InBounds));
  }
  return b.gather(record.history, row, record.rows, GatherBounds::InBounds);
}

} // namespace rf
