#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/match.h"

namespace cubinet {

// What an argument of a step makes its output say of where the code came from. All but kNothing say
// on which line.
enum class Records : uint8_t {
  kNothing,
  // Paths as they are spelled, where a search of the object finds them.
  kLines,
  // The working directory too. GCC applies its prefix maps to these.
  kDebugInfo,
  // Absolute paths, in line info or in intermediate code, where no search finds them.
  kDevicePaths,
  kHostPaths,
};

inline Records RecordedBy(const std::string& argument) {
  if (argument == "-generate-line-info" || argument == "-lto" || argument == "-olto" ||
      absl::StartsWith(argument, "--emit-"))
    return Records::kDevicePaths;
  if (absl::StartsWith(argument, "-flto")) return Records::kHostPaths;
  if (absl::StartsWith(argument, "-g") && argument != "-g0") return Records::kDebugInfo;
  const bool has_lines = absl::StartsWith(argument, "-fsanitize") || argument == "-show-src";
  return has_lines ? Records::kLines : Records::kNothing;
}

}  // namespace cubinet
