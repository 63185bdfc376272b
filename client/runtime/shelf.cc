#include "client/runtime/shelf.h"

#include "base/files.h"
#include "base/status.h"
#include "base/text.h"
#include "formats/cubin.h"
#include "formats/describe.h"
#include "formats/fatbin.h"
#include "formats/ptx.h"

namespace cubinet {
namespace {

absl::StatusOr<std::vector<Entry>> EntriesOfCode(std::string bytes) {
  std::string ptx_release;
  if (!LooksLikeCubin(bytes) && !LooksLikeFatbin(bytes)) {
    bytes = WithAsciiComments(CleanText("", bytes).value_or(""));
    const absl::StatusOr<PtxInfo> ptx = ReadPtx(bytes);
    if (!ptx.ok()) return Rejected("not a bundle, a cubin, a fatbin or PTX");
    ptx_release = CudaReleaseOfPtx(ptx->version);
  }
  absl::StatusOr<Artifact> artifact = DescribeCode(std::move(bytes));
  if (!artifact.ok()) return absl::DataLossError(artifact.status().message());
  if (artifact->format == Format::kPtx) artifact->toolchain.version = ptx_release;
  return EntriesOf({{.artifact = std::move(artifact)}});
}

}  // namespace

absl::StatusOr<Shelf> Shelf::Open(const std::string& path) {
  if (Bundle::IsAt(path)) {
    CUBINET_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(path));
    return Shelf(std::move(bundle));
  }
  CUBINET_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return Own(std::move(bytes), path);
}

absl::StatusOr<Shelf> Shelf::Own(std::string bytes, std::string name) {
  if (Bundle::LooksLikeOne(bytes)) {
    CUBINET_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Own(std::move(bytes), std::move(name)));
    return Shelf(std::move(bundle));
  }
  absl::StatusOr<std::vector<Entry>> entries = EntriesOfCode(std::move(bytes));
  if (!entries.ok()) return WithContext(entries.status(), name);
  return Shelf(std::move(name), *std::move(entries));
}

absl::StatusOr<std::optional<Entry>> Shelf::Find(absl::string_view id) const {
  if (bundle_) return bundle_->Find(id);
  for (const Entry& entry : entries_) {
    if (entry.id == id || entry.variants[0].kernel.symbol == id) return entry;
  }
  return std::nullopt;
}

std::string Shelf::NearestId(absl::string_view id) const {
  if (bundle_) return bundle_->NearestId(id);
  std::vector<std::string> ids;
  ids.reserve(entries_.size());
  for (const Entry& entry : entries_) ids.push_back(entry.id);
  return NearestWord(id, ids);
}

absl::Status Shelf::ForEach(const std::function<absl::Status(Entry)>& visit) const {
  if (bundle_) return bundle_->ForEach(visit);
  for (const Entry& entry : entries_) CUBINET_RETURN_IF_ERROR(visit(entry));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Shelf::ReadCode(const Variant& variant) const {
  return bundle_ ? bundle_->ReadCode(variant) : *variant.code;
}

}  // namespace cubinet
