#include "client/session/toolchain_resolver.h"

#include "client/rpc/local_server.h"
#include "core/base/environment.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/request/normalize.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

constexpr std::chrono::milliseconds kRememberFor{200};

// A cache that was filled from any server serves an offline client that names none.
Digest LatestServerKey(bool with_llvm) {
  return KeyBuilder("latest-server/1").Add("llvm", with_llvm).Finish();
}

// All of a request that decides its toolchain. The front end and the host choose a companion.
std::string NameAsUsed(const Request& request) {
  if (!MayUseNvcc(request)) return request.toolchain;
  return absl::StrCat(request.toolchain, " ", request.options.frontend, " ", request.options.host);
}

}  // namespace

Digest ToolchainResolver::ServerKey(bool with_llvm) const {
  KeyBuilder key("server/1");
  key.Add("llvm", with_llvm);
  if (!settings_.server.empty()) return key.Add("address", settings_.server).Finish();
  const LocalServer local(settings_.cache_dir);
  key.Add("identity", local.Identity()).Add("adopted", FileStamp(local.AdoptedDirectory()));
  for (const std::string& directory : DefaultToolchainDirectories()) {
    key.Add("toolchains", FileStamp(directory));
  }
  return key.Finish();
}

std::optional<ClientCache::AgedCatalog> ToolchainResolver::Cached(bool with_llvm) const {
  std::optional<ClientCache::AgedCatalog> cached = cache_.GetCatalog(ServerKey(with_llvm));
  if (!cached && settings_.offline && settings_.server.empty())
    cached = cache_.GetCatalog(LatestServerKey(with_llvm));
  // All but LLVM that the per-user server could say is in its key, so a hit need not start it.
  if (cached && settings_.server.empty() && !with_llvm) cached->expired = false;
  return cached;
}

std::shared_ptr<const Catalog> ToolchainResolver::Unexpired(bool with_llvm) {
  const MutexLock lock(mutex_);
  Remembered& remembered = remembered_[with_llvm ? 1 : 0];
  const auto now = std::chrono::steady_clock::now();
  if (remembered.catalog != nullptr && now - remembered.when <= kRememberFor)
    return remembered.catalog;
  remembered = {.when = now};
  if (auto cached = Cached(with_llvm); cached && !cached->expired)
    remembered.catalog = std::make_shared<const Catalog>(std::move(cached->catalog));
  return remembered.catalog;
}

std::shared_ptr<const Catalog> ToolchainResolver::OfAnyAge(bool with_llvm) const {
  std::optional<ClientCache::AgedCatalog> cached = Cached(with_llvm);
  return cached ? std::make_shared<const Catalog>(std::move(cached->catalog)) : nullptr;
}

absl::StatusOr<Catalog> ToolchainResolver::Fetch(bool with_llvm) {
  // Taken first: a toolchain that is added meanwhile must not seem to be covered by the answer.
  const Digest key = ServerKey(with_llvm);
  CUBINET_ASSIGN_OR_RETURN(Catalog catalog, server_.ListToolchains(with_llvm));
  cache_.PutCatalog(key, catalog);
  cache_.PutCatalog(LatestServerKey(with_llvm), catalog);
  return catalog;
}

absl::StatusOr<Catalog> ToolchainResolver::Current() {
  if (const auto unexpired = Unexpired(/*with_llvm=*/false)) return *unexpired;
  absl::StatusOr<Catalog> fetched = Fetch(/*with_llvm=*/false);
  if (fetched.ok()) return fetched;
  if (const auto expired = OfAnyAge(/*with_llvm=*/false)) return *expired;
  return fetched;
}

absl::StatusOr<ToolchainId> ToolchainResolver::Find(const std::string& name) {
  CUBINET_ASSIGN_OR_RETURN(const Catalog catalog, server_.ListToolchains(false));
  return catalog.Find(name.empty() ? settings_.toolchain : name);
}

absl::StatusOr<ToolchainId> ToolchainResolver::Resolve(const Request& request,
                                                       const Catalog& catalog) {
  if (holds_names_) {
    const MutexLock lock(mutex_);
    if (const auto held = held_.find(NameAsUsed(request)); held != held_.end()) return held->second;
  }
  return catalog.FindFor(request);
}

bool ToolchainResolver::Hold(const Request& request, const ToolchainId& toolchain) {
  if (!holds_names_) return true;
  const MutexLock lock(mutex_);
  const ToolchainId& held = held_.try_emplace(NameAsUsed(request), toolchain).first->second;
  return held.digest == toolchain.digest;
}

}  // namespace cubinet
