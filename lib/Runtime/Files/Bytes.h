//===- Bytes.h - What the readers and writers share -----------------------===//
#pragma once

#include "rf/Runtime/Files.h"

namespace rf::runtime {

/// The most axes that an array in a file may have.
constexpr size_t kMaxFileRank = 64;

struct Bytes {
  std::string_view content;
  std::shared_ptr<void> owner;
};

Bytes mapFile(const Path &path);

/// A part of a mapped file whose pages leave the process with its last owner.
Bytes partOfMapping(const Bytes &file, size_t offset, size_t size);

inline std::string_view bytesOf(const Array &array) {
  return {static_cast<const char *>(array.data), array.bytes()};
}

/// An array that points into `bytes`, which must be exactly its size.
Array viewArray(DType dtype, Shape shape, const Bytes &bytes);

/// Runs `action` and puts `place` before the message of any error.
template <typename Action>
auto withPlace(const std::string &place, Action action) {
  try {
    return action();
  } catch (const std::exception &exception) {
    throw Error(place, ": ", exception.what());
  }
}

Array parseNpy(const Bytes &file);
std::string makeNpyHeader(const Array &array);

} // namespace rf::runtime
