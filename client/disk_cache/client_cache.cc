#include "client/disk_cache/client_cache.h"

#include <ctime>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "client/bundle/code_cache.h"
#include "client/disk_cache/cache_limit.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/private_folder.h"
#include "core/base/replace_file.h"
#include "core/types/sealed.h"
#include "proto/convert.h"

namespace cubinet {
namespace {

// All that Cubinet keeps in the cache folder.
std::vector<std::string> Parts() { return {"client", "links", "server", "stand-ins"}; }

}  // namespace

absl::Status ClientCache::Create() const { return CreatePrivateFolder(cache_dir_, Parts()); }

void ClientCache::CloseToOthers() const { cubinet::CloseToOthers(cache_dir_, Parts()); }

// Not the per-user server's folder, which has sources.
absl::Status ClientCache::Share() const { return ShareFolder(cache_dir_, {"client"}); }

std::optional<std::string> ClientCache::Get(absl::string_view kind, const Digest& key) const {
  absl::StatusOr<std::string> value = ReadFile(ClientCachePath(cache_dir_, kind, key));
  if (!value.ok() || !Unseal(key, *value)) return std::nullopt;
  return std::move(value->erase(0, Digest::kSize));
}

void ClientCache::Write(absl::string_view kind, const Digest& key, absl::string_view bytes) const {
  const std::string path = ClientCachePath(cache_dir_, kind, key);
  if (!ReplaceOwnFile(path, bytes).ok() && Create().ok() && CreateDirectories(ParentOf(path)).ok())
    ReplaceOwnFile(path, bytes).IgnoreError();
  if (max_bytes_ != 0) NoteCacheWrite(cache_dir_, bytes.size(), max_bytes_);
}

void ClientCache::Put(absl::string_view kind, const Digest& key, absl::string_view payload) const {
  Write(kind, key, Seal(key, payload));
}

void ClientCache::PutCode(const Digest& digest, absl::string_view code) const {
  Write(kCachedCode, digest, code);
}

std::optional<ClientCache::Clock::time_point> ClientCache::GetOutage(const Digest& server) const {
  int64_t milliseconds = 0;
  if (!absl::SimpleAtoi(Get("outages", server).value_or(""), &milliseconds)) return std::nullopt;
  return Clock::time_point(std::chrono::milliseconds(milliseconds));
}

void ClientCache::PutOutage(const Digest& server, Clock::time_point when) const {
  Put("outages", server, absl::StrCat(when.time_since_epoch() / std::chrono::milliseconds(1)));
}

std::optional<Digest> ClientCache::GetToolDigest(const Digest& stamp) const {
  const absl::StatusOr<Digest> digest = Digest::FromHex(Get("tools", stamp).value_or(""));
  return digest.ok() ? std::optional(*digest) : std::nullopt;
}

void ClientCache::PutToolDigest(const Digest& stamp, const Digest& content) const {
  Put("tools", stamp, content.Hex());
}

std::optional<Result> ClientCache::GetResult(const Digest& key) const {
  const std::optional<std::string> payload = Get("results", key);
  if (!payload) return std::nullopt;
  absl::StatusOr<Result> result = ParseResult(*payload);
  if (!result.ok() || !result->artifact.ok()) return std::nullopt;
  absl::StatusOr<std::string> code = ReadCachedCode(cache_dir_, result->artifact->digest);
  if (!code.ok()) return std::nullopt;
  result->artifact->content = *std::move(code);
  result->hit = true;
  return *std::move(result);
}

void ClientCache::PutResult(const Result& result) const {
  PutCode(result.artifact->digest, result.artifact->content);
  Put("results", result.key, SerializeResult(result, /*with_content=*/false));
}

std::optional<Result> ClientCache::GetCall(const Digest& key) const {
  const absl::StatusOr<Digest> result_key = Digest::FromHex(Get("calls", key).value_or(""));
  return result_key.ok() ? GetResult(*result_key) : std::nullopt;
}

void ClientCache::PutCall(const Digest& key, const Result& result) const {
  PutResult(result);
  Put("calls", key, result.key.Hex());
}

void ClientCache::PutOrigin(const Result& result) const {
  Put("origins", result.artifact->digest, result.key.Hex());
}

void ClientCache::PutRelease(const std::string& server, const ReleaseName& name,
                             absl::string_view index) const {
  const Digest digest = Digest::Of(index);
  PutCode(digest, index);
  Put(kCachedReleases, CachedReleaseKey(server, name), digest.Hex());
  Put(kCachedReleases, CachedReleaseKey(kAnyServer, name), digest.Hex());
}

std::optional<Artifact> ClientCache::FindByContent(const Digest& digest) const {
  const absl::StatusOr<Digest> key = Digest::FromHex(Get("origins", digest).value_or(""));
  std::optional<Result> result = key.ok() ? GetResult(*key) : std::nullopt;
  if (!result || result->artifact->digest != digest) return std::nullopt;
  return *std::move(result->artifact);
}

std::optional<ClientCache::AgedCatalog> ClientCache::GetCatalog(const Digest& server) const {
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(Get("catalogs", server).value_or(""), absl::MaxSplits('\n', 1));
  int64_t written = 0;
  absl::StatusOr<Catalog> catalog = ParseCatalog(parts.second);
  if (!absl::SimpleAtoi(parts.first, &written) || !catalog.ok()) return std::nullopt;
  const int64_t age = std::time(nullptr) - written;
  const bool expired = age < 0 || age >= int64_t{catalog->lifetime_seconds};
  return AgedCatalog{*std::move(catalog), expired};
}

void ClientCache::PutCatalog(const Digest& server, const Catalog& catalog) const {
  Put("catalogs", server, absl::StrCat(std::time(nullptr), "\n", SerializeCatalog(catalog)));
}

}  // namespace cubinet
