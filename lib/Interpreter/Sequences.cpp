#include "Sequences.h"

#include <cmath>
#include <numeric>

namespace rf::interpreter {
namespace {
using Row = std::vector<Scalar>;
constexpr Scalar kImpossible = -std::numeric_limits<Scalar>::infinity();

/// The elements of `tensor` along `dim`, which ends as it does among the `batch` dims.
Row rowOf(const State &state, Value tensor, DimAttr dim, DimsRef batch, Position at) {
  Row row;
  int64_t end = state.bound(dim, batch, at);
  for (at[dim] = 0; at[dim] < end; ++at[dim])
    row.push_back(state[tensor].at(at));
  return row;
}

void setRow(Tensor &tensor, DimAttr dim, Position at, const Row &row) {
  for (auto [i, value] : llvm::enumerate(row)) {
    at[dim] = static_cast<int64_t>(i);
    tensor.values[tensor.offset(at)] = value;
  }
}

Scalar sigmoid(Scalar x) { return 1 / (1 + std::exp(-x)); }

void stepLstm(const State &state, LstmOp op, const Row &x, Row &h, Row &c) {
  Row sums;
  state.forEach(op.getGatesDim(), Position(), [&](const Position &gate) {
    auto dot = [&](Value weight, DimAttr dim, const Row &row) {
      return std::inner_product(row.begin(), row.end(), rowOf(state, weight, dim, {}, gate).begin(),
                                Scalar{0});
    };
    sums.push_back(dot(op.getFfWeight(), op.getInputDim(), x) +
                   dot(op.getRecWeight(), op.getHiddenDim(), h) +
                   (op.getBias() ? state[op.getBias()].at(gate) : 0));
  });
  for (size_t i = 0, n = h.size(); i < n; ++i) {
    c[i] = sigmoid(sums[n + i]) * c[i] + sigmoid(sums[i]) * std::tanh(sums[2 * n + i]);
    h[i] = sigmoid(sums[3 * n + i]) * std::tanh(c[i]);
  }
}

/// The alignments of one sequence, as paths through its targets with blanks around each.
class Trellis {
public:
  template <typename Op>
  Trellis(const State &state, Op op, DimsRef batch, Position at,
          function_ref<void(int64_t)> onBadTarget)
      : type(elementTypeOf(op.getLogProbs())), blank(op.getBlank()),
        hasLabelLoop(!op.getNoLabelLoop()), symbols{blank} {
    DimAttr time = op.getTimeDim();
    int64_t length = state.bound(time, batch, at);
    for (Scalar target : rowOf(state, op.getTargets(), op.getTargetDim(), batch, at)) {
      bool isClass = target >= 0 && target < static_cast<Scalar>(state.extent(op.getClassDim()));
      if (!isClass && length > 0 && state.isValid(batch, batch, at))
        onBadTarget(static_cast<int64_t>(target));
      symbols.push_back(isClass ? static_cast<size_t>(target) : blank);
      symbols.push_back(blank);
    }
    for (at[time] = 0; at[time] < length; ++at[time])
      frames.push_back(rowOf(state, op.getLogProbs(), op.getClassDim(), {}, at));
  }

  Scalar totalScore() const {
    return reduce(ReduceMode::LogSumExp, type, pick(forward(ReduceMode::LogSumExp).back(), ends()));
  }

  Row bestPath() const {
    std::vector<Row> scores = forward(ReduceMode::Max);
    Row path(frames.size(), static_cast<Scalar>(blank));
    SmallVector<size_t> candidates = ends();
    if (!(reduce(ReduceMode::Max, type, pick(scores.back(), candidates)) > kImpossible))
      return path;
    for (size_t t = frames.size(); t > 0; --t) {
      Scalar best = reduce(ReduceMode::ArgMax, type, pick(scores[t], candidates));
      size_t node = candidates[static_cast<size_t>(best)];
      path[t - 1] = static_cast<Scalar>(symbols[node]);
      candidates = sourcesOf(node);
    }
    return path;
  }

  Scalar scoreOf(const Row &path) const {
    Scalar score = 0;
    for (auto [frame, symbol] : llvm::zip_equal(frames, path))
      score += frame[static_cast<size_t>(symbol)];
    return score;
  }

private:
  static Row pick(const Row &scores, ArrayRef<size_t> nodes) {
    Row picked;
    for (size_t node : nodes)
      picked.push_back(scores[node]);
    return picked;
  }

  /// Where a path may end, and where it may be one frame before `node`, in ascending order.
  SmallVector<size_t> ends() const {
    size_t count = symbols.size();
    return llvm::to_vector(llvm::seq(count - std::min<size_t>(count, 2), count));
  }
  SmallVector<size_t> sourcesOf(size_t node) const {
    bool isLabel = node % 2 == 1;
    SmallVector<size_t> sources;
    if (isLabel && node > 1 && (!hasLabelLoop || symbols[node - 2] != symbols[node]))
      sources.push_back(node - 2);
    if (node > 0)
      sources.push_back(node - 1);
    if (!isLabel || hasLabelLoop)
      sources.push_back(node);
    return sources;
  }

  /// The scores of all nodes before the first frame and after each.
  std::vector<Row> forward(ReduceMode mode) const {
    std::vector<Row> scores{Row(symbols.size(), kImpossible)};
    scores[0][0] = 0;
    for (const Row &frame : frames) {
      Row next;
      for (auto [node, symbol] : llvm::enumerate(symbols))
        next.push_back(reduce(mode, type, pick(scores.back(), sourcesOf(node))) + frame[symbol]);
      scores.push_back(std::move(next));
    }
    return scores;
  }

  Type type;
  size_t blank;
  bool hasLabelLoop;
  std::vector<size_t> symbols;
  std::vector<Row> frames;
};
} // namespace

std::array<Tensor, 3> runLstm(const State &state, LstmOp op) {
  DimAttr hidden = op.getHiddenDim();
  Dims along = toDims(op.getAlong()), batch = subtract(dimsOf(op.getLastH()), hidden);
  auto zeros = [&](Value like) {
    return state.tabulate(dimsOf(like), [](const Position &) { return 0; });
  };
  Tensor output = zeros(op.getResult()), lastH = zeros(op.getLastH()), lastC = lastH;
  state.forEach(batch, Position(), [&](const Position &sequence) {
    Row h = rowOf(state, op.getH(), hidden, {}, sequence);
    Row c = rowOf(state, op.getC(), hidden, {}, sequence);
    state.forEach(along, sequence, [&](const Position &frame) {
      if (!state.isValid(along, batch, frame))
        return;
      stepLstm(state, op, rowOf(state, op.getSource(), op.getInputDim(), {}, frame), h, c);
      setRow(output, hidden, frame, h);
    });
    setRow(lastH, hidden, sequence, h);
    setRow(lastC, hidden, sequence, c);
  });
  return {output, lastH, lastC};
}

Tensor align(const State &state, CtcLossOp op, function_ref<void(int64_t)> onBadTarget) {
  return state.tabulate(dimsOf(op), [&](const Position &at) {
    Trellis trellis(state, op, dimsOf(op), at, onBadTarget);
    Scalar score = op.getMaxApprox() ? trellis.scoreOf(trellis.bestPath()) : trellis.totalScore();
    return op.getZeroInfinity() && score == kImpossible ? 0 : -score;
  });
}

Tensor align(const State &state, CtcBestPathOp op, function_ref<void(int64_t)> onBadTarget) {
  Dims batch = subtract(dimsOf(op), op.getTimeDim());
  Tensor paths = state.tabulate(dimsOf(op), [&](const Position &) { return op.getBlank(); });
  state.forEach(batch, Position(), [&](const Position &at) {
    setRow(paths, op.getTimeDim(), at, Trellis(state, op, batch, at, onBadTarget).bestPath());
  });
  return paths;
}

Scalar elementAt(const State &state, EditDistanceOp op, const Position &at) {
  Dims along = toDims(op.getAlong());
  Row lhs = rowOf(state, op.getLhs(), along[0], dimsOf(op), at);
  Row rhs = rowOf(state, op.getRhs(), along[1], dimsOf(op), at);
  // From the part of `lhs` seen so far to each prefix of `rhs`.
  Row distances(rhs.size() + 1);
  std::ranges::iota(distances, 0);
  for (Scalar symbol : lhs) {
    Row next{distances[0] + 1};
    for (auto [j, other] : llvm::enumerate(rhs))
      next.push_back(
          std::min({distances[j] + (symbol == other ? 0 : 1), distances[j + 1] + 1, next[j] + 1}));
    distances = std::move(next);
  }
  return distances.back();
}

} // namespace rf::interpreter
