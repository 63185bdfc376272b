#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// A toolchain as a list of NVIDIA's wheels, each pinned by its hash. See deploy/toolchains/.
struct ToolchainLock {
  struct Wheel {
    std::string name;
    std::string version;
    Digest sha256;
  };

  static absl::StatusOr<ToolchainLock> Parse(const std::string& path, absl::string_view text);

  // 1 has no `headers`.
  int format_version = 0;
  std::string name;
  // Of the toolchain that the wheels must give.
  Digest digest;
  std::vector<Wheel> wheels;
  // Libraries' wheels, of which only the headers are taken.
  std::vector<Wheel> headers;
};

// The text of deploy/toolchains/, by file name.
std::map<std::string, std::string> ShippedLocks();

}  // namespace cubinet
