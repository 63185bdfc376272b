#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/bundle/index.h"
#include "core/base/compression.h"

namespace cubinet {

// Makes a bundle. The same entries in the same order give the same bytes.
class BundleWriter {
 public:
  // Stores the code of each variant that has it in memory; the others are only listed. Entries of
  // one source should follow each other, since they are compressed against each other.
  absl::Status Add(Entry entry);

  // InvalidArgument if two entries have one id.
  absl::StatusOr<std::string> Finish() &&;

  // In place of Finish, for a bundle too large for memory: it is the header, all the code that was
  // taken after the last Add or before, and the index.
  struct Ends {
    absl::string_view HeaderBytes() const {
      return {reinterpret_cast<const char*>(&header), sizeof header};
    }

    BundleHeader header;
    std::string index;
  };
  std::string TakeCode() { return std::exchange(code_, {}); }
  absl::StatusOr<Ends> FinishEnds();

  // Some kernels of its build failed.
  void MarkIncomplete() { incomplete_ = true; }

  size_t entry_count() const { return entries_.size(); }

 private:
  static constexpr int kLevel = 5;

  struct Base {
    Compressor compressor{kLevel};
    Extent frame;
  };

  absl::Status Store(Variant& variant);

  bool incomplete_ = false;
  std::string code_;
  uint64_t code_size_ = 0;
  std::vector<Entry> entries_;
  // The frame and base of each content.
  std::map<Digest, std::pair<Extent, Extent>> stored_;
  // By target, for the source of the last entry.
  std::map<std::string, Base> bases_;
};

}  // namespace cubinet
