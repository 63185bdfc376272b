#pragma once

// The files of a mirror. Format 1 is:
//   v1/code/XX/DIGEST            a zstd frame of the code with that digest, which XX starts
//   v1/releases/NAMESPACE/NAME   Seal(SHA-256 of ReleaseName::Text(), the release's index)
// They have no extension, so that no web server takes them for text to convert or unpack.

#include <string>

#include "absl/status/statusor.h"
#include "core/types/release.h"

namespace cubinet {

// Of a file, and of the code in it.
inline constexpr uint64_t kMaxMirrorFileBytes = uint64_t{512} << 20;

std::string MirrorPathOf(const Digest& code);
std::string MirrorPathOf(const ReleaseName& release);

absl::StatusOr<std::string> CodeToMirrorFile(absl::string_view code);
std::string IndexToMirrorFile(const ReleaseName& release, absl::string_view index);

// DataLoss if the file is damaged, or is another's.
absl::StatusOr<std::string> CodeFromMirrorFile(const Digest& code, absl::string_view file);
absl::StatusOr<std::string> IndexFromMirrorFile(const ReleaseName& release, absl::string_view file);

}  // namespace cubinet
