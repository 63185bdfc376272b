#include "client/session/session.h"

#include "client/rpc/deadline.h"
#include "core/base/environment.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/toolchain/first_toolchain.h"

namespace cubinet {
namespace {

// Each route leads to some node of a fleet, so with this many all of a small one are reached.
constexpr int kMaxRoutes = 32;

ClientSettings WithCacheDirectory(ClientSettings settings) {
  if (settings.cache_dir.empty()) settings.cache_dir = DefaultCacheDirectory();
  return settings;
}

absl::Status NotInClientCache() { return absl::NotFoundError("it is not there"); }

}  // namespace

Session::Session(ClientSettings settings, SessionUse use)
    : settings_(WithCacheDirectory(std::move(settings))),
      cache_(settings_.cache_dir, settings_.cache_bytes),
      server_(settings_, use.pause),
      toolchains_(settings_, cache_, server_, /*holds_names=*/use.is_build),
      recorder_(settings_),
      build_sources_(use.is_build ? std::make_shared<SourceCache>() : nullptr) {
  cache_.CloseToOthers();
}

std::shared_ptr<SourceCache> Session::Sources() const {
  return is_build() ? build_sources_ : std::make_shared<SourceCache>();
}

absl::StatusOr<Request> Session::Normalized(Request request) const {
  CUBINET_ASSIGN_OR_RETURN(Request normalized, Normalize(std::move(request)));
  if (normalized.toolchain.empty()) normalized.toolchain = settings_.toolchain;
  return normalized;
}

Result Session::Compile(const Request& request, LookupDepth depth) {
  Result result = CompileInTime(request, depth);
  if (!IsUnknownToolchain(result.artifact.status())) return result;
  const bool may_compile = depth == LookupDepth::kCompiler || depth == LookupDepth::kRebuild;
  const std::string& name = request.toolchain.empty() ? settings_.toolchain : request.toolchain;
  if (!may_compile || !settings_.server.empty() || settings_.offline ||
      !MeansDefaultToolchain(name))
    return result;
  std::call_once(first_toolchain_tried_,
                 [&] { first_toolchain_ = InstallFirstToolchain(DefaultToolchainDirectories()); });
  return first_toolchain_.ok() ? CompileInTime(request, depth)
                               : Result{.artifact = first_toolchain_};
}

Result Session::CompileInTime(const Request& request, LookupDepth depth) {
  const Deadline deadline(settings_.timeout);
  const absl::StatusOr<Request> normalized = Normalized(request);
  if (!normalized.ok()) return {.artifact = normalized.status()};
  absl::StatusOr<Result> result = CompileNormalized(*normalized, depth);
  return result.ok() ? *std::move(result) : Result{.artifact = result.status()};
}

absl::StatusOr<Result> Session::FindCurrent(Request request) {
  CUBINET_ASSIGN_OR_RETURN(const Request normalized, Normalized(std::move(request)));
  CUBINET_ASSIGN_OR_RETURN(const Catalog catalog, toolchains_.Current());
  return CompileWith(catalog, normalized, LookupDepth::kClientCache);
}

// Chooses the catalog from which the key is computed.
absl::StatusOr<Result> Session::CompileNormalized(const Request& request, LookupDepth depth) {
  const bool with_llvm = UsesLlvm(request);
  const auto unexpired = settings_.offline ? nullptr : toolchains_.Unexpired(with_llvm);
  if (unexpired != nullptr && unexpired->FindFor(request).ok()) {
    absl::StatusOr<Result> result = CompileWith(*unexpired, request, depth);
    // The server may have dropped the toolchain since.
    if (!absl::IsFailedPrecondition(result.status())) return result;
  }

  // A program that has its kernels must not wait for a server, so here an old catalog will do.
  if (depth == LookupDepth::kClientCache && !settings_.offline) {
    const auto old = toolchains_.OfAnyAge(with_llvm);
    return old != nullptr ? CompileWith(*old, request, depth) : NotInClientCache();
  }

  const absl::StatusOr<Catalog> fetched = toolchains_.Fetch(with_llvm);
  if (fetched.ok()) return CompileWith(*fetched, request, depth);

  // Without a server, what it said last still finds results in the client cache.
  if (const auto old = toolchains_.OfAnyAge(with_llvm); old && depth != LookupDepth::kRebuild) {
    absl::StatusOr<Result> result = CompileWith(*old, request, LookupDepth::kClientCache);
    if (result.ok()) return result;
  }
  if (!settings_.offline) return fetched.status();
  return absl::UnavailableError(
      absl::StrCat(request.sources[0].path, " is not in the client cache (", settings_.cache_dir,
                   "), or is damaged there, and ", fetched.status().message()));
}

absl::StatusOr<Result> Session::CompileWith(const Catalog& catalog, const Request& request,
                                            LookupDepth depth) {
  CUBINET_ASSIGN_OR_RETURN(const ToolchainId toolchain, toolchains_.Resolve(request, catalog));
  Request exact = request;
  exact.toolchain = toolchain.digest.Hex();
  CUBINET_ASSIGN_OR_RETURN(Result result,
                           FindOrAsk(exact, catalog.KeyOf(exact, toolchain.digest), depth));
  if (!result.artifact.ok()) return result;
  if (!toolchains_.Hold(request, toolchain)) return CompileWith(catalog, request, depth);
  NameToolchain(toolchain, *result.artifact);
  return result;
}

absl::StatusOr<Result> Session::FindOrAsk(const Request& request, const Digest& key,
                                          LookupDepth depth) {
  if (depth == LookupDepth::kRebuild) return Ask(request, key, depth);
  if (std::optional<Result> cached = cache_.GetResult(key)) return *std::move(cached);
  if (depth == LookupDepth::kClientCache) return NotInClientCache();

  CUBINET_ASSIGN_OR_RETURN(Result result, Ask(request, key, depth));
  if (result.artifact.ok()) {
    // Under the server's key, which differs from ours if it was upgraded since the catalog.
    cache_.PutResult(result);
    // A bundle keeps all that is known of its code itself.
    if (settings_.priority != Priority::kBatch) cache_.PutOrigin(result);
  }
  return result;
}

absl::StatusOr<Result> Session::Ask(const Request& request, const Digest& key, LookupDepth depth) {
  // A proxy chooses the node by the route, so equal requests meet on one node.
  Digest route = key;
  for (int tried = 1;; ++tried) {
    absl::StatusOr<Result> result =
        depth == LookupDepth::kServerCache
            ? server_.Lookup(request, route)
            : server_.Compile(request, route, /*rebuild=*/depth == LookupDepth::kRebuild);
    // While a fleet is upgraded, another node may have the toolchain.
    if (!IsUnknownToolchain(result.status()) || settings_.server.empty() || tried == kMaxRoutes)
      return result;
    route = Digest::Of(route.bytes());
  }
}

}  // namespace cubinet
