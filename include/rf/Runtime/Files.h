//===- Files.h - Arrays in .npy, .npz and .safetensors files --------------===//
#pragma once

#include "rf/Runtime/Array.h"

#include <filesystem>
#include <functional>

namespace rf::runtime {

using Path = std::filesystem::path;

/// Chooses the arrays of a file to read. The others may be of any type.
using NameFilter = std::function<bool(const std::string &)>;

/// These two map the file into memory.
Array readNpy(const Path &path);
NamedArrays readSafetensors(const Path &path, const NameFilter &isWanted);
NamedArrays readNpz(const Path &path, const NameFilter &isWanted);

/// Writes files under temporary names and renames them all in commit(), so that an error leaves
/// existing files alone.
class OutputFiles {
public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles &) = delete;
  OutputFiles &operator=(const OutputFiles &) = delete;
  ~OutputFiles();

  /// Creates an empty file that will become `path`.
  Path stage(const Path &path);
  /// Stages a file with the given pieces as its content.
  void write(const Path &path, std::span<const std::string_view> pieces);
  void commit();

private:
  struct Staged {
    Path temporary, target;
  };
  std::vector<Staged> files;
};

/// The arrays must be plain.
void writeNpy(OutputFiles &files, const Path &path, const Array &array);
void writeSafetensors(OutputFiles &files, const Path &path, const NamedArrays &arrays);
void writeNpz(OutputFiles &files, const Path &path, const NamedArrays &arrays);

} // namespace rf::runtime
