#pragma once

#include <cstdint>
#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

// A text file as an editor may have saved it, as UTF-8 with LF line ends: drops a byte order mark
// and trailing NUL bytes, and converts CRLF, CR and marked UTF-16. Line numbers stay as they are.
// Rejects a NUL byte inside the text, at which a compiler would silently stop reading.
absl::StatusOr<std::string> CleanText(absl::string_view name, absl::string_view bytes);

// Replaces each byte that is not part of valid UTF-8 with '?'. Protobuf and JSON accept no other.
std::string ToValidUtf8(absl::string_view bytes);

// As absl::StrContains, but several times as fast on a long text.
inline bool LongTextContains(absl::string_view text, absl::string_view word) {
  return memmem(text.data(), text.size(), word.data(), word.size()) != nullptr;
}

// For the text or an attribute of HTML or XML. Characters that XML forbids become '?'.
std::string EscapeMarkup(absl::string_view text);

// "512MiB", "1.5 GB", "20G" or a number of bytes. Units with an i count in 1024s.
std::optional<uint64_t> ParseSize(absl::string_view text);

// The candidate that takes the fewest edits to reach; empty if there is none.
std::string NearestWord(absl::string_view word, const std::vector<std::string>& candidates);

// `text` with each run of other characters than ASCII letters and digits turned into one '_', and
// none at either end: "scale<float, 8>" gives "scale_float_8".
std::string ToPlainName(absl::string_view text);

// Hands out names for files and C functions: plain, of bounded length, and different from each
// other in any letter case.
class PlainNames {
 public:
  std::string For(absl::string_view text);

 private:
  std::set<std::string> taken_;
  // The highest suffix that each stem has had, by the stem in lower case.
  std::map<std::string, int> last_number_;
};

}  // namespace cubinet
