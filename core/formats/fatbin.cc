// A fatbin is a FileHeader followed by entries, each of which is an EntryHeader and its padded
// content. The structs below mirror the bytes in the file, so their fields may not be reordered or
// removed, even where nothing reads them.

#include "core/formats/fatbin.h"

#include <lz4.h>

#include <algorithm>
#include <utility>

#include "core/base/byte_reader.h"
#include "core/base/compression.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr uint32_t kMagic = 0xba55ed50;
constexpr uint16_t kEntryVersion = 0x101;
constexpr uint64_t kHeaderAlignment = 8;
// LZ4 takes its sizes as ints, and this is the largest.
constexpr uint64_t kMaxUnpackedBytes = (uint64_t{2} << 30) - 1;
// LZ4 cannot compress by more, so a larger claim is refused before memory is allocated for it.
constexpr uint64_t kMaxLz4Ratio = 256;

struct FileHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_size;
  uint64_t body_size;
};

// The entry's name and options follow this header. Their offsets count from its start, and
// `header_size` includes them.
struct EntryHeader {
  uint16_t kind;
  uint16_t version;
  uint32_t header_size;
  uint64_t padded_size;
  uint32_t compressed_size;
  uint32_t options_offset;
  uint32_t code_version;
  // This is 90 for sm_90. The suffix is in the flags.
  uint32_t target;
  uint32_t name_offset;
  uint32_t name_size;
  uint64_t flags;
  // Not 0 where the content is scrambled.
  uint64_t key;
  uint64_t unpacked_size;
};

// What an entry's options_offset points to.
struct OptionsPlace {
  uint32_t offset;
  uint32_t size;
};

// nvcc's --concat compresses several entries as one group, whose options_offset points to this. The
// headers of its members follow. In those, `header_size` is where the member lies in the group's
// unpacked content.
struct GroupHeader {
  uint32_t count;
  uint32_t size;
};

enum Kind : uint16_t { kPtxEntry = 1, kCubinEntry = 2, kLtoIrEntry = 8, kGroupEntry = 0x100 };
// The first two say how an entry is compressed. The others mark `a` and `f` targets.
enum Flag : uint32_t { kLz4 = 0x2000, kZstd = 0x8000, kExact = 0x100000, kFamily = 0x200000 };

absl::Status Damaged(absl::string_view part) { return Rejected("damaged fatbin: bad ", part); }

absl::StatusOr<std::string> Unpack(const EntryHeader& header, absl::string_view stored) {
  if ((header.flags & (kLz4 | kZstd)) == 0) return std::string(stored);
  const auto packed = Slice(stored, 0, header.compressed_size);
  if (!packed || header.unpacked_size > kMaxUnpackedBytes || packed->size() > kMaxUnpackedBytes) {
    return Damaged("entry size");
  }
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

std::optional<Target> TargetOf(const EntryHeader& header) {
  absl::string_view suffix;
  if ((header.flags & kExact) != 0) suffix = "a";
  if ((header.flags & kFamily) != 0) suffix = "f";
  const absl::StatusOr<Target> target = Target::Parse(absl::StrCat(header.target, suffix));
  return target.ok() ? std::optional(*target) : std::nullopt;
}

Format FormatOf(const EntryHeader& header) {
  if (header.kind == kLtoIrEntry) return Format::kLtoIr;
  if (header.key != 0) return Format::kUnspecified;
  if (header.kind == kCubinEntry) return Format::kCubin;
  return header.kind == kPtxEntry ? Format::kPtx : Format::kUnspecified;
}

// `head` starts with the header.
OptionsPlace OptionsOf(const EntryHeader& header, absl::string_view head) {
  if (header.options_offset == 0) return {};
  return ReadAt<OptionsPlace>(head, header.options_offset).value_or(OptionsPlace{});
}

FatbinEntry ReadEntry(const EntryHeader& header, absl::string_view head, absl::string_view stored) {
  FatbinEntry entry{.format = FormatOf(header), .target = TargetOf(header), .kind = header.kind};
  if (entry.format == Format::kLtoIr) {
    const OptionsPlace options = OptionsOf(header, head);
    entry.options = std::string(Slice(head, options.offset, options.size).value_or(""));
  }
  const bool readable = entry.format == Format::kCubin || entry.format == Format::kPtx;
  absl::StatusOr<std::string> content = readable ? Unpack(header, stored) : std::string(stored);
  if (entry.format != Format::kUnspecified && !entry.target) content = Damaged("target");
  if (!content.ok()) {
    entry.format = Format::kUnspecified;
    entry.damage = content.status();
    content = std::string(stored);
  }
  entry.content = *std::move(content);
  // The text ends at its first NUL, and the rest is padding.
  if (entry.format == Format::kPtx) entry.content.resize(StringAt(entry.content, 0).size());
  return entry;
}

// A member of a group does not say how long its header is. It ends after its name and options.
uint64_t SizeOfMemberHeader(const EntryHeader& header, absl::string_view head) {
  const OptionsPlace options = OptionsOf(header, head);
  uint64_t end = sizeof(EntryHeader);
  // A name and the options of PTX end with a NUL. A cubin's options are no text.
  if (header.name_offset != 0) {
    end = std::max(end, uint64_t{header.name_offset} + header.name_size + 1);
  }
  if (options.offset != 0) {
    const uint64_t terminator = header.kind == kCubinEntry ? 0 : 1;
    end = std::max(end, uint64_t{options.offset} + options.size + terminator);
  }
  return (end + kHeaderAlignment - 1) / kHeaderAlignment * kHeaderAlignment;
}

absl::Status VisitGroup(const EntryHeader& header, absl::string_view head, absl::string_view stored,
                        const FatbinVisitor& visit) {
  const auto group = ReadAt<GroupHeader>(head, header.options_offset);
  if (!group) return Damaged("list of concatenated entries");
  const absl::StatusOr<std::string> content = Unpack(header, stored);
  if (!content.ok()) {
    return visit({.content = std::string(stored), .kind = header.kind, .damage = content.status()});
  }
  uint64_t at = uint64_t{header.options_offset} + sizeof(GroupHeader);
  uint64_t content_taken = 0;
  for (uint32_t i = 0; i < group->count; ++i) {
    const auto member = ReadAt<EntryHeader>(head, at);
    if (!member || member->version != kEntryVersion) return Damaged("concatenated entry");
    const auto code = Slice(*content, member->header_size, member->padded_size);
    // Members may not overlap, or a small file could have its content copied any number of times.
    if (!code || member->header_size < content_taken) return Damaged("concatenated entry");
    content_taken = member->header_size + member->padded_size;
    CUBINET_RETURN_IF_ERROR(visit(ReadEntry(*member, head.substr(at), *code)));
    at += SizeOfMemberHeader(*member, head.substr(at));
  }
  return absl::OkStatus();
}

// All that follows the header of the fatbin at the start of `bytes`, up to that fatbin's end.
absl::StatusOr<absl::string_view> BodyOf(absl::string_view bytes) {
  if (!LooksLikeFatbin(bytes)) return Rejected("not a fatbin");
  const auto file = ReadAt<FileHeader>(bytes, 0);
  if (!file || file->header_size < sizeof(FileHeader)) return Damaged("header");
  const auto body = Slice(bytes, file->header_size, file->body_size);
  if (!body) return Damaged("size; is the file cut short?");
  return *body;
}

}  // namespace

std::string FatbinEntry::Description() const {
  std::string what = absl::StrCat("an entry of kind ", kind);
  const bool scrambled = format == Format::kUnspecified && damage.ok();
  if (kind == kCubinEntry) what = scrambled ? "a scrambled cubin" : "a cubin";
  if (kind == kPtxEntry) what = scrambled ? "scrambled PTX" : "PTX";
  if (kind == kLtoIrEntry) what = "LTO-IR";
  return target ? absl::StrCat(what, " for ", target->Name()) : what;
}

bool LooksLikeFatbin(absl::string_view bytes) { return ReadAt<uint32_t>(bytes, 0) == kMagic; }

std::optional<uint64_t> SizeOfFatbinAt(absl::string_view bytes) {
  const absl::StatusOr<absl::string_view> body = BodyOf(bytes);
  if (!body.ok()) return std::nullopt;
  const auto first = ReadAt<EntryHeader>(*body, 0);
  if (!first || first->version != kEntryVersion || first->header_size < sizeof(EntryHeader) ||
      !Slice(*body, first->header_size, first->padded_size)) {
    return std::nullopt;
  }
  return body->end() - bytes.begin();
}

absl::StatusOr<std::vector<absl::string_view>> SplitFatbins(absl::string_view bytes) {
  std::vector<absl::string_view> fatbins;
  while (true) {
    bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
    if (bytes.empty()) return fatbins;
    if (!fatbins.empty() && !LooksLikeFatbin(bytes)) {
      return Rejected("damaged fatbin: ", bytes.size(), " bytes are left over after its end");
    }
    CUBINET_ASSIGN_OR_RETURN(const absl::string_view body, BodyOf(bytes));
    fatbins.push_back(bytes.substr(0, body.end() - bytes.begin()));
    bytes.remove_prefix(fatbins.back().size());
  }
}

absl::Status ForEachFatbinEntry(absl::string_view fatbin, const FatbinVisitor& visit) {
  CUBINET_ASSIGN_OR_RETURN(const absl::string_view body, BodyOf(fatbin));
  for (uint64_t at = 0; at < body.size();) {
    const auto header = ReadAt<EntryHeader>(body, at);
    if (!header || header->header_size < sizeof(EntryHeader)) return Damaged("entry header");
    const auto stored = Slice(body, at + header->header_size, header->padded_size);
    if (!stored) return Damaged("entry size");
    const absl::string_view head = body.substr(at, header->header_size);
    at += header->header_size + header->padded_size;
    if (header->kind == kGroupEntry && header->key == 0) {
      CUBINET_RETURN_IF_ERROR(VisitGroup(*header, head, *stored, visit));
    } else {
      CUBINET_RETURN_IF_ERROR(visit(ReadEntry(*header, head, *stored)));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<FatbinEntry>> ReadFatbin(absl::string_view bytes) {
  if (!LooksLikeFatbin(bytes)) return Rejected("not a fatbin");
  CUBINET_ASSIGN_OR_RETURN(const std::vector<absl::string_view> fatbins, SplitFatbins(bytes));
  std::vector<FatbinEntry> entries;
  uint64_t unpacked = 0;
  const auto keep = [&](FatbinEntry entry) -> absl::Status {
    CUBINET_RETURN_IF_ERROR(entry.damage);
    unpacked += entry.content.capacity();
    if (unpacked > kMaxUnpackedBytes) return Rejected("the fatbin unpacks to more than 2 GiB");
    entries.push_back(std::move(entry));
    return absl::OkStatus();
  };
  for (const absl::string_view fatbin : fatbins) {
    CUBINET_RETURN_IF_ERROR(ForEachFatbinEntry(fatbin, keep));
  }
  return entries;
}

}  // namespace cubinet
