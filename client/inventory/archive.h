#pragma once

// Zip files, such as wheels, and static libraries.

#include <cstdint>
#include <functional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace cubinet {

inline constexpr uint64_t kMaxMemberBytes = uint64_t{8} << 30;

bool LooksLikeArchive(absl::string_view bytes);

// Decides by a member's path and first few bytes whether the rest is worth unpacking.
using MemberFilter = std::function<bool(const std::string& path, absl::string_view start)>;
using MemberVisitor =
    std::function<absl::Status(const std::string& path, absl::string_view content)>;

// Unpacks one member at a time, in memory. Takes any bytes. Stops at an error of `visit`, and with
// InvalidArgument at damage.
absl::Status ForEachMember(absl::string_view bytes, const MemberFilter& wanted,
                           const MemberVisitor& visit);

}  // namespace cubinet
