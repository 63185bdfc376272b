#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "cubinet/digest.h"

namespace cubinet {

// What the server needs to know of a preprocessor's output.
struct PreprocessedText {
  // Takes any bytes.
  static PreprocessedText Read(absl::string_view text);

  // Of the text without its empty lines and its line numbers. Nothing if the code can ask which
  // line it is on.
  std::optional<Digest> code_digest;
  // A bit for each placeholder that the code, not just a line marker, can see.
  uint32_t reached_placeholders = 0;
};

}  // namespace cubinet
