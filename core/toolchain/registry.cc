#include "core/toolchain/registry.h"

#include <algorithm>
#include "absl/strings/match.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/toolchain/host_compiler.h"
#include "core/toolchain/publish.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kMaxListingAge{10};

absl::StatusOr<std::shared_ptr<const Toolchain>> ToolchainOf(
    const absl::StatusOr<ToolchainId>& id, const ToolchainRegistry::Listing& listing) {
  if (id.ok()) return listing.toolchains.at(id->name);
  if (listing.broken.empty()) return id.status();
  return absl::FailedPreconditionError(
      absl::StrCat(id.status().message(), " (", listing.broken.begin()->second.message(), ")"));
}

}  // namespace

ToolchainRegistry::Listing ToolchainRegistry::List() {
  Listing listing;
  for (const std::string& directory : directories_) {
    for (const std::string& name : ListDirectory(directory)) {
      const std::string folder = JoinPath(directory, name);
      const std::string stamp = FileStamp(Toolchain::RecordPath(folder));
      if (name[0] == '.' || stamp.empty()) continue;
      const MutexLock lock(mutex_);
      Loaded& loaded = by_folder_[folder];
      if (loaded.stamp != stamp || absl::IsUnavailable(loaded.toolchain.status())) {
        loaded = {stamp, Toolchain::Load(folder)};
        if (const auto toolchain = loaded.toolchain.value_or(nullptr)) {
          loaded.entry = {toolchain->id(), toolchain->targets(), toolchain->Lacks(),
                          toolchain->Tools()};
          if (name != NameWithoutHost(name))
            loaded.cuda_digest = DigestOfToolchain(CudaFilesOf(*toolchain));
        }
      }
      // A request's key has the companion's digest, and its stages run in both. So a companion of
      // another toolchain of that name, as in a later directory, must not count.
      const auto base = listing.toolchains.find(NameWithoutHost(name));
      if (loaded.toolchain.ok() && base != listing.toolchains.end() &&
          base->second->id().digest != loaded.cuda_digest) {
        continue;
      }
      if (loaded.toolchain.ok()) {
        const bool is_first = listing.toolchains.emplace(name, *loaded.toolchain).second;
        if (is_first) listing.catalog.toolchains.push_back(loaded.entry);
      } else {
        listing.broken.emplace(name, loaded.toolchain.status());
      }
    }
  }
  std::ranges::sort(
      listing.catalog.toolchains, {},
      [](const Catalog::Toolchain& entry) -> const std::string& { return entry.id.name; });
  listing.catalog.default_name = default_name_;
  if (default_name_.empty()) {
    // Companions, and adopted or superseded toolchains, do not count.
    const auto is_base = [&](const auto& each) {
      return !absl::StrContains(each.first, kCompanionMark) &&
             !each.first.starts_with(kAdoptedMark) &&
             !listing.toolchains.contains(SuccessorOf(each.first));
    };
    const bool alone =
        std::ranges::count_if(listing.toolchains, is_base) == 1 && listing.broken.empty();
    listing.catalog.default_name =
        alone ? std::ranges::find_if(listing.toolchains, is_base)->first : kDefaultToolchain;
  }
  return listing;
}

std::string ToolchainRegistry::FolderStamps() const {
  std::string stamps;
  for (const std::string& directory : directories_)
    absl::StrAppend(&stamps, FileStamp(directory), " ");
  return stamps;
}

std::shared_ptr<const ToolchainRegistry::Recent> ToolchainRegistry::RecentListing() {
  // Toolchains come and go by renaming their folders. A stamp's clock is coarse, hence the age.
  const auto now = std::chrono::steady_clock::now();
  const std::string stamps = FolderStamps();
  std::shared_ptr<const Recent> recent;
  {
    const MutexLock lock(mutex_);
    recent = recent_;
  }
  if (recent != nullptr && recent->stamps == stamps && now - recent->time <= kMaxListingAge)
    return recent;
  recent = std::make_shared<const Recent>(Recent{List(), stamps, now});
  const MutexLock lock(mutex_);
  recent_ = recent;
  return recent;
}

absl::StatusOr<std::shared_ptr<const Toolchain>> ToolchainRegistry::Find(
    absl::string_view name_or_digest) {
  const std::shared_ptr<const Recent> recent = RecentListing();
  return ToolchainOf(recent->listing.catalog.Find(name_or_digest), recent->listing);
}

absl::StatusOr<std::shared_ptr<const Toolchain>> ToolchainRegistry::FindCompanion(
    absl::string_view name_or_digest, const std::string& host) {
  const std::shared_ptr<const Recent> recent = RecentListing();
  return ToolchainOf(recent->listing.catalog.FindCompanion(name_or_digest, host), recent->listing);
}

}  // namespace cubinet
