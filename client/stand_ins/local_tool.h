#pragma once

// The tools on this machine that stand-ins replace.

#include <string>

namespace cubinet {

// "ptxas" or "nvcc": what the stand-in at `path` stands in for.
std::string ToolOf(const std::string& path);

// Beside a stand-in that is for one program alone: a link to that program.
inline constexpr const char* kReplacedLink = ".replaced";
// No variable gives such a stand-in another program or toolchain.
bool IsForOneProgram(const std::string& path);

// In which `cubinet exec` keeps what a framework's variable held before it named `link`.
std::string VariableOfReplaced(const std::string& link);

// The program that would run if `path` did not lead to `cubinet`: `path` itself, if it is another
// program's; else CUBINET_PTXAS or CUBINET_NVCC, the one that the calling framework would choose,
// or the next on PATH or in the CUDA folder. Empty for none.
std::string FindReplacedTool(const std::string& path);

// Whether CUBINET_TOOLCHAIN applies. It does not where a build has chosen its compiler.
bool TakesToolchain(const std::string& path);

// The program to run on this machine: that of `toolchain` if one is named and is here, else the
// replaced one, else the default toolchain's. Empty for none.
std::string FindLocalTool(const std::string& path, const std::string& toolchain);

// "ptxas" or "nvcc" of one of this machine's toolchains, by default of the default one. Empty for
// none.
std::string FindToolchainTool(const std::string& tool, const std::string& toolchain);

bool IsStandIn(const std::string& path);

}  // namespace cubinet
