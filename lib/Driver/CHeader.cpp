#include "CHeader.h"

#include "Embedded.h"
#include "Escape.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Regex.h"

#include <format>

namespace rf {
using llvm::StringRef;

std::vector<std::string> listCFunctions() {
  const llvm::Regex declaration(R"(^[a-z][a-z0-9_ ]* \*?rf_([a-z_]+)\()");
  std::vector<std::string> names;
  for (StringRef line : llvm::split(rf_model_header.content(), '\n'))
    if (llvm::SmallVector<StringRef> groups; declaration.match(line, &groups))
      names.push_back(groups[1].str());
  return names;
}

static bool isInIdentifier(char c) { return llvm::isAlnum(c) || c == '_'; }

bool isValidPrefix(StringRef prefix) {
  return !prefix.empty() && llvm::isAlpha(prefix.front()) && llvm::all_of(prefix, isInIdentifier);
}

std::string withoutEnding(StringRef path) {
  return llvm::Regex(R"((\.so(\.[0-9]+)+|\.[^./]*)$)").sub("", path);
}

std::string derivePrefix(StringRef path) {
  std::string stem = withoutEnding(path), prefix;
  StringRef name = llvm::sys::path::filename(stem);
  name.consume_front("lib");
  for (char c : name)
    if (!llvm::isASCII(c)) // So that names in other scripts stay apart.
      prefix += llvm::toHex(StringRef(&c, 1), /*LowerCase=*/true);
    else if (llvm::isAlnum(c) || (!prefix.empty() && prefix.back() != '_'))
      prefix += llvm::isAlnum(c) ? c : '_';
  return StringRef(isValidPrefix(prefix) ? prefix : "model_" + prefix).rtrim('_').str();
}

/// Nothing in it can end a comment, start one, or be a trigraph.
static std::string inComment(StringRef text) {
  bool isSafe = !text.contains("*/") && !text.contains("/*") && !text.contains("??");
  return escapeText(text, isSafe ? "" : "*?");
}

static std::string describeEntries(llvm::ArrayRef<NativeModule::Entry> entries) {
  std::string text;
  for (const NativeModule::Entry &entry : entries) {
    runtime::Signature signature(entry.signature);
    text += std::format(" *\n * The entry point \"{}\"\n", inComment(entry.name));
    for (const runtime::ListedKey &key : signature.listInputs())
      text += std::format(" *   input  {}\n", inComment(signature.describeKey(key)));
    for (const runtime::ListedKey &key : signature.listOutputs())
      text += std::format(" *   output {}\n", inComment(signature.describeKey(key)));
  }
  return text;
}

std::string writeCHeader(llvm::ArrayRef<NativeModule::Entry> entries, StringRef prefix) {
  std::vector<std::string> renamed = listCFunctions();
  renamed.insert(renamed.end(), {"model", "context"});
  std::string text = std::format("{}. The C interface of one library.\n{} */", kHeaderMark.str(),
                                 describeEntries(entries));
  for (StringRef rest = rf_model_header.content().split("*/").second; !rest.empty();) {
    StringRef word = rest.take_front(std::max<size_t>(rest.take_while(isInIdentifier).size(), 1));
    rest = rest.drop_front(word.size());
    if (word == "RF_MODEL_H")
      text += std::format("RF_LIBRARY_{}_H", prefix.str());
    else if (word.starts_with("rf_") && llvm::is_contained(renamed, word.drop_front(3)))
      text += prefix.str() + word.drop_front(2).str();
    else
      text += word;
  }
  return text;
}

} // namespace rf
