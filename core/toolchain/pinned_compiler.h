#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/toolchain/toolchain.h"

namespace cubinet {

// What a machine without a fitting g++ gets.
inline constexpr const char* kDefaultPinnedCompiler = "gcc-15.2";

// A GCC and its sysroot as packages of conda-forge, each pinned by its hash. Unlike a system's g++,
// it gives the same companion on every machine. See deploy/host-compilers/.
struct PinnedCompiler {
  std::string name;
  int major_version = 0;
  // What it compiles for.
  std::string host;
  // Of the files that a companion takes from it.
  Digest digest;
  // SUBDIR/FILE:SHA256
  std::vector<std::string> packages;
};

bool IsPinnedCompiler(const std::string& name);

// Those of that name which run on this machine, one for each host.
absl::StatusOr<std::vector<PinnedCompiler>> FindPinnedCompilers(const std::string& name);

// Downloads it, and does as CopyHostCompiler.
absl::StatusOr<ToolchainFiles> InstallPinnedCompiler(const PinnedCompiler& compiler,
                                                     const std::string& folder);

// The text of deploy/host-compilers/, by file name.
std::map<std::string, std::string> ShippedCompilerLocks();

}  // namespace cubinet
