#pragma once

// Gets this machine's compilers to a server.

#include <string>
#include <vector>

#include "client/launcher/programs.h"
#include "client/session/session.h"
#include "core/types/release.h"

namespace cubinet {

// Sends one file of a tool, unless the server has it by then.
absl::Status UploadToolFile(Session& session, const std::string& path, const Digest& digest,
                            const Digest& route);

struct PushedTool {
  std::string path;
  ReleaseName name;
};

// Uploads and pins the tools with which `nvcc` compiles, given `options` such as -ccbin. If the
// host compiler is none that a server can run, `host_problem` says why.
absl::StatusOr<std::vector<PushedTool>> PushTools(Session& session, const std::string& nvcc,
                                                  const CommandWords& options,
                                                  std::string& host_problem);

}  // namespace cubinet
