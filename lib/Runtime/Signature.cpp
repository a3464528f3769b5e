#include "rf/Runtime/Signature.h"

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <set>

namespace rf::runtime {

static TensorSpec readTensor(const nlohmann::json &entry) {
  std::string name = entry.at("dtype");
  std::optional<DType> dtype = findDType(name);
  if (!dtype)
    throw Error("the program's signature has the unknown dtype ", name);
  return {entry.at("name"), *dtype, entry.at("dims"), entry.value("weight", false),
          entry.value("complex", false)};
}

static void addKeys(std::vector<Key> &keys, const TensorSpec &tensor, size_t index,
                    const std::vector<DimSpec> &dims, bool withStaticSizes) {
  keys.push_back({tensor.name, false, index});
  for (size_t axis = 0; axis < tensor.dims.size(); ++axis)
    if (withStaticSizes || !dims.at(tensor.dims[axis]).size)
      keys.push_back({concat(tensor.name, ":size", axis), true, tensor.dims[axis]});
}

static void checkDistinct(const std::vector<Key> &keys) {
  std::set<std::string_view> seen;
  for (const Key &key : keys)
    if (!seen.insert(key.name).second)
      throw Error("the program uses the key '", key.name, "' for two things");
}

static size_t markUpdated(std::vector<TensorSpec> &inputs, const TensorSpec &update) {
  auto weight = std::ranges::find(inputs, update.name, &TensorSpec::name);
  if (weight == inputs.end() || !weight->isWeight || weight->dims != update.dims ||
      weight->dtype != update.dtype)
    throw Error("the program updates '", update.name, "', but has no such weight of that type");
  weight->isUpdated = true;
  return weight - inputs.begin();
}

Signature::Signature(std::string_view json) {
  const nlohmann::json root = nlohmann::json::parse(json);
  std::vector<Key> dimKeys;
  for (const nlohmann::json &entry : root.at("dims")) {
    DimSpec dim{entry.at("name"), {}, entry.at("per"), {}, {}};
    if (entry.contains("size"))
      dim.size = entry["size"];
    if (entry.contains("where"))
      dim.where = entry["where"];
    if (entry.contains("key"))
      dimKeys.push_back({entry["key"], true, dims.size()});
    dims.push_back(std::move(dim));
  }
  for (const nlohmann::json &entry : root.at("inputs"))
    if (const TensorSpec &input = inputs.emplace_back(readTensor(entry)); !input.isWeight)
      addKeys(inputKeys, input, inputs.size() - 1, dims, /*withStaticSizes=*/true);
  for (const nlohmann::json &entry : root.at("outputs")) {
    const TensorSpec &output = outputs.emplace_back(readTensor(entry));
    if (output.isWeight)
      updates.push_back({outputs.size() - 1, markUpdated(inputs, output)});
    else
      addKeys(outputKeys, output, outputs.size() - 1, dims, /*withStaticSizes=*/false);
  }
  for (const Key &key : dimKeys)
    if (std::optional<size_t> same = findInputKey(key.name);
        !same || !inputKeys[*same].isSize || inputKeys[*same].index != key.index)
      inputKeys.push_back(key);
  checkDistinct(inputKeys);
  checkDistinct(outputKeys);
  for (size_t i = 0; i < inputKeys.size(); ++i)
    if (inputKeys[i].isSize)
      dims.at(inputKeys[i].index).keys.push_back(i);
  messages = root.at("messages");
  warnings = root.value("warnings", warnings);
  constants = root.value("constants", constants);
  if (auto list = root.find("kernels"); list != root.end())
    for (const nlohmann::json &entry : *list)
      kernels.push_back({entry.at("ops"), entry.at("module"), entry.at("location"),
                         entry.at("flops"), entry.at("bytes")});
  if (auto entry = root.find("pause"); entry != root.end())
    pause = {entry->at("outputs"), entry->at("answered"), entry->at("reread")};
}

std::optional<size_t> Signature::findInputKey(std::string_view name) const {
  for (size_t i = 0; i < inputKeys.size(); ++i)
    if (inputKeys[i].name == name)
      return i;
  return std::nullopt;
}

std::string Signature::describe(const TensorSpec &tensor) const {
  std::string text;
  for (size_t index : tensor.dims) {
    const DimSpec &dim = dims[index];
    text += concat(text.empty() ? "" : ", ", '"', dim.name, '"');
    if (dim.size)
      text += concat("(", *dim.size, ")");
  }
  return concat(info(tensor.dtype).name, "[", text, "]");
}

static ListedKey toListed(const Key &key, std::span<const TensorSpec> tensors,
                          std::span<const DimSpec> dims) {
  if (key.isSize)
    return {{key.name, DType::Int32, dims[key.index].per}, &dims[key.index]};
  return {tensors[key.index], nullptr};
}

std::vector<ListedKey> Signature::listInputs() const {
  auto isNeeded = [&](size_t dim) {
    auto hasAxis = [&](const TensorSpec &input) { return std::ranges::contains(input.dims, dim); };
    return !dims[dim].size && (!dims[dim].per.empty() || std::ranges::none_of(inputs, hasAxis));
  };
  std::vector<ListedKey> list;
  for (size_t i = 0; i < inputKeys.size(); ++i)
    if (const Key &key = inputKeys[i];
        !key.isSize || (dims[key.index].keys[0] == i && isNeeded(key.index)))
      list.push_back(toListed(key, inputs, dims));
  return list;
}

std::vector<ListedKey> Signature::listOutputs() const {
  std::vector<ListedKey> list;
  list.reserve(outputKeys.size());
  for (const Key &key : outputKeys)
    list.push_back(toListed(key, outputs, dims));
  return list;
}

std::string Signature::describeKey(const ListedKey &key) const {
  std::string text = concat(key.array.name, ": ", describe(key.array));
  if (key.lengthsOf)
    text += concat(", the ", key.array.dims.empty() ? "size" : "lengths", " of \"",
                   key.lengthsOf->name, '"');
  return text;
}

void Signature::fail(size_t message, std::array<int64_t, 2> values) const {
  const std::vector<std::string> &parts = messages[message];
  std::string text = parts[0];
  for (size_t i = 1; i < parts.size(); ++i)
    text += concat(values.at(i - 1), parts[i]);
  if (!std::ranges::contains(warnings, message))
    throw Error(text);
  std::fputs(concat("warning: ", text, "\n").c_str(), stderr);
}

} // namespace rf::runtime
