#pragma once

// What `pin` and `mirror` publish of a bundle.

#include <optional>
#include <string>

#include "client/bundle/reader.h"
#include "core/types/release.h"

namespace cubinet {

// Verified whole. Every failure is a rejection.
absl::StatusOr<Bundle> OpenForRelease(const std::string& path);

// `earlier` is the index that the name has so far, or empty. If it is this bundle's, the result
// keeps its signatures. It gains those for this name: the bundle's, and `key`'s.
absl::StatusOr<std::string> IndexOfRelease(const Bundle& bundle, const ReleaseName& name,
                                           const std::optional<SigningKey>& key,
                                           const std::string& earlier);

}  // namespace cubinet
