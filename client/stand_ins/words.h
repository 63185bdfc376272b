#pragma once

#include <initializer_list>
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
  const std::string& Take() { return words_[next_++]; }

  bool TakeFlag(Names names) {
    for (const absl::string_view name : names) {
      if (Peek() == name) return Take(), true;
    }
    return false;
  }

  // Takes nothing if the value is missing.
  bool TakeValue(Names names, std::string& value) {
    for (const absl::string_view name : names) {
      absl::string_view rest = Peek();
      if (!absl::ConsumePrefix(&rest, name)) continue;
      if (rest.empty() && next_ + 1 < words_.size()) return Take(), value = Take(), true;
      const bool attached =
          name.size() == 2 && name != "-o" && name != "-x" && name != "-t" && !rest.empty();
      if (absl::ConsumePrefix(&rest, "=") || attached)
        return value = std::string(rest), Take(), true;
    }
    return false;
  }

 private:
  const std::vector<std::string>& words_;
  size_t next_ = 0;
};

}  // namespace cubinet
