#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/disk_cache/client_cache.h"
#include "client/launcher/programs.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// Remembered in the client cache, since hashing a tool takes longer than a hit. All zeros on
// failure.
Digest DigestOfTool(const ClientCache& cache, const std::string& path);

// The dynamic loader that a program names; empty if it is a script or is linked statically.
std::string LoaderOf(const std::string& path);

// The libraries that `loader` finds by their names for a program or library. It runs none of them.
absl::StatusOr<CommandWords> ListLibraries(const std::string& loader, const std::string& path,
                                           const Variables& variables);

// A program with all that it needs to start.
struct ToolParts {
  // `path` must be a dynamically linked program, and no script.
  static absl::StatusOr<ToolParts> Of(const std::string& name, const std::string& path,
                                      const Variables& variables, const ClientCache& cache);

  v1::Plan::Tool tool;
  // One for each of its files.
  std::vector<std::string> paths;
};

}  // namespace cubinet
