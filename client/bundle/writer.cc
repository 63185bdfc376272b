#include "client/bundle/writer.h"

#include <algorithm>

#include "core/base/status.h"

namespace cubinet {
namespace {

// Finding a kernel decompresses one page.
constexpr size_t kEntriesPerPage = 64;

}  // namespace

absl::Status BundleWriter::Store(Variant& variant) {
  const std::shared_ptr<const std::string> code = std::move(variant.code);
  variant.frame = {};
  variant.base = {};
  if (code == nullptr) return absl::OkStatus();
  if (code->size() > kMaxCodeBytes) {
    return Rejected("the code of ", variant.kernel.name, " is larger than ", kMaxCodeBytes >> 20,
                    " MiB");
  }
  if (!stored_.contains(variant.digest)) {
    Base& base = bases_[variant.TargetName()];
    CUBINET_ASSIGN_OR_RETURN(const std::string frame, base.compressor.Compress(*code));
    const Extent extent{code_size_, frame.size()};
    code_ += frame;
    code_size_ += frame.size();
    stored_[variant.digest] = {extent, base.frame};
    if (base.frame.size == 0) base = {Compressor(kLevel, *code), extent};
  }
  std::tie(variant.frame, variant.base) = stored_[variant.digest];
  return absl::OkStatus();
}

absl::Status BundleWriter::Add(Entry entry) {
  if (!entries_.empty() && entries_.back().source != entry.source) bases_.clear();
  for (Variant& variant : entry.variants) CUBINET_RETURN_IF_ERROR(Store(variant));
  entries_.push_back(std::move(entry));
  return absl::OkStatus();
}

absl::StatusOr<std::string> BundleWriter::Finish() && {
  CUBINET_ASSIGN_OR_RETURN(const Ends ends, FinishEnds());
  return absl::StrCat(ends.HeaderBytes(), code_, ends.index);
}

absl::StatusOr<BundleWriter::Ends> BundleWriter::FinishEnds() {
  std::ranges::sort(entries_, {}, &Entry::id);
  const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::id);
  if (twice != entries_.end()) return Rejected("two kernels have the id '", twice->id, "'");

  Compressor compressor(kLevel);
  std::string pages;
  BundleRoot root{.entry_count = entries_.size(), .incomplete = incomplete_};
  for (std::span<const Entry> rest = entries_; !rest.empty();) {
    const auto entries = rest.first(std::min(kEntriesPerPage, rest.size()));
    rest = rest.subspan(entries.size());
    const std::string page = EncodePage(entries);
    if (page.size() > kMaxIndexPartBytes) {
      return Rejected("the metadata around '", entries[0].id, "' is larger than ",
                      kMaxIndexPartBytes >> 20, " MiB");
    }
    CUBINET_ASSIGN_OR_RETURN(const std::string frame, compressor.Compress(page));
    root.pages.push_back({entries[0].id, {pages.size(), frame.size()}, Digest::Of(frame)});
    pages += frame;
  }
  const std::string encoded = EncodeRoot(root);
  BundleHeader header{{},         kBundleFormat, static_cast<uint32_t>(encoded.size()),
                      code_size_, pages.size(),  Digest::Of(encoded)};
  kBundleMagic.copy(header.magic.data(), header.magic.size());
  return Ends{header, pages + encoded};
}

}  // namespace cubinet
