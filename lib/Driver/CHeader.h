//===- CHeader.h - The header that comes with a library -------------------===//
#pragma once

#include "NativeModule.h"

namespace rf {

/// How every such header starts.
constexpr llvm::StringLiteral kHeaderMark = "/* Written by rf-translate";

/// The functions of rf_model.h, without their `rf_`.
std::vector<std::string> listCFunctions();

/// `lib/libasr` for `lib/libasr.so`, and for `lib/libasr.so.1`.
std::string withoutEnding(llvm::StringRef path);

/// An identifier from the name of a library's file, as `asr` from `libasr.so`.
std::string derivePrefix(llvm::StringRef path);
bool isValidPrefix(llvm::StringRef prefix);

/// rf_model.h with `prefix` in place of `rf`, after a list of the entry points.
std::string writeCHeader(llvm::ArrayRef<NativeModule::Entry> entries, llvm::StringRef prefix);

} // namespace rf
