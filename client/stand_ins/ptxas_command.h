#pragma once

#include <string>
#include <vector>

#include "cubinet/client.h"

namespace cubinet {

// A command line of ptxas, as far as the service can do just what it asks.
struct PtxasCommand {
  // `words` are without the program's name. An error says what the service cannot do.
  static absl::StatusOr<PtxasCommand> Parse(const std::vector<std::string>& words);

  Task task;
  std::string output;
};

}  // namespace cubinet
