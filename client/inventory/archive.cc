#include "client/inventory/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <memory>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr absl::string_view kZipMagic = "PK\3\4";
constexpr absl::string_view kArMagic = "!<arch>\n";
constexpr absl::string_view kThinArMagic = "!<thin>\n";
constexpr size_t kStartBytes = 64;
constexpr size_t kStepBytes = size_t{1} << 20;
// Code seldom shrinks by more, so a size that a header claims is believed up to here.
constexpr uint64_t kLikelyRatio = 16;

// libarchive gives names in the thread's character set, and none at all if that cannot hold them.
class Utf8Locale {
 public:
  Utf8Locale()
      : locale_(newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr)), previous_(uselocale(locale_)) {}
  ~Utf8Locale() {
    uselocale(previous_);
    if (locale_ != nullptr) freelocale(locale_);
  }
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;

 private:
  locale_t locale_;
  locale_t previous_;
};

absl::Status Damaged(archive* reader) {
  const char* reason = archive_error_string(reader);
  return Rejected("the archive is damaged or cut short: ", reason != nullptr ? reason : "no data");
}

// Appends to `content` until that has `size` bytes, or the member ends.
absl::Status ReadUpTo(archive* reader, uint64_t size, std::string& content) {
  while (content.size() < size) {
    const size_t had = content.size();
    // Steps grow, so that a small member costs little.
    content.resize(had + std::min({size - had, kStepBytes, had + kStartBytes}));
    const la_ssize_t count = archive_read_data(reader, &content[had], content.size() - had);
    if (count < 0) return Damaged(reader);
    content.resize(had + count);
    if (count == 0) break;
  }
  return absl::OkStatus();
}

absl::Status ReadRest(archive* reader, uint64_t claimed_size, uint64_t archive_size,
                      std::string& content) {
  if (claimed_size > kMaxMemberBytes)
    return Rejected("it unpacks to more than ", kMaxMemberBytes >> 30, " GiB");
  content.reserve(std::min(claimed_size, archive_size * kLikelyRatio) + kStepBytes);
  // Asking for one byte more shows a member that is longer than it claims.
  CUBINET_RETURN_IF_ERROR(ReadUpTo(reader, claimed_size + 1, content));
  if (content.size() == claimed_size) return absl::OkStatus();
  return Rejected("the archive is damaged: the member does not have the size that it claims");
}

}  // namespace

bool LooksLikeArchive(absl::string_view bytes) {
  return absl::StartsWith(bytes, kZipMagic) || absl::StartsWith(bytes, kArMagic) ||
         absl::StartsWith(bytes, kThinArMagic);
}

absl::Status ForEachMember(absl::string_view bytes, const MemberFilter& wanted,
                           const MemberVisitor& visit) {
  if (absl::StartsWith(bytes, kThinArMagic)) {
    return Rejected("a thin archive holds only the names of its objects; give one of those");
  }
  const Utf8Locale utf8;
  const std::unique_ptr<archive, decltype(&archive_read_free)> owner(archive_read_new(),
                                                                     archive_read_free);
  archive* reader = owner.get();
  if (reader == nullptr) return absl::ResourceExhaustedError("out of memory");
  const bool is_ar = absl::StartsWith(bytes, kArMagic);
  if (is_ar) {
    archive_read_support_format_ar(reader);
  } else {
    // This reader goes by the list at a zip file's end, so it notices when that is missing.
    archive_read_support_format_zip_seekable(reader);
  }
  if (archive_read_open_memory(reader, bytes.data(), bytes.size()) != ARCHIVE_OK) {
    return Damaged(reader);
  }
  while (true) {
    archive_entry* entry = nullptr;
    const int code = archive_read_next_header(reader, &entry);
    if (code == ARCHIVE_EOF) break;
    if (code < ARCHIVE_WARN) return Damaged(reader);
    const char* name = archive_entry_pathname(entry);
    const std::string path = name != nullptr ? name : "?";
    std::string content;
    absl::Status status = ReadUpTo(reader, kStartBytes, content);
    if (status.ok() && !wanted(path, content)) continue;
    if (status.ok()) status = ReadRest(reader, archive_entry_size(entry), bytes.size(), content);
    if (status.ok()) status = visit(path, content);
    if (!status.ok()) return WithContext(status, path);
  }
  // libarchive takes half a header for the end of a library.
  if (is_ar && std::cmp_less(archive_filter_bytes(reader, 0), bytes.size())) {
    return Rejected("the archive is cut short");
  }
  return absl::OkStatus();
}

}  // namespace cubinet
