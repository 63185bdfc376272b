#include "client/bundle/entry.h"

#include <algorithm>

#include "core/base/status.h"
#include "core/formats/describe.h"
#include "core/formats/fatbin.h"

namespace cubinet {
namespace {

// `read` is from a fatbin's entry, and `known` from the compile that made the fatbin.
KernelInfo WithWhatIsKnown(KernelInfo read, const KernelInfo& known) {
  if (known.assembled == read.assembled) return known;
  read.name = known.name;
  read.params = known.params;
  read.dynamic_shared_bytes = known.dynamic_shared_bytes;
  return read;
}

// A fatbin's cubins and PTX as artifacts of their own, so that we choose among them, not the
// driver.
absl::StatusOr<std::vector<Artifact>> PiecesOf(const Artifact& whole) {
  if (whole.format == Format::kCubin || whole.format == Format::kPtx) return std::vector{whole};
  if (whole.format != Format::kFatbin) {
    return Rejected("a GPU loads a cubin, a fatbin or PTX, not ", FormatName(whole.format));
  }
  // A kernel is listed once for each of the request's names for it.
  std::multimap<std::pair<Target, std::string>, const KernelInfo*> known;
  for (const KernelInfo& kernel : whole.kernels)
    known.insert({{kernel.target, kernel.symbol}, &kernel});

  CUBINET_ASSIGN_OR_RETURN(std::vector<FatbinEntry> entries, ReadFatbin(whole.content));
  std::vector<Artifact> pieces;
  for (FatbinEntry& entry : entries) {
    // KernelFile tells of the others. No compile of ours makes any.
    if (entry.format != Format::kCubin && entry.format != Format::kPtx) continue;
    CUBINET_ASSIGN_OR_RETURN(Artifact piece, DescribeCode(std::move(entry.content)));
    for (KernelInfo& kernel : std::exchange(piece.kernels, {})) {
      kernel.target = *entry.target;
      const auto [first, last] = known.equal_range({kernel.target, kernel.symbol});
      if (first == last) piece.kernels.push_back(kernel);
      for (auto found = first; found != last; ++found)
        piece.kernels.push_back(WithWhatIsKnown(kernel, *found->second));
    }
    pieces.push_back(std::move(piece));
  }
  return pieces;
}

}  // namespace

std::string Variant::TargetName() const {
  return kernel.assembled ? kernel.target.Name() : kernel.target.PtxName();
}

TargetList Entry::Targets() const {
  TargetList targets;
  for (const Variant& variant : variants) {
    (variant.kernel.assembled ? targets.cubins : targets.ptx).insert(variant.kernel.target);
  }
  return targets;
}

absl::StatusOr<std::vector<Entry>> EntriesOf(const std::vector<Result>& results) {
  std::map<std::pair<std::string, std::string>, Entry> by_symbol_and_name;
  for (const Result& result : results) {
    CUBINET_ASSIGN_OR_RETURN(const Artifact& artifact, result.artifact);
    // The driver takes no length, and would read past the end of damaged code.
    if (Digest::Of(artifact.content) != artifact.digest) {
      return absl::DataLossError("the artifact's content does not match its digest");
    }
    CUBINET_ASSIGN_OR_RETURN(std::vector<Artifact> pieces, PiecesOf(artifact));
    for (Artifact& piece : pieces) {
      const auto code = std::make_shared<const std::string>(std::move(piece.content));
      for (const KernelInfo& kernel : piece.kernels) {
        Entry& entry = by_symbol_and_name[{kernel.symbol, kernel.name}];
        entry.id = kernel.name;
        entry.toolchain = artifact.toolchain;
        entry.variants.push_back({kernel, result.key, piece.digest, code->size(), code});
      }
    }
  }
  std::map<std::string, size_t> uses;
  for (const auto& [key, entry] : by_symbol_and_name) ++uses[entry.id];
  std::vector<Entry> entries;
  for (auto& [key, entry] : by_symbol_and_name) {
    if (uses[entry.id] > 1) entry.id = key.first;
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace cubinet
