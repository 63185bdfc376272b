#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cubinet/digest.h"

namespace cubinet {

// Hashes tagged, length-prefixed fields, so that no two different lists of fields give one key.
class KeyBuilder {
 public:
  // `kind` names what the key is for and carries its version, e.g. "request/1".
  explicit KeyBuilder(absl::string_view kind) { Add("kind", kind); }

  KeyBuilder& Add(absl::string_view tag, absl::string_view value) {
    absl::StrAppend(&fields_, tag, " ", value.size(), ":", value, "\n");
    return *this;
  }
  KeyBuilder& Add(absl::string_view tag, uint64_t value) { return Add(tag, absl::StrCat(value)); }
  KeyBuilder& Add(absl::string_view tag, const Digest& value) { return Add(tag, value.bytes()); }

  template <typename T>
  KeyBuilder& Add(absl::string_view tag, const std::vector<T>& values) {
    for (const T& value : values) Add(tag, value);
    return *this;
  }

  Digest Finish() const { return Digest::Of(fields_); }

 private:
  std::string fields_;
};

}  // namespace cubinet
