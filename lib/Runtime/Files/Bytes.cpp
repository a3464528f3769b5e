#include "Bytes.h"

#include <cstring>
#include <fcntl.h>
#include <fstream>
#include <random>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace rf::runtime {

Bytes mapFile(const Path &path) {
  size_t size = 0;
  try {
    size = std::filesystem::file_size(path);
  } catch (const std::filesystem::filesystem_error &error) {
    throw Error(error.code().message());
  }
  if (size == 0)
    throw Error("the file is empty");
  int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0)
    throw Error(std::strerror(errno));
  void *memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  int cause = errno;
  close(descriptor);
  if (memory == MAP_FAILED)
    throw Error(std::strerror(cause));
  return {{static_cast<const char *>(memory), size},
          {memory, [size](void *address) { munmap(address, size); }}};
}

Bytes partOfMapping(const Bytes &file, size_t offset, size_t size) {
  // A neighbor that shares a page gets it from the file again.
  auto drop = [mapping = file.owner, size](void *start) {
    size_t before = reinterpret_cast<uintptr_t>(start) % sysconf(_SC_PAGESIZE);
    madvise(static_cast<char *>(start) - before, before + size, MADV_DONTNEED);
  };
  std::string_view content = file.content.substr(offset, size);
  return {content, {const_cast<char *>(content.data()), drop}};
}

Array viewArray(DType dtype, Shape shape, const Bytes &bytes) {
  if (shape.size() > kMaxFileRank)
    throw Error("the array has more than ", kMaxFileRank, " axes");
  Array array;
  array.dtype = dtype;
  array.shape = std::move(shape);
  array.data = const_cast<char *>(bytes.content.data());
  array.owner = bytes.owner;
  if (array.bytes() != bytes.content.size())
    throw Error(info(dtype).name, describe(array.shape), " takes ", array.bytes(),
                " bytes, but there are ", bytes.content.size(), "; is the file truncated?");
  return array;
}

OutputFiles::~OutputFiles() {
  for (const Staged &file : files)
    unlink(file.temporary.c_str());
}

Path OutputFiles::stage(const Path &path) {
  std::error_code failure;
  Path target = std::filesystem::weakly_canonical(path, failure); // Writes through a link.
  if (failure)
    throw Error("cannot write ", path.string(), ": ", failure.message());
  struct stat existing{};
  bool exists = stat(target.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode))
    throw Error("cannot write ", path.string(), ": it is not a regular file");
  for (const Staged &file : files)
    if (file.target == target)
      throw Error("cannot write ", path.string(), " twice");

  Path temporary = target.parent_path() / concat(".rf-", std::random_device()(), ".tmp");
  int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                        exists ? (existing.st_mode & 0666) | S_IWUSR : 0666);
  if (descriptor < 0)
    throw Error("cannot write ", path.string(), ": ", std::strerror(errno));
  close(descriptor);
  files.push_back({temporary, target});
  return temporary;
}

void OutputFiles::write(const Path &path, std::span<const std::string_view> pieces) {
  std::ofstream file(stage(path), std::ios::binary);
  for (std::string_view piece : pieces)
    file << piece;
  file.close();
  if (!file)
    throw Error("cannot write ", path.string(), ": ", std::strerror(errno));
}

void OutputFiles::commit() {
  for (; !files.empty(); files.pop_back())
    if (rename(files.back().temporary.c_str(), files.back().target.c_str()) != 0)
      throw Error("cannot write ", files.back().target.string(), ": ", std::strerror(errno));
}

} // namespace rf::runtime
