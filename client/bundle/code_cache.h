#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "core/types/release.h"
#include "cubinet/digest.h"

namespace cubinet {

// Where the client cache keeps what it has of one kind for a key. client/disk_cache/client_cache.h
// gives the format.
std::string ClientCachePath(const std::string& cache_dir, absl::string_view kind,
                            const Digest& key);

inline constexpr const char* kCachedCode = "code";

// Verified. NotFound if it is not there, and DataLoss if it is damaged.
absl::StatusOr<std::string> ReadCachedCode(const std::string& cache_dir, const Digest& digest);

inline constexpr const char* kCachedReleases = "releases";

// Whichever one last gave a release of that name.
inline constexpr const char* kAnyServer = "*";

Digest CachedReleaseKey(absl::string_view server, const ReleaseName& name);
// Its index, verified.
absl::StatusOr<std::string> ReadCachedRelease(const std::string& cache_dir,
                                              absl::string_view server, const ReleaseName& name);

}  // namespace cubinet
