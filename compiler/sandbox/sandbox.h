#pragma once

// Confines the process of one job. Compilers run on sources that anyone may send, so one that
// hostile source has taken over must be able to spoil only its own result.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

// How a job's view of the file system is narrowed. Landlock needs Linux 5.13 but no privilege or
// namespace, so kAuto prefers it. Both confined modes add the same seccomp filter.
enum class SandboxMode : uint8_t { kAuto, kLandlock, kNamespaces, kUnconfined };

absl::string_view SandboxModeName(SandboxMode mode);
absl::StatusOr<SandboxMode> ParseSandboxMode(absl::string_view name);

// The mode that works on this system, or FailedPrecondition with the reason why each does not.
// kAuto never gives kUnconfined. The process must have one thread.
absl::StatusOr<SandboxMode> ChooseSandbox(SandboxMode wanted,
                                          const std::vector<std::string>& visible);

// kGated is only for a process that is behind a gate (fork_gate.h).
enum class Forks : uint8_t { kNone, kGated };

// Confines this process for good: it can read and execute `visible` (files, and folders with all
// below them) and use the descriptors it holds. It has no other file, no network, no privilege and
// no way to start or signal a process. The process must have one thread.
absl::Status Confine(SandboxMode mode, const std::vector<std::string>& visible,
                     Forks forks = Forks::kNone);

}  // namespace cubinet
