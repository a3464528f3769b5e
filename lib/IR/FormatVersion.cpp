#include "rf/IR/FormatVersion.h"

#include "rf/IR/Dialect.h"

#include "llvm/Support/FormatVariadic.h"

namespace rf {

std::optional<std::string> findVersionFault(int64_t version) {
  if (version < 1)
    return llvm::formatv("there is no format version {0}", version).str();
  if (version > kFormatVersion)
    return llvm::formatv("the program has the format version {0}, but this release reads none "
                         "after {1}; upgrade rf-mlir",
                         version, kFormatVersion)
        .str();
  return std::nullopt;
}

LogicalResult verifyFormatVersion(Operation *op, Attribute value) {
  auto version = dyn_cast<IntegerAttr>(value);
  if (!version || !version.getType().isSignlessInteger(64) || !isa<ModuleOp>(op))
    return op->emitError() << kFormatVersionAttr << " must be an i64 on the module";
  if (std::optional<std::string> fault = findVersionFault(version.getInt()))
    return mlir::emitError(op->getLoc(), *fault);
  return success();
}

} // namespace rf
