//===- Processor.h - The CPU that code is generated for -------------------===//
#pragma once

#include "llvm/Support/Error.h"

#include "llvm/Target/TargetMachine.h"

namespace rf {

class Processor {
public:
  /// Any processor with this machine's architecture.
  static constexpr llvm::StringLiteral kBaseline = "baseline";

  /// `native`, `baseline`, `avx512`, `avx2`, `aarch64`, or LLVM's name of an x86-64 or AArch64
  /// processor.
  static llvm::Expected<Processor> find(llvm::StringRef name);

  /// LLVM's names.
  llvm::StringRef getName() const { return machine->getTargetCPU(); }
  std::vector<llvm::StringRef> getFeatures() const;

  unsigned getVectorBits() const;
  /// Whether it multiplies words of bf16, or of bytes, in vectors of that width.
  bool hasBF16() const;
  bool hasVNNI() const;
  /// The width of the libmvec functions that it can call, or 0.
  unsigned getLibmvecBits() const;
  /// Whether it has the architecture of this machine.
  bool isHostArchitecture() const;

  /// Sets the module's target, which the other two need.
  void adopt(llvm::Module &module) const;
  void optimize(llvm::Module &module) const;
  std::string emitObject(llvm::Module &module) const;

private:
  explicit Processor(std::unique_ptr<llvm::TargetMachine> machine) : machine(std::move(machine)) {}
  bool has(llvm::StringRef x86Features) const;

  std::unique_ptr<llvm::TargetMachine> machine;
};

} // namespace rf
