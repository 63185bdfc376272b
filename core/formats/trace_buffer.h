#pragma once

#include <cstddef>
#include <cstdint>

// What traced kernels write. cubinet/trace.cuh and passes/trace.cc make the code that does, and it
// lives on in bundles, so another layout needs another name for the variable.
namespace cubinet {

inline constexpr const char* kTraceVariable = "cubinet_trace_v1";
inline constexpr size_t kMaxTraceNameBytes = 256;

// That variable.
struct TraceBuffer {
  // Null while nothing is recorded.
  void* records;
  uint64_t capacity;
  // It goes on rising past the capacity.
  uint64_t count;
};

struct TraceRecord {
  enum Flag : uint8_t { kRange = 1, kPayload = 2 };

  // In device memory.
  const char* name;
  int64_t payload;
  // By the SM's own clock. A mark has only an end.
  uint64_t start_cycle;
  uint64_t end_cycle;
  // At the end, by the GPU's timer, which moves in steps of up to a microsecond.
  uint64_t nanoseconds;
  uint64_t block;
  uint32_t sm;
  uint32_t warp;
  uint32_t name_size;
  uint32_t flags;
};
static_assert(sizeof(TraceRecord) == 64);

}  // namespace cubinet
