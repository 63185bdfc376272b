#include "client/bundle/kernel_file.h"

#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/cubin.h"
#include "core/formats/describe.h"
#include "core/formats/fatbin.h"
#include "core/formats/ptx.h"

namespace cubinet {
namespace {

absl::StatusOr<Artifact> DescribeOrLoss(std::string code) {
  absl::StatusOr<Artifact> artifact = DescribeCode(std::move(code));
  return artifact.ok() ? std::move(artifact) : absl::DataLossError(artifact.status().message());
}

absl::StatusOr<std::vector<Entry>> EntriesOfModule(std::string bytes) {
  std::string ptx_release;
  if (!LooksLikeCubin(bytes)) {
    bytes = WithAsciiComments(CleanText("", bytes).value_or(""));
    const absl::StatusOr<PtxInfo> ptx = ReadPtx(bytes);
    if (!ptx.ok()) return Rejected("not a bundle, a cubin, a fatbin or PTX");
    ptx_release = CudaReleaseOfPtx(ptx->version);
  }
  CUBINET_ASSIGN_OR_RETURN(Artifact artifact, DescribeOrLoss(std::move(bytes)));
  if (artifact.format == Format::kPtx) artifact.toolchain.version = ptx_release;
  return EntriesOf({{.artifact = std::move(artifact)}});
}

// Joined fatbins can hold different kernels of one name, each private to its source. An entry that
// has other code twice for a target becomes "name#1" and "name#2", so that neither is run for the
// other.
void SeparateNamesakes(std::vector<Entry>& entries) {
  std::vector<Entry> separate;
  for (Entry& entry : entries) {
    std::vector<std::vector<Variant>> copies;
    std::map<std::string, std::set<Digest>> code_by_target;
    for (Variant& variant : std::exchange(entry.variants, {})) {
      std::set<Digest>& code = code_by_target[variant.TargetName()];
      if (!code.insert(variant.digest).second) continue;
      copies.resize(std::max(copies.size(), code.size()));
      copies[code.size() - 1].push_back(std::move(variant));
    }
    for (size_t i = 0; i < copies.size(); ++i) {
      Entry& copy = separate.emplace_back(entry);
      copy.variants = std::move(copies[i]);
      if (copies.size() > 1) absl::StrAppend(&copy.id, "#", i + 1);
    }
  }
  entries = std::move(separate);
}

// `left_out` gets a description of each entry that is neither a cubin nor PTX.
absl::StatusOr<std::vector<Entry>> EntriesOfFatbins(absl::string_view bytes,
                                                    std::set<std::string>& left_out) {
  absl::StatusOr<std::vector<FatbinEntry>> stored = ReadFatbin(bytes);
  if (!stored.ok()) return absl::DataLossError(stored.status().message());
  std::vector<Result> modules;
  std::string cuda_version;
  for (FatbinEntry& entry : *stored) {
    if (entry.format != Format::kCubin && entry.format != Format::kPtx) {
      left_out.insert(entry.Description());
      continue;
    }
    CUBINET_ASSIGN_OR_RETURN(Artifact module, DescribeOrLoss(std::move(entry.content)));
    for (KernelInfo& kernel : module.kernels) kernel.target = *entry.target;
    if (!module.toolchain.version.empty()) cuda_version = module.toolchain.version;
    modules.push_back({.artifact = std::move(module)});
  }
  // PTX does not say which CUDA wrote it.
  for (Result& module : modules) {
    std::string& version = module.artifact->toolchain.version;
    if (version.empty()) version = cuda_version;
  }
  CUBINET_ASSIGN_OR_RETURN(std::vector<Entry> entries, EntriesOf(modules));
  SeparateNamesakes(entries);
  return entries;
}

}  // namespace

KernelFile::KernelFile(std::string name, std::vector<Entry> entries)
    : name_(std::move(name)), entries_(std::move(entries)) {
  for (size_t i = 0; i < entries_.size(); ++i) {
    by_id_.emplace(entries_[i].id, i);
    by_symbol_.emplace(entries_[i].variants[0].kernel.symbol, i);
  }
}

absl::StatusOr<KernelFile> KernelFile::Open(const std::string& path) {
  if (Bundle::IsAt(path)) {
    CUBINET_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Open(path));
    return KernelFile(std::move(bundle));
  }
  CUBINET_ASSIGN_OR_RETURN(std::string bytes, ReadFile(path));
  return Own(std::move(bytes), path);
}

absl::StatusOr<KernelFile> KernelFile::Own(std::string bytes, std::string name) {
  if (Bundle::LooksLikeOne(bytes)) {
    CUBINET_ASSIGN_OR_RETURN(Bundle bundle, Bundle::Own(std::move(bytes), std::move(name)));
    return KernelFile(std::move(bundle));
  }
  std::set<std::string> left_out;
  absl::StatusOr<std::vector<Entry>> entries = LooksLikeFatbin(bytes)
                                                   ? EntriesOfFatbins(bytes, left_out)
                                                   : EntriesOfModule(std::move(bytes));
  if (!entries.ok()) return WithContext(entries.status(), name);
  KernelFile kernel_file(std::move(name), *std::move(entries));
  if (left_out.empty()) return kernel_file;
  kernel_file.left_out_ = absl::StrJoin(left_out, ", ");
  if (!kernel_file.entries_.empty()) return kernel_file;
  return Rejected(kernel_file.name_, ": it has no kernel as a cubin or PTX, only ",
                  kernel_file.left_out_, ". `cubinet link` makes a cubin of LTO-IR");
}

absl::StatusOr<std::optional<Entry>> KernelFile::Find(absl::string_view id) const {
  if (bundle_) return bundle_->Find(id);
  if (const auto found = by_id_.find(id); found != by_id_.end()) return entries_[found->second];
  const auto [first, end] = by_symbol_.equal_range(id);
  if (first == end) return std::nullopt;
  if (std::next(first) == end) return entries_[first->second];
  return Rejected(name_, " has ", std::distance(first, end), " kernels with the symbol ", id,
                  "; name one, such as ", entries_[first->second].id);
}

std::string KernelFile::NearestId(absl::string_view id) const {
  if (bundle_) return bundle_->NearestId(id);
  std::vector<std::string> ids;
  ids.reserve(entries_.size());
  for (const Entry& entry : entries_) ids.push_back(entry.id);
  return NearestWord(id, ids);
}

absl::Status KernelFile::ForEach(const std::function<absl::Status(Entry)>& visit) const {
  if (bundle_) return bundle_->ForEach(visit);
  for (const Entry& entry : entries_) CUBINET_RETURN_IF_ERROR(visit(entry));
  return absl::OkStatus();
}

absl::StatusOr<std::string> KernelFile::ReadCode(const Variant& variant) const {
  return bundle_ ? bundle_->ReadCode(variant) : *variant.code;
}

}  // namespace cubinet
