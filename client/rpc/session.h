#pragma once

#include "client/rpc/client_cache.h"
#include "client/rpc/connection.h"
#include "cubinet/client.h"

namespace cubinet {

// A request's way through the client: key, client cache, server. Thread-safe.
class Session {
 public:
  explicit Session(ClientSettings settings)
      : settings_(std::move(settings)), cache_(settings_.cache_dir), connection_(settings_) {}

  Result Compile(const Request& request);
  absl::StatusOr<ToolchainId> FindToolchain(const std::string& name);

 private:
  absl::StatusOr<Result> CompileWith(const Catalog& catalog, Request request, bool ask_server);
  // Under which the server's catalog is cached.
  Digest ServerKey(bool with_llvm) const;
  absl::StatusOr<Catalog> FetchCatalog(const Digest& server, bool with_llvm);
  std::optional<ClientCache::AgedCatalog> KnownCatalog(const Digest& server, bool with_llvm) const;

  const ClientSettings settings_;
  const ClientCache cache_;
  Connection connection_;
};

}  // namespace cubinet
