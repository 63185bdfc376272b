#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace cubinet {

// Reads a command line by the rules that NVIDIA's tools share: a value follows an '=' or is the
// next word, and may also be attached to a name of one letter.
class Words {
 public:
  using Names = std::initializer_list<absl::string_view>;

  // `words` must outlive this.
  explicit Words(const std::vector<std::string>& words) : words_(words) {}

  bool done() const { return next_ == words_.size(); }
  const std::string& Peek() const { return words_[next_]; }
  const std::string& Take() {
    ++next_;
    return words_[next_ - 1];
  }

  // Takes the next word if it is one of these.
  bool TakeFlag(Names names) {
    if (std::ranges::count(names, Peek()) == 0) return false;
    Take();
    return true;
  }

  // Takes the next option if it is one of these, and gives its value. Takes nothing if the value is
  // missing.
  std::optional<std::string> TakeValue(Names names) {
    for (const absl::string_view name : names) {
      absl::string_view rest = Peek();
      if (!absl::ConsumePrefix(&rest, name)) continue;
      if (rest.empty() && next_ + 1 < words_.size()) {
        Take();
        return Take();
      }
      // Other options start as these three do, so what follows them may be no value.
      const bool may_be_attached = name.size() == 2 && name != "-o" && name != "-x" && name != "-t";
      if (absl::ConsumePrefix(&rest, "=") || (may_be_attached && !rest.empty())) {
        Take();
        return std::string(rest);
      }
    }
    return std::nullopt;
  }

 private:
  const std::vector<std::string>& words_;
  size_t next_ = 0;
};

}  // namespace cubinet
