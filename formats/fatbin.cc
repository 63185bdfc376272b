#include "formats/fatbin.h"

#include <lz4.h>

#include "base/compression.h"
#include "base/status.h"
#include "formats/byte_reader.h"

namespace cubinet {
namespace {

constexpr uint32_t kMagic = 0xba55ed50;
constexpr uint64_t kMaxUnpackedBytes = (uint64_t{2} << 30) - 1;
constexpr uint64_t kMaxLz4Ratio = 256;

struct FileHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t body_size;
};

struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size;
  uint32_t options_offset;
  uint32_t code_version;
  uint32_t target;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpacked_size;
};

enum Kind : uint8_t { kPtxEntry = 1, kCubinEntry = 2, kLtoIrEntry = 8 };
enum Flag : uint32_t { kLz4 = 0x2000, kZstd = 0x8000, kExact = 0x100000, kFamily = 0x200000 };

absl::Status Damaged(absl::string_view part) { return Rejected("damaged fatbin: bad ", part); }

absl::StatusOr<std::string> Unpack(const EntryHeader& header, absl::string_view stored,
                                   uint64_t room) {
  if ((header.flags & (kLz4 | kZstd)) == 0 || header.kind == kLtoIrEntry) {
    return std::string(stored);
  }
  const auto packed = Slice(stored, 0, header.compressed_size);
  if (!packed || header.unpacked_size > room) return Damaged("entry size");
  if ((header.flags & kZstd) != 0) {
    auto content = Decompress(*packed, header.unpacked_size);
    return content.ok() ? std::move(content) : Damaged("compressed entry");
  }
  if (header.unpacked_size > packed->size() * kMaxLz4Ratio) return Damaged("entry size");
  std::string content(header.unpacked_size, '\0');
  const int size =
      LZ4_decompress_safe(packed->data(), content.data(), static_cast<int>(packed->size()),
                          static_cast<int>(content.size()));
  if (std::cmp_not_equal(size, content.size())) return Damaged("compressed entry");
  return content;
}

absl::StatusOr<FatbinEntry> ReadEntry(const EntryHeader& header, absl::string_view stored,
                                      uint64_t room) {
  absl::string_view suffix;
  if ((header.flags & kExact) != 0) suffix = "a";
  if ((header.flags & kFamily) != 0) suffix = "f";
  const auto target = Target::Parse(absl::StrCat(header.target, suffix));
  if (!target.ok()) return Damaged("target");
  FatbinEntry entry{.format = Format::kLtoIr, .target = *target};
  CUBINET_ASSIGN_OR_RETURN(entry.content, Unpack(header, stored, room));
  if (header.kind == kCubinEntry) entry.format = Format::kCubin;
  if (header.kind == kPtxEntry) {
    entry.format = Format::kPtx;
    entry.content.resize(StringAt(entry.content, 0).size());
  }
  return entry;
}

}  // namespace

bool LooksLikeFatbin(absl::string_view bytes) { return ReadAt<uint32_t>(bytes, 0) == kMagic; }

absl::StatusOr<std::vector<FatbinEntry>> ReadFatbin(absl::string_view bytes) {
  const auto file = ReadAt<FileHeader>(bytes, 0);
  if (!file || file->magic != kMagic) return Rejected("not a fatbin");
  const auto body = Slice(bytes, file->header_size, file->body_size);
  if (!body) return Damaged("size; is the file cut short?");

  std::vector<FatbinEntry> entries;
  uint64_t room = kMaxUnpackedBytes;
  for (uint64_t at = 0; at < body->size();) {
    const auto header = ReadAt<EntryHeader>(*body, at);
    if (!header || header->header_size < sizeof(EntryHeader)) return Damaged("entry header");
    const auto stored = Slice(*body, at + header->header_size, header->padded_size);
    if (!stored) return Damaged("entry size");
    at += header->header_size + header->padded_size;
    if (header->kind != kPtxEntry && header->kind != kCubinEntry && header->kind != kLtoIrEntry) {
      continue;
    }
    CUBINET_ASSIGN_OR_RETURN(entries.emplace_back(), ReadEntry(*header, *stored, room));
    room -= std::min<uint64_t>(room, std::max(header->unpacked_size, header->padded_size));
  }
  return entries;
}

}  // namespace cubinet
