#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/toolchain/lock.h"
#include "core/toolchain/toolchain.h"

namespace cubinet {

// Both need a lock that has this machine's processor.

// Puts the files of `lock` below `folder`, and checks them against its digest. Where a toolchain
// beside that folder came from the same wheels, they are copied from there and not downloaded.
absl::StatusOr<Toolchain::Description> InstallLock(const ToolchainLock& lock,
                                                   const std::string& folder);

// Whether `lock` gives just that toolchain with more wheels, or with the libraries' headers.
bool Extends(const ToolchainLock& lock, const Toolchain& toolchain);

}  // namespace cubinet
