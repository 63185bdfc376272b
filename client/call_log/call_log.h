#pragma once

// The file that CUBINET_LOG names: a line of JSON for each call of a stand-in. Any number of
// processes may add to one. docs/reference/nvcc.md gives its format, of version 1.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace cubinet {

enum class CallOutcome : uint8_t {
  kHit,
  // The service ran at least one step.
  kMiss,
  // The host compiler ran on this machine, and the service had the other steps.
  kHostLocal,
  kLocal,
  // A link or a probe, which is the real tool's work.
  kPassed,
};

absl::string_view OutcomeName(CallOutcome outcome);

struct LoggedStep {
  std::string tool;
  // Empty for a step that is for no one target.
  std::string target;
  bool cached = false;
  // Seconds after the call's start, and how long the step took when it ran.
  double start = 0;
  double seconds = 0;
};

struct LoggedCall {
  std::string tool;
  std::string folder;
  std::string source;
  CallOutcome outcome = CallOutcome::kLocal;
  // Of a hit: whether the client cache had it.
  bool from_client = false;
  // For a miss or a local run. Each is a kind of reason, and perhaps ": " and its details.
  std::vector<std::string> reasons;
  int status = 0;
  // Seconds since 1970.
  double start = 0;
  double seconds = 0;
  // What the steps that were cached had once taken.
  double cached_seconds = 0;
  std::vector<LoggedStep> steps;
};

// Seconds since 1970.
double TimeNow();

absl::Status AppendToLog(const std::string& path, const LoggedCall& call);

// Gives the number of lines that are no calls, such as one that a full disk has cut short. Rejects
// a file that has no call at all among such lines, or one of a later version.
absl::StatusOr<uint64_t> ReadLog(const std::string& path,
                                 const std::function<void(LoggedCall)>& take);

}  // namespace cubinet
