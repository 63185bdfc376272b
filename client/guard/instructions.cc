#include "client/guard/instructions.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/formats/sass.h"

namespace cubinet {
namespace {

// An opcode, split at its dots: the mnemonic, and then the modifiers.
using Parts = std::vector<std::string>;

// 32 for "f32"; 0 for a word that is no type.
uint32_t BitsOfType(absl::string_view word) {
  uint32_t bits = 0;
  if (word.size() < 2 || !absl::StrContains("bsufBSUF", word[0])) return 0;
  return absl::SimpleAtoi(word.substr(1), &bits) ? bits : 0;
}

// Whether a part after the mnemonic begins with `start`.
bool Has(const Parts& parts, absl::string_view start) {
  return std::any_of(parts.begin() + 1, parts.end(),
                     [&](const std::string& part) { return absl::StartsWith(part, start); });
}

// "global loads", "local stores", ...; empty for other instructions. A generic address counts as
// global.
std::string AccessKind(const Parts& parts) {
  static const auto& sass = *new std::map<std::string, const char*>{
      {"LD", "global loads"},   {"LDG", "global loads"}, {"LDS", "shared loads"},
      {"LDL", "local"},         {"ST", "global stores"}, {"STG", "global stores"},
      {"STS", "shared stores"}, {"STL", "local"},        {"LDGSTS", "async copies"}};
  if (const auto found = sass.find(parts[0]); found != sass.end()) return found->second;
  if ((parts[0] != "ld" && parts[0] != "st") || Has(parts, "param") || Has(parts, "const"))
    return "";
  if (Has(parts, "local")) return "local";
  return std::string(Has(parts, "shared") ? "shared" : "global") +
         (parts[0] == "ld" ? " loads" : " stores");
}

uint32_t AccessBytes(const Parts& parts) {
  uint32_t bits = 32;
  uint32_t lanes = 1;
  for (const absl::string_view part : parts) {
    uint32_t number = 0;
    if (BitsOfType(part) != 0) bits = BitsOfType(part);
    if (absl::SimpleAtoi(part, &number)) bits = number;
    if (absl::StartsWith(part, "v") && absl::SimpleAtoi(part.substr(1), &number)) lanes = number;
  }
  return lanes * bits / 8;
}

Parts Canonical(absl::string_view opcode, bool is_code) {
  Parts parts = absl::StrSplit(absl::AsciiStrToLower(opcode), '.');
  // These only move bits, so "f32", "u32" and "b32" are taken for the same.
  if (std::set<std::string>{"ld", "ldu", "mov", "st"}.contains(parts[0]) &&
      BitsOfType(parts.back()) != 0)
    parts.back()[0] = 'b';
  // SASS names every width but this one.
  const Parts upper = absl::StrSplit(opcode, '.');
  if (is_code && !opcode.empty() && absl::ascii_isupper(opcode[0]) && !AccessKind(upper).empty() &&
      AccessBytes(upper) == 4)
    parts.emplace_back("32");
  return parts;
}

bool Matches(const Parts& pattern, const Parts& opcode) {
  const auto fits = [](const std::string& glob, const std::string& word) {
    return fnmatch(glob.c_str(), word.c_str(), 0) == 0 ||
           fnmatch((glob + "::*").c_str(), word.c_str(), 0) == 0;
  };
  if (fits(absl::StrJoin(pattern, "."), absl::StrJoin(opcode, "."))) return true;
  const auto has = [&](const std::string& glob) {
    return std::any_of(opcode.begin() + 1, opcode.end(),
                       [&](const std::string& word) { return fits(glob, word); });
  };
  if (!fits(pattern[0], opcode[0]) || !std::all_of(pattern.begin() + 1, pattern.end(), has))
    return false;
  // A type with no vector length stands for a scalar.
  const auto vector =
      std::ranges::find_if(opcode, [&](const std::string& word) { return fits("v[248]", word); });
  return vector == opcode.end() || BitsOfType(pattern.back()) == 0 ||
         std::ranges::any_of(pattern, [&](const std::string& glob) { return fits(glob, *vector); });
}

bool IsTensorCore(const Parts& parts) {
  return absl::EndsWith(parts[0], "MMA") || parts[0] == "mma" ||
         (parts.size() > 1 && absl::StartsWith(parts[1], "mma"));
}

bool IsAsyncCopy(const Parts& parts) {
  if (parts[0] == "cp") return Has(parts, "global") && Has(parts, "shared");
  return std::set<std::string>{"LDGSTS", "UBLKCP", "UBLKRED", "UTMALDG", "UTMAREDG", "UTMASTG"}
      .contains(parts[0]);
}

}  // namespace

InstructionCounts PtxCounts(const KernelInfo& kernel) {
  InstructionCounts counts;
  for (const absl::string_view item :
       absl::StrSplit(kernel.ptx_instructions, ' ', absl::SkipEmpty())) {
    const std::pair<std::string, absl::string_view> parts = absl::StrSplit(item, '=');
    if (uint64_t count = 0; absl::SimpleAtoi(parts.second, &count)) counts[parts.first] = count;
  }
  return counts;
}

InstructionCounts SassCounts(const std::vector<std::string>& instructions) {
  InstructionCounts counts;
  for (const std::string& instruction : instructions) ++counts[std::string(OpcodeOf(instruction))];
  return counts;
}

uint64_t TotalOf(const InstructionCounts& counts) {
  uint64_t total = 0;
  for (const auto& [opcode, count] : counts) total += count;
  return total;
}

uint64_t CountMatching(const InstructionCounts& counts, absl::string_view pattern) {
  const Parts wanted = Canonical(pattern, /*is_code=*/false);
  uint64_t total = 0;
  for (const auto& [opcode, count] : counts)
    total += Matches(wanted, Canonical(opcode, /*is_code=*/true)) ? count : 0;
  return total;
}

Profile Profile::Of(const InstructionCounts& counts) {
  Profile profile;
  for (const auto& [opcode, count] : counts) {
    const Parts parts = absl::StrSplit(opcode, '.');
    const std::string kind = AccessKind(parts);
    if (kind == "local") profile.local_accesses += count;
    if (kind != "local" && !kind.empty())
      profile.accesses[kind][AccessBytes(parts)][opcode] = count;
    if (IsTensorCore(parts)) profile.tensor_core += count;
    if (IsAsyncCopy(parts)) profile.async_copies += count;
  }
  return profile;
}

}  // namespace cubinet
