#include "Escape.h"

#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

#include <format>

namespace rf {

std::string escapeText(llvm::StringRef text, llvm::StringRef special) {
  std::string escaped;
  for (const llvm::UTF8 *at = text.bytes_begin(), *next = at; at != text.bytes_end(); at = next) {
    llvm::UTF32 point = 0;
    bool isValid = llvm::convertUTF8Sequence(&next, text.bytes_end(), &point,
                                             llvm::strictConversion) == llvm::conversionOK;
    next = isValid ? next : at + 1;
    if (*at == '\\' || *at == '\n')
      escaped += *at == '\n' ? "\\n" : "\\\\";
    else if (isValid && llvm::sys::unicode::isPrintable(static_cast<int>(point)) &&
             !special.contains(static_cast<char>(*at)))
      escaped.append(at, next);
    else
      for (; at != next; ++at)
        escaped += std::format("\\{:03o}", *at);
  }
  return escaped;
}

} // namespace rf
