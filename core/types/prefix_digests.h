#pragma once

#include <vector>

#include "cubinet/digest.h"

namespace cubinet {

// For each of the rising `sizes`, the digest of that many of the first bytes. It reads them once.
std::vector<Digest> PrefixDigests(absl::string_view content, const std::vector<size_t>& sizes);

}  // namespace cubinet
