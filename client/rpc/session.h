#pragma once

#include "client/rpc/client_cache.h"
#include "client/rpc/connection.h"
#include "cubinet/client.h"

namespace cubinet {

// How far a request may go. One that stops short gives NotFound.
enum class Reach : uint8_t { kClientCache, kServerCache, kCompiler };

// A request's way through the client: key, client cache, server. Thread-safe.
class Session {
 public:
  // `pause` is Connection's.
  explicit Session(ClientSettings settings, std::chrono::seconds pause = {})
      : settings_(std::move(settings)),
        cache_(settings_.cache_dir),
        connection_(settings_, pause) {}

  Result Compile(const Task& task, Reach reach = Reach::kCompiler);
  Result Compile(const Request& request, Reach reach = Reach::kCompiler);
  absl::StatusOr<ToolchainId> FindToolchain(const std::string& name);

  const ClientSettings& settings() const { return settings_; }
  const ClientCache& cache() const { return cache_; }
  Connection& connection() { return connection_; }

 private:
  absl::StatusOr<Result> CompileWith(const Catalog& catalog, Request request, Reach reach);
  // Under which the server's catalog is cached.
  Digest ServerKey(bool with_llvm) const;
  absl::StatusOr<Catalog> FetchCatalog(const Digest& server, bool with_llvm);
  std::optional<ClientCache::AgedCatalog> KnownCatalog(const Digest& server, bool with_llvm) const;

  const ClientSettings settings_;
  const ClientCache cache_;
  Connection connection_;
};

}  // namespace cubinet
