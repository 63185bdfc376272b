#pragma once

// PTX has no directive for how much dynamic shared memory a kernel needs. The name of an unused
// constant says so, and survives into the cubin: __cubinet_dynamic_shared_BYTES_KERNEL.

#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <cstdint>
#include <map>
#include <string>

namespace cubinet {

inline constexpr absl::string_view kDynamicSharedPrefix = "__cubinet_dynamic_shared_";

inline std::string DeclareDynamicShared(absl::string_view kernel, uint64_t bytes) {
  return absl::StrCat(".weak .const .b8 ", kDynamicSharedPrefix, bytes, "_", kernel, ";");
}

// Bytes by a kernel's symbol.
using DynamicSharedSizes = std::map<absl::string_view, uint32_t>;

// Adds the size that a variable's name states, and ignores any other variable. `sizes` then points
// into that name.
inline void NoteDynamicShared(absl::string_view variable, DynamicSharedSizes& sizes) {
  if (!absl::ConsumePrefix(&variable, kDynamicSharedPrefix)) return;
  const size_t end = variable.find('_');
  if (end == absl::string_view::npos) return;
  uint32_t bytes = 0;
  if (absl::SimpleAtoi(variable.substr(0, end), &bytes)) sizes[variable.substr(end + 1)] = bytes;
}

}  // namespace cubinet
