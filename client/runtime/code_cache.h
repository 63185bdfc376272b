#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// Where the client cache keeps what it has of one kind for a key. client/rpc/client_cache.h gives
// the format.
std::string ClientCachePath(const std::string& cache_dir, absl::string_view kind,
                            const Digest& key);

inline constexpr const char* kCachedCode = "code";

// Verified. NotFound if it is not there, and DataLoss if it is damaged.
absl::StatusOr<std::string> ReadCachedCode(const std::string& cache_dir, const Digest& digest);

}  // namespace cubinet
