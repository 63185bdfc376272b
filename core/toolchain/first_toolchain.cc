#include "core/toolchain/first_toolchain.h"

#include <algorithm>
#include <cstdio>
#include <iostream>

#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/toolchain/lock.h"
#include "core/toolchain/registry.h"
#include "core/toolchain/set_up.h"

namespace cubinet {
namespace {

bool HasToolchain(const std::vector<std::string>& directories) {
  const ToolchainRegistry::Listing listing = ToolchainRegistry(directories, "").List();
  const auto is_base = [](const auto& each) { return NameWithoutHost(each.first) == each.first; };
  return !listing.broken.empty() || std::ranges::any_of(listing.toolchains, is_base);
}

void Say(absl::string_view message) { std::cerr << absl::StrCat("cubinet: ", message, "\n"); }

}  // namespace

bool MeansDefaultToolchain(const std::string& name_or_digest) {
  if (name_or_digest.empty()) return true;
  const absl::StatusOr<ToolchainLock> lock = FindShippedLock(name_or_digest);
  return lock.ok() && lock->name == kDefaultToolchain;
}

absl::Status InstallFirstToolchain(const std::vector<std::string>& directories) {
  if (HasToolchain(directories)) return absl::OkStatus();
  const std::string& directory = directories[0];
  CUBINET_RETURN_IF_ERROR(CreateDirectories(directory));
  CUBINET_ASSIGN_OR_RETURN(const Fd lock, LockFile(JoinPath(directory, ".lock")));
  if (HasToolchain(directories)) return absl::OkStatus();

  Say(absl::StrCat("installing the toolchain ", kDefaultToolchain, " into ", directory,
                   ", from NVIDIA's wheels. This is done once"));
  // What an interrupted run has left here is used again.
  const std::string staging = JoinPath(directory, ".first-toolchain");
  const ToolchainSetUp set_up{
      .source = kDefaultToolchain,
      .on_ready = [](const Published& added) { Say(added.toolchain->id().name + " is ready"); },
      .on_warning = [](absl::string_view message) { Say(absl::StrCat("warning: ", message)); }};
  CUBINET_RETURN_IF_ERROR(SetUpToolchain(staging, set_up));

  // Companions go first, or a compile of another process could find the toolchain without them.
  std::vector<std::string> names = ListDirectory(staging);
  std::ranges::reverse(names);
  for (const std::string& name : names) {
    if (name.starts_with('.')) continue;
    const std::string folder = JoinPath(directory, name);
    RemoveTree(folder);
    if (std::rename(JoinPath(staging, name).c_str(), folder.c_str()) != 0)
      return SystemError("create " + folder);
  }
  RemoveTree(staging);
  return absl::OkStatus();
}

}  // namespace cubinet
