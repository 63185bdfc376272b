#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

#pragma GCC visibility push(default)
namespace cubinet {

// What a file holds. The values are those of the protocol.
enum class Format : uint8_t {
  kUnspecified,
  kCuda,
  kMlir,
  kLlvm,
  kPtx,
  kLtoIr,
  kCubin,
  kFatbin,
  kSass,
  kTileIr,
  // These two are between Cubinet's libnvrtc and its server.
  kNvrtcCall,
  kNvrtcResult,
};

// "cuda", "ptx", ...; and back, in any letter case.
absl::string_view FormatName(Format format);
absl::StatusOr<Format> ParseFormat(absl::string_view name);

// ".cu", ".ptx", ...
absl::string_view FormatExtension(Format format);

// By the extension, in any letter case; kUnspecified if it is not one of ours.
Format FormatOfPath(absl::string_view path);

}  // namespace cubinet
#pragma GCC visibility pop
