#pragma once

#include <string>
#include <vector>

namespace cubinet {

// Whether a program of that name, or `cubinet` with that command, is a stand-in.
bool IsStandInName(const std::string& name);

// Does what the tool would, through the service or else by becoming the tool. `path` is what it was
// called as. Returns the tool's exit status.
int RunStandIn(const std::string& path, const std::vector<std::string>& words);

}  // namespace cubinet
