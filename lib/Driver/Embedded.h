//===- Embedded.h - The files that the compiler carries within it ---------===//
#pragma once

#include "llvm/ADT/StringRef.h"

/// Embedded.s.in defines these, so that a tool needs no other file wherever it is installed.
extern "C" {
extern const struct RFEmbeddedFile {
  const char *data;
  size_t size;

  llvm::StringRef content() const { return {data, size}; }
} rf_model_header, rf_runtime_archive, rf_minizip_archive, rf_zlib_archive;
}
