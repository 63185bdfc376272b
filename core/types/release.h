#pragma once

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "cubinet/digest.h"

namespace cubinet {

// Both parts are safe as names of files.
class ReleaseName {
 public:
  // "NAME" or "NAMESPACE/NAME".
  static absl::StatusOr<ReleaseName> Parse(absl::string_view text);
  // An empty namespace is "default".
  static absl::StatusOr<ReleaseName> Of(absl::string_view space, absl::string_view name);

  const std::string& space() const { return space_; }
  const std::string& name() const { return name_; }
  // As short as Parse takes it.
  std::string Text() const;
  // Changes to one name go to one node of a fleet, which makes them one at a time.
  Digest Route() const { return Digest::Of(Text()); }

 private:
  ReleaseName(absl::string_view space, absl::string_view name) : space_(space), name_(name) {}

  std::string space_;
  std::string name_;
};

struct Release {
  ReleaseName name;
  // Of a bundle without its code.
  Digest index;
  // Seconds since 1970.
  int64_t pinned_at = 0;
};

}  // namespace cubinet
