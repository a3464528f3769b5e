//===- Escape.h - Users' names within other text --------------------------===//
#pragma once

#include "llvm/ADT/StringRef.h"

namespace rf {

/// Keeps what is printable in any script. Backslashes, the ASCII characters in `special` and all
/// else become escape sequences of C, so that `text` could stand in a string literal.
std::string escapeText(llvm::StringRef text, llvm::StringRef special = "");

} // namespace rf
