#include "Elements.h"
#include "Selection.h"
#include "Sequences.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/Signature.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <cmath>

namespace rf::interpreter {
namespace {

/// The elements that a reduction or a bucket sees, with their row-major positions.
struct Group {
  std::vector<Scalar> values;
  std::vector<Position> positions;
};

class Interpreter {
public:
  explicit Interpreter(State &state) : state(state) {}

  LogicalResult run(Block &block) { return run(block.without_terminator()); }

  LogicalResult run(llvm::iterator_range<Block::iterator> ops) {
    for (Operation &op : ops) {
      current = &op;
      TypeSwitch<Operation *>(&op)
          .Case<StaticDimOp, DeriveDimOp, BindDimOp, DimSizeOp, DimExtentOp, NumElementsOp,
                MaskedFractionOp, ConstantOp, IotaOp, ElementwiseOp, ReduceOp, MomentsOp, SoftmaxOp,
                StftOp, GatherOp, ScatterOp, BucketizeOp, AssertOp, KernelOp, WhileOp, IfOp,
                AppendOp>([&](auto op) { eval(op); })
          .Case<MatmulOp, AttentionOp, CumsumOp, ReshapeOp, SliceOp, PadOp, ConcatOp, StackOp,
                WindowOp, ConvOp, PoolOp, SearchSortedOp, RandomOp>([&](auto op) {
            define(op, [&](const Position &at) { return elementAt(state, op, at); });
          })
          .Case<LstmOp, CtcLossOp, CtcBestPathOp, EditDistanceOp>([&](auto op) { eval(op); })
          .Case<SortOp, MaskedSelectOp>([&](auto op) { evaluate(state, op); })
          .Case<MaskedScatterOp, PauseOp>([&](auto op) { eval(op); })
          .Case<ExpandDimsOp, TransposeOp, KeepOp, WatchOp, StopGradientOp, ScaledGradientOp>(
              [&](auto op) {
                define(op, [&](const Position &at) { return state[op.getSource()].at(at); });
              })
          .Default([&](Operation *) { fail("the interpreter cannot run this op"); });
      if (hasFailed)
        return failure();
    }
    return success();
  }

private:
  void fail(const Twine &message) {
    if (!std::exchange(hasFailed, true))
      emitError(current->getLoc(), message);
  }

  /// Reports `subject`, the inputs that `operand` comes from, and `rest`.
  void failOn(Value operand, const Twine &subject, const Twine &rest = "") {
    if (!hasFailed)
      fail(subject + InputOrigins(current->getParentOfType<func::FuncOp>()).describe(operand) +
           rest);
  }

  void define(Value result, function_ref<Scalar(const Position &)> valueAt) {
    Tensor tensor = state.tabulate(dimsOf(result), [&](const Position &at) {
      return roundTo(valueAt(at), elementTypeOf(result));
    });
    state.tensors[result] = std::move(tensor);
  }

  bool isValidIn(Value tensor, const Position &at) const {
    return state.isValid(dimsOf(tensor), dimsOf(tensor), at);
  }

  void bind(Value dim, bool mustBeAxis, function_ref<Scalar(const Position &)> lengthAt) {
    DimsRef per = tagOf(dim).getPer();
    DimLengths bound;
    bound.lengths = state.tabulate(per, [&](const Position &at) {
      Scalar length = state.isValid(per, per, at) ? lengthAt(at) : 0;
      if (mustBeAxis && (length < 0 || length > kMaxLength))
        fail("the program gives " + describe(tagOf(dim)) + " the length " +
             Twine(static_cast<int64_t>(length)) + ", which is outside [0, 2^31)");
      bound.extent = std::max(bound.extent, static_cast<int64_t>(length));
      return length;
    });
    state.dims[tagOf(dim)] = std::move(bound);
  }

  void eval(StaticDimOp) {}

  void eval(DeriveDimOp op) {
    if (tagOf(op).isStatic())
      return;
    bool isAxis = !llvm::all_of(op->getUsers(), llvm::IsaPred<DeriveDimOp, DimSizeOp>);
    bool stops =
        llvm::is_contained({DeriveKind::Add, DeriveKind::Sub, DeriveKind::SubLeft}, op.getKind());
    bind(op, isAxis, [&](const Position &at) {
      auto size = [&](OpFoldResult side) {
        auto dim = dyn_cast<Value>(side);
        return dim ? state.length(tagOf(dim), at) : getConstantIntValue(side).value_or(0);
      };
      std::optional<int64_t> length =
          applyDerivation(op.getKind(), size(op.getLhs()), size(op.getRhs()));
      if (!length)
        fail("integer division by zero, or overflow, in the lengths of " + describe(tagOf(op)));
      return static_cast<Scalar>(stops && length < 0 ? 0 : length.value_or(0));
    });
  }

  void eval(BindDimOp op) {
    bind(op, true, [&](const Position &at) { return state[op.getLengths()].at(at); });
  }

  void eval(DimSizeOp op) {
    define(op, [&](const Position &at) { return state.length(tagOf(op.getDim()), at); });
  }

  void eval(DimExtentOp op) {
    define(op, [&](const Position &) { return state.extent(tagOf(op.getDim())); });
  }

  Scalar countPadded(DimsRef shape) const {
    Scalar count = 1;
    for (DimAttr dim : shape)
      count *= static_cast<Scalar>(state.extent(dim));
    return count;
  }

  Scalar countValid(DimsRef shape, Value result, const Position &start) const {
    Dims space = unite(dimsOf(result), shape), ragged = maskedDims(space, shape), visited = ragged;
    for (DimAttr dim : ragged)
      visited = unite(visited, dim.getPer());
    visited = intersect(shape, visited);
    Scalar count = 0;
    state.forEach(visited, start,
                  [&](const Position &at) { count += state.isValid(ragged, space, at) ? 1 : 0; });
    return count * countPadded(subtract(shape, visited));
  }

  void eval(NumElementsOp op) {
    Dims shape = toDims(op.getShape());
    define(op, [&](const Position &at) {
      return op.getUnmasked() ? countPadded(shape) : countValid(shape, op, at);
    });
  }

  void eval(MaskedFractionOp op) {
    Dims shape = toDims(op.getShape());
    define(op, [&](const Position &at) -> Scalar {
      Scalar valid = countValid(shape, op, at), padded = countPadded(shape);
      if (!isValidIn(op, at))
        return 0;
      return op.getInverse() ? padded / valid : valid / padded;
    });
  }

  void eval(ConstantOp op) {
    auto elements = dyn_cast<DenseElementsAttr>(op.getValue());
    size_t next = 0;
    define(op, [&](const Position &) {
      return toScalar(elements ? elements.getValues<Attribute>()[next++] : op.getValue());
    });
  }

  void eval(IotaOp op) {
    define(op, [&](const Position &at) { return at.at(dimsOf(op).front()); });
  }

  void eval(ElementwiseOp op) {
    ElementwiseKind kind = op.getKind();
    Type type = getElementwiseTypes(op).operands;
    auto combine = dyn_cast<CombineOp>(*op);
    bool checksDivisor = combine && !combine.getUnchecked() && isInt(type) &&
                         (kind == ElementwiseKind::FloorDiv || kind == ElementwiseKind::Mod);
    // As in PyTorch, arithmetic on half types sees a wider scalar operand before any rounding.
    Type argumentType = combine ? computeType(type) : type;
    define(op->getResult(0), [&](const Position &at) {
      SmallVector<Scalar> arguments;
      for (Value operand : op->getOperands())
        arguments.push_back(convert(state[operand].at(at), elementTypeOf(operand), argumentType));
      if (checksDivisor && arguments[1] == 0 && isValidIn(op->getResult(0), at))
        failOn(combine.getRhs(), "integer division by zero");
      return evaluate(kind, type, arguments);
    });
  }

  template <typename Op>
  Group collect(Op op, const Position &start) const {
    Dims over = toDims(op.getOver());
    DimsRef space = dimsOf(op.getSource());
    Dims checked = op.getUnmasked() ? Dims() : maskedDims(space, over);
    Group group;
    state.forEach(over, start, [&](const Position &at) {
      if (!state.isValid(checked, space, at))
        return;
      group.values.push_back(state[op.getSource()].at(at));
      group.positions.push_back(at);
    });
    return group;
  }

  Scalar reduceGroup(ReduceMode mode, Value source, const Group &group, ArrayAttr over) const {
    Scalar result = reduce(mode, elementTypeOf(source), group.values);
    if (mode != ReduceMode::ArgMax && mode != ReduceMode::ArgMin)
      return result;
    int64_t flat = 0;
    if (result >= 0)
      for (DimAttr dim : toDims(over))
        flat = flat * state.extent(dim) + group.positions[static_cast<size_t>(result)].at(dim);
    return static_cast<Scalar>(flat);
  }

  void eval(ReduceOp op) {
    define(op, [&](const Position &at) {
      return reduceGroup(op.getMode(), op.getSource(), collect(op, at), op.getOver());
    });
  }

  void eval(MomentsOp op) {
    Type type = elementTypeOf(op.getSource());
    define(op.getMean(), [&](const Position &at) {
      return reduce(ReduceMode::Mean, type, collect(op, at).values);
    });
    define(op.getVariance(), [&](const Position &at) {
      std::vector<Scalar> values = collect(op, at).values;
      Scalar mean = reduce(ReduceMode::Mean, type, values), squares = 0;
      for (Scalar value : values)
        squares += (value - mean) * (value - mean);
      Scalar correction = op.getCorrection() ? state[op.getCorrection()].at(at) : 0;
      return squares / std::max<Scalar>(static_cast<Scalar>(values.size()) - correction, 0);
    });
  }

  void eval(SoftmaxOp op) {
    Dims over = toDims(op.getOver()), kept = subtract(dimsOf(op), over);
    Type type = elementTypeOf(op);
    Tensor highest = state.tabulate(kept, [&](const Position &at) {
      return reduce(ReduceMode::Max, type, collect(op, at).values);
    });
    Tensor sums = state.tabulate(kept, [&](const Position &at) {
      Scalar sum = 0;
      for (Scalar value : collect(op, at).values)
        sum += std::exp(value - highest.at(at));
      return sum;
    });
    define(op, [&](const Position &at) {
      Scalar logarithm = state[op.getSource()].at(at) - highest.at(at) - std::log(sums.at(at));
      if (!op.getUnmasked() && !state.isValid(maskedDims(dimsOf(op), over), dimsOf(op), at))
        logarithm = -std::numeric_limits<Scalar>::infinity();
      return op.getLog() ? logarithm : std::exp(logarithm);
    });
  }

  void eval(StftOp op) {
    define(op.getReal(), [&](const Position &at) { return elementAt(state, op, at).real(); });
    define(op.getImag(), [&](const Position &at) { return elementAt(state, op, at).imag(); });
  }

  void failOnIndex(Value indices, int64_t index, DimsRef dims) {
    failOn(indices, "index " + Twine(index),
           " is out of range for " + describe(dims) + ", which has " +
               Twine(static_cast<int64_t>(countPadded(dims))) + " positions");
  }

  void defineAs(Value result, const Tensor &exact) {
    define(result, [&](const Position &at) { return exact.at(at); });
  }

  void eval(LstmOp op) {
    for (auto [result, exact] : llvm::zip_equal(op.getResults(), runLstm(state, op)))
      defineAs(result, exact);
  }

  template <typename Op>
    requires llvm::is_one_of<Op, CtcLossOp, CtcBestPathOp>::value
  void eval(Op op) {
    defineAs(op, align(state, op, [&](int64_t target) {
               failOnIndex(op.getTargets(), target, op.getClassDim());
             }));
  }

  void eval(EditDistanceOp op) {
    define(op, [&](const Position &at) { return elementAt(state, op, at); });
  }

  void eval(GatherOp op) {
    Dims along = toDims(op.getAlong());
    DimsRef space = dimsOf(op.getSource());
    define(op, [&](const Position &at) -> Scalar {
      Position from = at;
      for (DimAttr dim : parentsFirst(along)) {
        Value indices = op.getIndices()[llvm::find(along, dim) - along.begin()];
        auto index = static_cast<int64_t>(state[indices].at(at));
        if (op.getBounds() == GatherBounds::Clip)
          index = std::min(std::max<int64_t>(index, 0), state.bound(dim, space, from) - 1);
        if (index < 0 || index >= state.extent(dim)) {
          if (op.getBounds() == GatherBounds::Checked && isValidIn(op, at))
            failOnIndex(indices, index, dim);
          return 0;
        }
        from[dim] = index;
      }
      bool isRead = op.getBounds() == GatherBounds::InBounds ||
                    op.getBounds() == GatherBounds::Unmasked ||
                    state.isValid(maskedDims(space, along), space, from);
      return isRead ? state[op.getSource()].at(from) : 0;
    });
  }

  /// The positions of `space` that go to each element of `buckets`.
  template <typename Op>
  std::vector<Group> distribute(Op op, DimsRef space, const Tensor &buckets, bool isMasked,
                                bool isChecked) {
    Dims over = toDims(op.getOver()), into = toDims(op.getInto()), masked = maskedDims(space, over);
    std::vector<Group> groups(buckets.values.size());
    state.forEach(unite(subtract(space, over), over), Position(), [&](const Position &at) {
      if (isMasked && !state.isValid(masked, space, at))
        return;
      auto index = static_cast<int64_t>(state[op.getIndices()].at(at));
      if (index < 0 || static_cast<Scalar>(index) >= countPadded(into)) {
        if (isChecked && state.isValid(subtract(space, masked), space, at))
          failOnIndex(op.getIndices(), index, into);
        return;
      }
      Position bucket = at;
      for (DimAttr dim : llvm::reverse(into)) {
        bucket[dim] = index % state.extent(dim);
        index /= state.extent(dim);
      }
      groups[buckets.offset(bucket)].positions.push_back(at);
    });
    return groups;
  }

  void eval(ScatterOp op) {
    Tensor buckets = state.tabulate(dimsOf(op), [](const Position &) { return 0; });
    std::vector<Group> groups =
        distribute(op, spaceOf(op), buckets, !op.getUnmasked(), !op.getUnchecked());
    ReduceMode mode = op.getMode();
    Dims cleared = op.getUnmasked() ? Dims() : intersect(dimsOf(op), respectedDims(op));
    define(op, [&](const Position &at) -> Scalar {
      Group &group = groups[buckets.offset(at)];
      for (const Position &member : group.positions)
        group.values.push_back(state[op.getSource()].at(member));
      if (!state.isValid(cleared, dimsOf(op), at))
        return 0;
      if (!group.values.empty())
        return reduceGroup(mode, op.getSource(), group, op.getOver());
      if (Value fill = op.getFill())
        return convert(state[fill].at(at), elementTypeOf(fill), elementTypeOf(op));
      if (mode == ReduceMode::Mean)
        return 0;
      return reduce(mode == ReduceMode::LogMeanExp ? ReduceMode::LogSumExp : mode,
                    elementTypeOf(op.getSource()), {});
    });
  }

  void eval(BucketizeOp op) {
    DimAttr members = tagOf(op.getMembers());
    Tensor buckets = state.tabulate(members.getPer(), [](const Position &) { return 0; });
    std::vector<Group> groups = distribute(op, dimsOf(op.getIndices()), buckets, true, false);
    bind(op.getMembers(), true,
         [&](const Position &at) { return groups[buckets.offset(at)].positions.size(); });
    for (auto [result, dim] : llvm::zip_equal(op.getPositions(), toDims(op.getOver())))
      define(result, [&](const Position &at) {
        const std::vector<Position> &positions = groups[buckets.offset(at)].positions;
        size_t member = at.at(members);
        return member < positions.size() ? positions[member].at(dim) : 0;
      });
  }

  void eval(MaskedScatterOp op) {
    if (int64_t lacking = countLacking(state, op))
      failOn(op.getMask(), "the mask",
             " selects " + Twine(lacking) + " more positions than " +
                 describe(toDims(op.getAlong())[0]) + " has");
    evaluate(state, op);
  }

  void eval(AssertOp op) {
    if (state[op.getCondition()].values[0] != 0)
      return;
    std::string message;
    for (auto [i, part] : llvm::enumerate(op.getMessage().getAsValueRange<StringAttr>())) {
      if (i > 0)
        message += std::to_string(static_cast<int64_t>(state[op.getValues()[i - 1]].values[0]));
      message += part;
    }
    if (op.getWarn())
      llvm::errs() << "warning: " << describeLocation(op.getLoc()) << message << "\n";
    else
      fail(message);
  }

  void eval(PauseOp op) {
    for (Value answer : op.getAnswers())
      define(answer, [](const Position &) { return 1; });
  }

  void eval(KernelOp op) {
    if (failed(run(*op.getBody())))
      return;
    for (auto [result, value] :
         llvm::zip_equal(op.getResults(), op.getBody()->getTerminator()->getOperands()))
      define(result, [&](const Position &at) { return state[value].at(at); });
  }

  bool holds(Value condition) const { return !hasFailed && state[condition].values[0] != 0; }

  /// Gives each of `targets` the value that its source had before.
  void carry(ValueRange targets, ValueRange sources) {
    SmallVector<Tensor> before;
    for (Value source : sources)
      before.push_back(isTensor(source) ? state[source]
                                        : state.tabulate(tagOf(source).getPer(), [&](auto &at) {
                                            return state.length(tagOf(source), at);
                                          }));
    for (bool wantsTensors : {false, true})
      for (auto [target, value] : llvm::zip_equal(targets, before)) {
        if (isTensor(target) != wantsTensors)
          continue;
        DimsRef own = wantsTensors ? dimsOf(target) : tagOf(target).getPer();
        Dims others = carryDims(own, targets, sources);
        auto valueAt = [&](const Position &at) {
          Position from;
          for (auto [dim, other] : llvm::zip_equal(own, others))
            from[other] = at.at(dim);
          return value.at(from);
        };
        if (wantsTensors)
          define(target, valueAt);
        else
          bind(target, true, valueAt);
      }
  }

  void eval(WhileOp op) {
    bool goesOn = holds(op.getCondition());
    carry(op.getResults(), op.getInitial());
    while (goesOn) {
      carry(op.getBody()->getArguments(), op.getResults());
      if (failed(run(*op.getBody())))
        return;
      goesOn = holds(op.getNextCondition());
      carry(op.getResults(), op.getNext());
    }
  }

  void eval(IfOp op) {
    Block &body = (holds(op.getCondition()) ? op.getOnTrue() : op.getOnFalse()).front();
    if (succeeded(run(body)))
      carry(op.getResults(), body.getTerminator()->getOperands());
  }

  void eval(AppendOp op) {
    Dims along = toDims(op.getAlong()), into = toDims(op.getInto());
    define(op, [&](const Position &at) -> Scalar {
      int64_t index = at.at(into[0]), end = state.bound(along[0], dimsOf(op.getSource()), at);
      Position from = at;
      if (index < end) {
        from[along[0]] = index;
        return state[op.getSource()].at(from);
      }
      if (index - end >= (along.size() == 1 ? 1 : state.extent(along[1])))
        return 0;
      from[along.back()] = index - end;
      return state[op.getTail()].at(from);
    });
  }

  State &state;
  Operation *current = nullptr;
  bool hasFailed = false;
};
} // namespace

/// Runs the ops from `first` up to `last`, and gives the operands of that with zero padding.
static FailureOr<std::vector<Tensor>> interpret(Operation *first, Operation *last, State &state) {
  if (failed(Interpreter(state).run({first->getIterator(), last->getIterator()})))
    return failure();
  std::vector<Tensor> results;
  for (Value value : last->getOperands())
    results.push_back(state.tabulate(dimsOf(value), [&](const Position &at) {
      return state.isValid(dimsOf(value), dimsOf(value), at) ? state[value].at(at) : 0;
    }));
  return results;
}

FailureOr<std::vector<Tensor>> interpret(func::FuncOp function, State &state) {
  if (failed(verifyProgram(function)))
    return failure();
  return interpret(&function.front().front(), function.front().getTerminator(), state);
}

FailureOr<std::vector<Tensor>> interpretUntil(PauseOp pause, State &state) {
  if (failed(verifyProgram(pause->getParentOfType<func::FuncOp>())))
    return failure();
  return interpret(&pause->getBlock()->front(), pause, state);
}

FailureOr<std::vector<Tensor>> interpretAfter(PauseOp pause, State &state) {
  return interpret(pause->getNextNode(), pause->getBlock()->getTerminator(), state);
}

} // namespace rf::interpreter
