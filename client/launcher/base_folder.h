#pragma once

#include <map>
#include <string>

#include "client/launcher/dry_run.h"

namespace cubinet {

// The way back from relative paths to what the command line said.
struct Spellings {
  // For a file that was named, or was found in a folder that was named or beside such a file.
  std::string Original(const std::string& path) const;

  // By the relative path. That of a folder ends in a slash, or is empty for the working directory.
  std::map<std::string, std::string> originals;
};

// What CUBINET_BASE_DIR does: each path below `base` that a command names becomes relative to
// `folder`, the working directory. So it is relative in __FILE__ and in messages too.
Spellings MakePathsRelative(const std::string& base, const std::string& folder, DryRun& run);

// Whether `path`, which is absolute, is `base` or lies below it, also by way of links.
bool IsBelowBase(const std::string& base, const std::string& path);

}  // namespace cubinet
