#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/call_log/call_log.h"

namespace cubinet {

// What a log comes to. Calls that were passed through count only in `outcomes`.
struct CallSummary {
  struct Reason {
    CallOutcome outcome = CallOutcome::kMiss;
    std::string kind;
    uint64_t count = 0;
    // The first of that kind in full, and its source.
    std::string example;
    std::string source;
  };
  struct Source {
    std::string path;
    uint64_t calls = 0;
    // Of all its steps that ran, or of the local tool.
    double seconds = 0;
  };

  static CallSummary Of(const std::vector<LoggedCall>& calls);

  uint64_t compiles() const;

  std::map<CallOutcome, uint64_t> outcomes;
  uint64_t client_hits = 0;
  // What the cached steps had taken, less the time of the hits themselves.
  double saved_seconds = 0;
  double spent_seconds = 0;
  // The most frequent first.
  std::vector<Reason> reasons;
  // The dearest first.
  std::vector<Source> sources;
};

// In Chrome's trace format, which Perfetto opens. Calls that overlap get tracks of their own.
std::string TimelineOf(std::vector<LoggedCall> calls);

}  // namespace cubinet
