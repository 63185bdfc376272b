#include "client/runtime/code_cache.h"

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/paths.h"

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

}  // namespace cubinet
