#include "Tools.h"

#include "rf/Tools/Tools.h"

#include <map>

namespace rf::python {

int runTool(const std::string &name, const std::vector<nanobind::bytes> &arguments) {
  const std::map<std::string, int (*)(int, char **)> mains{{"rf-lsp-server", lspServerMain},
                                                           {"rf-opt", optMain},
                                                           {"rf-run", runMain},
                                                           {"rf-translate", translateMain}};
  std::vector<std::string> words;
  std::vector<char *> argv;
  words.reserve(arguments.size());
  argv.reserve(arguments.size() + 1);
  for (const nanobind::bytes &argument : arguments)
    argv.push_back(words.emplace_back(argument.c_str()).data());
  argv.push_back(nullptr);
  return mains.at(name)(words.size(), argv.data());
}

} // namespace rf::python
