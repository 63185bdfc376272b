#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// One zstd frame that records its content's size. It may refer to `base`, which must then be given
// to decompress it.
absl::StatusOr<std::string> Compress(absl::string_view bytes, int level = 3,
                                     absl::string_view base = "");

// DataLoss if the frame is damaged or claims more than `limit` bytes.
absl::StatusOr<std::string> Decompress(absl::string_view frame, uint64_t limit,
                                       absl::string_view base = "");

}  // namespace cubinet
