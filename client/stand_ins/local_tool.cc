#include "client/stand_ins/local_tool.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/toolchain/registry.h"

namespace cubinet {
namespace {

std::vector<std::string> InCudaHomes(const std::string& tool) {
  std::vector<std::string> paths;
  for (const std::string& home : {Variable("CUDA_HOME"), Variable("CUDA_PATH")}) {
    if (!home.empty()) paths.push_back(JoinPath(home, "bin/" + tool));
  }
  return paths;
}

// `cubinet exec` names the folder of each link after the framework that it is for.
std::vector<std::string> ChosenByCaller(const std::string& path) {
  const std::string framework = BaseName(ParentOf(path));
  if (framework == "torch" || framework == "deep_gemm") return InCudaHomes("nvcc");
  std::error_code error;
  return {std::filesystem::read_symlink(JoinPath(ParentOf(path), kReplacedLink), error)};
}

bool IsOtherProgram(const std::string& path) {
  return absl::StrContains(path, '/') && !IsStandIn(path);
}

// A variable may hold a name on PATH, or a launcher and its compiler, as "ccache nvcc".
std::string ProgramIn(const std::string& value) {
  if (value.empty() || (IsFile(value) && absl::StrContains(value, '/'))) return value;
  const std::string last = value.substr(value.rfind(' ') + 1);
  return absl::StrContains(last, '/') ? last : FindOnPath(last).value_or(last);
}

}  // namespace

std::string ToolOf(const std::string& path) {
  return absl::StartsWith(BaseName(path), "ptxas") ? "ptxas" : "nvcc";
}

bool IsStandIn(const std::string& path) {
  return BaseName(RealPath(path).value_or("")) == "cubinet" ||
         FileStamp(path) == FileStamp("/proc/self/exe");
}

std::string VariableOfReplaced(const std::string& link) {
  return absl::StrCat("_CUBINET_REPLACED_",
                      ToPlainName(BaseName(ParentOf(link)) + "_" + BaseName(link)));
}

bool IsForOneProgram(const std::string& path) {
  return absl::StrContains(path, '/') && IsFile(JoinPath(ParentOf(path), kReplacedLink));
}

std::string FindReplacedTool(const std::string& path) {
  if (IsOtherProgram(path)) return path;
  if (IsForOneProgram(path)) return ChosenByCaller(path).front();
  const std::string tool = ToolOf(path);
  for (const std::string& value : {Variable(VariableOfReplaced(path).c_str()),
                                   Variable(tool == "nvcc" ? "CUBINET_NVCC" : "CUBINET_PTXAS")}) {
    std::string chosen = ProgramIn(value);
    if (!chosen.empty() && !IsStandIn(chosen)) return chosen;
  }
  std::vector<std::string> candidates = ChosenByCaller(path);
  std::ranges::move(FindAllOnPath(tool), std::back_inserter(candidates));
  std::ranges::move(InCudaHomes(tool), std::back_inserter(candidates));
  candidates.push_back("/usr/local/cuda/bin/" + tool);
  for (const std::string& candidate : candidates) {
    if (IsFile(candidate) && !IsStandIn(candidate)) return candidate;
  }
  return "";
}

std::string FindToolchainTool(const std::string& tool, const std::string& toolchain) {
  const auto found = ToolchainRegistry(DefaultToolchainDirectories(), "").Find(toolchain);
  return found.ok() ? (*found)->PathOf("bin/" + tool).value_or("") : "";
}

bool TakesToolchain(const std::string& path) {
  return !IsOtherProgram(path) && BaseName(ParentOf(path)) != "torch";
}

std::string FindLocalTool(const std::string& path, const std::string& toolchain) {
  const bool is_named = !toolchain.empty() && TakesToolchain(path);
  std::string program = is_named ? FindToolchainTool(ToolOf(path), toolchain) : "";
  if (program.empty()) program = FindReplacedTool(path);
  return program.empty() && !is_named ? FindToolchainTool(ToolOf(path), "") : program;
}

}  // namespace cubinet
