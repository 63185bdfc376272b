#include "client/export/elf_object.h"

#include <elf.h>
#include <endian.h>

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/types/host.h"

namespace cubinet {
namespace {

constexpr uint64_t kAlignment = 16;

enum Section : uint8_t { kNone, kData, kStackNote, kPropertyNote, kSymbols, kNames, kSectionCount };

template <typename T>
absl::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Returns the offset at which `bytes` start, which is aligned.
uint64_t Append(std::string& file, absl::string_view bytes) {
  const uint64_t offset = (file.size() + kAlignment - 1) / kAlignment * kAlignment;
  file.resize(offset);
  file.append(bytes.data(), bytes.size());
  return offset;
}

}  // namespace

std::string ElfObjectOf(absl::string_view bytes, const std::string& symbol,
                        absl::string_view host) {
  const bool arm = host == kArmHost;
  std::string file(sizeof(Elf64_Ehdr), '\0');
  std::string names(1, '\0');
  const auto name = [&](const std::string& text) {
    const auto offset = static_cast<uint32_t>(names.size());
    names += text + '\0';
    return offset;
  };
  std::array<Elf64_Shdr, kSectionCount> sections{};
  const auto add = [&](Section index, uint32_t name_at, uint32_t type, uint64_t flags,
                       absl::string_view content) {
    sections[index] = {.sh_name = name_at,
                       .sh_type = type,
                       .sh_flags = flags,
                       .sh_offset = Append(file, content),
                       .sh_size = content.size(),
                       .sh_addralign = 8};
  };

  add(kData, name(".rodata"), SHT_PROGBITS, SHF_ALLOC, bytes);
  // Without these two, linking it would make the stack executable and turn branch protection off.
  add(kStackNote, name(".note.GNU-stack"), SHT_PROGBITS, 0, "");
  constexpr uint32_t kGnu = 0x554e47;
  constexpr uint32_t kArmFeatures = 0xc0000000;
  constexpr uint32_t kX86Features = 0xc0000002;
  constexpr uint32_t kBothProtections = 3;
  // A note is the sizes of its name and content, its type, and the name "GNU". The content here is
  // one property: its type, its size, its value and padding.
  const std::array<uint32_t, 8> note = {
      4, 16, NT_GNU_PROPERTY_TYPE_0, kGnu, arm ? kArmFeatures : kX86Features, 4, kBothProtections,
      0};
  add(kPropertyNote, name(".note.gnu.property"), SHT_NOTE, SHF_ALLOC, BytesOf(note));

  const std::array<Elf64_Sym, 2> symbols = {
      Elf64_Sym{},
      {name(symbol), ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT), STV_HIDDEN, kData, 0, bytes.size()}};
  add(kSymbols, name(".symtab"), SHT_SYMTAB, 0, BytesOf(symbols));
  sections[kSymbols].sh_link = kNames;
  // This is the index of the first global symbol.
  sections[kSymbols].sh_info = 1;
  sections[kSymbols].sh_entsize = sizeof(Elf64_Sym);
  // The table of names holds its own name too, so that is added before the table is written.
  const uint32_t last_name = name(".strtab");
  add(kNames, last_name, SHT_STRTAB, 0, names);

  const Elf64_Ehdr header{
      .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
      .e_type = ET_REL,
      .e_machine = static_cast<uint16_t>(arm ? EM_AARCH64 : EM_X86_64),
      .e_version = EV_CURRENT,
      .e_shoff = Append(file, BytesOf(sections)),
      .e_ehsize = sizeof(Elf64_Ehdr),
      .e_shentsize = sizeof(Elf64_Shdr),
      .e_shnum = kSectionCount,
      .e_shstrndx = kNames};
  BytesOf(header).copy(file.data(), sizeof header);
  return file;
}

std::string ArchiveOf(absl::string_view object, const std::string& symbol) {
  const auto member = [](const char* name, absl::string_view content) {
    return absl::StrFormat("%-16s%-12d%-6d%-6d%-8d%-10d`\n%s%s", name, 0, 0, 0, 644, content.size(),
                           content, content.size() % 2 == 0 ? "" : "\n");
  };
  // The table of symbols: their count, where each one's member starts, and their names.
  const auto start = [&](uint32_t object_offset) {
    const std::array<uint32_t, 2> numbers = {htobe32(1), htobe32(object_offset)};
    return "!<arch>\n" + member("/", absl::StrCat(BytesOf(numbers), symbol) + '\0');
  };
  // The table's size does not depend on the offset in it, so one with any offset gives that size.
  const uint32_t table_end = start(0).size();
  return start(table_end) + member("bundle.o/", object);
}

}  // namespace cubinet
