#pragma once

// The parts of Confine(). Each acts on the calling process and cannot be undone.

#include <sched.h>

#include <csignal>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "compiler/sandbox/sandbox.h"

namespace cubinet {

// Denies every access to files but reading and executing `visible`. Other files can still be seen
// to exist, which FilterSystemCalls() has to hide.
absl::Status RestrictWithLandlock(const std::vector<std::string>& visible);

// Enters new user, mount, network and IPC namespaces, with a read-only root that holds only
// `visible` and /proc/self/fd.
absl::Status EnterEmptyNamespaces(const std::vector<std::string>& visible);

// Installs the seccomp allow-list. A call that is not on it fails, and does not kill the process.
absl::Status FilterSystemCalls(Forks forks);

// The one kind of fork that a gate is asked about. The child becomes its maker's sibling, so the
// worker can wait for it as for any job.
inline constexpr int kGatedForkFlags = CLONE_PARENT | SIGCHLD;

}  // namespace cubinet
