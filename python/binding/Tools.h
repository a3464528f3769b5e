//===- Tools.h - The command-line tools, for the wheel's scripts ----------===//
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <vector>

namespace rf::python {

int runTool(const std::string &name, const std::vector<nanobind::bytes> &arguments);

} // namespace rf::python
