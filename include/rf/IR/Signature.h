//===- Signature.h - What the runtime needs to know about a program -------===//
#pragma once

#include "rf/IR/Dims.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/JSON.h"

namespace rf {

constexpr llvm::StringLiteral kNameAttr = "rf.name";
constexpr llvm::StringLiteral kWeightAttr = "rf.weight";
constexpr llvm::StringLiteral kComplexAttr = "rf.complex";
/// Holds the JSON of a ProgramSignature on a function that has left the rf dialect.
constexpr llvm::StringLiteral kSignatureAttr = "rf.signature";

/// The key of an argument or a result in files and dicts.
std::string getInputName(func::FuncOp function, unsigned index);
std::string getOutputName(func::FuncOp function, unsigned index);

/// Whether a result is the next value of the weight of its name, rather than an output.
bool isUpdate(func::FuncOp function, unsigned index);

/// Whether the operands of `pause` are the first results of its function, as callers need them.
bool handsOverResults(PauseOp pause);

/// Whether `argument` is a weight of its program that no result updates.
bool isConstantWeight(BlockArgument argument);

/// Whether the function has a body, and takes or returns rf values.
bool isProgram(func::FuncOp function);

/// The programs of a module, also those that have left the rf dialect.
SmallVector<FunctionOpInterface> findPrograms(ModuleOp module);

/// The function called `name`; without a name `main`, or else the module's only program.
FailureOr<FunctionOpInterface> findEntry(ModuleOp module, StringRef name);

/// The first few inputs that each value of a program depends on, for run-time errors.
class InputOrigins {
public:
  explicit InputOrigins(func::FuncOp function);

  /// As in ` from input 'data' or 'classes'`, or nothing.
  std::string describe(Value value) const;

private:
  static constexpr size_t kMostNames = 3;

  func::FuncOp function;
  DenseMap<Value, SmallVector<unsigned, kMostNames>> origins;
};

/// `bytes` with a replacement for all that is not UTF-8.
std::string toValidText(StringRef bytes);

/// Numbers the dims, inputs and assertions of a program, and describes them as the JSON that
/// rf::runtime::Signature reads.
class ProgramSignature {
public:
  explicit ProgramSignature(func::FuncOp function);

  /// Each dim comes after those that it varies over.
  DimsRef getDims() const { return dims.getArrayRef(); }
  unsigned indexOf(DimAttr dim) const { return dimIndices.at(dim); }
  bool has(DimAttr dim) const { return dims.contains(dim); }
  ArrayRef<BlockArgument> getInputs() const { return inputs; }
  ArrayRef<AssertOp> getAssertions() const { return assertions; }

  /// `root` holds what only a lowering knows.
  std::string toJSON(llvm::json::Object root = {});

private:
  void addDim(DimAttr dim);

  func::FuncOp function;
  llvm::SetVector<DimAttr> dims;
  DenseMap<DimAttr, unsigned> dimIndices;
  DenseMap<DimAttr, Value> binders;
  SmallVector<BlockArgument> inputs;
  SmallVector<AssertOp> assertions;
};

} // namespace rf
