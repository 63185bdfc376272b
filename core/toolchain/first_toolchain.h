#pragma once

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace cubinet {

// Whether a request that names this toolchain, or none, means the default one.
bool MeansDefaultToolchain(const std::string& name_or_digest);

// Installs the default toolchain into the first of the directories, unless any has a toolchain.
// Tells its progress on stderr. Of several processes one does the work, and the others wait.
absl::Status InstallFirstToolchain(const std::vector<std::string>& directories);

}  // namespace cubinet
