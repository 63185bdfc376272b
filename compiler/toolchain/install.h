#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "compiler/toolchain/toolchain.h"

namespace cubinet {

// Adds a toolchain below `directory`. `source` is a CUDA folder or a ptxas, which is used where it
// is, a lock file, or the name of a shipped lock; pip fetches a lock's wheels. An empty `name`
// takes the lock's, or "local-VERSION". A name keeps its content: adding the same again does
// nothing, and other content under a name in use is refused. Safe beside other processes.
absl::StatusOr<std::shared_ptr<const Toolchain>> AddToolchain(const std::string& directory,
                                                              const std::string& source,
                                                              const std::string& name);

// Adds beside `toolchain` its companion for the host of that g++, unless it has one.
absl::StatusOr<std::shared_ptr<const Toolchain>> AddCompanion(const Toolchain& toolchain,
                                                              const std::string& compiler);

// With its companions. Leaves the files of a local CUDA folder alone.
absl::Status RemoveToolchain(const std::string& directory, const std::string& name);

}  // namespace cubinet
