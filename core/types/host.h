#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

inline constexpr const char* kX86Host = "x86_64-linux-gnu";
inline constexpr const char* kArmHost = "aarch64-linux-gnu";
#ifdef __aarch64__
inline constexpr bool kRunsOnArm = true;
#else
inline constexpr bool kRunsOnArm = false;
#endif
inline constexpr const char* kThisHost = kRunsOnArm ? kArmHost : kX86Host;
inline constexpr const char* kOtherHost = kRunsOnArm ? kX86Host : kArmHost;
inline constexpr const char* kThisProcessor = kRunsOnArm ? "aarch64" : "x86_64";

// One of the two, from the usual spellings: "arm64", "aarch64-unknown-linux-gnu", "amd64".
absl::StatusOr<std::string> ParseHost(absl::string_view triple);

}  // namespace cubinet
