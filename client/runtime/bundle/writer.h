#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/runtime/bundle/index.h"

namespace cubinet {

// Makes a bundle. The same entries in the same order give the same bytes.
class BundleWriter {
 public:
  // Stores the code of each variant that has it in memory; the others are only listed. Entries of
  // one source should follow each other, since they are compressed against each other.
  absl::Status Add(Entry entry);

  // InvalidArgument if two entries have one id.
  absl::StatusOr<std::string> Finish() &&;

  size_t entry_count() const { return entries_.size(); }

 private:
  struct Base {
    std::shared_ptr<const std::string> code;
    Extent frame;
  };

  absl::Status Store(Variant& variant);
  Extent Append(absl::string_view bytes);

  std::string bytes_ = std::string(sizeof(BundleHeader), '\0');
  std::vector<Entry> entries_;
  // The frame and base of each content.
  std::map<Digest, std::pair<Extent, Extent>> stored_;
  // By target, for the source of the last entry.
  std::map<std::string, Base> bases_;
};

}  // namespace cubinet
