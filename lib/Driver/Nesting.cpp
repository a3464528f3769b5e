#include "rf/Driver/SourceFile.h"

#include "mlir/Bytecode/BytecodeReader.h"

namespace rf {

mlir::LogicalResult verifyNesting(const llvm::MemoryBuffer &file) {
  constexpr int kMostBrackets = 256;
  llvm::StringRef text = mlir::isBytecode(file.getMemBufferRef()) ? "" : file.getBuffer();
  int depth = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    llvm::StringRef rest = text.drop_front(at);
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
      llvm::errs() << file.getBufferIdentifier() << ":" << text.take_front(at).count('\n') + 1
                   << ": error: brackets are nested deeper than the limit of " << kMostBrackets
                   << "\n";
      return mlir::failure();
    }
  }
  return mlir::success();
}

} // namespace rf
