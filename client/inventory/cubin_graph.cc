#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "client/inventory/symbol_graph.h"
#include "core/base/byte_reader.h"
#include "core/base/status.h"
#include "core/formats/cubin.h"
#include "core/formats/elf_file.h"
#include "core/types/key_builder.h"

namespace cubinet {
namespace {

using Node = SymbolGraph::Node;

// Sections and variables each cover a byte once. This bounds what overlapping ones can cost.
constexpr uint64_t kWorkPerFileByte = 8;
constexpr uint32_t kConstantBanks = 32;

// The first nodes are the sections, by their numbers. Each function has a section to itself, and
// each variable gets a node for its part of one.
class CubinGraph {
 public:
  CubinGraph(ElfFile elf, uint64_t file_size)
      : elf_(std::move(elf)), sections_(elf_.sections()), budget_(file_size * kWorkPerFileByte) {}

  absl::StatusOr<SymbolGraph> Read() && {
    graph_.nodes.resize(sections_.size());
    CUBINET_RETURN_IF_ERROR(ReadSymbols());
    CUBINET_RETURN_IF_ERROR(ReadRelocations());
    for (size_t i = 0; i < sections_.size(); ++i) {
      if (IsLoaded(i)) CUBINET_RETURN_IF_ERROR(Fill({i, i, 0, sections_[i].header.sh_size}));
    }
    for (const Stretch& variable : variables_) CUBINET_RETURN_IF_ERROR(Fill(variable));
    ReadCalls();
    AttachConstants();
    return std::move(graph_);
  }

 private:
  // Where a node's bytes are.
  struct Stretch {
    size_t node;
    size_t section;
    uint64_t offset;
    uint64_t size;
  };

  // Where a symbol points: into a node, at an offset.
  struct Address {
    size_t node = 0;
    uint64_t offset = 0;
  };

  bool IsLoaded(size_t section) const {
    return section < sections_.size() && (sections_[section].header.sh_flags & SHF_ALLOC) != 0;
  }
  bool IsCode(size_t section) const {
    return IsLoaded(section) && (sections_[section].header.sh_flags & SHF_EXECINSTR) != 0;
  }
  bool IsRelocatable() const { return elf_.header().e_type == ET_REL; }

  absl::Status Spend(uint64_t bytes) {
    if (bytes > budget_) return elf_.Damaged("section bounds");
    budget_ -= bytes;
    return absl::OkStatus();
  }

  absl::Status ReadSymbols() {
    const ElfSection table = elf_.Find(".symtab");
    // Where a section's number does not fit a symbol's 16 bits.
    const absl::string_view large_numbers = elf_.Find(".symtab_shndx").data;
    for (size_t i = 0;; ++i) {
      const auto symbol = ReadAt<Elf64_Sym>(table.data, i * sizeof(Elf64_Sym));
      if (!symbol) break;
      CUBINET_ASSIGN_OR_RETURN(const auto name, elf_.Name(table.header.sh_link, symbol->st_name));
      size_t section = symbol->st_shndx;
      if (section == SHN_XINDEX) {
        section = ReadAt<uint32_t>(large_numbers, i * sizeof(uint32_t)).value_or(SHN_UNDEF);
      }
      addresses_.push_back(AddSymbol(*symbol, name, section));
    }
    return absl::OkStatus();
  }

  Address AddSymbol(const Elf64_Sym& symbol, absl::string_view name, size_t section) {
    const size_t next = graph_.nodes.size();
    if (!IsLoaded(section)) {
      graph_.nodes.push_back({Node::Kind::kExternal, std::string(name)});
      return {next};
    }
    if (ELF64_ST_TYPE(symbol.st_info) == STT_SECTION) return {section};
    const bool local = ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    if (!IsCode(section)) {
      graph_.nodes.push_back({Node::Kind::kData, std::string(name), IsRelocatable() && !local});
      variables_.push_back({next, section, symbol.st_value, symbol.st_size});
      return {next};
    }
    // Other symbols of the section are subroutines that belong to this function alone.
    if (absl::StripPrefix(sections_[section].name, ".text.") == name) {
      const bool is_kernel = (symbol.st_other & kEntrySymbol) != 0;
      Node& function = graph_.nodes[section];
      function.kind = is_kernel ? Node::Kind::kKernel : Node::Kind::kFunction;
      function.symbol = std::string(name);
      // The linker drops all functions that cannot be called, if only through a pointer.
      function.offered = !is_kernel && (!local || !IsRelocatable());
    }
    return {section, symbol.st_value};
  }

  absl::Status ReadRelocations() {
    for (const ElfSection& table : sections_) {
      const uint32_t type = table.header.sh_type;
      if ((type != SHT_REL && type != SHT_RELA) || !IsLoaded(table.header.sh_info)) continue;
      CUBINET_RETURN_IF_ERROR(Spend(table.data.size()));
      const size_t size = type == SHT_REL ? sizeof(Elf64_Rel) : sizeof(Elf64_Rela);
      for (size_t at = 0; at + size <= table.data.size(); at += size) {
        // An Elf64_Rel is an Elf64_Rela without its last field.
        Elf64_Rela relocation{};
        std::memcpy(&relocation, table.data.data() + at, size);
        if (ELF64_R_SYM(relocation.r_info) >= addresses_.size()) return elf_.Damaged("relocation");
        relocations_[table.header.sh_info].push_back(relocation);
      }
    }
    for (auto& [section, relocations] : relocations_) {
      std::ranges::stable_sort(relocations, {}, &Elf64_Rela::r_offset);
    }
    return absl::OkStatus();
  }

  absl::Status Fill(const Stretch& stretch) {
    // Nothing, for what starts as zeros or has no initial value.
    const absl::string_view data = DataOf(stretch);
    CUBINET_RETURN_IF_ERROR(Spend(data.size()));
    KeyBuilder key("node");
    key.Add("size", stretch.size).Add("data", Digest::Of(data));
    Node& node = graph_.nodes[stretch.node];
    const std::vector<Elf64_Rela>& all = relocations_[stretch.section];
    auto relocation = std::ranges::lower_bound(all, stretch.offset, {}, &Elf64_Rela::r_offset);
    for (; relocation != all.end(); ++relocation) {
      const uint64_t place = relocation->r_offset - stretch.offset;
      if (place >= stretch.size) break;
      CUBINET_RETURN_IF_ERROR(Spend(sizeof(Elf64_Rel)));
      const Address& target = addresses_[ELF64_R_SYM(relocation->r_info)];
      key.Add("at", place).Add("type", uint64_t{ELF64_R_TYPE(relocation->r_info)});
      key.Add("offset", target.offset + static_cast<uint64_t>(relocation->r_addend));
      node.uses.push_back(target.node);
    }
    node.content = key.Finish();
    return absl::OkStatus();
  }

  absl::string_view DataOf(const Stretch& stretch) const {
    const ElfSection& section = sections_[stretch.section];
    // In relocatable code these have types of NVIDIA's own, and an offset that means nothing.
    const bool has_no_bytes = section.name == ".nv.global" ||
                              absl::StartsWith(section.name, ".nv.shared") ||
                              absl::StartsWith(section.name, ".nv_debug.shared") ||
                              absl::StartsWith(section.name, ".nv.local");
    return has_no_bytes ? "" : Slice(section.data, stretch.offset, stretch.size).value_or("");
  }

  // A linked call needs no relocation. The direct ones follow (0, -1), up to the next such marker.
  void ReadCalls() {
    using Call = std::array<uint32_t, 2>;
    const absl::string_view calls = elf_.Find(".nv.callgraph").data;
    for (size_t at = sizeof(Call);; at += sizeof(Call)) {
      const auto call = ReadAt<Call>(calls, at);
      if (!call) break;
      const auto [caller, callee] = *call;
      if (caller >= addresses_.size() || callee >= addresses_.size()) break;
      graph_.nodes[addresses_[caller].node].uses.push_back(addresses_[callee].node);
    }
  }

  // ".nv.constant2.NAME" has one function's literals, and ".nv.constant3" everybody's.
  void AttachConstants() {
    for (size_t i = 0; i < sections_.size(); ++i) {
      absl::string_view name = sections_[i].name;
      if (!IsLoaded(i) || !absl::ConsumePrefix(&name, ".nv.constant")) continue;
      const uint32_t owner = sections_[i].header.sh_info;
      if (uint32_t bank = 0; absl::SimpleAtoi(name, &bank) && bank < kConstantBanks) {
        if (!IsRelocatable()) graph_.banks[bank] = i;
      } else if (IsCode(owner)) {
        graph_.nodes[owner].uses.push_back(i);
      }
    }
  }

  ElfFile elf_;
  const std::vector<ElfSection>& sections_;
  uint64_t budget_;
  SymbolGraph graph_;
  // By the symbol's number.
  std::vector<Address> addresses_;
  std::vector<Stretch> variables_;
  // By the section to which they apply, sorted by offset.
  std::map<size_t, std::vector<Elf64_Rela>> relocations_;
};

}  // namespace

absl::StatusOr<SymbolGraph> GraphOfCubin(absl::string_view bytes) {
  CUBINET_ASSIGN_OR_RETURN(ElfFile elf, ElfFile::Read(bytes, "cubin"));
  return CubinGraph(std::move(elf), bytes.size()).Read();
}

}  // namespace cubinet
