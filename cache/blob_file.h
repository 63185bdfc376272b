#pragma once

// Reads the files in which RocksDB keeps large values, for which it has no public reader.

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"

namespace cubinet {

struct Blob {
  uint32_t family_id = 0;
  std::string key;
  std::string value;
};

// Goes as far as the file makes sense, and verifies nothing. The only errors are those of `take`.
absl::Status ReadBlobFile(const std::string& path,
                          const std::function<absl::Status(const Blob&)>& take);

}  // namespace cubinet
