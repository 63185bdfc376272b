#pragma once

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "client/disk_cache/client_cache.h"
#include "client/rpc/retrying_stub.h"
#include "core/base/mutex.h"

namespace cubinet {

// Knows what a toolchain's name means to the server. A client needs that to compute a key, also on
// a hit, so the server's catalog is kept in the client cache for as long as the server allows.
//
// Asking for LLVM's digest makes a server start that worker. So there are two catalogs, and only
// requests that need it ask for the one `with_llvm`. Thread-safe.
class ToolchainResolver {
 public:
  // All three must outlive this. With `holds_names`, a name keeps the meaning that it first had.
  ToolchainResolver(const ClientSettings& settings, const ClientCache& cache, RetryingStub& server,
                    bool holds_names)
      : settings_(settings), cache_(cache), server_(server), holds_names_(holds_names) {}

  // These two ask no server. They give null if the client cache has no such catalog.
  std::shared_ptr<const Catalog> Unexpired(bool with_llvm);
  std::shared_ptr<const Catalog> OfAnyAge(bool with_llvm) const;
  // Asks the server, and keeps the answer.
  absl::StatusOr<Catalog> Fetch(bool with_llvm);
  // An unexpired one, or else the server's, or else an expired one. It is without LLVM.
  absl::StatusOr<Catalog> Current();

  // Asks the server. An empty name means the settings' toolchain, or else the default.
  absl::StatusOr<ToolchainId> Find(const std::string& name);

  // The toolchain for a normalized request: the held one, or else the catalog's.
  absl::StatusOr<ToolchainId> Resolve(const Request& request, const Catalog& catalog);
  // Call it once `toolchain` has served the request. False if another thread was first with another
  // toolchain, so that the request must be made again.
  bool Hold(const Request& request, const ToolchainId& toolchain);

 private:
  struct Remembered {
    std::chrono::steady_clock::time_point when;
    std::shared_ptr<const Catalog> catalog;
  };

  // Under which the server's catalog is cached.
  Digest ServerKey(bool with_llvm) const;
  std::optional<ClientCache::AgedCatalog> Cached(bool with_llvm) const;

  const ClientSettings& settings_;
  const ClientCache& cache_;
  RetryingStub& server_;
  const bool holds_names_;

  Mutex mutex_;
  // Without and with LLVM. A build would otherwise read the file for each of its kernels.
  std::array<Remembered, 2> remembered_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, ToolchainId> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace cubinet
