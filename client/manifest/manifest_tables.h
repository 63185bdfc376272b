#pragma once

// The kernels in a manifest's text. Errors start with the file and line.

#include "client/manifest/manifest.h"

namespace cubinet {

struct ManifestText {
  std::string text;
  // To which its paths are relative.
  std::string folder;
  ManifestOverrides overrides;
};

absl::Status ReadToml(const ManifestText& text, Manifest& manifest);
absl::Status ReadJsonLines(const ManifestText& text, Manifest& manifest);

}  // namespace cubinet
