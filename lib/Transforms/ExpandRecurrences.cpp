#include "CountedLoop.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"

namespace rf {
#define GEN_PASS_DEF_EXPANDRECURRENCES
#include "rf/TransformsPasses.h.inc"

namespace {
using enum ElementwiseKind;
constexpr double kImpossible = -std::numeric_limits<double>::infinity();

/// The lengths of `time` for a CountedLoop over the `batch` dims.
Value lengthsIfRagged(ViewBuilder &b, DimAttr time, DimsRef batch) {
  return isBoundedByLengths(time, batch) ? b.size(time) : Value();
}

/// A dim of the given lengths, which is static if they are a constant.
DimAttr makeDim(ViewBuilder &b, StringRef name, Value lengths) {
  if (std::optional<int64_t> size = getIntegerSplat(lengths))
    return b.fresh.createStatic(name, *size);
  return tagOf(b.bind(b.fresh.create(name, dimsOf(lengths)), lengths));
}

/// At each position along `dim`, the element `distance` before it, or else `fill`.
Value earlier(ViewBuilder &b, Value tensor, DimAttr dim, int64_t distance, Value fill = {}) {
  return b.read(tensor, b.minus(b.positions(dim), b.index(distance)), dim, false, fill);
}

void expandRecurrence(ViewBuilder &b, LstmOp op) {
  DimAttr hidden = op.getHiddenDim();
  Dims batch = subtract(dimsOf(op.getLastH()), hidden);
  auto widen = [&](Value tensor) { return b.cast(tensor, computeType(elementTypeOf(tensor))); };
  Value inputs = b.matmul(widen(op.getSource()), widen(op.getFfWeight()), op.getInputDim());
  if (Value bias = op.getBias())
    inputs = b.add(inputs, widen(bias));
  Value weight = widen(op.getRecWeight());
  SmallVector<Value> state = {b.expandTo(widen(op.getH()), unite(batch, hidden)),
                              b.expandTo(widen(op.getC()), unite(batch, hidden))};

  auto advance = [&](Value input, ValueRange old) -> CountedLoop::Step {
    Value sums = b.add(b.matmul(old[0], weight, hidden), input);
    auto gate = [&](ElementwiseKind activation, int64_t quarter) {
      Value positions = b.plus(b.positions(hidden), b.times(b.index(quarter), b.extent(hidden)));
      return b.apply(activation, b.read(sums, positions, op.getGatesDim(), false));
    };
    Value in = gate(Sigmoid, 0), forget = gate(Sigmoid, 1), candidate = gate(Tanh, 2);
    Value out = gate(Sigmoid, 3), kept = b.mul(forget, old[1]);
    Value c = b.add(kept, b.mul(in, candidate)), h = b.mul(out, b.apply(Tanh, c));
    return {{h, c}, h};
  };

  if (op.getAlong().empty()) {
    state = advance(inputs, state).state;
    b.replace(op.getResult(), state[0]);
  } else {
    DimAttr time = toDims(op.getAlong())[0];
    CountedLoop loop(b, b.extent(time), lengthsIfRagged(b, time, batch), state,
                     [&](Value step, ValueRange old) {
                       return advance(b.read(inputs, step, time, false), old);
                     });
    state = loop.state;
    auto type = TensorType::get(dimsOf(op.getResult()), elementTypeOf(loop.history));
    b.replace(op.getResult(), GatherOp::create(b, type, loop.history, b.positions(time),
                                               b.dimsAttr(loop.steps), GatherBounds::InBounds));
  }
  b.replace(op.getLastH(), state[0]);
  b.replace(op.getLastC(), state[1]);
}

/// The states of CTC are the targets with a blank around each. From one frame to the next, a path
/// stays, moves on by one state, or jumps over a blank.
class CtcLattice {
public:
  template <typename Op>
  CtcLattice(ViewBuilder &b, Op op)
      : b(b), time(op.getTimeDim()), batch(subtract(dimsOf(op), time)),
        blank(b.index(op.getBlankAttr().getInt())), hasLabelLoop(!op.getNoLabelLoop()) {
    Value two = b.index(2);
    lastState = b.times(b.end(op.getTargetDim(), batch, false), two);
    states = makeDim(b, "CTC states", b.plus(lastState, b.index(1)));
    Value positions = b.positions(states);
    isLabel = b.isPositive(b.remainder(positions, two));
    Value targets = b.read(op.getTargets(), b.quotient(positions, two), op.getTargetDim(), false);
    symbols = b.expandTo(b.where(isLabel, b.index(targets), blank), states.getPer());
    mayJump = isLabel;
    if (hasLabelLoop)
      mayJump = b.apply(LogicalAnd,
                        {isLabel, b.apply(NotEqual, {symbols, earlier(b, symbols, states, 2)})});

    Type type = computeType(elementTypeOf(op.getLogProbs()));
    emissions = b.gather(op.getLogProbs(), symbols, op.getClassDim(), GatherBounds::Checked);
    emissions = b.cast(emissions, type);
    impossible = b.constant(kImpossible, type);
  }

  /// Gives the scores of the paths that end in each state, of which `join` makes one out of two.
  /// With `recordsMoves`, the history says how far back the best way into each state starts.
  CountedLoop forward(ElementwiseKind join, bool recordsMoves = false) {
    Value start = b.where(b.isPositive(b.positions(states)), impossible, b.like(impossible, 0));
    auto advance = [&](Value step, ValueRange old) {
      Value stay = hasLabelLoop ? old[0] : b.where(isLabel, impossible, old[0]);
      Value move = earlier(b, old[0], states, 1, impossible);
      Value jump = b.where(mayJump, earlier(b, old[0], states, 2, impossible), impossible);
      Value joined = b.apply(join, {b.apply(join, {stay, move}), jump});
      CountedLoop::Step next{{b.add(joined, b.read(emissions, step, time, false))}};
      if (recordsMoves) {
        auto distance = [&](int64_t value) { return b.constant(value, b.getI8Type()); };
        next.record = b.where(b.apply(Equal, {move, joined}), distance(1), distance(0));
        next.record = b.where(b.apply(Equal, {jump, joined}), distance(2), next.record);
      }
      return next;
    };
    return {b, b.extent(time), lengthsIfRagged(b, time, batch),
            b.expandTo(start, unite(batch, states)), advance};
  }

  /// The scores of the last label and of the blank after it.
  SmallVector<Value> finalScores(const CountedLoop &loop) {
    return {b.read(loop.state[0], b.minus(lastState, b.index(1)), states, false, impossible),
            b.read(loop.state[0], lastState, states, false)};
  }

  Value isPossible(Value score) { return b.apply(Greater, {score, impossible}); }

  Value scoreOfBlanks() {
    Value blanks = b.expandTo(b.read(emissions, b.index(0), states, false), batch);
    return b.reduce(ReduceMode::Sum, blanks, time);
  }

  Value bestPath() {
    CountedLoop moves = forward(Maximum, /*recordsMoves=*/true);
    SmallVector<Value> scores = finalScores(moves);
    Value end = b.where(b.apply(GreaterEqual, scores), b.minus(lastState, b.index(1)), lastState);
    // Past a sequence's end the moves are 0, so all sequences can start at the same frame.
    Value lastFrame = b.minus(b.extent(time), b.index(1));
    CountedLoop back(b, b.extent(time), Value(), end, [&](Value step, ValueRange old) {
      Value move =
          b.read(moves.history, {b.minus(lastFrame, step), old[0]}, {moves.steps, states}, false);
      return CountedLoop::Step{{b.minus(old[0], b.index(move))}, old[0]};
    });
    Value frames = b.positions(time);
    Value visited = b.read(back.history, b.minus(lastFrame, frames), back.steps, false);
    Value path = b.read(symbols, visited, states, false);
    path = b.where(isPossible(b.apply(Maximum, scores)), path, blank);
    return b.where(b.apply(Less, {frames, b.end(time, batch, false)}), path, blank);
  }

private:
  ViewBuilder &b;
  DimAttr time, states;
  Dims batch;
  Value blank, lastState, isLabel, mayJump, symbols, emissions, impossible;
  bool hasLabelLoop;
};

void expandRecurrence(ViewBuilder &b, CtcLossOp op) {
  CtcLattice lattice(b, op);
  ElementwiseKind join = op.getMaxApprox() ? Maximum : LogAddExp;
  Value score = b.apply(join, lattice.finalScores(lattice.forward(join)));
  if (op.getMaxApprox())
    score = b.where(lattice.isPossible(score), score, lattice.scoreOfBlanks());
  Value loss = b.apply(Neg, score);
  if (op.getZeroInfinity())
    loss = b.where(b.apply(IsNegInfinite, score), b.like(loss, 0), loss);
  b.replace(op, loss);
}

void expandRecurrence(ViewBuilder &b, CtcBestPathOp op) {
  b.replace(op, CtcLattice(b, op).bestPath());
}

/// After step `n`, the state holds at `i` the distance between the first `i` symbols of the left
/// and the first `n + 1 - i` of the right, and the same for the step before. So no cell of a step
/// needs another.
void expandRecurrence(ViewBuilder &b, EditDistanceOp op) {
  Dims along = toDims(op.getAlong());
  Value one = b.index(1), leftLength = b.end(along[0], dimsOf(op), false);
  Value lengths = b.plus(leftLength, b.end(along[1], dimsOf(op), false));
  DimAttr prefixes = makeDim(b, "prefixes", b.plus(leftLength, one));
  Value i = b.positions(prefixes), left = b.read(op.getLhs(), b.minus(i, one), along[0], false);
  Value zeros = b.expandTo(b.like(op, 0), unite(dimsOf(op), prefixes));

  auto advance = [&](Value step, ValueRange old) {
    Value right = b.read(op.getRhs(), b.minus(step, i), along[1], false);
    Value differs = b.cast(b.apply(NotEqual, {left, right}), elementTypeOf(op));
    Value substituted = b.add(earlier(b, old[1], prefixes, 1), differs);
    Value shorter = b.apply(Minimum, {old[0], earlier(b, old[0], prefixes, 1)});
    Value best = b.apply(Minimum, {substituted, b.add(shorter, b.like(op, 1))});
    Value isInner = b.apply(LogicalAnd, {b.isPositive(i), b.apply(LessEqual, {i, step})});
    Value toEmpty = b.cast(b.plus(step, one), elementTypeOf(op));
    return CountedLoop::Step{{b.where(isInner, best, toEmpty), old[0]}};
  };
  CountedLoop loop(b, b.reduce(ReduceMode::Max, lengths, dimsOf(lengths)), lengths, {zeros, zeros},
                   advance);
  b.replace(op, b.read(loop.state[0], leftLength, prefixes, false));
}

struct ExpandRecurrences final : ProgramPass<impl::ExpandRecurrencesBase<ExpandRecurrences>> {
  void runOnProgram(func::FuncOp function) override {
    ViewBuilder b(function);
    for (Operation *op : opsOf(function))
      TypeSwitch<Operation *>(op).Case<LstmOp, CtcLossOp, CtcBestPathOp, EditDistanceOp>(
          [&](auto op) {
            b.moveTo(op);
            expandRecurrence(b, op);
            op.erase();
          });
  }
};
} // namespace
} // namespace rf
