#include "compiler/llvm_ir/packed_adds.h"

#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/substitute.h"

namespace cubinet {

std::string SplitPackedAdds(absl::string_view ptx) {
  std::vector<std::string> lines = absl::StrSplit(ptx, '\n');
  for (std::string& line : lines) {
    if (!line.starts_with("\tadd.s16x2 ")) continue;
    const std::vector<std::string> words =
        absl::StrSplit(line, absl::ByAnyChar("\t ,;"), absl::SkipEmpty());
    // Inline PTX may be written in any way, and is its author's.
    if (words.size() != 4 || !line.ends_with(';') || !words[2].starts_with('%') ||
        !words[3].starts_with('%'))
      continue;
    line = absl::Substitute(
        "\t{ .reg .b16 a0, a1, b0, b1; mov.b32 {a0, a1}, $1; mov.b32 {b0, b1}, $2;"
        " add.s16 a0, a0, b0; add.s16 a1, a1, b1; mov.b32 $0, {a0, a1}; }",
        words[1], words[2], words[3]);
  }
  return absl::StrJoin(lines, "\n");
}

}  // namespace cubinet
