#include "client/bundle/code_cache.h"

#include "absl/strings/str_cat.h"
#include "core/base/files.h"
#include "core/base/paths.h"
#include "core/base/status.h"
#include "core/types/key_builder.h"
#include "core/types/sealed.h"

namespace cubinet {

std::string ClientCachePath(const std::string& cache_dir, absl::string_view kind,
                            const Digest& key) {
  const std::string hex = key.Hex();
  return JoinPath(cache_dir, absl::StrCat("client/v1/", kind, "/", hex.substr(0, 2), "/", hex));
}

absl::StatusOr<std::string> ReadCachedCode(const std::string& cache_dir, const Digest& digest) {
  absl::StatusOr<std::string> code = ReadFile(ClientCachePath(cache_dir, kCachedCode, digest));
  if (absl::IsNotFound(code.status())) return absl::NotFoundError("it is not there");
  if (code.ok() && Digest::Of(*code) != digest) return absl::DataLossError("its copy is damaged");
  return code;
}

Digest CachedReleaseKey(absl::string_view server, const ReleaseName& name) {
  return KeyBuilder("release/1").Add("server", server).Add("name", name.Text()).Finish();
}

absl::StatusOr<std::string> ReadCachedRelease(const std::string& cache_dir,
                                              absl::string_view server, const ReleaseName& name) {
  const Digest key = CachedReleaseKey(server, name);
  const std::string link = ReadFile(ClientCachePath(cache_dir, kCachedReleases, key)).value_or("");
  const absl::StatusOr<Digest> digest = Digest::FromHex(Unseal(key, link).value_or(""));
  absl::StatusOr<std::string> index =
      digest.ok() ? ReadCachedCode(cache_dir, *digest) : absl::NotFoundError("it is not there");
  return index.ok() ? index : WithContext(index.status(), "the client cache in " + cache_dir);
}

}  // namespace cubinet
