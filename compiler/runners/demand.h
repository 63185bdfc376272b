#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "compiler/job/job.h"

namespace cubinet {

// What the scheduler knows of a piece of work before it runs.
struct Demand {
  static Demand Of(const Job& job);

  std::string stage;
  // Names for the work that is like it, from the most alike to the least.
  std::array<std::string, 3> kinds;
  // Its memory, while nothing like it has run.
  uint64_t first_guess = uint64_t{128} << 20;
};

// Guesses how much of something a job will take, from what similar jobs took. Not thread-safe.
class Estimates {
 public:
  std::optional<uint64_t> Of(const Demand& demand) const;
  void Learn(const Demand& demand, uint64_t taken);

 private:
  std::map<std::string, uint64_t> by_kind_;
};

}  // namespace cubinet
