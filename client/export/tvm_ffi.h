#pragma once

#include <map>
#include <string>

#include "client/bundle/reader.h"

namespace cubinet {

// C source with a tvm-ffi function for each kernel, named after its id. The bundle has passed
// LauncherHeader. `warnings` gets a line for each kernel whose tensors' types are not known.
absl::StatusOr<std::string> TvmFfiSource(const Bundle& bundle, const std::string& name,
                                         std::string& warnings);

// The header that such source includes, by its path.
std::map<std::string, std::string> TvmFfiFiles();

}  // namespace cubinet
