#pragma once

// The tools on this machine that stand-ins replace.

#include <string>

#include "cubinet/digest.h"

namespace cubinet {

// "nvcc" or "ptxas": what the stand-in at `path` stands in for.
std::string ToolOf(const std::string& path);

// In the mirror of a CUDA folder that `cubinet exec` makes for XLA: a link to that folder.
inline constexpr const char* kMirroredLink = ".mirrored";

// In which `cubinet exec` keeps what a framework's variable held before it named `link`.
std::string VariableOfReplaced(const std::string& link);

// The program that would run if the link at `path` were not ours: CUBINET_PTXAS or CUBINET_NVCC,
// the one that the calling framework brings, or the next on PATH or in the CUDA folder. Empty for
// none.
std::string FindReplacedTool(const std::string& path);

// "ptxas" or "nvcc" of one of this machine's toolchains, by default of the default one. Empty for
// none.
std::string FindToolchainTool(const std::string& tool, const std::string& toolchain);

bool IsStandIn(const std::string& path);

// Remembered in the client cache, since hashing a tool takes longer than a hit. All zeros on
// failure.
Digest DigestOfTool(const std::string& cache_dir, const std::string& path);

}  // namespace cubinet
