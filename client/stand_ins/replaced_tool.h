#pragma once

// Has the server run the very ptxas or NVRTC that a stand-in replaces.

#include <string>

#include "client/session/session.h"

namespace cubinet {

// The idle timeout for a running program, which could compile for itself in less.
inline constexpr std::chrono::seconds kProgramsPatience{5};

struct ReplacedTool {
  static ReplacedTool At(const Session& session, std::string path);

  // On this machine. Empty where only the digest is known.
  std::string path;
  Digest digest;
};

// The digest of a toolchain that has the tool. The per-user server adopts it if need be. For
// another server that is FailedPrecondition, with the remedy.
absl::StatusOr<std::string> FindToolchainWith(Session& session, const ReplacedTool& tool);

// Under which a prefetched result is found with no server. `request` is normalized.
Digest CallKey(const ReplacedTool& tool, const Request& request);

// Also adds the call to the session's record.
Result CompileWith(Session& session, const ReplacedTool& tool, Request request,
                   LookupDepth depth = LookupDepth::kCompiler);

}  // namespace cubinet
