#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/toolchain/host_compiler.h"
#include "core/toolchain/pinned_compiler.h"
#include "core/toolchain/publish.h"
#include "core/toolchain/toolchain.h"

namespace cubinet {

// Adds a toolchain below `directory`. `source` is a CUDA folder, a ptxas or a libnvrtc, which is
// used where it is, a lock file, or the name or digest of a shipped lock; pip fetches a lock's
// wheels. An empty `name` takes the lock's, or "local-VERSION". Adding the same again does nothing,
// adding the same with more headers or with tileiras supersedes it, and other content under a name
// in use is refused.
absl::StatusOr<Published> AddToolchain(const std::string& directory, const std::string& source,
                                       const std::string& name);

// Those that the companions of such a source get, unless the user chooses.
HostHeaders HostHeadersFor(const std::string& source);

// Adds beside `toolchain` its companion for the host of that g++, unless it has one. Supersedes one
// of the same g++ that lacks some of those headers, or some of the toolchain's.
absl::StatusOr<Published> AddCompanion(const Toolchain& toolchain, const std::string& compiler,
                                       HostHeaders headers);

// The same for a pinned compiler, which is downloaded.
absl::StatusOr<Published> AddCompanion(const Toolchain& toolchain, const PinnedCompiler& compiler);

// Supersedes the companions that lack some of the toolchain's headers. Each keeps its compiler.
absl::StatusOr<std::vector<Published>> UpdateCompanions(const Toolchain& toolchain);

// With its companions. Leaves the files of a local CUDA folder alone.
absl::Status RemoveToolchain(const std::string& directory, const std::string& name);

// Tells a user how to add the toolchain that a build once named so.
std::string HowToAdd(const std::string& name, const Digest& digest);

}  // namespace cubinet
