#pragma once

#include <string>
#include <vector>

#include "client/launcher/nvcc_line.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

// The depfile that nvcc writes. It does that itself, from its preprocessed files, and not in a step
// that could be run for it. `included` has those files' headers in order, and may repeat some.
std::string NvccDepfile(const NvccLine& line, const std::string& source,
                        const std::vector<v1::IncludedFile>& included);

}  // namespace cubinet
