#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// A toolchain as a list of NVIDIA's wheels, each pinned by its hash. See deploy/toolchains/.
struct ToolchainLock {
  // By "x86_64" and "aarch64".
  using ByProcessor = std::map<std::string, Digest>;

  struct Wheel {
    std::string name;
    std::string version;
    // For the same processors as `digests`.
    ByProcessor sha256;
  };

  static absl::StatusOr<ToolchainLock> Parse(const std::string& path, absl::string_view text);

  // 1 has no `headers`, and 1 and 2 are for x86-64 alone.
  int format_version = 0;
  std::string name;
  // Of the toolchain that the wheels must give.
  ByProcessor digests;
  std::vector<Wheel> wheels;
  // Libraries' wheels, of which only the headers are taken.
  std::vector<Wheel> headers;
};

// By its name, with or without "cuda-", or by any of its digests.
absl::StatusOr<ToolchainLock> FindShippedLock(const std::string& name_or_digest);

// The text of deploy/toolchains/, by file name.
std::map<std::string, std::string> ShippedLocks();

}  // namespace cubinet
