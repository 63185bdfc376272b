#include "core/toolchain/pinned_compiler.h"

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/toolchain/download.h"
#include "core/toolchain/host_compiler.h"
#include "core/toolchain/lock_values.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

constexpr int kFormatVersion = 1;

std::string LockFileName(const std::string& name) { return absl::AsciiStrToLower(name) + ".lock"; }

absl::StatusOr<std::vector<std::string>> PackagesAt(const toml::table& compiler) {
  CUBINET_ASSIGN_OR_RETURN(const auto entries, TablesAt(compiler, "package"));
  std::vector<std::string> packages;
  for (const toml::table* entry : entries) {
    CUBINET_ASSIGN_OR_RETURN(const std::string subdir, WordAt(*entry, "subdir"));
    CUBINET_ASSIGN_OR_RETURN(const std::string file, WordAt(*entry, "file"));
    CUBINET_ASSIGN_OR_RETURN(const Digest sha256, DigestAt(*entry, "sha256"));
    packages.push_back(absl::StrCat(subdir, "/", file, ":", sha256.Hex()));
  }
  return packages;
}

}  // namespace

bool IsPinnedCompiler(const std::string& name) {
  return ShippedCompilerLocks().contains(LockFileName(name));
}

absl::StatusOr<std::vector<PinnedCompiler>> FindPinnedCompilers(const std::string& name) {
  const std::string text = ShippedCompilerLocks()[LockFileName(name)];
  CUBINET_ASSIGN_OR_RETURN(const toml::table lock, ParseToml(text, "line "));
  if (lock["format_version"].value_or(0) != kFormatVersion)
    return Rejected("there is no pinned compiler '", name, "'");
  CUBINET_ASSIGN_OR_RETURN(const auto entries, TablesAt(lock, "compiler"));
  std::vector<PinnedCompiler> compilers;
  for (const toml::table* entry : entries) {
    CUBINET_ASSIGN_OR_RETURN(const std::string runs_on, WordAt(*entry, "runs_on"));
    if (runs_on != kThisProcessor) continue;
    PinnedCompiler compiler{.name = name, .major_version = lock["major_version"].value_or(0)};
    CUBINET_ASSIGN_OR_RETURN(compiler.host, WordAt(*entry, "host"));
    CUBINET_ASSIGN_OR_RETURN(compiler.digest, DigestAt(*entry, "digest"));
    CUBINET_ASSIGN_OR_RETURN(compiler.packages, PackagesAt(*entry));
    compilers.push_back(std::move(compiler));
  }
  return compilers;
}

absl::StatusOr<ToolchainFiles> InstallPinnedCompiler(const PinnedCompiler& compiler,
                                                     const std::string& folder) {
  const std::string unpacked = JoinPath(folder, "packages");
  const absl::Cleanup remove_packages = [&] { RemoveTree(unpacked); };
  const std::string what = absl::StrCat(compiler.name, " for ", compiler.host);
  std::vector<std::string> arguments = compiler.packages;
  arguments.insert(arguments.begin(), unpacked);
  CUBINET_RETURN_IF_ERROR(Download(what, folder, "fetch_conda.py", arguments));

  const std::string processor = compiler.host.substr(0, compiler.host.find('-'));
  const std::string program = absl::StrCat(unpacked, "/bin/", processor, "-conda-linux-gnu-g++");
  CUBINET_ASSIGN_OR_RETURN(ToolchainFiles files,
                           CopyHostCompiler(program, HostHeaders::kWholeSysroot, folder));
  const Digest digest = DigestOfToolchain(files);
  if (digest == compiler.digest) return files;
  return Rejected("the packages of ", what, " give ", digest.Hex(), ", but its digest says ",
                  compiler.digest.Hex());
}

}  // namespace cubinet
