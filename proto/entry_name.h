#pragma once

#include <string>

#include "base/status.h"
#include "proto/key_builder.h"
#include "proto/release.h"

namespace cubinet {

// Of an opaque entry: bytes that a framework keeps on a server.
class EntryName {
 public:
  // An empty namespace is "default".
  static absl::StatusOr<EntryName> Of(absl::string_view space, std::string key) {
    constexpr size_t kMaxKeyBytes = 4096;
    if (key.empty() || key.size() > kMaxKeyBytes)
      return Rejected("an entry's key has 1 to ", kMaxKeyBytes, " bytes, not ", key.size());
    const absl::StatusOr<ReleaseName> checked = ReleaseName::Of(space, "entry");
    if (checked.ok()) return EntryName(checked->space(), std::move(key));
    return Rejected("'", space, "' is no namespace: write letters, digits and . _ + -");
  }

  const std::string& space() const { return space_; }
  const std::string& key() const { return key_; }
  // Also its route. No compile has such a key.
  Digest RecordKey() const {
    return KeyBuilder("entry/1").Add("space", space_).Add("key", key_).Finish();
  }

 private:
  EntryName(std::string space, std::string key) : space_(std::move(space)), key_(std::move(key)) {}

  std::string space_;
  std::string key_;
};

}  // namespace cubinet
