//===- Safetensors.cpp - A JSON header followed by raw arrays -------------===//
#include "Bytes.h"

#include <algorithm>
#include <cstring>
#include <nlohmann/json.hpp>

namespace rf::runtime {

using nlohmann::json;

constexpr std::string_view kMetadata = "__metadata__";

static Array readEntry(const json &entry, const Bytes &data) {
  std::string name = entry.at("dtype");
  std::optional<DType> dtype = findDType(name);
  if (!dtype)
    throw Error("the array has the unsupported dtype ", name);
  std::array<uint64_t, 2> range = entry.at("data_offsets");
  if (range[0] > range[1] || range[1] > data.content.size())
    throw Error("the array lies outside the file; is it truncated?");
  return viewArray(*dtype, entry.at("shape"), partOfMapping(data, range[0], range[1] - range[0]));
}

NamedArrays readSafetensors(const Path &path, const NameFilter &isWanted) {
  return withPlace(path, [&] {
    constexpr uint64_t kLargestHeader = 100'000'000; // The format's own limit.
    Bytes file = mapFile(path);
    uint64_t length = UINT64_MAX;
    if (file.content.size() >= sizeof(length)) {
      std::memcpy(&length, file.content.data(), sizeof(length));
      file.content.remove_prefix(sizeof(length));
    }
    if (length > std::min<uint64_t>(file.content.size(), kLargestHeader))
      throw Error("not a .safetensors file, or truncated");
    const json header = json::parse(file.content.substr(0, length), nullptr, false);
    if (!header.is_object())
      throw Error("the header is not a JSON object");
    file.content.remove_prefix(length);

    NamedArrays arrays;
    for (const auto &item : header.items())
      if (item.key() != kMetadata && isWanted(item.key()))
        arrays.push_back({item.key(), withPlace("'" + item.key() + "'",
                                                [&] { return readEntry(item.value(), file); })});
    return arrays;
  });
}

void writeSafetensors(OutputFiles &files, const Path &path, const NamedArrays &arrays) {
  // The format allows no gaps, so wide types go first to keep every array aligned.
  NamedArrays sorted = arrays;
  std::ranges::stable_sort(sorted, std::greater(),
                           [](const NamedArray &entry) { return info(entry.array.dtype).size; });
  json header = json::object();
  std::vector<std::string_view> pieces(2);
  size_t offset = 0;
  for (const auto &[name, array] : sorted) {
    if (name == kMetadata)
      throw Error("cannot write ", path.string(), ": the format reserves the name ", name);
    header[name] = {{"dtype", info(array.dtype).safetensorsName},
                    {"shape", array.shape},
                    {"data_offsets", {offset, offset + array.bytes()}}};
    offset += pieces.emplace_back(bytesOf(array)).size();
  }
  constexpr size_t kAlignment = 64;
  std::string text = header.dump();
  text.append(kAlignment - (sizeof(uint64_t) + text.size()) % kAlignment, ' ');
  uint64_t length = text.size();
  pieces[0] = {reinterpret_cast<const char *>(&length), sizeof(length)};
  pieces[1] = text;
  files.write(path, pieces);
}

} // namespace rf::runtime
