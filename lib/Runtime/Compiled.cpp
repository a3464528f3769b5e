#include "rf/Runtime/Compiled.h"

namespace rf::runtime {

/// Of the features that LLVM uses for ordinary code, those that this processor lacks.
static std::vector<std::string_view> findAbsentFeatures() {
  std::vector<std::string_view> absent;
#ifdef __x86_64__
  __builtin_cpu_init();
  auto note = [&](std::string_view name, int isPresent) {
    if (isPresent == 0)
      absent.push_back(name);
  };
#define RF_NOTE(name) note(name, __builtin_cpu_supports(name))
  RF_NOTE("sse3");
  RF_NOTE("ssse3");
  RF_NOTE("sse4.1");
  RF_NOTE("sse4.2");
  RF_NOTE("sse4a");
  RF_NOTE("popcnt");
  RF_NOTE("lzcnt");
  RF_NOTE("movbe");
  RF_NOTE("bmi");
  RF_NOTE("bmi2");
  RF_NOTE("tbm");
  RF_NOTE("adx");
  RF_NOTE("pclmul");
  RF_NOTE("gfni");
  RF_NOTE("avx");
  RF_NOTE("avx2");
  RF_NOTE("fma");
  RF_NOTE("fma4");
  RF_NOTE("xop");
  RF_NOTE("f16c");
  RF_NOTE("avxvnni");
  RF_NOTE("avxifma");
  RF_NOTE("avxneconvert");
  RF_NOTE("avxvnniint8");
  RF_NOTE("avxvnniint16");
  RF_NOTE("vpclmulqdq");
  RF_NOTE("avx512f");
  RF_NOTE("avx512vl");
  RF_NOTE("avx512bw");
  RF_NOTE("avx512dq");
  RF_NOTE("avx512cd");
  RF_NOTE("avx512ifma");
  RF_NOTE("avx512vbmi");
  RF_NOTE("avx512vbmi2");
  RF_NOTE("avx512vnni");
  RF_NOTE("avx512bitalg");
  RF_NOTE("avx512vpopcntdq");
  RF_NOTE("avx512bf16");
  RF_NOTE("avx512fp16");
  RF_NOTE("avx10.2");
#undef RF_NOTE
  note("egpr", __builtin_cpu_supports("apxf"));
#endif
  return absent;
}

std::span<const CompiledEntry> Compiled::getRunnableEntries() const {
  std::string missing;
  for (std::string_view name : findAbsentFeatures())
    if (std::string_view(features).contains(concat(" ", name, " ")))
      missing += concat(missing.empty() ? "" : ", ", name);
  if (!missing.empty())
    throw Error("the program is compiled for the cpu '", cpu, "', but this processor lacks ",
                missing, "; compile it with another --cpu");
  return getEntries();
}

} // namespace rf::runtime
