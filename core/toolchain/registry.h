#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "core/base/mutex.h"
#include "core/request/catalog.h"
#include "core/toolchain/toolchain.h"

namespace cubinet {

inline constexpr const char* kDefaultToolchain = "cuda-13.0";

// The toolchains in some folders. Sees those that are added or removed later. Thread-safe.
class ToolchainRegistry {
 public:
  struct Listing {
    // By name. Of two with one name, the earlier folder's.
    std::map<std::string, std::shared_ptr<const Toolchain>> toolchains;
    // Why a record could not be used, by name.
    std::map<std::string, absl::Status> broken;
    // Without the fields that only a server knows.
    Catalog catalog;
  };

  // With no `default_name` the default is kDefaultToolchain, or the only toolchain there is.
  ToolchainRegistry(std::vector<std::string> directories, std::string default_name)
      : directories_(std::move(directories)), default_name_(std::move(default_name)) {}

  Listing List();

  // As those of Catalog.
  absl::StatusOr<std::shared_ptr<const Toolchain>> Find(absl::string_view name_or_digest);
  absl::StatusOr<std::shared_ptr<const Toolchain>> FindCompanion(absl::string_view name_or_digest,
                                                                 const std::string& host);

 private:
  struct Loaded {
    std::string stamp;
    absl::StatusOr<std::shared_ptr<const Toolchain>> toolchain;
    Catalog::Toolchain entry;
    // Without the host compiler.
    Digest cuda_digest;
  };

  // What Find last listed. Listing for each request would take as long as a hit does.
  struct Recent {
    Listing listing;
    std::string stamps;
    std::chrono::steady_clock::time_point time;
  };

  std::string FolderStamps() const;
  std::shared_ptr<const Recent> RecentListing();

  const std::vector<std::string> directories_;
  const std::string default_name_;
  Mutex mutex_;
  std::map<std::string, Loaded> by_folder_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const Recent> recent_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
