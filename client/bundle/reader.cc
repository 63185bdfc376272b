#include "client/bundle/reader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <set>

#include "absl/strings/match.h"
#include "core/base/byte_reader.h"
#include "core/base/compression.h"
#include "core/base/files.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

absl::Status CutShort() { return absl::DataLossError("it is cut short or damaged"); }

}  // namespace

bool Bundle::LooksLikeOne(absl::string_view bytes) { return absl::StartsWith(bytes, kBundleMagic); }

bool Bundle::IsAt(const std::string& path) {
  if (!IsFile(path)) return false;
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string start(kBundleMagic.size(), '\0');
  return file.valid() && read(file.get(), start.data(), start.size()) > 0 && LooksLikeOne(start);
}

absl::StatusOr<Bundle> Bundle::Open(const std::string& path) {
  Bundle bundle;
  bundle.name_ = path;
  bundle.file_.Reset(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat info{};
  if (!bundle.file_.valid() || fstat(bundle.file_.get(), &info) != 0) {
    return SystemError(absl::StrCat("read '", path, "'"));
  }
  if (S_ISDIR(info.st_mode)) return Rejected(path, " is a folder, not a bundle");
  if (!S_ISREG(info.st_mode)) {
    CUBINET_ASSIGN_OR_RETURN(std::string bytes, ReadAll(bundle.file_.get(), kMaxFileBytes));
    return Own(std::move(bytes), path);
  }
  bundle.size_ = info.st_size;
  return WithRoot(std::move(bundle));
}

absl::StatusOr<Bundle> Bundle::Own(std::string bytes, std::string name) {
  auto owned = std::make_unique<const std::string>(std::move(bytes));
  CUBINET_ASSIGN_OR_RETURN(Bundle bundle, View(*owned, std::move(name)));
  bundle.owned_ = std::move(owned);
  return bundle;
}

absl::StatusOr<Bundle> Bundle::View(absl::string_view bytes, std::string name) {
  Bundle bundle;
  bundle.name_ = std::move(name);
  bundle.bytes_ = bytes;
  bundle.size_ = bytes.size();
  return WithRoot(std::move(bundle));
}

absl::StatusOr<Bundle> Bundle::WithRoot(Bundle bundle) {
  CUBINET_RETURN_IF_ERROR(bundle.Named(bundle.ReadRoot()));
  return bundle;
}

absl::Status Bundle::Named(const absl::Status& status) const {
  return status.ok() ? status : WithContext(status, name_);
}

absl::Status Bundle::ReadRoot() {
  CUBINET_ASSIGN_OR_RETURN(const std::string start,
                           Read({0, std::min<uint64_t>(size_, sizeof(BundleHeader))}));
  if (!LooksLikeOne(start)) return Rejected("not a bundle; `cubinet build` makes one");
  const std::optional<BundleHeader> header = ReadAt<BundleHeader>(start, 0);
  if (header && header->format > kBundleFormat) {
    return absl::FailedPreconditionError(
        absl::StrCat("bundle format ", header->format,
                     " needs a newer Cubinet; this one reads up to ", kBundleFormat));
  }
  if (!header || header->format == 0 || header->root_size > kMaxIndexPartBytes)
    return absl::DataLossError("its header is damaged");
  header_ = *header;
  if (header_.code_size > size_ || header_.pages_size > size_) return CutShort();
  const Extent place{sizeof header_ + header_.code_size + header_.pages_size, header_.root_size};
  CUBINET_ASSIGN_OR_RETURN(const std::string root, Read(place));
  if (Digest::Of(root) != digest()) return absl::DataLossError("its index is damaged");
  const uint64_t rest = size_ - place.offset - place.size;
  if (rest % kSignatureBlockBytes != 0 || rest > kMaxSignatureBytes) return CutShort();
  CUBINET_ASSIGN_OR_RETURN(signatures_, Read({size_ - rest, rest}));
  CUBINET_ASSIGN_OR_RETURN(root_, DecodeRoot(root));
  return absl::OkStatus();
}

absl::StatusOr<std::string> Bundle::Read(Extent extent) const {
  if (extent.offset > size_ || extent.size > size_ - extent.offset) return CutShort();
  if (!file_.valid()) return std::string(bytes_.substr(extent.offset, extent.size));
  std::string bytes(extent.size, '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pread(file_.get(), &bytes[done], bytes.size() - done, extent.offset + done);
    if (count == 0) return CutShort();
    if (count < 0 && errno != EINTR) return SystemError("read");
    done += std::max<ssize_t>(count, 0);
  }
  return bytes;
}

absl::StatusOr<std::vector<Entry>> Bundle::ReadPage(const PageLink& page,
                                                    std::optional<absl::string_view> only) const {
  CUBINET_ASSIGN_OR_RETURN(
      const std::string frame,
      Read({sizeof header_ + header_.code_size + page.frame.offset, page.frame.size}));
  if (Digest::Of(frame) != page.digest) return absl::DataLossError("its index is damaged");
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes, Decompress(frame, kMaxIndexPartBytes));
  return DecodePage(bytes, only);
}

const PageLink& Bundle::PageOf(absl::string_view id) const {
  const auto after = std::ranges::upper_bound(root_.pages, id, std::less(), &PageLink::first_id);
  return after == root_.pages.begin() ? *after : after[-1];
}

absl::StatusOr<std::optional<Entry>> Bundle::Find(absl::string_view id) const {
  if (root_.pages.empty()) return std::nullopt;
  absl::StatusOr<std::vector<Entry>> found = ReadPage(PageOf(id), id);
  if (!found.ok()) return Named(found.status());
  if (found->empty()) return std::nullopt;
  return std::move(found->front());
}

std::string Bundle::NearestId(absl::string_view id) const {
  if (root_.pages.empty()) return "";
  std::vector<std::string> ids;
  for (Entry& entry : ReadPage(PageOf(id), {}).value_or(std::vector<Entry>())) {
    ids.push_back(std::move(entry.id));
  }
  return NearestWord(id, ids);
}

absl::Status Bundle::ForEach(const std::function<absl::Status(Entry)>& visit) const {
  for (const PageLink& page : root_.pages) {
    absl::StatusOr<std::vector<Entry>> entries = ReadPage(page, {});
    if (!entries.ok()) return Named(entries.status());
    for (Entry& entry : *entries) CUBINET_RETURN_IF_ERROR(visit(std::move(entry)));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Bundle::Inflate(Extent frame, uint64_t limit,
                                            absl::string_view base) const {
  if (frame.size == 0) return "";
  CUBINET_ASSIGN_OR_RETURN(const std::string bytes,
                           Read({sizeof header_ + frame.offset, frame.size}));
  return Decompress(bytes, limit, base);
}

absl::StatusOr<std::string> Bundle::ReadCode(const Variant& variant) const {
  if (!HasCode(variant)) return Named(absl::NotFoundError("it is an index, without code"));
  absl::StatusOr<std::string> code = Inflate(variant.base, kMaxCodeBytes, "");
  if (code.ok()) code = Inflate(variant.frame, variant.size, *code);
  if (code.ok() && Digest::Of(*code) == variant.digest) return code;
  if (!code.ok() && !absl::IsDataLoss(code.status())) return Named(code.status());
  return Named(absl::DataLossError(
      absl::StrCat("the ", variant.TargetName(), " code of ", variant.kernel.name, " is damaged")));
}

absl::Status Bundle::CheckWhole() const {
  // All kernels of a source share their code.
  std::set<std::pair<Digest, std::array<uint64_t, 5>>> checked;
  return ForEach([&](const Entry& entry) {
    for (const Variant& variant : entry.variants) {
      const std::array place = {variant.frame.offset, variant.frame.size, variant.base.offset,
                                variant.base.size, variant.size};
      if (HasCode(variant) && checked.emplace(variant.digest, place).second)
        CUBINET_RETURN_IF_ERROR(ReadCode(variant).status());
    }
    return absl::OkStatus();
  });
}

absl::Status Bundle::CheckFitForRelease() const {
  return incomplete() ? Named(Rejected("it lacks kernels that failed in its --keep-going build"))
                      : CheckWhole();
}

absl::StatusOr<std::string> Bundle::Index() const {
  BundleHeader header = header_;
  const uint64_t start = sizeof header + header.code_size;
  header.code_size = 0;
  CUBINET_ASSIGN_OR_RETURN(const std::string rest, Read({start, size_ - start}));
  return absl::StrCat(absl::string_view(reinterpret_cast<const char*>(&header), sizeof header),
                      rest);
}

absl::Status Bundle::CheckSignedBy(const std::vector<PublicKey>& trusted,
                                   const std::string& release) const {
  return Named(CheckSignatures(ParseSignatures(signatures_), digest(), trusted, release));
}

}  // namespace cubinet
