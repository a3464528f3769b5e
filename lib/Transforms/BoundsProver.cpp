#include "BoundsProver.h"

namespace rf {
using llvm::DynamicAPInt;

/// Larger problems are given up, which only loses proofs.
constexpr size_t kMaxTerms = 200;

static std::pair<DynamicAPInt, DynamicAPInt> limitsOf(Type type) {
  unsigned bits = type.getIntOrFloatBitWidth();
  if (type.isUnsignedInteger())
    return {DynamicAPInt(0), DynamicAPInt(static_cast<int64_t>(llvm::maxUIntN(bits)))};
  return {DynamicAPInt(llvm::minIntN(bits)), DynamicAPInt(llvm::maxIntN(bits))};
}

BoundsProver::Term BoundsProver::Term::of(int64_t value) {
  return {{}, Number(value), Number(value), Number(value)};
}

BoundsProver::Term BoundsProver::Term::operator+(const Term &other) const {
  Term sum{factors, constant + other.constant, lowest + other.lowest, highest + other.highest};
  sum.factors.resize(std::max(factors.size(), other.factors.size()));
  for (auto [factor, added] : llvm::zip(sum.factors, other.factors))
    factor += added;
  return sum;
}

BoundsProver::Term BoundsProver::Term::times(int64_t factor) const {
  Term product{factors, constant * factor, lowest * factor, highest * factor};
  for (Number &own : product.factors)
    own *= factor;
  if (factor < 0)
    std::swap(product.lowest, product.highest);
  return product;
}

bool BoundsProver::Term::fits(Type type) const {
  auto [least, most] = limitsOf(type);
  return lowest >= least && highest <= most;
}

BoundsProver::BoundsProver(const TensorBuilder &builder, DimsRef space, DimsRef used) : b(builder) {
  Dims placed(space);
  for (DimAttr dim : intersect(space, withAncestors(used))) {
    assumeValid(dim, space);
    // A dim that ends at its extent is as long as some valid sequence, which may stand for all of
    // them as long as nothing else refers to its place.
    if (!dim.isRagged() || !intersect(dim.getPer(), placed).empty())
      continue;
    Dims witness = unite(dim.getPer(), dim);
    placed = unite(placed, witness);
    for (DimAttr own : witness)
      assumeValid(own, witness);
  }
}

void BoundsProver::assumeValid(DimAttr dim, DimsRef space) {
  Term end = isBoundedByLengths(dim, space) ? length(dim) : extent(dim);
  assumeAtLeast(end, position(dim) + Term::of(1));
}

BoundsProver::Term BoundsProver::variable(const Number &lowest, const Number &highest) {
  simplex.appendVariable();
  Term term{SmallVector<Number>(simplex.getNumVariables()), Number(0), lowest, highest};
  term.factors.back() = 1;
  if (lowest >= 0)
    assumeAtLeast(term, Term::of(0));
  return term;
}

void BoundsProver::assumeAtLeast(const Term &lhs, const Term &rhs) {
  Term slack = lhs - rhs;
  slack.factors.resize(simplex.getNumVariables());
  slack.factors.push_back(slack.constant);
  simplex.addInequality(slack.factors);
}

bool BoundsProver::provesAtLeast(const Term &lhs, const Term &rhs) {
  presburger::SimplexRollbackScopeExit restore(simplex);
  assumeAtLeast(rhs, lhs + Term::of(1));
  return simplex.isEmpty();
}

bool BoundsProver::provesFinally(const Term &lhs, const Term &rhs) {
  for (size_t open = 0; !provesAtLeast(lhs, rhs);) {
    if (std::exchange(open, openMaxima.size()) == openMaxima.size())
      return false;
    // The latest are the outermost, whose being positive tells about those within.
    for (size_t i = openMaxima.size(); i-- > 0;)
      for (unsigned side : {1, 2}) {
        const Term &result = openMaxima[i][0], &own = openMaxima[i][side];
        const Term &other = openMaxima[i][3 - side];
        if (!provesAtLeast(own, other) && !provesAtLeast(result, other + Term::of(1)))
          continue;
        assumeAtLeast(own, result);
        openMaxima.erase(openMaxima.begin() + static_cast<ptrdiff_t>(i));
        break;
      }
  }
  return true;
}

BoundsProver::Term BoundsProver::position(DimAttr dim) {
  if (!positions.contains(dim))
    positions[dim] = variable(Number(0), Number(dim.getSize().value_or(kMaxLength) - 1));
  return positions[dim];
}

BoundsProver::Term BoundsProver::length(DimAttr dim) {
  if (std::optional<int64_t> size = dim.getSize())
    return Term::of(*size);
  if (auto known = lengths.find(dim); known != lengths.end())
    return known->second;
  // A derived dim that labels no axis may be negative.
  Value binder = b.binderOf(dim);
  bool isDerived = binder.getDefiningOp<DeriveDimOp>();
  auto [least, most] = limitsOf(IntegerType::get(dim.getContext(), 64));
  Term term = isDerived ? variable(least, most) : variable(Number(0), Number(kMaxLength));
  lengths[dim] = term;
  if (auto bind = binder.getDefiningOp<BindDimOp>()) {
    Term given = get(bind.getLengths());
    assumeAtLeast(term, given);
    assumeAtLeast(given, term);
  }
  if (dim.isRagged())
    assumeAtLeast(extent(dim), term);
  return term;
}

BoundsProver::Term BoundsProver::extent(DimAttr dim) {
  if (!dim.isRagged())
    return length(dim);
  if (!extents.contains(dim))
    extents[dim] = variable(Number(0), Number(kMaxLength));
  return extents[dim];
}

BoundsProver::Term BoundsProver::get(Value tensor) {
  if (auto known = terms.find(tensor); known != terms.end())
    return known->second;
  Type type = elementTypeOf(tensor);
  // The entry counts from now on, which bounds the depth of the recursion.
  terms[tensor];
  std::optional<Term> term = terms.size() < kMaxTerms ? expand(tensor) : std::nullopt;
  if (!term || !term->fits(type)) {
    auto [least, most] = limitsOf(type);
    term = variable(least, most);
  }
  return terms[tensor] = *term;
}

std::optional<BoundsProver::Term> BoundsProver::expand(Value tensor) {
  if (std::optional<int64_t> value = getIntegerSplat(tensor))
    return Term::of(*value);
  if (!tensor.getDefiningOp())
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<Term>>(tensor.getDefiningOp())
      .Case([&](IotaOp op) { return position(dimsOf(op)[0]); })
      .Case([&](DimSizeOp op) { return length(tagOf(op.getDim())); })
      .Case([&](DimExtentOp op) { return extent(tagOf(op.getDim())); })
      .Case<TransposeOp, ExpandDimsOp>([&](auto op) { return get(op.getSource()); })
      .Case([&](ElementwiseOp op) { return expand(op); })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<BoundsProver::Term> BoundsProver::expand(ElementwiseOp op) {
  using enum ElementwiseKind;
  ElementwiseKind kind = op.getKind();
  if (!isa<CastOp>(*op) &&
      !llvm::is_contained({Add, Sub, Mul, FloorDiv, Mod, Neg, Relu, Maximum, Minimum}, kind))
    return std::nullopt;
  SmallVector<Term, 2> sides;
  for (Value operand : op->getOperands())
    if (!isInt(elementTypeOf(operand)) ||
        !sides.emplace_back(get(operand)).fits(elementTypeOf(op->getResult(0))))
      return std::nullopt;
  std::optional<int64_t> first = getIntegerSplat(op->getOperands().front());
  std::optional<int64_t> last = getIntegerSplat(op->getOperands().back());
  switch (kind) {
  case Add:
    return sides[0] + sides[1];
  case Sub:
    return sides[0] - sides[1];
  case Neg:
    return sides[0].times(-1);
  case Mul:
    if (!first && !last)
      return std::nullopt;
    return last ? sides[0].times(*last) : sides[1].times(*first);
  case FloorDiv:
  case Mod: {
    if (!last || *last <= 0)
      return std::nullopt;
    Term whole = quotient(sides[0], *last), rest = sides[0] - whole.times(*last);
    rest.lowest = 0;
    rest.highest = *last - 1;
    return kind == Mod ? rest : whole;
  }
  case Relu:
    return maximum(sides[0], Term::of(0));
  case Maximum:
    return maximum(sides[0], sides[1]);
  case Minimum:
    return maximum(sides[0].times(-1), sides[1].times(-1)).times(-1);
  default:
    return sides[0];
  }
}

BoundsProver::Term BoundsProver::maximum(const Term &lhs, const Term &rhs) {
  Term result = variable(std::max(lhs.lowest, rhs.lowest), std::max(lhs.highest, rhs.highest));
  assumeAtLeast(result, lhs);
  assumeAtLeast(result, rhs);
  openMaxima.push_back({result, lhs, rhs});
  return result;
}

BoundsProver::Term BoundsProver::quotient(const Term &dividend, int64_t divisor) {
  Term result = variable(floorDiv(dividend.lowest, Number(divisor)),
                         floorDiv(dividend.highest, Number(divisor)));
  assumeAtLeast(dividend, result.times(divisor));
  assumeAtLeast(result.times(divisor) + Term::of(divisor - 1), dividend);
  return result;
}

bool BoundsProver::isNonNegative(Value index) { return provesFinally(get(index), Term::of(0)); }

bool BoundsProver::isBelowEnd(Value index, DimAttr dim, DimsRef source) {
  Term end = isBoundedByLengths(dim, source) ? length(dim) : extent(dim);
  return provesFinally(end, get(index) + Term::of(1));
}

bool BoundsProver::isLess(Value lhs, Value rhs, Type type, bool orEqual) {
  Term low = get(lhs), high = get(rhs);
  return low.fits(type) && high.fits(type) && provesFinally(high, low + Term::of(orEqual ? 0 : 1));
}

} // namespace rf
