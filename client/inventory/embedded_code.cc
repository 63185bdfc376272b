#include "client/inventory/embedded_code.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "absl/strings/match.h"
#include "client/bundle/index.h"
#include "core/base/byte_reader.h"
#include "core/base/status.h"
#include "core/formats/cubin.h"
#include "core/formats/elf_file.h"
#include "core/formats/fatbin.h"

namespace cubinet {
namespace {

constexpr absl::string_view kLinkedSection = ".nv_fatbin";
constexpr absl::string_view kRelocatableSection = "__nv_relfatbin";

// NVIDIA's tools put a cubin's two tables at its end.
std::optional<uint64_t> SizeOfCubinAt(absl::string_view bytes) {
  if (!LooksLikeCubin(bytes)) return std::nullopt;
  const Elf64_Ehdr header = ReadAt<Elf64_Ehdr>(bytes, 0).value_or(Elf64_Ehdr{});
  if (header.e_shentsize != sizeof(Elf64_Shdr) || header.e_shnum == 0) return std::nullopt;
  const auto sections = Slice(bytes, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const auto segments = Slice(bytes, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  if (!sections || !segments) return std::nullopt;
  // The first section header is all zeros. This tells a cubin from a compressed one, whose first
  // bytes can stand as they are.
  if (sections->substr(0, sizeof(Elf64_Shdr)).find_first_not_of('\0') != absl::string_view::npos) {
    return std::nullopt;
  }
  return std::max(sections->end(), segments->end()) - bytes.begin();
}

// The size does not include the bundle's signatures.
std::optional<uint64_t> SizeOfBundleAt(absl::string_view bytes) {
  const auto header = ReadAt<BundleHeader>(bytes, 0);
  if (!header || header->format != kBundleFormat || header->root_size == 0 ||
      header->code_size > bytes.size() || header->pages_size > bytes.size()) {
    return std::nullopt;
  }
  const uint64_t size =
      sizeof(BundleHeader) + header->code_size + header->pages_size + header->root_size;
  return size <= bytes.size() ? std::optional(size) : std::nullopt;
}

// A kind of code that is found by its first bytes.
struct KnownMagic {
  absl::string_view magic;
  // Nothing if the magic is there by chance, or as a constant of a program that reads such files.
  std::optional<uint64_t> (*size_at)(absl::string_view);
};

constexpr auto kMagics = std::to_array<KnownMagic>({
    {"\x50\xed\x55\xba", SizeOfFatbinAt},
    {ELFMAG, SizeOfCubinAt},
    {kBundleMagic, SizeOfBundleAt},
});

size_t Find(absl::string_view bytes, absl::string_view magic, size_t from) {
  const void* found = memmem(bytes.data() + from, bytes.size() - from, magic.data(), magic.size());
  return found == nullptr ? bytes.size() : static_cast<const char*>(found) - bytes.data();
}

void Scan(absl::string_view bytes, std::vector<EmbeddedCode>& found) {
  // Where each magic is next, so that no byte is searched twice for it.
  std::array<size_t, kMagics.size()> next{};
  for (size_t i = 0; i < next.size(); ++i) next[i] = Find(bytes, kMagics[i].magic, 0);
  while (true) {
    const size_t first = std::ranges::min_element(next) - next.begin();
    const size_t at = next[first];
    if (at == bytes.size()) return;
    const std::optional<uint64_t> size = kMagics[first].size_at(bytes.substr(at));
    if (size) found.push_back({bytes.substr(at, *size)});
    const size_t end = at + size.value_or(1);
    for (size_t i = 0; i < next.size(); ++i) {
      if (next[i] < end) next[i] = Find(bytes, kMagics[i].magic, end);
    }
  }
}

// In the file's order. None for a file of another kind, or one whose section table was stripped.
absl::StatusOr<std::vector<ElfSection>> SectionsOfNvcc(absl::string_view file) {
  std::vector<ElfSection> sections;
  const auto header = ReadAt<Elf64_Ehdr>(file, 0);
  if (!header || !absl::StartsWith(file, ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_shoff == 0) {
    return sections;
  }
  CUBINET_ASSIGN_OR_RETURN(const ElfFile elf, ElfFile::Read(file, "ELF file"));
  for (const ElfSection& section : elf.sections()) {
    const bool is_nvccs = section.name == kLinkedSection || section.name == kRelocatableSection;
    if (is_nvccs && !section.data.empty()) sections.push_back(section);
  }
  std::ranges::sort(sections, {}, [](const ElfSection& each) { return each.header.sh_offset; });
  return sections;
}

}  // namespace

bool LooksLikeHostFile(absl::string_view bytes) {
  return (absl::StartsWith(bytes, ELFMAG) && !LooksLikeCubin(bytes)) ||
         absl::StartsWith(bytes, "MZ");
}

absl::StatusOr<std::vector<EmbeddedCode>> FindEmbeddedCode(absl::string_view file) {
  CUBINET_ASSIGN_OR_RETURN(const std::vector<ElfSection> sections, SectionsOfNvcc(file));
  std::vector<EmbeddedCode> found;
  uint64_t done = 0;
  for (const ElfSection& section : sections) {
    if (section.header.sh_offset < done) return Rejected("damaged ELF file: sections overlap");
    Scan(file.substr(done, section.header.sh_offset - done), found);
    const auto fatbins = SplitFatbins(section.data);
    if (!fatbins.ok()) return WithContext(fatbins.status(), section.name);
    for (const absl::string_view fatbin : *fatbins) {
      found.push_back({fatbin, section.name == kRelocatableSection});
    }
    done = section.header.sh_offset + section.data.size();
  }
  Scan(file.substr(done), found);
  return found;
}

}  // namespace cubinet
