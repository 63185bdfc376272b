#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/format.h"
#include "cubinet/target.h"

namespace cubinet {

// What an nvcc command line says of its targets.
struct NvccTargets {
  // Those of the output `emit`. An error says that the service cannot make just what nvcc would.
  absl::StatusOr<TargetList> Resolve(Format emit) const;

  // The value of each -gencode.
  std::vector<std::string> pairs;
  // The items of -arch, and of -code.
  std::vector<std::string> architectures;
  std::vector<std::string> codes;
};

}  // namespace cubinet
