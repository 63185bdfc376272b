#pragma once

#include <cstdint>
#include <string>

#include "core/toolchain/toolchain.h"

namespace cubinet {

// How many of the system's headers a companion has, beside all of the compiler's own.
enum class HostHeaders : uint8_t {
  kCommon,        // Those of standard C, and the much used ones of POSIX and Linux.
  kAll,           // All of glibc's and the kernel's.
  kWholeSysroot,  // Every file, where no other library shares their folders.
};

// Our name for the host that a GCC compiles for. Rejects another compiler or host.
absl::StatusOr<std::string> HostOfCompiler(const std::string& compiler);

// 12 for GCC 12.2.
absl::StatusOr<int> MajorVersionOfCompiler(const std::string& compiler);

// The path of its cc1plus.
absl::StatusOr<std::string> FrontEndOfCompiler(const std::string& compiler);

// Copies below `folder` all that its preprocessor needs for the C, C++ and POSIX headers, so that
// neither an upgrade of the system nor another library's headers change a toolchain.
absl::StatusOr<ToolchainFiles> CopyHostCompiler(const std::string& compiler, HostHeaders headers,
                                                const std::string& folder);

// Whether a toolchain's file of that name is one that CopyHostCompiler gives.
bool IsHostFile(const std::string& name);

// Those that a companion has of the toolchain that it was added to.
ToolchainFiles CudaFilesOf(const Toolchain& toolchain);

// And the others.
ToolchainFiles HostFilesOf(const Toolchain& companion);

HostHeaders HostHeadersOf(const Toolchain& companion);

}  // namespace cubinet
