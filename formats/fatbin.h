#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/format.h"
#include "cubinet/target.h"

namespace cubinet {

struct FatbinEntry {
  // kCubin, kPtx or kLtoIr.
  Format format = Format::kUnspecified;
  Target target;
  // Decompressed; LTO-IR is left as it is stored.
  std::string content;
};

bool LooksLikeFatbin(absl::string_view bytes);

// Takes any bytes; InvalidArgument if they are no whole fatbin, or unpack to more than 2 GiB.
absl::StatusOr<std::vector<FatbinEntry>> ReadFatbin(absl::string_view bytes);

}  // namespace cubinet
