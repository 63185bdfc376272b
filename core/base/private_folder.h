#pragma once

// What Cubinet stores holds sources and code, so other users may not read it unless its owner has
// asked for that.

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace cubinet {

// Closes those of `folder`'s `parts` that exist to other users, and the folder itself if it holds
// nothing else. The group keeps a folder that is set-group-ID, which is how a team shares one.
// It does nothing to a folder that ShareFolder has marked, or that is another user's.
void CloseToOthers(const std::string& folder, const std::vector<std::string>& parts);

// Makes `folder` and its first part, if need be, and then does the same.
absl::Status CreatePrivateFolder(const std::string& folder, const std::vector<std::string>& parts);

// Lets everybody read those parts, now and as they grow.
absl::Status ShareFolder(const std::string& folder, const std::vector<std::string>& parts);

}  // namespace cubinet
