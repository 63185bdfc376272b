#pragma once

// The parts of Confine(). Each acts on the calling process and cannot be undone.

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace cubinet {

absl::Status RestrictWithLandlock(const std::vector<std::string>& visible);

// New user, mount, network and IPC namespaces, with a read-only root that holds only `visible`.
absl::Status EnterEmptyNamespaces(const std::vector<std::string>& visible);

absl::Status FilterSystemCalls();

}  // namespace cubinet
