//===- EntryList.h - The entry points of a library, as C sees them --------===//
#pragma once

#include "rf/Runtime/Compiled.h"
#include "rf/Runtime/rf_model.h"

#include <deque>

namespace rf::runtime {

class EntryList {
public:
  explicit EntryList(std::span<const CompiledEntry> compiled);

  std::vector<rf_entry_info> entries;

private:
  std::span<const rf_array_info> describe(const Signature &signature,
                                          const std::vector<ListedKey> &keys);

  /// What the entries point to.
  std::deque<std::string> texts;
  std::deque<std::vector<rf_dim_info>> dims;
  std::deque<std::vector<rf_array_info>> arrays;
};

} // namespace rf::runtime
