#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "cubinet/artifact.h"

namespace cubinet {

// NVRTC cannot make wchar_t unsigned or define __aarch64__, as an aarch64 host's compiler does. For
// such a host, a warning at the first place where the request's own code names either.
absl::StatusOr<std::optional<Diagnostic>> FindHostMismatch(
    const Request& request, const std::vector<std::string>& headers_read,
    const JobContext& context);

}  // namespace cubinet
