#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// One zstd frame that records its content's size.
absl::StatusOr<std::string> Compress(absl::string_view bytes);

// DataLoss if the frame is damaged or claims more than `limit` bytes.
absl::StatusOr<std::string> Decompress(absl::string_view frame, uint64_t limit);

}  // namespace cubinet
