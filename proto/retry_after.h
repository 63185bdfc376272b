#pragma once

#include <chrono>
#include <optional>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace cubinet {

inline constexpr absl::string_view kRetryAfter = "; retry after ";

// A refusal that will pass. The time is in its text, which every proxy and client keeps.
inline absl::Status Busy(absl::string_view why, std::chrono::milliseconds delay) {
  return absl::ResourceExhaustedError(absl::StrCat(why, kRetryAfter, delay.count(), " ms"));
}

inline std::optional<std::chrono::milliseconds> RetryAfter(const absl::Status& status) {
  absl::string_view text = status.message();
  const size_t at = text.rfind(kRetryAfter);
  uint32_t delay = 0;
  if (!absl::IsResourceExhausted(status) || at == absl::string_view::npos ||
      !absl::ConsumeSuffix(&text, " ms") ||
      !absl::SimpleAtoi(text.substr(at + kRetryAfter.size()), &delay)) {
    return std::nullopt;
  }
  return std::chrono::milliseconds(delay);
}

}  // namespace cubinet
