#include "BuildIdentity.h"

#include "mlir/AsmParser/AsmParser.h"
#include "llvm/Support/Alignment.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>

namespace rf {
using namespace llvm;

static StringRef findBuildID(const dl_phdr_info &object, const ElfW(Phdr) & segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
  StringRef notes(reinterpret_cast<const char *>(object.dlpi_addr + segment.p_vaddr),
                  segment.p_memsz);
  Align alignment(segment.p_align == 8 ? 8 : 4);
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    const auto *note = reinterpret_cast<const ElfW(Nhdr) *>(notes.begin());
    size_t start = alignTo(sizeof(*note) + note->n_namesz, alignment);
    if (note->n_type == NT_GNU_BUILD_ID && notes.substr(sizeof(*note)).starts_with(ELF_NOTE_GNU))
      return notes.substr(start, note->n_descsz);
    notes = notes.substr(alignTo(start + note->n_descsz, alignment));
  }
  return {};
}

/// The build ID of the loaded object that holds `function`, or an empty string.
static StringRef buildIDAround(auto *function) {
  struct Search {
    uintptr_t address;
    StringRef found;
  } search{reinterpret_cast<uintptr_t>(function), {}};
  auto visit = [](dl_phdr_info *object, size_t, void *state) -> int {
    auto &search = *static_cast<Search *>(state);
    ArrayRef segments(object->dlpi_phdr, object->dlpi_phnum);
    if (none_of(segments, [&](const auto &segment) {
          return segment.p_type == PT_LOAD &&
                 search.address - object->dlpi_addr - segment.p_vaddr < segment.p_memsz;
        }))
      return 0;
    for (const auto &segment : segments)
      if (segment.p_type == PT_NOTE && search.found.empty())
        search.found = findBuildID(*object, segment);
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return search.found;
}

std::optional<std::string> findBuildIdentity() {
  std::string identity;
  for (StringRef id : {buildIDAround(findBuildIdentity), buildIDAround(mlir::parseAttribute),
                       buildIDAround(sys::getProcessTriple)}) {
    if (id.empty())
      return std::nullopt;
    identity += id;
  }
  return identity;
}

} // namespace rf
