#pragma once

#include <elf.h>

#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

struct ElfSection {
  Elf64_Shdr header;
  // Empty if the section takes no room in the file.
  absl::string_view data;
  absl::string_view name;
};

// The sections of a little-endian, 64-bit ELF file. They point into its bytes.
class ElfFile {
 public:
  // Takes any bytes. `kind` is what an error calls the file: "damaged cubin: bad section table".
  static absl::StatusOr<ElfFile> Read(absl::string_view bytes, const char* kind);

  const Elf64_Ehdr& header() const { return header_; }
  const std::vector<ElfSection>& sections() const { return sections_; }

  // An empty section if there is none of that name.
  ElfSection Find(absl::string_view name) const;

  // The text at `offset` in the section with the number `table`. An error once the names asked for
  // are far longer than the file, as those that overlap in a damaged table can be.
  absl::StatusOr<absl::string_view> Name(uint32_t table, uint32_t offset);

  absl::Status Damaged(absl::string_view part) const;

 private:
  ElfFile() = default;

  const char* kind_ = "";
  Elf64_Ehdr header_{};
  size_t name_budget_ = 0;
  std::vector<ElfSection> sections_;
  std::map<absl::string_view, size_t> by_name_;
};

}  // namespace cubinet
