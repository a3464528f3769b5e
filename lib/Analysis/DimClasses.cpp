#include "rf/Analysis/DimClasses.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

using Form = DimClasses::Form;

/// Beyond these a form is given up, which only loses equalities.
constexpr size_t kMaxTerms = 32, kMaxDegree = 8;

static Form constant(int64_t value) { return value == 0 ? Form() : Form{{{}, value}}; }

static int64_t constantTerm(const Form &form) {
  auto term = form.find({});
  return term == form.end() ? 0 : term->second;
}

/// a + b * c.
static std::optional<Form> multiplyAdd(Form a, const Form &b, const Form &c) {
  for (const auto &[left, leftFactor] : b)
    for (const auto &[right, rightFactor] : c) {
      std::vector<unsigned> product;
      std::ranges::merge(left, right, std::back_inserter(product));
      int64_t term = 0, &sum = a[product];
      if (product.size() > kMaxDegree || llvm::MulOverflow(leftFactor, rightFactor, term) ||
          llvm::AddOverflow(sum, term, sum))
        return std::nullopt;
    }
  std::erase_if(a, [](const auto &term) { return term.second == 0; });
  return a.size() <= kMaxTerms ? std::optional(a) : std::nullopt;
}

static std::optional<Form> add(const Form &a, const Form &b) {
  return multiplyAdd(a, b, constant(1));
}

std::optional<int64_t> DimClasses::asConstant(const Form &form) {
  return form.size() == form.count({}) ? std::optional(constantTerm(form)) : std::nullopt;
}

Form DimClasses::variable(Variable definition) {
  unsigned id = variables.size();
  if (definition.step != Step::Opaque)
    id = variableIds.try_emplace({definition.step, definition.lhs, definition.rhs}, id)
             .first->second;
  if (id == variables.size())
    variables.push_back(std::move(definition));
  return {{{id}, 1}};
}

const DimClasses::Variable *DimClasses::match(const Form &form, Step step) const {
  if (form.size() != form.count({}) + 1)
    return nullptr;
  const auto &[product, factor] = *form.rbegin();
  bool matches = product.size() == 1 && factor == 1 && variables[product[0]].step == step;
  return matches ? &variables[product[0]] : nullptr;
}

bool DimClasses::isNonNegative(const Form &form) const {
  return llvm::all_of(form, [&](const auto &term) {
    return term.second > 0 &&
           llvm::all_of(term.first, [&](unsigned id) { return variables[id].isNonNegative; });
  });
}

std::optional<Form> DimClasses::stopAtZero(const Form &form) {
  if (isNonNegative(form))
    return form;
  if (asConstant(form))
    return constant(0);
  // The constant is negative here, and max(max(x, 0) - c, 0) is max(x - c, 0).
  const Variable *inner = match(form, Step::StopAtZero);
  std::optional<Form> argument = inner ? add(inner->lhs, constant(constantTerm(form))) : form;
  if (!argument)
    return std::nullopt;
  return variable({Step::StopAtZero, *argument, {}, true});
}

std::optional<Form> DimClasses::floorDiv(const Form &form, int64_t divisor) {
  Form whole, rest;
  for (const auto &[product, factor] : form) {
    int64_t quotient =
        product.empty() || factor % divisor == 0 ? llvm::divideFloorSigned(factor, divisor) : 0;
    if (quotient != 0)
      whole[product] = quotient;
    if (factor % divisor != 0)
      rest[product] = product.empty() ? llvm::mod(factor, divisor) : factor;
  }
  if (asConstant(rest))
    return whole;

  // (x // a + c) // b is (x + a * c) // (a * b).
  const Variable *inner = match(rest, Step::FloorDiv);
  if (int64_t both = 0; inner && asConstant(inner->rhs) > 0 &&
                        !llvm::MulOverflow(constantTerm(inner->rhs), divisor, both))
    if (auto dividend = multiplyAdd(inner->lhs, inner->rhs, constant(constantTerm(rest)))) {
      std::optional<Form> nested = floorDiv(*dividend, both);
      return nested ? add(whole, *nested) : std::nullopt;
    }
  return add(whole, variable({Step::FloorDiv, rest, constant(divisor), isNonNegative(rest)}));
}

std::optional<Form> DimClasses::derive(DeriveKind kind, const Form &lhs, const Form &rhs,
                                       bool isStatic) {
  using enum DeriveKind;
  if (kind == Mul)
    return multiplyAdd({}, lhs, rhs);
  if (kind == Add || kind == Sub || kind == SubLeft) {
    std::optional<Form> sum = multiplyAdd(lhs, rhs, constant(kind == Add ? 1 : -1));
    return sum && !isStatic ? stopAtZero(*sum) : sum;
  }
  bool roundsUp = kind == CeilDiv || kind == CeilDivLeft;
  int64_t divisor = asConstant(rhs).value_or(0);
  if (divisor <= 0)
    return variable({roundsUp ? Step::CeilDiv : Step::FloorDiv, lhs, rhs,
                     isNonNegative(lhs) && isNonNegative(rhs)});
  std::optional<Form> dividend = add(lhs, constant(roundsUp ? divisor - 1 : 0));
  return dividend ? floorDiv(*dividend, divisor) : std::nullopt;
}

Form DimClasses::get(OpFoldResult side) {
  auto dim = dyn_cast<Value>(side);
  if (std::optional<int64_t> size = dim ? tagOf(dim).getSize() : getConstantIntValue(side))
    return constant(*size);
  if (auto known = forms.find(dim); known != forms.end())
    return known->second;
  std::optional<Form> form;
  auto op = dim.getDefiningOp<DeriveDimOp>();
  if (op)
    form = derive(op.getKind(), get(op.getLhs()), get(op.getRhs()), /*isStatic=*/false);
  return forms[dim] = form ? *form : variable({Step::Opaque, {}, {}, /*isNonNegative=*/!op});
}

DimAttr chooseRepresentative(DimsRef dims) {
  return *llvm::min_element(dims, [](DimAttr a, DimAttr b) {
    auto rank = [](DimAttr dim) {
      return std::tuple(dim.getAutoGenerated(), !dim.isRagged(),
                        !dim.isRagged() && dim.getKind() == DimKind::Unspecified);
    };
    return rank(a) < rank(b);
  });
}

} // namespace rf
