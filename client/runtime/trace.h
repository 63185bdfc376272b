#pragma once

#include <functional>
#include <vector>

#include "client/runtime/kernel.h"
#include "core/formats/trace_buffer.h"

// runtime_c.h has the contracts.
namespace cubinet {

absl::Status StartTrace(Kernel& kernel, uint64_t capacity);
// Gives the number of dropped events.
absl::StatusOr<uint64_t> CollectTrace(Kernel& kernel,
                                      const std::function<void(const cubinet_trace_event&)>& visit);

// Puts the records of all SMs on one axis of time, sorted by start. Their names are passed on.
// A cycle takes `rated_period` nanoseconds where the records lie too close together to tell.
std::vector<cubinet_trace_event> PlaceInTime(const std::vector<TraceRecord>& records,
                                             double rated_period);

}  // namespace cubinet
