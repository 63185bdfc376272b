// A cubin is an ELF file. What a launch needs to know lies in sections of NVIDIA's own, whose
// layout is not documented:
//
//   .nv.info          attributes of all functions, each with the number of its symbol
//   .nv.info.NAME     the parameters and launch bounds of one kernel
//   .nv.shared.NAME   its static shared memory, of which only the size matters
//   .nv.callgraph     which function calls which
//   .note.nv.tkinfo   the version and the command line of the tool that wrote the file

#include "core/formats/cubin.h"

#include <elf.h>

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/byte_reader.h"
#include "core/base/status.h"
#include "core/formats/call_graph.h"
#include "core/formats/dynamic_shared.h"
#include "core/formats/elf_file.h"
#include "core/formats/kernel_name.h"
#include "core/formats/parameter_types.h"

#include "core/types/target_limits.h"

namespace cubinet {
namespace {

// The format of an attribute record that is followed by a value of its own size.
constexpr uint8_t kSizedValue = 4;
// The bit of e_flags that marks an `a` target, such as sm_90a, before version 8 of the ABI.
constexpr uint32_t kExactTargetFlagBeforeAbi8 = 0x800;

// NVIDIA does not document these values; nvdisasm prints them with their names.
enum Attribute : uint8_t {
  kMaxThreads = 0x05,
  kRequiredThreads = 0x10,
  kFrameSize = 0x11,
  kMinStackSize = 0x12,
  kParameter = 0x17,
  kRegisterCount = 0x2f,
  kClusterShape = 0x3d,
  kLargeParameter = 0x45,
  kBlocksAreClusters = 0x5b,
};

// Whether a kernel waits for its predecessor is read from its code, where griddepcontrol.wait has
// become ACQBULK. An instruction has 16 bytes, and starts with its opcode.
constexpr uint16_t kWaitOpcode = 0x82e;
constexpr uint16_t kOpcodeMask = 0xfff;
constexpr size_t kInstructionBytes = 16;

constexpr size_t kMaxParameters = 32768;

absl::Status Damaged(absl::string_view part) { return Rejected("damaged cubin: bad ", part); }

// Calls `visit(attribute, value)` for each record of an .nv.info section. The value is empty unless
// it is a sized one.
template <typename Visitor>
absl::Status ForEachAttribute(absl::string_view data, Visitor visit) {
  struct Head {
    uint8_t format;
    uint8_t attribute;
    uint16_t size;
  };
  for (uint64_t at = 0; at < data.size();) {
    const auto head = ReadAt<Head>(data, at);
    if (!head) return Damaged("kernel attribute");
    at += sizeof(Head);
    const auto value = Slice(data, at, head->format == kSizedValue ? head->size : 0);
    if (!value) return Damaged("kernel attribute");
    visit(head->attribute, *value);
    at += value->size();
  }
  return absl::OkStatus();
}

absl::Status ReadKernelAttributes(absl::string_view data, KernelInfo& kernel) {
  std::map<uint32_t, Parameter> parameters;
  CUBINET_RETURN_IF_ERROR(ForEachAttribute(data, [&](uint8_t attribute, absl::string_view value) {
    if (attribute == kBlocksAreClusters) kernel.grid_counts_clusters = true;
    const auto words = ReadAt<std::array<uint32_t, 3>>(value, 0);
    if (!words) return;
    const auto [x, y, z] = *words;
    if (attribute == kParameter || attribute == kLargeParameter) {
      // The two forms differ in where the third word has the size.
      const uint32_t ordinal = y & 0xffff;
      const uint32_t offset = y >> 16;
      const uint32_t size = attribute == kParameter ? z >> 18 : z & 0xffff;
      parameters[ordinal] = {offset, size};
    }
    if (attribute == kMaxThreads) kernel.max_threads = x * y * z;
    if (attribute == kRequiredThreads) kernel.required_block = words;
    if (attribute == kClusterShape) kernel.required_cluster = words;
  }));
  for (const auto& [ordinal, parameter] : parameters) {
    if (ordinal != kernel.params.size() || ordinal >= kMaxParameters) return Damaged("parameters");
    kernel.params.push_back(parameter);
  }
  return absl::OkStatus();
}

bool WaitsForPredecessor(absl::string_view code) {
  for (size_t at = 0;; at += kInstructionBytes) {
    const auto start = ReadAt<uint16_t>(code, at);
    if (!start) return false;
    if ((*start & kOpcodeMask) == kWaitOpcode) return true;
  }
}

// The section holds pairs of symbol numbers. The direct calls follow the marker (0, -1) at its
// start, and end at the next pair with a negative number.
CallGraph<uint32_t> ReadCalls(absl::string_view data) {
  CallGraph<uint32_t> calls;
  using Pair = std::array<int32_t, 2>;
  for (size_t at = sizeof(Pair);; at += sizeof(Pair)) {
    const auto pair = ReadAt<Pair>(data, at);
    if (!pair) break;
    const auto [caller, callee] = *pair;
    if (callee < 0) break;
    calls.AddCall(caller, callee);
  }
  return calls;
}

// The run of letters, digits, '.' and '_' that follows `marker`.
std::string WordAfter(absl::string_view text, absl::string_view marker) {
  const size_t at = text.find(marker);
  if (at == absl::string_view::npos) return "";
  text.remove_prefix(at + marker.size());
  return {text.begin(), std::ranges::find_if_not(text, [](char c) {
            return absl::ascii_isalnum(c) || c == '.' || c == '_';
          })};
}

absl::StatusOr<Target> ReadTarget(const Elf64_Ehdr& header, absl::string_view tool_note) {
  // Version 8 of the ABI moved the target's number from the first byte of e_flags to the second.
  const bool old_abi = header.e_ident[EI_ABIVERSION] < 8;
  const uint32_t number = (header.e_flags >> (old_abi ? 0 : 8)) & 0xff;
  // The newer flags are equal for sm_100, sm_100f and sm_100a, but the note keeps the tool's
  // command line.
  auto noted = Target::Parse(WordAfter(tool_note, "-arch "));
  if (noted.ok() && std::cmp_equal(noted->number(), number)) return noted;
  const bool exact = old_abi && (header.e_flags & kExactTargetFlagBeforeAbi8) != 0;
  auto target = Target::Parse(absl::StrCat(number, exact ? "a" : ""));
  return target.ok() ? target : Damaged("target");
}

}  // namespace

bool LooksLikeCubin(absl::string_view bytes) {
  const auto header = ReadAt<Elf64_Ehdr>(bytes, 0);
  return header && absl::StartsWith(bytes, ELFMAG) && header->e_ident[EI_CLASS] == ELFCLASS64 &&
         header->e_machine == EM_CUDA;
}

absl::StatusOr<CubinInfo> ReadCubin(absl::string_view bytes) {
  if (!LooksLikeCubin(bytes)) return Rejected("not a cubin");
  CUBINET_ASSIGN_OR_RETURN(ElfFile elf, ElfFile::Read(bytes, "cubin"));
  const absl::string_view note = elf.Find(".note.nv.tkinfo").data;
  CubinInfo info{.relocatable = elf.header().e_type == ET_REL,
                 .toolchain_version = WordAfter(note, ", V")};
  CUBINET_ASSIGN_OR_RETURN(info.target, ReadTarget(elf.header(), note));

  std::map<uint32_t, KernelInfo> kernels;
  const ElfSection symbols = elf.Find(".symtab");
  CallGraph<uint32_t> calls = ReadCalls(elf.Find(".nv.callgraph").data);
  // In a damaged file, many symbols can lead to the same bytes. These sums bound the work by the
  // size of the file.
  uint64_t attribute_bytes = 0;
  uint64_t code_bytes = 0;
  DynamicSharedSizes dynamic_shared;
  for (uint32_t index = 0;; ++index) {
    const auto symbol = ReadAt<Elf64_Sym>(symbols.data, index * sizeof(Elf64_Sym));
    if (!symbol) break;
    if (ELF64_ST_TYPE(symbol->st_info) == STT_SECTION) continue;
    CUBINET_ASSIGN_OR_RETURN(const auto name, elf.Name(symbols.header.sh_link, symbol->st_name));
    NoteDynamicShared(name, dynamic_shared);
    if (ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) continue;
    if (symbol->st_shndx == SHN_UNDEF) {
      if (ELF64_ST_BIND(symbol->st_info) != STB_WEAK) info.undefined_functions.emplace_back(name);
      continue;
    }
    const absl::string_view code = elf.Find(absl::StrCat(".text.", name)).data;
    code_bytes += code.size();
    if (code_bytes > 2 * bytes.size()) return Damaged("code sections");
    if (info.target.number() >= 90 && WaitsForPredecessor(code)) calls.Mark(index);
    if ((symbol->st_other & kEntrySymbol) == 0) continue;
    KernelInfo& kernel = kernels[index];
    kernel = {.name = KernelNameOf(name),
              .symbol = std::string(name),
              .target = info.target,
              .assembled = true};
    const absl::string_view attributes = elf.Find(absl::StrCat(".nv.info.", name)).data;
    attribute_bytes += attributes.size();
    if (attribute_bytes > bytes.size()) return Damaged("kernel attributes");
    CUBINET_RETURN_IF_ERROR(ReadKernelAttributes(attributes, kernel));
    uint64_t shared = elf.Find(absl::StrCat(".nv.shared.", name)).header.sh_size;
    // From sm_90, a linked kernel's shared section starts with what the driver reserves.
    if (info.target.number() >= 90 && !info.relocatable && shared >= kReservedSharedBytes) {
      shared -= kReservedSharedBytes;
    }
    kernel.static_shared_bytes = static_cast<uint32_t>(shared);
  }

  CUBINET_RETURN_IF_ERROR(
      ForEachAttribute(elf.Find(".nv.info").data, [&](uint8_t attribute, absl::string_view value) {
        const auto words = ReadAt<std::array<uint32_t, 2>>(value, 0);
        if (!words || !kernels.contains((*words)[0])) return;
        KernelInfo& kernel = kernels[(*words)[0]];
        const uint32_t amount = (*words)[1];
        if (attribute == kRegisterCount) kernel.registers = amount;
        // Recursion makes the stack size "unknown", which is written as all ones.
        if ((attribute == kFrameSize || attribute == kMinStackSize) && amount != UINT32_MAX) {
          kernel.stack_bytes = std::max(kernel.stack_bytes, amount);
        }
      }));
  const std::set<uint32_t> waiting = calls.MarkedAndTheirCallers();
  for (auto& [index, kernel] : kernels) {
    kernel.waits_for_predecessor = waiting.contains(index);
    kernel.dynamic_shared_bytes = dynamic_shared[kernel.symbol];
    AddParameterTypes(kernel.symbol, kernel);
    // Spills go to the stack, so a kernel without one has none.
    if (kernel.stack_bytes == 0) kernel.spill_bytes = 0;
    info.kernels.push_back(std::move(kernel));
  }
  std::ranges::sort(info.kernels, {}, &KernelInfo::symbol);
  return info;
}

}  // namespace cubinet
