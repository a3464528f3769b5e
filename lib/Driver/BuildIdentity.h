//===- BuildIdentity.h - Tells one build of the compiler from another -----===//
#pragma once

#include <optional>
#include <string>

namespace rf {

/// The linker's build IDs of the compiler, MLIR and LLVM, or nothing if one has none. They are read
/// from memory, as a rebuild may have replaced the files since they were loaded.
std::optional<std::string> findBuildIdentity();

} // namespace rf
