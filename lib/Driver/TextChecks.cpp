#include "rf/Driver/SourceFile.h"

#include "rf/IR/FormatVersion.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"

namespace rf {

/// The fault of the version, if `text` starts with that attribute.
static std::optional<std::string> findFaultOfVersionAt(llvm::StringRef text) {
  if (!text.consume_front(kFormatVersionAttr))
    return std::nullopt;
  int64_t version = 0;
  if (text.ltrim(" \t\r\n=").take_while(llvm::isAlnum).getAsInteger(0, version))
    return std::nullopt;
  return findVersionFault(version);
}

mlir::LogicalResult verifyText(const llvm::MemoryBuffer &file) {
  constexpr int kMostBrackets = 256;
  llvm::StringRef text = mlir::isBytecode(file.getMemBufferRef()) ? "" : file.getBuffer();
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    llvm::StringRef rest = text.drop_front(at);
    auto refuse = [&](const llvm::Twine &cause) {
      llvm::errs() << file.getBufferIdentifier() << ":" << text.take_front(at).count('\n') + 1
                   << ": error: " << cause << "\n";
      return mlir::failure();
    };
    if (std::optional<std::string> fault = findFaultOfVersionAt(rest))
      return refuse(*fault);
    if (rest.starts_with("//")) {
      at += std::min(rest.find('\n'), rest.size());
    } else if (rest.front() == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at)
        at += text[at] == '\\' ? 1 : 0;
    } else if (rest.starts_with("->") || rest.starts_with("<=") || rest.starts_with(">=")) {
      ++at;
    } else if (llvm::is_contained(llvm::StringRef(")]}>"), rest.front())) {
      depth = std::max(depth - 1, 0);
    } else if (llvm::is_contained(llvm::StringRef("([{<"), rest.front()) &&
               ++depth > kMostBrackets) {
      return refuse("brackets are nested deeper than the limit of " + llvm::Twine(kMostBrackets));
    }
  }
  return mlir::success();
}

} // namespace rf
