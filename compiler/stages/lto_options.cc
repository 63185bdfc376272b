#include "compiler/stages/lto_options.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/formats/fatbin.h"
#include "core/formats/lto_ir.h"
#include "core/request/option_table.h"
#include "core/request/policy.h"

namespace cubinet {
namespace {

struct FloatOption {
  // As nvcc notes it in a fatbin.
  const char* name;
  const char* flag;
  bool by_default;
  bool FloatMode::* mode;
  std::optional<bool> Options::* option;
};

constexpr auto kFloatOptions = std::to_array<FloatOption>({
    {"ftz", "--ftz", false, &FloatMode::flush_to_zero, &Options::flush_to_zero},
    {"prec_div", "--prec-div", true, &FloatMode::precise_division, &Options::precise_division},
    {"prec_sqrt", "--prec-sqrt", true, &FloatMode::precise_sqrt, &Options::precise_sqrt},
    {"fmad", "--fmad", true, &FloatMode::fused_multiply_add, &Options::fused_multiply_add},
});

// With what an input's LTO-IR was compiled.
struct Compiled {
  std::string path;
  Options options;
};

// Reads "-ftz=1 -maxreg 64" as nvcc writes it, and the spellings of NVRTC and nvJitLink, which
// users of nvFatbin give.
Options ParseNote(absl::string_view note) {
  const std::vector<std::string> words =
      absl::StrSplit(note, absl::ByAnyChar(" ="), absl::SkipEmpty());
  Options options;
  for (size_t i = 0; i + 1 < words.size(); ++i) {
    const size_t dashes = std::min(words[i].find_first_not_of('-'), words[i].size());
    std::string name = absl::StrReplaceAll(words[i].substr(dashes), {{"-", "_"}});
    if (name == "fma") name = "fmad";
    const std::string& value = words[i + 1];
    for (const FloatOption& option : kFloatOptions) {
      if (name == option.name) options.*option.option = value == "1" || value == "true";
    }
    uint32_t registers = 0;
    if ((name == "maxreg" || name == "maxrregcount") && absl::SimpleAtoi(value, &registers)) {
      options.max_registers = registers;
    }
  }
  return options;
}

// The entries from which code for `target` may come. None if the fatbin is damaged.
std::vector<FatbinEntry> EntriesFor(const File& fatbin, const Target& target) {
  std::vector<FatbinEntry> entries =
      ReadFatbin(*fatbin.content).value_or(std::vector<FatbinEntry>());
  std::erase_if(entries, [&](const FatbinEntry& entry) {
    if (entry.format == Format::kUnspecified) return true;
    const int number = entry.target->number();
    const bool other_generation = number / 10 != target.number() / 10;
    return number > target.number() || (entry.format == Format::kCubin && other_generation);
  });
  return entries;
}

bool IsLtoIr(const FatbinEntry& entry) { return entry.format == Format::kLtoIr; }

// Nothing if the input has no LTO-IR for `target`.
std::optional<std::string> NoteOf(const File& input, const Target& target) {
  if (input.format == Format::kLtoIr) return NotedOptions(*input.content);
  if (input.format != Format::kFatbin) return std::nullopt;
  std::map<Target, std::string> notes;
  for (const FatbinEntry& entry : EntriesFor(input, target)) {
    if (IsLtoIr(entry)) notes[*entry.target] = entry.options;
  }
  return notes.empty() ? std::nullopt : std::optional(notes.rbegin()->second);
}

absl::Status JoinFloatOption(const FloatOption& option, const std::vector<Compiled>& inputs,
                             Options& link) {
  // Asked of the link itself, it holds for all inputs.
  if (FloatMode(link).*option.mode != option.by_default) return absl::OkStatus();
  const auto has_default = [&](const Compiled& input) {
    return FloatMode(input.options).*option.mode == option.by_default;
  };
  const auto other = std::ranges::find_if_not(inputs, has_default);
  if (other == inputs.end()) return absl::OkStatus();
  const std::string flag = absl::StrCat(option.flag, option.by_default ? "=false" : "=true");
  if (const auto plain = std::ranges::find_if(inputs, has_default); plain != inputs.end()) {
    return Rejected(other->path, " was compiled with ", flag, " and ", plain->path,
                    " without, and all LTO-IR of one link gets the same. Compile them alike, or "
                    "one of them with --relocatable in place of LTO-IR, or give the link ",
                    flag, " for both");
  }
  link.*option.option = !option.by_default;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> WithLinkerOptions(std::string lto_ir, const Options& options) {
  const FloatMode mode(options);
  std::vector<std::string> words;
  for (const FloatOption& option : kFloatOptions) {
    const bool value = mode.*option.mode;
    if (value != option.by_default) words.push_back(absl::StrCat("-", option.name, "=", value));
  }
  if (options.max_registers != 0) words.push_back(absl::StrCat("-maxreg ", options.max_registers));
  if (words.empty()) return lto_ir;
  return WithNotedOptions(lto_ir, absl::StrJoin(words, " "));
}

bool LinksLtoIr(const std::vector<File>& inputs, const Target& target) {
  return std::ranges::any_of(inputs, [&](const File& input) {
    if (input.format != Format::kFatbin) return input.format == Format::kLtoIr;
    const std::vector<FatbinEntry> entries = EntriesFor(input, target);
    return !entries.empty() && std::ranges::all_of(entries, IsLtoIr);
  });
}

absl::StatusOr<Options> WithOptionsOfLtoIr(Options options, const std::vector<File>& inputs,
                                           const Target& target) {
  std::vector<Compiled> compiled;
  for (const File& input : inputs) {
    const std::optional<std::string> note = NoteOf(input, target);
    if (note) compiled.push_back({input.path, ParseNote(*note)});
  }
  for (const FloatOption& option : kFloatOptions) {
    CUBINET_RETURN_IF_ERROR(JoinFloatOption(option, compiled, options));
  }
  if (options.max_registers != 0) return options;
  // The lowest limit keeps them all.
  for (const Compiled& input : compiled) {
    const uint32_t limit = input.options.max_registers;
    if (limit != 0 && (options.max_registers == 0 || limit < options.max_registers)) {
      options.max_registers = limit;
    }
  }
  return options;
}

}  // namespace cubinet
