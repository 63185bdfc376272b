#pragma once

#include <string>

#include "compiler/toolchain/toolchain.h"

namespace cubinet {

// Our name for the host that a GCC compiles for. Rejects another compiler or host.
absl::StatusOr<std::string> HostOfCompiler(const std::string& compiler);

// The path of its cc1plus.
absl::StatusOr<std::string> FrontEndOfCompiler(const std::string& compiler);

// Copies below `folder` all that its preprocessor needs for the C, C++ and POSIX headers, so that
// neither an upgrade of the system nor another library's headers change a toolchain.
absl::StatusOr<ToolchainFiles> CopyHostCompiler(const std::string& compiler,
                                                const std::string& folder);

}  // namespace cubinet
