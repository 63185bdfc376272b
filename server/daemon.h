#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/base/fd.h"

namespace cubinet {

// Continues in a child with default limits and umask. The parent exits with 0 once the child calls
// AnnounceReady(), or with 3 if the child ends first. The process must have one thread.
absl::StatusOr<Fd> Detach();

// Lets the parent go, and sends stderr to `log_path` from now on.
void AnnounceReady(Fd parent, const std::string& log_path);

}  // namespace cubinet
