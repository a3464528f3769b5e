//===- DimClasses.h - Which dims provably have equal lengths --------------===//
#pragma once

#include "rf/IR/Dims.h"

#include <map>

namespace rf {

/// Puts the lengths of dims into a normal form: a polynomial with integer coefficients whose
/// variables are declared dims and the steps that are not polynomial. Equal forms mean equal
/// lengths for every input. The description of --rf-canonicalize-dims lists the rules.
class DimClasses {
public:
  /// Sorted variables, to their coefficient.
  using Form = std::map<std::vector<unsigned>, int64_t>;

  /// The form of a dim value or an integer. The operands of a derivation must have been asked for.
  Form get(OpFoldResult side);

  /// The form of a derivation; none if it would be too large.
  std::optional<Form> derive(DeriveKind kind, const Form &lhs, const Form &rhs, bool isStatic);

  static std::optional<int64_t> asConstant(const Form &form);

private:
  enum class Step : uint8_t { Opaque, StopAtZero, FloorDiv, CeilDiv };
  struct Variable {
    Step step;
    Form lhs, rhs;
    bool isNonNegative;
  };

  Form variable(Variable definition);
  /// If `form` is one variable made by `step`, plus a constant: that variable.
  const Variable *match(const Form &form, Step step) const;
  bool isNonNegative(const Form &form) const;
  std::optional<Form> stopAtZero(const Form &form);
  std::optional<Form> floorDiv(const Form &form, int64_t divisor);

  DenseMap<Value, Form> forms;
  std::vector<Variable> variables;
  std::map<std::tuple<Step, Form, Form>, unsigned> variableIds;
};

/// The dim that stands for several: one that is not auto-generated, then the first with
/// per-sequence lengths, then the first with a kind, then the first.
DimAttr chooseRepresentative(DimsRef dims);

} // namespace rf
