#include "core/formats/lto_ir.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "core/base/byte_reader.h"

namespace cubinet {
namespace {

constexpr uint32_t kMagic = 0x7f4e43ed;
// The number is the version of the note's form.
constexpr absl::string_view kNoteStart = "cubinet-options/1 ";
constexpr size_t kNoteAlignment = 8;

// The start of NVIDIA's container for LTO-IR. Tagged fields follow it, then data to which some of
// them point, then the code. Our note goes at the end of the data, so only `code_offset` changes.
struct Header {
  uint32_t magic;
  std::array<uint32_t, 3> versions;
  uint32_t data_offset;
  uint32_t code_offset;
};

std::optional<Header> HeaderOf(absl::string_view bytes) {
  const auto header = ReadAt<Header>(bytes, 0);
  const bool sound = header && header->magic == kMagic && header->data_offset >= sizeof(Header) &&
                     header->data_offset <= header->code_offset &&
                     header->code_offset <= bytes.size();
  return sound ? header : std::nullopt;
}

}  // namespace

bool LooksLikeLtoIr(absl::string_view bytes) { return ReadAt<uint32_t>(bytes, 0) == kMagic; }

absl::StatusOr<std::string> WithNotedOptions(absl::string_view bytes, absl::string_view options) {
  std::optional<Header> header = HeaderOf(bytes);
  if (!header) return absl::InternalError("the compiler's LTO-IR has a header of an unknown form");
  std::string note = absl::StrCat(kNoteStart, options);
  note.append(kNoteAlignment - note.size() % kNoteAlignment, '\0');
  std::string noted =
      absl::StrCat(bytes.substr(0, header->code_offset), note, bytes.substr(header->code_offset));
  header->code_offset += note.size();
  std::memcpy(noted.data(), &*header, sizeof(Header));
  return noted;
}

std::string NotedOptions(absl::string_view bytes) {
  const std::optional<Header> header = HeaderOf(bytes);
  if (!header) return "";
  const absl::string_view before_code = bytes.substr(0, header->code_offset);
  const size_t at = before_code.find(kNoteStart, header->data_offset);
  if (at == absl::string_view::npos) return "";
  return std::string(StringAt(before_code, at + kNoteStart.size()));
}

}  // namespace cubinet
