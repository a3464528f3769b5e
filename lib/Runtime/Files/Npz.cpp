//===- Npz.cpp - Zip archives of .npy files -------------------------------===//
#include "Bytes.h"

#include <cstring>
#include <minizip/unzip.h>
#include <minizip/zip.h>

namespace rf::runtime {

/// minizip counts the bytes of one call in an int.
constexpr size_t kLargestTransfer = size_t{1} << 30;
constexpr std::string_view kSuffix = ".npy";

static Bytes readMember(unzFile archive, const unz_file_info64 &member) {
  // Deflate shrinks data at most this much, so a larger claim is refused before allocating.
  constexpr uint64_t kBestRatio = 1032;
  if (member.uncompressed_size / kBestRatio > member.compressed_size ||
      unzOpenCurrentFile(archive) != UNZ_OK)
    throw Error("the entry is damaged or uses an unsupported compression");
  size_t size = member.uncompressed_size;
  std::shared_ptr<void> memory = allocateBytes(size);
  auto *start = static_cast<char *>(memory.get());
  for (size_t done = 0; done < size;) {
    int count = unzReadCurrentFile(archive, start + done, std::min(size - done, kLargestTransfer));
    if (count <= 0)
      throw Error("the entry is damaged or truncated");
    done += count;
  }
  if (unzCloseCurrentFile(archive) != UNZ_OK)
    throw Error("the entry does not match its checksum");
  return {{start, size}, memory};
}

NamedArrays readNpz(const Path &path, const NameFilter &isWanted) {
  return withPlace(path, [&] {
    mapFile(path); // Says why a file cannot be opened, which minizip does not.
    std::unique_ptr<void, decltype(&unzClose)> archive(unzOpen64(path.c_str()), unzClose);
    if (!archive)
      throw Error("not a .npz file, or truncated");
    NamedArrays arrays;
    std::string buffer(UINT16_MAX, '\0');
    for (int status = unzGoToFirstFile(archive.get()); status != UNZ_END_OF_LIST_OF_FILE;
         status = unzGoToNextFile(archive.get())) {
      unz_file_info64 member{};
      if (status != UNZ_OK || unzGetCurrentFileInfo64(archive.get(), &member, buffer.data(),
                                                      buffer.size(), nullptr, 0, nullptr, 0) != 0)
        throw Error("the archive's directory is damaged or empty");
      std::string name = buffer.substr(0, member.size_filename);
      if (name.ends_with(kSuffix))
        name.resize(name.size() - kSuffix.size());
      if (isWanted(name))
        arrays.push_back({name, withPlace("'" + name + "'", [&] {
                            return parseNpy(readMember(archive.get(), member));
                          })});
    }
    return arrays;
  });
}

static bool writeMember(zipFile archive, const NamedArray &entry) {
  constexpr int kUTF8Names = 1 << 11, kZip64 = 1, kStored = 0;
  std::string header =
      withPlace("'" + entry.name + "'", [&] { return makeNpyHeader(entry.array); });
  zip_fileinfo details{};
  details.tmz_date.tm_mday = 1;
  if (zipOpenNewFileInZip4_64(archive, concat(entry.name, kSuffix).c_str(), &details, nullptr, 0,
                              nullptr, 0, nullptr, kStored, 0, 0, 0, 0, 0, nullptr, 0, 0,
                              kUTF8Names, kZip64) != ZIP_OK)
    return false;
  for (std::string_view piece : {std::string_view(header), bytesOf(entry.array)})
    for (size_t done = 0; done < piece.size(); done += kLargestTransfer)
      if (zipWriteInFileInZip(archive, &piece[done],
                              std::min(piece.size() - done, kLargestTransfer)) != ZIP_OK)
        return false;
  return zipCloseFileInZip(archive) == ZIP_OK;
}

void writeNpz(OutputFiles &files, const Path &path, const NamedArrays &arrays) {
  auto close = [](zipFile archive) { return zipClose(archive, nullptr); };
  std::unique_ptr<void, decltype(close)> archive(
      zipOpen64(files.stage(path).c_str(), APPEND_STATUS_CREATE));
  bool isWritten = archive != nullptr;
  for (const NamedArray &entry : arrays)
    isWritten = isWritten && writeMember(archive.get(), entry);
  if (!isWritten || close(archive.release()) != ZIP_OK)
    throw Error("cannot write ", path.string(), ": ", std::strerror(errno));
}

} // namespace rf::runtime
