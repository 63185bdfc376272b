#include "core/formats/elf_file.h"

#include "core/base/byte_reader.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// Names in a damaged string table can overlap, so that reading them all would take quadratic time.
constexpr size_t kNameBytesPerFileByte = 4;

}  // namespace

absl::StatusOr<ElfFile> ElfFile::Read(absl::string_view bytes, const char* kind) {
  ElfFile elf;
  elf.kind_ = kind;
  elf.name_budget_ = bytes.size() * kNameBytesPerFileByte;
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  if (!header) return elf.Damaged("header");
  elf.header_ = *header;
  if (!Slice(bytes, header->e_phoff, uint64_t{header->e_phnum} * sizeof(Elf64_Phdr))) {
    return elf.Damaged("program header table");
  }
  const auto first = ReadAt<Elf64_Shdr>(bytes, header->e_shoff);
  if (!first) return elf.Damaged("section table");
  // Numbers that do not fit the 16 bits of the file header stand in the first section header.
  const uint64_t count = header->e_shnum != 0 ? header->e_shnum : first->sh_size;
  const uint32_t names = header->e_shstrndx != SHN_XINDEX ? header->e_shstrndx : first->sh_link;
  for (uint64_t i = 0; i < count; ++i) {
    const auto section = ReadAt<Elf64_Shdr>(bytes, header->e_shoff + i * sizeof(Elf64_Shdr));
    if (!section) return elf.Damaged("section table");
    // NVIDIA's own section types include some that take no room in the file.
    const auto data = Slice(bytes, section->sh_offset, section->sh_size);
    if (!data && section->sh_type != SHT_NOBITS && section->sh_type < SHT_LOPROC) {
      return elf.Damaged("section bounds");
    }
    elf.sections_.push_back({*section, section->sh_type == SHT_NOBITS ? "" : data.value_or("")});
  }
  for (size_t i = 0; i < elf.sections_.size(); ++i) {
    ElfSection& section = elf.sections_[i];
    CUBINET_ASSIGN_OR_RETURN(section.name, elf.Name(names, section.header.sh_name));
    elf.by_name_.emplace(section.name, i);
  }
  return elf;
}

ElfSection ElfFile::Find(absl::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? ElfSection{} : sections_[found->second];
}

absl::StatusOr<absl::string_view> ElfFile::Name(uint32_t table, uint32_t offset) {
  if (table >= sections_.size()) return Damaged("string table");
  const absl::string_view name = StringAt(sections_[table].data, offset);
  if (name.size() > name_budget_) return Damaged("string table");
  name_budget_ -= name.size();
  return name;
}

absl::Status ElfFile::Damaged(absl::string_view part) const {
  return Rejected("damaged ", kind_, ": bad ", part);
}

}  // namespace cubinet
