#pragma once

// The lines by which a preprocessor says where its output came from: # 12 "a.h" 1 3

#include <optional>
#include <vector>

#include "absl/strings/string_view.h"
#include "cubinet/v1/plan.pb.h"

namespace cubinet {

struct LineMarker {
  // Nothing if the line is no marker.
  static std::optional<LineMarker> Parse(absl::string_view line);

  // As it is written, with its escapes.
  absl::string_view file;
  bool enters = false;
  bool returns = false;
  // The other flags, which say that it is a system header.
  absl::string_view system_flags;
};

// The files that the text enters, in order, each once.
std::vector<v1::IncludedFile> IncludedFiles(absl::string_view preprocessed);

}  // namespace cubinet
