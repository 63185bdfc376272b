#pragma once

#include <optional>
#include <string>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/paths.h"

namespace cubinet {

// The only file system that compilers see, the same on every machine and in every sandbox.
// The request's files lie below the working directory.
inline constexpr const char* kWorkingDirectory = "/cubinet/src";
inline constexpr const char* kToolchainDirectory = "/cubinet/cuda";
// own_headers/, for both front ends, and nvrtc_headers/, for NVRTC where a job asks for them.
inline constexpr const char* kOwnDirectory = "/cubinet/cuda/own";
inline constexpr const char* kSubstituteDirectory = "/cubinet/host";
// Where cicc writes.
inline constexpr const char* kOutputDirectory = "/cubinet/out";
inline constexpr const char* kPrecompiledPath = "/cubinet/headers.pch";

// The name of the one file that a preprocessor asks the server for. See split_source.h.
inline constexpr const char* kRestFileName = "cubinet-rest-of-source";

inline std::string Resolve(absl::string_view path) {
  return NormalizePath(JoinPath(kWorkingDirectory, path));
}

// Where a request's path climbs out of its top folder, as "../x.h" and "@1/../x.h" do, there is
// nothing of the request: folding it would reach some other file. Gives such a path in that form.
inline std::optional<std::string> Escape(absl::string_view path) {
  absl::ConsumePrefix(&path, absl::StrCat(kWorkingDirectory, "/"));
  while (absl::ConsumePrefix(&path, "./")) {
  }
  const size_t top_size = absl::StartsWith(path, "@") ? path.find('/') + 1 : 0;
  const std::string below = NormalizePath(path.substr(top_size));
  if (!absl::StartsWith(below, "../")) return std::nullopt;
  return absl::StrCat(path.substr(0, top_size), below);
}

}  // namespace cubinet
