#pragma once

// The lines by which a preprocessor says where its output came from: # 12 "a.h" 1 3

#include <optional>
#include <set>
#include <string>

#include "absl/strings/string_view.h"

namespace cubinet {

struct LineMarker {
  // Nothing if the line is no marker.
  static std::optional<LineMarker> Parse(absl::string_view line);

  // These two are as they are written, with the file's escapes.
  absl::string_view line_number;
  absl::string_view file;
  bool enters = false;
  bool returns = false;
  // The other flags, which say that it is a system header.
  absl::string_view system_flags;
};

// Tells the lines of preprocessed text that must stay as they are, even if they are empty or look
// like markers: those that may lie in a raw string literal, and those after a backslash. It reads
// no tokens, so it takes all that looks like the start of such a literal for a start.
class LiteralLines {
 public:
  bool NextIsLiteral() const { return is_continued_ || !ends_.empty(); }
  // Takes each line of code in turn.
  void Pass(absl::string_view line);

 private:
  bool is_continued_ = false;
  // What comes before the closing quote of each literal that may be open.
  std::set<std::string> ends_;
};

}  // namespace cubinet
