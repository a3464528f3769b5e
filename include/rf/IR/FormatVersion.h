//===- FormatVersion.h - The version of stored programs -------------------===//
#pragma once

#include "mlir/IR/Diagnostics.h"

namespace rf {

constexpr llvm::StringLiteral kFormatVersionAttr = "rf.format_version";
/// Raising it takes a migration of older files, and samples in test/Stored.
constexpr int64_t kFormatVersion = 1;

/// Why this release cannot read a file of that version, if so.
std::optional<std::string> findVersionFault(int64_t version);

/// `value` is that of kFormatVersionAttr on `op`.
mlir::LogicalResult verifyFormatVersion(mlir::Operation *op, mlir::Attribute value);

} // namespace rf
