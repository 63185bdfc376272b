#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/artifact.h"

namespace cubinet {

using Tags = std::map<std::string, std::string>;

// A stretch of a section of a bundle.
struct Extent {
  uint64_t offset = 0;
  uint64_t size = 0;
};

// A kernel's code for one target: a cubin, or PTX if the kernel is not `assembled`.
struct Variant {
  KernelInfo kernel;
  // Of the request that made it.
  Digest key;
  Digest digest;
  uint64_t size = 0;
  // Null unless the code is in memory.
  std::shared_ptr<const std::string> code;
  // In the bundle from which this was read.
  Extent frame;
  Extent base;

  // "sm_90a", or "compute_90a" for PTX.
  std::string TargetName() const;
};

// A kernel under the id by which programs ask for it.
struct Entry {
  std::string id;
  Tags tags;
  std::vector<Variant> variants;

  // Where it came from; empty where that is not known.
  std::string source;
  Digest source_digest;
  // "FIELD=VALUE" for each option that is not at its default.
  std::vector<std::string> options;
  // Empty for code that is the same for all hosts.
  std::string host;
  ToolchainId toolchain;

  TargetList Targets() const;
};

// The kernels in cubins, fatbins and PTX, each under its name, or its symbol if it shares the name.
absl::StatusOr<std::vector<Entry>> EntriesOf(const std::vector<Result>& results);

}  // namespace cubinet
