#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/request/request_key.h"
#include "core/request/stage_table.h"
#include "cubinet/artifact.h"
#include "cubinet/request.h"

namespace cubinet {

// One of a toolchain's programs that a stand-in may have to match.
struct Tool {
  Digest digest;
  // What its --version prints.
  std::string banner;
};

// Follows the name of a toolchain in that of its companion, which adds a host compiler to it.
inline constexpr char kCompanionMark = '+';

// "cuda-13.0" for that toolchain and for its companions.
inline std::string NameWithoutHost(const std::string& name) {
  return name.substr(0, name.find(kCompanionMark));
}

// Starts the name of a toolchain that the per-user server has for one tool of a framework's. Such a
// one is never the default.
inline constexpr const char* kAdoptedMark = "adopted-";

// A toolchain's name is in no key, since the same files can go by several. This gives a stored
// artifact's toolchain the name that it has now. `found` is what Catalog::FindFor gives; where
// NVRTC ran, the artifact has that toolchain without its host compiler.
void NameToolchain(const ToolchainId& found, Artifact& artifact);

// What a server can compile with.
struct Catalog {
  struct Toolchain {
    ToolchainId id;
    std::vector<Target> targets;
    std::vector<std::string> lacks;
    // "ptxas", "nvcc", "cicc", "cc1plus", "tileiras" and "nvrtc".
    std::map<std::string, Tool> tools;
  };

  // By name or digest; the default for an empty string. InvalidArgument for an unknown name,
  // FailedPrecondition for an unknown digest or an empty catalog.
  absl::StatusOr<ToolchainId> Find(absl::string_view toolchain) const;
  // That toolchain's companion for a normalized host. Where there is none, the error has the
  // remedy.
  absl::StatusOr<ToolchainId> FindCompanion(absl::string_view toolchain,
                                            const std::string& given_host) const;
  // The one that has all which a normalized request may need: the companion, if nvcc's front end
  // may run and there is one.
  absl::StatusOr<ToolchainId> FindFor(const Request& request) const;
  // Null if none has that tool with that content.
  const Toolchain* FindWithTool(const std::string& tool, const Digest& digest) const;
  // Apart from adopted ones.
  bool HasToolchain() const;
  // The key that the server will give a normalized request.
  Digest KeyOf(const Request& request, const Digest& toolchain) const;

  std::vector<Toolchain> toolchains;
  std::string default_name;
  uint32_t lifetime_seconds = 0;
  Revisions revisions;
  // The same as one text. A catalog that Cubinet 0.1.0 left in a client cache has only this, and
  // the results beside it have all of it in their keys.
  std::string stage_revisions;
  std::optional<Digest> llvm;
  std::string server_version;
};

// Marks an error as that of Catalog::Find for a toolchain that it lacks, and finds that mark. It
// crosses gRPC as the trailer kUnknownToolchainTrailer.
absl::Status AsUnknownToolchain(absl::Status status);
bool IsUnknownToolchain(const absl::Status& status);
inline constexpr const char* kUnknownToolchainTrailer = "x-unknown-toolchain";

// What ServerStats has for a sandbox that does not work.
inline constexpr const char* kNoSandbox = "unavailable";

struct ServerStats {
  std::map<std::string, uint64_t> counters;
  std::vector<std::string> problems;
  std::string sandbox;
};

}  // namespace cubinet
