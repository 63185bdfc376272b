#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"

namespace cubinet {

// Fetches `what` by running one of ToolchainScripts(), with its output on our stderr. They are in
// Python because pip alone knows the user's indexes, proxies and credentials. They lie below
// `scratch` while they run.
absl::Status Download(const std::string& what, const std::string& scratch, const char* script,
                      std::vector<std::string> arguments);

// The text of core/toolchain/scripts/, by file name.
std::map<std::string, std::string> ToolchainScripts();

}  // namespace cubinet
