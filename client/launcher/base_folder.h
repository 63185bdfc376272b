#pragma once

#include <string>

#include "client/launcher/dry_run.h"

namespace cubinet {

// What CUBINET_BASE_DIR does: each path below `base` that a command names becomes relative to
// `folder`, the working directory. So it is relative in __FILE__, messages and the depfile too.
void MakePathsRelative(const std::string& base, const std::string& folder, DryRun& run);

// Whether `path`, which is absolute, is `base` or lies below it, also by way of links.
bool IsBelowBase(const std::string& base, const std::string& path);

}  // namespace cubinet
