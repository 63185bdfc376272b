#include "client/session/session.h"

#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "client/rpc/deadline.h"
#include "client/rpc/local_server.h"
#include "core/types/key_builder.h"
#include "core/request/normalize.h"
#include "core/request/request_key.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kRecent{200};
constexpr int kRoutes = 32;

// A cache that was filled from any server serves an offline client that names none.
Digest LatestServerKey(bool with_llvm) {
  return KeyBuilder("latest-server/1").Add("llvm", with_llvm).Finish();
}

Result Unwrap(absl::StatusOr<Result> result) {
  return result.ok() ? *std::move(result) : Result{.artifact = result.status()};
}

}  // namespace

Digest Session::ServerKey(bool with_llvm) const {
  KeyBuilder key("server/1");
  key.Add("llvm", with_llvm);
  if (!settings_.server.empty()) return key.Add("address", settings_.server).Finish();
  key.Add("identity", LocalServer(settings_.cache_dir).Identity());
  for (const std::string& directory : DefaultToolchainDirectories()) {
    key.Add("toolchains", FileStamp(directory));
  }
  return key.Finish();
}

std::optional<ClientCache::AgedCatalog> Session::KnownCatalog(const Digest& server,
                                                              bool with_llvm) const {
  std::optional<ClientCache::AgedCatalog> known = cache_.GetCatalog(server);
  if (!known && settings_.offline && settings_.server.empty())
    known = cache_.GetCatalog(LatestServerKey(with_llvm));
  if (!known) return std::nullopt;
  // All but LLVM that the per-user server could say is in its key, so a hit need not start it.
  if (settings_.server.empty() && !with_llvm) known->expired = false;
  return known;
}

absl::StatusOr<Catalog> Session::FetchCatalog(const Digest& server, bool with_llvm) {
  absl::StatusOr<Catalog> catalog = server_.ListToolchains(with_llvm);
  if (catalog.ok()) {
    cache_.PutCatalog(server, *catalog);
    cache_.PutCatalog(LatestServerKey(with_llvm), *catalog);
  }
  return catalog;
}

absl::StatusOr<ToolchainId> Session::FindToolchain(const std::string& name) {
  CUBINET_ASSIGN_OR_RETURN(const Catalog catalog, server_.ListToolchains(false));
  return catalog.Find(name.empty() ? settings_.toolchain : name);
}

absl::StatusOr<Catalog> Session::CurrentCatalog() {
  const Digest server = ServerKey(/*with_llvm=*/false);
  const auto known = KnownCatalog(server, /*with_llvm=*/false);
  if (known && !known->expired) return known->catalog;
  absl::StatusOr<Catalog> fresh = FetchCatalog(server, /*with_llvm=*/false);
  return fresh.ok() || !known ? fresh : known->catalog;
}

std::optional<ToolchainId> Session::Held(const std::string& name, const ToolchainId* first) {
  if (sources_ == nullptr) return std::nullopt;
  const std::scoped_lock lock(recent_mutex_);
  const auto held =
      first != nullptr ? held_toolchains_.emplace(name, *first).first : held_toolchains_.find(name);
  return held == held_toolchains_.end() ? std::nullopt : std::optional(held->second);
}

absl::StatusOr<Result> Session::Ask(const Request& request, const Digest& key, Reach reach) {
  Digest route = key;
  for (int tried = 1;; ++tried) {
    absl::StatusOr<Result> result =
        reach == Reach::kServerCache
            ? server_.Lookup(request, route)
            : server_.Compile(request, route, reach == Reach::kRebuild);
    // While a fleet is upgraded, another node may have the toolchain.
    if (!IsUnknownToolchain(result.status()) || settings_.server.empty() || tried == kRoutes)
      return result;
    route = Digest::Of(route.bytes());
  }
}

absl::StatusOr<Result> Session::CompileWith(const Catalog& catalog, Request request, Reach reach) {
  const std::string name = request.toolchain;
  const std::string use = MayUseNvcc(request) ? absl::StrCat(name, " ", request.options.frontend,
                                                             " ", request.options.host)
                                              : name;
  const std::optional<ToolchainId> held = Held(use, nullptr);
  CUBINET_ASSIGN_OR_RETURN(const ToolchainId toolchain, held ? *held : catalog.FindFor(request));
  request.toolchain = toolchain.digest.Hex();
  const Digest key = RequestKey(
      request, {toolchain.digest, catalog.llvm.value_or(Digest()), catalog.stage_revisions});
  std::optional<Result> result = reach == Reach::kRebuild ? std::nullopt : cache_.GetResult(key);
  if (!result) {
    if (reach == Reach::kClientCache || reach == Reach::kCurrentClientCache)
      return absl::NotFoundError("it is not there");
    CUBINET_ASSIGN_OR_RETURN(result, Ask(request, key, reach));
    if (result->artifact.ok() && reach != Reach::kRebuild) {
      // Under the server's key, which differs from ours if it was upgraded since the catalog.
      cache_.PutResult(*result);
      // A bundle keeps all that is known of its code itself.
      if (settings_.priority != Priority::kBatch) cache_.PutOrigin(*result);
    }
  }
  if (!held && result->artifact.ok() &&
      Held(use, &toolchain).value_or(toolchain).digest != toolchain.digest) {
    request.toolchain = name;
    return CompileWith(catalog, std::move(request), reach);
  }
  if (result->artifact.ok()) NameToolchain(toolchain, *result->artifact);
  return *std::move(result);
}

std::shared_ptr<const Catalog> Session::RecentCatalog(bool with_llvm) {
  const std::scoped_lock lock(recent_mutex_);
  auto& [when, catalog] = recent_[with_llvm ? 1 : 0];
  if (const auto now = std::chrono::steady_clock::now();
      catalog == nullptr || now - when > kRecent) {
    const auto known = KnownCatalog(ServerKey(with_llvm), with_llvm);
    catalog = known && !known->expired ? std::make_shared<const Catalog>(known->catalog) : nullptr;
    when = now;
  }
  return catalog;
}

Result Session::Compile(const Request& request, Reach reach) {
  const Deadline deadline(settings_.timeout);
  absl::StatusOr<Request> normalized = Normalize(request);
  if (!normalized.ok()) return {.artifact = normalized.status()};
  if (normalized->toolchain.empty()) normalized->toolchain = settings_.toolchain;
  const bool with_llvm = UsesLlvm(*normalized);

  const std::shared_ptr<const Catalog> recent =
      settings_.offline ? nullptr : RecentCatalog(with_llvm);
  if (recent && recent->FindFor(*normalized).ok()) {
    absl::StatusOr<Result> result = CompileWith(*recent, *normalized, reach);
    // The server may have dropped the toolchain since.
    if (!absl::IsFailedPrecondition(result.status())) return Unwrap(std::move(result));
  }
  if (reach == Reach::kClientCache && !settings_.offline) {
    // A program that has its kernels must not wait for a server, so here an old catalog will do.
    if (const auto known = KnownCatalog(ServerKey(with_llvm), with_llvm))
      return Unwrap(CompileWith(known->catalog, *normalized, reach));
    return {.artifact = absl::NotFoundError("it is not there")};
  }
  const Digest server = ServerKey(with_llvm);
  const absl::StatusOr<Catalog> fresh = FetchCatalog(server, with_llvm);
  if (fresh.ok()) return Unwrap(CompileWith(*fresh, *normalized, reach));

  // Without a server, what it said last still finds results in the client cache.
  if (const auto known = KnownCatalog(server, with_llvm); known && reach != Reach::kRebuild) {
    if (auto result = CompileWith(known->catalog, *normalized, Reach::kClientCache); result.ok())
      return *result;
  }
  if (!settings_.offline) return {.artifact = fresh.status()};
  return {.artifact = absl::UnavailableError(absl::StrCat(
              normalized->sources[0].path, " is not in the client cache (", settings_.cache_dir,
              "), or is damaged there, and ", fresh.status().message()))};
}

}  // namespace cubinet
