#include "compiler/toolchain/install.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/environment.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/status.h"
#include "base/subprocess.h"
#include "compiler/toolchain/discover.h"
#include "compiler/toolchain/host_compiler.h"
#include "compiler/toolchain/lock.h"

namespace cubinet {
namespace {

using Added = absl::StatusOr<std::shared_ptr<const Toolchain>>;

absl::Status CheckName(const std::string& name) {
  const auto plain = [](char c) { return absl::ascii_isalnum(c) || absl::StrContains(".-_", c); };
  if (!name.empty() && name.size() < 64 && absl::ascii_isalnum(name[0]) &&
      std::ranges::all_of(name, plain)) {
    return absl::OkStatus();
  }
  return Rejected("'", name, "' is no toolchain name: use up to 63 letters, digits, '.', '-', '_'");
}

absl::StatusOr<ToolchainLock> FindLock(const std::string& source) {
  if (IsFile(source)) {
    CUBINET_ASSIGN_OR_RETURN(const std::string text, ReadFile(source));
    return ToolchainLock::Parse(source, text);
  }
  std::vector<std::string> names;
  for (const auto& [file, text] : ShippedLocks()) {
    names.push_back(StemOf(file));
    if (absl::EqualsIgnoreCase(names.back(), source) || names.back() == "cuda-" + source) {
      return ToolchainLock::Parse(file, text);
    }
  }
  return Rejected("'", source, "' is no folder, no lock file, and none of the shipped locks (",
                  absl::StrJoin(names, ", "), ")");
}

absl::Status InstallWheels(const ToolchainLock& lock, const std::string& folder) {
  if (OfflineFromEnvironment()) {
    return absl::UnavailableError("CUBINET_OFFLINE forbids downloading " + lock.name);
  }
  std::string requirements;
  for (const ToolchainLock::Wheel& wheel : lock.wheels) {
    absl::StrAppend(&requirements, wheel.name, "==", wheel.version,
                    " --hash=sha256:", wheel.sha256.Hex(), "\n");
  }
  const std::string list = JoinPath(folder, "requirements.txt");
  CUBINET_RETURN_IF_ERROR(ReplaceFile(list, requirements));
  CUBINET_ASSIGN_OR_RETURN(const std::string python, FindOnPath("python3"));
  CUBINET_ASSIGN_OR_RETURN(
      const pid_t pip,
      Spawn({.arguments = {python, "-m", "pip", "install", "--no-deps", "--no-compile", "--no-user",
                           "--only-binary=:all:", "--require-hashes", "--disable-pip-version-check",
                           "--target", JoinPath(folder, "wheels"), "--requirement", list},
             .descriptors = {-1, STDERR_FILENO, STDERR_FILENO}}));
  if (WaitForExit(pip) == 0) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("pip could not install the wheels of ", lock.name,
                   "; it needs python3-pip, x86-64 Linux and access to a package index"));
}

// Two thirds of the wheels' bytes are tools that Cubinet does not run.
void RemoveUnused(const std::string& folder, const ToolchainFiles& files) {
  std::set<std::string> used;
  for (const auto& [name, file] : files) used.insert(file.path);
  const std::string root = JoinPath(folder, "wheels/nvidia");
  for (const std::string& entry : ListTree(root, SIZE_MAX).value_or(std::vector<std::string>())) {
    if (const std::string path = JoinPath(root, entry); !used.contains(path)) unlink(path.c_str());
  }
}

// Builds the toolchain's folder under another name, so that nobody sees half of it.
template <typename Describe>
Added Publish(const std::string& directory, const std::string& name, std::optional<Digest> digest,
              Describe describe) {
  CUBINET_RETURN_IF_ERROR(CreateDirectories(directory));
  CUBINET_ASSIGN_OR_RETURN(const std::string parent, RealPath(directory));
  CUBINET_ASSIGN_OR_RETURN(const Fd lock, LockFile(JoinPath(parent, ".lock")));
  const std::string folder = JoinPath(parent, name);
  if (IsDirectory(folder)) {
    CUBINET_ASSIGN_OR_RETURN(auto existing, Toolchain::Load(folder));
    CUBINET_RETURN_IF_ERROR(existing->Verify(Toolchain::Check::kAllIfTouched));
    if (!digest || existing->id().digest == digest) return existing;
    return Rejected("another toolchain is already called ", name,
                    "; choose a name with --name, or run `cubinet toolchain remove ", name, "`");
  }

  const std::string staging = JoinPath(parent, ".staging");
  RemoveTree(staging);
  const absl::Cleanup remove_staging = [&] { RemoveTree(staging); };
  CUBINET_RETURN_IF_ERROR(CreateDirectories(staging));
  CUBINET_ASSIGN_OR_RETURN(const Toolchain::Description description, describe(staging));
  CUBINET_RETURN_IF_ERROR(Toolchain::Save(description, staging));
  if (rename(staging.c_str(), folder.c_str()) != 0) return SystemError("create " + folder);
  return Toolchain::Load(folder);
}

}  // namespace

Added AddToolchain(const std::string& directory, const std::string& source,
                   const std::string& name) {
  using Described = absl::StatusOr<Toolchain::Description>;
  if (!name.empty()) CUBINET_RETURN_IF_ERROR(CheckName(name));
  if (IsDirectory(source) || (IsFile(source) && BaseName(source).starts_with("ptxas") &&
                              LowerCaseExtension(source) != ".lock")) {
    CUBINET_ASSIGN_OR_RETURN(const Toolchain::Description local, DiscoverToolchain(source));
    return Publish(directory,
                   name.empty() ? (IsFile(source) ? "ptxas-" : "local-") + local.id.version : name,
                   local.id.digest, [&](const std::string&) -> Described { return local; });
  }
  CUBINET_ASSIGN_OR_RETURN(const ToolchainLock lock, FindLock(source));
  CUBINET_RETURN_IF_ERROR(CheckName(lock.name));
  return Publish(directory, name.empty() ? lock.name : name, lock.digest,
                 [&](const std::string& staging) -> Described {
                   CUBINET_RETURN_IF_ERROR(InstallWheels(lock, staging));
                   CUBINET_ASSIGN_OR_RETURN(Toolchain::Description description,
                                            DiscoverToolchain(JoinPath(staging, "wheels")));
                   if (description.id.digest != lock.digest) {
                     return Rejected("the wheels of ", source, " give the toolchain ",
                                     description.id.digest.Hex(), ", but its digest says ",
                                     lock.digest.Hex());
                   }
                   RemoveUnused(staging, description.files);
                   return description;
                 });
}

Added AddCompanion(const Toolchain& toolchain, const std::string& compiler) {
  CUBINET_RETURN_IF_ERROR(toolchain.PathOf(kCiccFile).status());
  CUBINET_ASSIGN_OR_RETURN(const std::string host, HostOfCompiler(compiler));
  return Publish(
      ParentOf(toolchain.folder()), toolchain.id().name + kCompanionMark + host, std::nullopt,
      [&](const std::string& staging) -> absl::StatusOr<Toolchain::Description> {
        Toolchain::Description description = toolchain.description();
        CUBINET_ASSIGN_OR_RETURN(ToolchainFiles files, CopyHostCompiler(compiler, staging));
        description.files.merge(files);
        description.id.digest = DigestOfToolchain(description.files);
        return description;
      });
}

absl::Status RemoveToolchain(const std::string& directory, const std::string& name) {
  for (const absl::string_view part : absl::StrSplit(name, kCompanionMark))
    CUBINET_RETURN_IF_ERROR(CheckName(std::string(part)));
  const std::string folder = JoinPath(directory, name);
  if (!IsDirectory(folder)) return Rejected("there is no toolchain '", name, "' in ", directory);
  CUBINET_ASSIGN_OR_RETURN(const Fd lock, LockFile(JoinPath(directory, ".lock")));
  for (const std::string& other : ListDirectory(directory)) {
    if (other.starts_with(name + kCompanionMark)) RemoveTree(JoinPath(directory, other));
  }
  RemoveTree(folder);
  return IsDirectory(folder) ? absl::UnavailableError("cannot remove " + folder) : absl::OkStatus();
}

}  // namespace cubinet
