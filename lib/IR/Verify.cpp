//===- Verify.cpp - Shared checks, and the rules for whole functions ------===//
#include "Verify.h"

#include "rf/IR/Blocks.h"
#include "rf/IR/Signature.h"

#include "llvm/ADT/StringSet.h"

namespace rf {

LogicalResult verifyResultDims(Operation *op, Value result, DimsRef expected) {
  if (isSameSet(dimsOf(result), expected))
    return success();
  return op->emitOpError() << "should give the dims " << describe(expected)
                           << ", but its result has " << describe(dimsOf(result));
}

LogicalResult verifyResultType(Operation *op, Value result, llvm::Expected<Type> expected) {
  if (!expected)
    return op->emitOpError(llvm::toString(expected.takeError()));
  if (*expected == elementTypeOf(result))
    return success();
  return op->emitOpError() << "should give " << *expected << ", but its result is "
                           << elementTypeOf(result);
}

static LogicalResult verifyDistinct(Operation *op, DimsRef dims) {
  if (dims.size() > kMaxRank)
    return op->emitOpError() << "lists more dims than the limit of " << kMaxRank;
  for (auto [i, dim] : llvm::enumerate(dims))
    if (llvm::is_contained(dims.take_front(i), dim))
      return op->emitOpError() << "lists " << describe(dim) << " twice";
  return success();
}

/// Points out a dim that the user may have meant by `missing`.
static void suggestDim(InFlightDiagnostic &error, Operation *op, DimAttr missing,
                       DimsRef available) {
  for (auto derive : op->getBlock()->getOps<DeriveDimOp>()) {
    auto type = dyn_cast<DimType>(derive->getResult(0).getType());
    if (type && llvm::is_contained(available, type.getTag()) &&
        llvm::is_contained(derive->getOperandTypes(), DimType::get(op->getContext(), missing)))
      error.attachNote(derive.getLoc()) << describe(type.getTag()) << " is derived from "
                                        << describe(missing) << " here; did you mean it?";
  }
  if (llvm::any_of(available, [&](DimAttr dim) { return dim.getName() == missing.getName(); }))
    error.attachNote() << "two declarations of " << describe(missing) << " are two dims";
}

LogicalResult verifyAxesOf(Operation *op, StringRef action, DimsRef axes, DimsRef available) {
  Dims missing = subtract(axes, available);
  if (missing.empty())
    return verifyDistinct(op, axes);
  InFlightDiagnostic error = op->emitOpError() << "cannot " << action << " " << describe(missing[0])
                                               << ": the source has dims " << describe(available);
  suggestDim(error, op, missing[0], available);
  return error;
}

LogicalResult verifyDimValues(Operation *op, DimsRef dims, ValueRange values) {
  Dims dynamic = llvm::filter_to_vector<6>(dims, [](DimAttr dim) { return !dim.isStatic(); });
  Dims given = llvm::map_to_vector<6>(values, tagOf);
  if (dynamic != given)
    return op->emitOpError() << "needs the values of " << describe(dynamic) << ", but has those of "
                             << describe(given);
  // The dims must be able to label axes, even where no type lists them together.
  if (failed(verifyDistinct(op, dims)))
    return failure();
  return TensorType::verify([&] { return op->emitOpError(); }, dims,
                            IntegerType::get(op->getContext(), 1), {});
}

LogicalResult verifyFloats(Operation *op, Value tensor) {
  if (isFloat(elementTypeOf(tensor)))
    return success();
  return op->emitOpError() << "needs floats, not " << dtypeName(elementTypeOf(tensor));
}

LogicalResult verifyIntegers(Operation *op, StringRef role, Value tensor) {
  if (isInt(elementTypeOf(tensor)))
    return success();
  return op->emitOpError() << "needs integers as its " << role << ", not " << elementTypeOf(tensor);
}

LogicalResult verifyBroadcastsTo(Operation *op, StringRef role, Value tensor, Value result) {
  if (!tensor || isSubset(dimsOf(tensor), dimsOf(result)))
    return success();
  return op->emitOpError() << "has a " << role << " over "
                           << describe(subtract(dimsOf(tensor), dimsOf(result)))
                           << ", which the result lacks";
}

LogicalResult verifyAddedDims(Operation *op, DimsRef kept, DimsRef added) {
  if (Dims clash = intersect(added, kept); !clash.empty())
    return op->emitOpError() << "cannot add " << describe(clash[0])
                             << ": the result already has the dims " << describe(kept);
  return success(succeeded(verifyDistinct(op, added)) &&
                 succeeded(verifyResultDims(op, op->getResult(0), unite(kept, added))));
}

LogicalResult verifyFill(Operation *op, Value tensor, DimsRef kept) {
  if (!tensor)
    return success();
  if (Type type = elementTypeOf(op->getResult(0)); elementTypeOf(tensor) != type)
    return op->emitOpError() << "needs a fill of " << type << ", not " << elementTypeOf(tensor);
  if (Dims extra = subtract(dimsOf(tensor), kept); !extra.empty())
    return op->emitOpError() << "has a fill over " << describe(extra) << ", but keeps only "
                             << describe(kept);
  return success();
}

LogicalResult verifyCount(Operation *op, StringRef name, size_t count, size_t expected) {
  if (count == expected)
    return success();
  return op->emitOpError() << "needs " << expected << (expected == 1 ? " entry" : " entries")
                           << " in '" << name << "', but has " << count;
}

LogicalResult verifyRange(Operation *op, StringRef name, ArrayRef<int64_t> values, int64_t lowest) {
  for (int64_t value : values)
    if (value < lowest || value > kMaxLength)
      return op->emitOpError() << "has " << value << " in '" << name << "', which is outside ["
                               << lowest << ", 2^31)";
  return success();
}

static LogicalResult verifyWeights(func::FuncOp function) {
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), kWeightAttr) &&
        !(isTensor(argument) && llvm::all_of(dimsOf(argument), std::mem_fn(&DimAttr::isStatic))))
      return function.emitError() << "the weight '"
                                  << getInputName(function, argument.getArgNumber())
                                  << "' must be a tensor over static dims";
  return success();
}

static bool holdsComplexParts(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor && isa<Float32Type, Float64Type>(tensor.getElementType()) &&
         !tensor.getDims().empty() && tensor.getDims().back().getSize() == 2;
}

static LogicalResult verifyComplex(func::FuncOp function) {
  auto refuse = [&](const std::string &name) {
    return function.emitError() << "'" << name
                                << "' is complex, so it needs f32 or f64 and a last dim of size 2";
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    if (function.getArgAttr(i, kComplexAttr) && !holdsComplexParts(type))
      return refuse(getInputName(function, i));
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (function.getResultAttr(i, kComplexAttr) && !holdsComplexParts(type))
      return refuse(getOutputName(function, i));
  return success();
}

static LogicalResult verifyUpdates(func::FuncOp function) {
  llvm::StringMap<Type> weights;
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    if (function.getArgAttr(i, kWeightAttr))
      weights[getInputName(function, i)] = type;
  llvm::StringSet<> updated;
  for (auto [i, type] : llvm::enumerate(function.getResultTypes())) {
    if (!isUpdate(function, i))
      continue;
    if (!function.getResultAttr(i, kNameAttr))
      return function.emitError() << "result " << i
                                  << " updates a weight, so it needs that weight's rf.name";
    std::string name = getOutputName(function, i);
    Type expected = weights.lookup(name);
    if (!expected)
      return function.emitError() << "result " << i << " updates the weight '" << name
                                  << "', but no weight has that name";
    if (type != expected)
      return function.emitError() << "the weight '" << name << "' is " << expected
                                  << ", but its update is " << type;
    if (!updated.insert(name).second)
      return function.emitError() << "two results update the weight '" << name << "'";
  }
  return success();
}

static LogicalResult verifyNames(func::FuncOp function) {
  llvm::StringSet<> inputs, outputs;
  for (BlockArgument argument : function.getArguments()) {
    std::string name = getInputName(function, argument.getArgNumber());
    if (isTensor(argument) && !inputs.insert(name).second)
      return function.emitError() << "two inputs are called '" << name << "'";
  }
  for (unsigned i = 0; i < function.getNumResults(); ++i)
    if (std::string name = getOutputName(function, i);
        !isUpdate(function, i) && !outputs.insert(name).second)
      return function.emitError() << "two outputs are called '" << name << "'";
  return success();
}

namespace {

/// Checks that each dynamic dim is bound once, and after those that it varies over.
class BindingVerifier {
public:
  LogicalResult bind(ValueRange values, bool needsParents) {
    for (Value value : values) {
      if (!isa<DimType>(value.getType()) || tagOf(value).isStatic())
        continue;
      for (DimAttr parent : needsParents ? tagOf(value).getPer() : DimsRef())
        if (!parent.isStatic() && !visible.contains(parent))
          return emitError(value.getLoc()) << "dim " << describe(tagOf(value)) << " varies over "
                                           << describe(parent) << ", which is not bound before it";
      if (auto [first, isNew] = binders.try_emplace(tagOf(value), value); !isNew) {
        InFlightDiagnostic error = emitError(value.getLoc());
        error << "dim " << describe(tagOf(value)) << " is bound twice";
        error.attachNote(first->second.getLoc()) << "it is first bound here";
        return error;
      }
      visible.insert(tagOf(value));
    }
    return success();
  }

  bool isVisible(DimAttr dim) const { return dim.isStatic() || visible.contains(dim); }

  LogicalResult verifyOps(Block &block, unsigned depth) {
    for (Operation &op : block) {
      if (!isa_and_nonnull<RFDialect>(op.getDialect()) && (depth > 0 || !isa<func::ReturnOp>(op)))
        return op.emitOpError("cannot be part of an rf program");
      if ((isControl(&op) && failed(verifyBodies(&op, depth + 1))) ||
          failed(bind(op.getResults(), isControl(&op))))
        return failure();
      // The types of a branch's results are the only ones that no operand vouches for.
      for (Type type : op.getResultTypes())
        if (auto tensor = dyn_cast<TensorType>(type); tensor && isa<IfOp>(op))
          for (DimAttr dim : tensor.getDims())
            if (!isVisible(dim))
              return op.emitOpError() << "must also yield the dim " << describe(dim);
    }
    return success();
  }

private:
  LogicalResult verifyBodies(Operation *op, unsigned depth) {
    constexpr unsigned kMaxNesting = 32;
    if (depth > kMaxNesting)
      return op->emitOpError() << "is nested deeper than the limit of " << kMaxNesting;
    for (Region &region : op->getRegions())
      for (Block &body : region) {
        size_t outer = visible.size();
        if (failed(bind(body.getArguments(), true)) || failed(verifyOps(body, depth)))
          return failure();
        while (visible.size() > outer)
          visible.pop_back();
      }
    return success();
  }

  DenseMap<DimAttr, Value> binders;
  SetVector<DimAttr> visible;
};

} // namespace

LogicalResult verifyProgram(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("an rf program must have exactly one block");
  if (!llvm::all_of(function.getArgumentTypes(), llvm::IsaPred<TensorType, DimType>) ||
      !llvm::all_of(function.getResultTypes(), llvm::IsaPred<TensorType>))
    return function.emitError("an rf program takes rf tensors and dims, and returns rf tensors");

  BindingVerifier bindings;
  if (failed(bindings.bind(function.getArguments(), /*needsParents=*/false)))
    return failure();
  for (BlockArgument argument : function.getArguments())
    for (DimAttr dim : axesOf(argument))
      if (!bindings.isVisible(dim))
        return function.emitError() << "argument " << argument.getArgNumber() << " has the dim "
                                    << describe(dim) << ", but no argument binds it";
  return success(succeeded(bindings.verifyOps(function.front(), 0)) &&
                 succeeded(verifyNames(function)) && succeeded(verifyWeights(function)) &&
                 succeeded(verifyComplex(function)) && succeeded(verifyUpdates(function)));
}

LogicalResult verifyInProgram(Operation *op) {
  if (isa_and_nonnull<KernelOp, WhileOp, IfOp>(op->getParentOp()))
    return success();
  auto function = dyn_cast_or_null<func::FuncOp>(op->getParentOp());
  if (!function)
    return op->emitOpError("must be in a func.func");
  Operation *previous = op->getPrevNode();
  return previous && previous->getDialect() == op->getDialect() ? success()
                                                                : verifyProgram(function);
}

} // namespace rf
