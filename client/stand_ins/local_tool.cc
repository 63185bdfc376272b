#include "client/stand_ins/local_tool.h"

#include <unistd.h>

#include "absl/strings/str_cat.h"
#include "client/disk_cache/client_cache.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/text.h"
#include "core/toolchain/registry.h"
#include "core/types/file_digest.h"

namespace cubinet {
namespace {

// The folder of a library that the parent process has loaded; empty if it has not.
std::string FolderInParent(absl::string_view library) {
  const std::string maps = ReadFile(absl::StrCat("/proc/", getppid(), "/maps")).value_or("");
  const size_t end = maps.find(absl::StrCat("/", library, "\n"));
  if (end == std::string::npos) return "";
  const size_t start = maps.find('/', maps.rfind('\n', end) + 1);
  return maps.substr(start, end - start);
}

// `cubinet exec` names the folder of each link after the framework that it is for.
std::vector<std::string> BroughtByCaller(const std::string& path) {
  if (BaseName(ParentOf(path)) == "triton") {
    const std::string folder = FolderInParent("libtriton.so");
    if (!folder.empty())
      return {JoinPath(ParentOf(folder), "backends/nvidia/bin/" + BaseName(path))};
  } else if (BaseName(ParentOf(ParentOf(path))) == "xla") {
    return {absl::StrCat(ParentOf(ParentOf(path)), "/", kMirroredLink, "/bin/ptxas")};
  }
  return {};
}

}  // namespace

std::string ToolOf(const std::string& path) { return BaseName(path) == "nvcc" ? "nvcc" : "ptxas"; }

bool IsStandIn(const std::string& path) {
  return BaseName(RealPath(path).value_or("")) == "cubinet" ||
         FileStamp(path) == FileStamp("/proc/self/exe");
}

std::string VariableOfReplaced(const std::string& link) {
  return absl::StrCat("_CUBINET_REPLACED_",
                      ToPlainName(BaseName(ParentOf(link)) + "_" + BaseName(link)));
}

std::string FindReplacedTool(const std::string& path) {
  const std::string tool = ToolOf(path);
  for (const std::string& chosen : {Variable(VariableOfReplaced(path).c_str()),
                                    Variable(tool == "nvcc" ? "CUBINET_NVCC" : "CUBINET_PTXAS")}) {
    if (!chosen.empty() && !IsStandIn(chosen)) return chosen;
  }
  std::vector<std::string> candidates = BroughtByCaller(path);
  for (std::string& each : FindAllOnPath(tool)) candidates.push_back(std::move(each));
  for (const std::string& home :
       {Variable("CUDA_HOME"), Variable("CUDA_PATH"), std::string("/usr/local/cuda")}) {
    if (!home.empty()) candidates.push_back(JoinPath(home, "bin/" + tool));
  }
  for (const std::string& candidate : candidates) {
    if (IsFile(candidate) && !IsStandIn(candidate)) return candidate;
  }
  return "";
}

std::string FindToolchainTool(const std::string& tool, const std::string& toolchain) {
  const auto found = ToolchainRegistry(DefaultToolchainDirectories(), "").Find(toolchain);
  return found.ok() ? (*found)->PathOf("bin/" + tool).value_or("") : "";
}

Digest DigestOfTool(const std::string& cache_dir, const std::string& path) {
  const ClientCache cache(cache_dir);
  const Digest stamp = Digest::Of(absl::StrCat(HostName(), " ", FileStamp(path)));
  if (const std::optional<Digest> known = cache.GetToolDigest(stamp)) return *known;
  const absl::StatusOr<Digest> digest = DigestOfFile(path);
  if (digest.ok()) cache.PutToolDigest(stamp, *digest);
  return digest.value_or(Digest());
}

}  // namespace cubinet
