#pragma once

#include <string>

#include "core/base/status.h"
#include "core/types/key_builder.h"
#include "core/types/release.h"

namespace cubinet {

// Of an opaque entry: bytes that a framework keeps on a server.
class OpaqueName {
 public:
  // An empty namespace is "default".
  static absl::StatusOr<OpaqueName> Of(absl::string_view space, std::string key) {
    constexpr size_t kMaxKeyBytes = 4096;
    if (key.empty() || key.size() > kMaxKeyBytes)
      return Rejected("an entry's key has 1 to ", kMaxKeyBytes, " bytes, not ", key.size());
    const absl::StatusOr<ReleaseName> checked = ReleaseName::Of(space, "entry");
    if (checked.ok()) return OpaqueName(checked->space(), std::move(key));
    return Rejected("'", space, "' is no namespace: write letters, digits and . _ + -");
  }

  const std::string& space() const { return space_; }
  const std::string& key() const { return key_; }
  // Of its record, and also its route. No compile has such a key.
  Digest RecordKey() const {
    const std::string hash = FirstFormatKey().Hex();
    return Digest::FromHex(absl::StrCat(kRecordKeyStart, hash.substr(kRecordKeyStart.size())))
        .value_or(Digest());
  }
  Digest FirstFormatKey() const {
    return KeyBuilder("entry/1").Add("space", space_).Add("key", key_).Finish();
  }

  // In hexadecimal. It lets a server list entries without reading all its records.
  static constexpr absl::string_view kRecordKeyStart = "e2e2e2e2e2e2";

 private:
  OpaqueName(std::string space, std::string key) : space_(std::move(space)), key_(std::move(key)) {}

  std::string space_;
  std::string key_;
};

struct EntryInfo {
  OpaqueName name;
  Digest content;
  // The name of the caller's grant.
  std::string writer;
  // Seconds since 1970.
  int64_t written_at = 0;
};

// What is empty matches all.
struct EntryFilter {
  bool Matches(const EntryInfo& entry) const {
    return (space.empty() || space == entry.name.space()) &&
           (writer.empty() || writer == entry.writer);
  }

  std::string space;
  std::string writer;
};

}  // namespace cubinet
