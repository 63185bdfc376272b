#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "cubinet/artifact.h"

namespace cubinet {

// What a cubin, fatbin or PTX file from anywhere says about itself. The content decides which it
// is. Of the toolchain only the version is known, if that.
absl::StatusOr<Artifact> DescribeCode(std::string content);

}  // namespace cubinet
