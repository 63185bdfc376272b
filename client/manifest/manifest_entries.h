#pragma once

#include <string>
#include <vector>

#include "client/bundle/choose.h"
#include "client/manifest/manifest.h"

namespace cubinet {

// What a manifest's kernel puts into a bundle, from its results for some of its targets: one entry,
// or one called ID/NAME for each kernel of a source that has several and no `name`. Without an id,
// each keeps its name.
absl::StatusOr<std::vector<Entry>> EntriesOf(const ManifestKernel& kernel,
                                             const std::vector<Result>& results,
                                             const Digest& source_digest);

// The name of the one of its targets that a device would run.
absl::StatusOr<std::string> ChooseTarget(const ManifestKernel& kernel, const Device& device,
                                         bool allow_ptx);

}  // namespace cubinet
