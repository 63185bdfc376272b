#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define CUBINET_RETURN_IF_ERROR(expression)                                 \
  do {                                                                      \
    if (absl::Status cubinet_status = (expression); !cubinet_status.ok()) { \
      return cubinet_status;                                                \
    }                                                                       \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define CUBINET_JOIN_EXPANDED(a, b) a##b
#define CUBINET_JOIN(a, b) CUBINET_JOIN_EXPANDED(a, b)
#define CUBINET_ASSIGN_OR_RETURN_VIA(holder, target, ...) \
  auto holder = (__VA_ARGS__);                            \
  if (!holder.ok()) return std::move(holder).status();    \
  target = *std::move(holder)
#define CUBINET_ASSIGN_OR_RETURN(target, ...) \
  CUBINET_ASSIGN_OR_RETURN_VIA(CUBINET_JOIN(cubinet_value_, __LINE__), target, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

namespace cubinet {

// The input is at fault. No other status code is ever blamed on the input.
template <typename... Pieces>
absl::Status Rejected(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The same status, with `context` in front of its message.
inline absl::Status WithContext(const absl::Status& status, absl::string_view context) {
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

}  // namespace cubinet
