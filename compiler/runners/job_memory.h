#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "compiler/job/job.h"

namespace cubinet {

// Three quarters of what this machine, or this process's container, has.
uint64_t DefaultMemoryBudget();

// Guesses how much memory a job will take, from what similar jobs took. Not thread-safe.
class MemoryEstimates {
 public:
  uint64_t Of(const Job& job) const;
  void Learn(const Job& job, uint64_t peak_bytes);

 private:
  std::map<std::string, uint64_t> by_kind_;
};

}  // namespace cubinet
