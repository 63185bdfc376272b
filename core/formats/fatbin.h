#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/format.h"
#include "cubinet/target.h"

namespace cubinet {

struct FatbinEntry {
  // "LTO-IR for sm_90", "an entry of kind 128 for sm_100".
  std::string Description() const;

  // kCubin, kPtx or kLtoIr. kUnspecified for another kind, and for code that is scrambled.
  Format format = Format::kUnspecified;
  // Set for the three formats.
  std::optional<Target> target;
  // A cubin or PTX, decompressed. All else is left as it is stored.
  std::string content;
  // Of LTO-IR, the options that its compiler was given: "-ftz=1 -fmad=0".
  std::string options;
  // NVIDIA's number for what it holds.
  uint16_t kind = 0;
  // Why it could not be unpacked. `content` then has the stored bytes.
  absl::Status damage;
};

bool LooksLikeFatbin(absl::string_view bytes);

// The size of the fatbin at the start of `bytes`, if they start with a header that says one, and
// then that of a first entry. Takes constant time.
std::optional<uint64_t> SizeOfFatbinAt(absl::string_view bytes);

// The fatbins that follow each other in `bytes`, as in a linked program or after `cat`, with
// nothing but zeros between them. InvalidArgument if one is cut short, or other bytes are left
// over.
absl::StatusOr<std::vector<absl::string_view>> SplitFatbins(absl::string_view bytes);

// Unpacks the entries of one fatbin, one at a time. Stops at an error of `visit`, and with
// InvalidArgument where the next entry cannot be found.
using FatbinVisitor = std::function<absl::Status(FatbinEntry)>;
absl::Status ForEachFatbinEntry(absl::string_view fatbin, const FatbinVisitor& visit);

// Every entry of every fatbin in `bytes`, which may be any. InvalidArgument if anything is damaged,
// or if they unpack to more than 2 GiB.
absl::StatusOr<std::vector<FatbinEntry>> ReadFatbin(absl::string_view bytes);

}  // namespace cubinet
