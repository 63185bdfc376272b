#pragma once

#include <string>
#include <vector>

#include "cubinet/request.h"

namespace cubinet {

// A request has no links, so the compiler would take two names of one header for two headers, and
// `#pragma once` would let both in. This puts one include guard around all names of such a header.
// `disk_paths` go with `headers`. Returns whether it changed any.
bool GuardLinkedHeaders(std::vector<File>& headers, const std::vector<std::string>& disk_paths);

}  // namespace cubinet
