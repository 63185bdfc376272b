#pragma once

#include <string>

#include "absl/strings/str_cat.h"

namespace cubinet {

// "1 kernel", "2 kernels".
inline std::string Count(size_t count, absl::string_view noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace cubinet
