#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/artifact.h"

namespace cubinet {

struct PtxInfo {
  // 87 for ".version 8.7", and the line that says so.
  int version = 0;
  uint32_t version_line = 0;
  Target target;
  // Sorted by symbol.
  std::vector<KernelInfo> kernels;
};

// Describes the kernels, and does not judge their code. Takes any bytes;
// InvalidArgument without .version and .target.
absl::StatusOr<PtxInfo> ReadPtx(absl::string_view text);

// "8.7" for 87.
std::string PtxVersionName(int version);

// The first CUDA release that knows a PTX version, e.g. "12.8"; empty if that is unknown.
std::string CudaReleaseOfPtx(int version);

// Replaces what ptxas refuses in comments and file names: bytes outside ASCII.
std::string WithAsciiComments(std::string text);

}  // namespace cubinet
