#pragma once

#include <string>
#include <vector>

namespace cubinet {

// Whether a program of that name, or `cubinet` with that command, is a stand-in.
bool IsStandInName(const std::string& name);
// Whether `cubinet` with that first argument is a compiler's launcher, or a stand-in.
bool NamesCompiler(const std::string& word);

// Does what the tool would, through the service or else by running the tool. `path` is the tool, or
// the name under which `cubinet` stands in for it. Returns the tool's exit status.
int RunStandIn(const std::string& path, const std::vector<std::string>& words);

}  // namespace cubinet
