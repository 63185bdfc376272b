#pragma once

#include <map>
#include <string>
#include <vector>

#include "cubinet/runtime_c.h"

namespace cubinet {

// A kernel's events, as Perfetto reads them and as a table.
class TraceFile {
 public:
  // In the order of their starts.
  void Add(const cubinet_trace_event& event);

  // Chrome's trace format. An SM is a process, and each warp of a block a thread.
  std::string Json(uint64_t dropped) const;
  std::string Summary() const;

 private:
  struct Totals {
    std::vector<double> nanoseconds;
    std::vector<uint64_t> cycles;
  };

  std::string events_;
  // By SM, block and warp.
  std::map<std::tuple<uint32_t, uint64_t, uint32_t>, size_t> threads_;
  // By the name, and by whether the event is a range.
  std::map<std::pair<std::string, bool>, Totals> totals_;
};

}  // namespace cubinet
