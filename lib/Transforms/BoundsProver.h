//===- BoundsProver.h - Proves inequalities between indices and lengths ---===//
//
// A conv's last tap is `o * 2 + 2` with `o < ceildiv(relu(T - 2), 2)`, so it is below `T`. Facts
// like these are linear once each quotient and each stop at 0 has a variable, and a claim is proven
// if the rational polyhedron in which it fails is empty.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Transforms/TensorBuilder.h"

#include "mlir/Analysis/Presburger/Simplex.h"

namespace rf {

/// Each method says whether its claim is sure to hold at all valid positions of a tensor.
class BoundsProver {
public:
  /// For claims about values over `used`, which are among the tensor's dims `space`.
  BoundsProver(const TensorBuilder &builder, DimsRef space, DimsRef used);

  bool isNonNegative(Value index);
  /// Whether `index` is below the end of `dim` in a tensor over `source`.
  bool isBelowEnd(Value index, DimAttr dim, DimsRef source);
  /// `lhs < rhs`, or `lhs <= rhs` with `orEqual`, for integers that are compared in `type`.
  bool isLess(Value lhs, Value rhs, Type type, bool orEqual);

private:
  using Number = llvm::DynamicAPInt;

  /// A linear form, and limits of its value that tell whether arithmetic on it can wrap.
  struct Term {
    SmallVector<Number> factors;
    Number constant, lowest, highest;

    static Term of(int64_t value);
    Term operator+(const Term &other) const;
    Term operator-(const Term &other) const { return *this + other.times(-1); }
    Term times(int64_t factor) const;
    bool fits(Type type) const;
  };

  Term variable(const Number &lowest, const Number &highest);
  void assumeAtLeast(const Term &lhs, const Term &rhs);
  bool provesAtLeast(const Term &lhs, const Term &rhs);
  /// Finds out which side each maximum takes, and then tries the claim.
  bool provesFinally(const Term &lhs, const Term &rhs);
  void assumeValid(DimAttr dim, DimsRef space);

  Term position(DimAttr dim);
  Term length(DimAttr dim);
  Term extent(DimAttr dim);
  Term get(Value tensor);
  std::optional<Term> expand(Value tensor);
  std::optional<Term> expand(ElementwiseOp op);
  Term maximum(const Term &lhs, const Term &rhs);
  Term quotient(const Term &dividend, int64_t divisor);

  const TensorBuilder &b;
  presburger::Simplex simplex{0};
  DenseMap<DimAttr, Term> positions, lengths, extents;
  DenseMap<Value, Term> terms;
  /// Each maximum whose side is not known yet, with its operands.
  std::vector<std::array<Term, 3>> openMaxima;
};

} // namespace rf
