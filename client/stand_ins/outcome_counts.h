#pragma once

// How the calls of stand-ins ended. CACHE_DIR/stand-ins/v1/OUTCOME has a byte for each, and
// OUTCOME.last the reason for the latest.

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// From kOtherMode on, the local tool ran in place of the service.
enum class Outcome : uint8_t {
  kServed,
  kHostLocal,
  kPassed,
  kOtherMode,
  kNoServer,
  kNoToolchain,
  kFailed
};

// For a local run.
Outcome OutcomeOf(const absl::Status& reason);

void CountOutcome(const std::string& cache_dir, Outcome outcome, absl::string_view reason);

struct OutcomeCount {
  // "stand_in_served", "stand_in_local_mode", ...
  std::string name;
  uint64_t count;
  std::string last_reason;
};

// Empty if no stand-in has run.
std::vector<OutcomeCount> ReadOutcomeCounts(const std::string& cache_dir);

}  // namespace cubinet
