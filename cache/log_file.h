#pragma once

// Reads one of RocksDB's write-ahead logs, for which it has no public reader.

#include <functional>
#include <string>

#include "absl/status/status.h"

namespace cubinet {

// Calls `visit` with each record, which is a serialized WriteBatch, and passes over broken ones. It
// checks no checksum: the store verifies each value when it is read.
absl::Status ReadLogFile(const std::string& path,
                         const std::function<absl::Status(const std::string& record)>& visit);

}  // namespace cubinet
