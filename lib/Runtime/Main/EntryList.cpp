#include "EntryList.h"

namespace rf::runtime {

EntryList::EntryList(std::span<const CompiledEntry> compiled) {
  for (const CompiledEntry &entry : compiled) {
    Signature signature(entry.signature);
    std::span inputs = describe(signature, signature.listInputs());
    std::span outputs = describe(signature, signature.listOutputs());
    entries.push_back({entry.name, static_cast<int>(inputs.size()),
                       static_cast<int>(outputs.size()), inputs.data(), outputs.data(),
                       entry.signature});
  }
}

std::span<const rf_array_info> EntryList::describe(const Signature &signature,
                                                   const std::vector<ListedKey> &keys) {
  auto keep = [&](std::string_view text) { return texts.emplace_back(text).c_str(); };
  std::vector<rf_array_info> &list = arrays.emplace_back();
  for (const auto &[array, lengthsOf] : keys) {
    std::vector<rf_dim_info> &axes = dims.emplace_back();
    for (size_t index : array.dims) {
      const DimSpec &dim = signature.dims[index];
      axes.push_back({keep(dim.name), dim.size.value_or(-1), dim.per.empty() ? 0 : 1});
    }
    list.push_back({keep(array.name), keep(info(array.dtype).name), static_cast<int>(axes.size()),
                    axes.data(), lengthsOf ? keep(lengthsOf->name) : nullptr});
  }
  return list;
}

} // namespace rf::runtime
