#pragma once

// The command lines of NVIDIA's tools, as far as the service can do just what they ask.

#include <string>
#include <vector>

#include "cubinet/client.h"

namespace cubinet {

struct ToolCommand {
  Task task;
  std::string output;
  // nvcc's: a name or a path.
  std::string host_compiler = "gcc";
};

// `words` are without the program's name. An error says what the service cannot do.
absl::StatusOr<ToolCommand> ParsePtxasCommand(const std::vector<std::string>& words);
absl::StatusOr<ToolCommand> ParseNvccCommand(const std::vector<std::string>& words);

// The same for ptxas options alone, as nvcc's -Xptxas has them: one word for each.
absl::StatusOr<std::vector<std::string>> JoinPtxasOptions(const std::vector<std::string>& words);

}  // namespace cubinet
