#pragma once

// A data folder may be one that its user has other files in. A server keeps to its own names there.

#include <string>

#include "absl/status/status.h"

namespace cubinet {

// What the file FORMAT starts with.
inline constexpr const char* kFormatName = "cubinet-store ";

// Refuses a folder in which one of those names is taken by what no server made. Otherwise it makes
// the folder if need be, and closes the data to other users.
absl::Status ClaimDataFolder(const std::string& folder);

// The second part alone. A backup is a data folder too.
void CloseDataFolder(const std::string& folder);

}  // namespace cubinet
