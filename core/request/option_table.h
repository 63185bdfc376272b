#pragma once

// The one list of options is in option_table.cc. From it come each option's part of the key, its
// field in the protocol, its key in manifests, its flag and help, the inputs to which it applies,
// and in the simple cases what nvcc calls it and what each tool is told.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "core/request/stage_table.h"
#include "cubinet/options.h"

namespace cubinet {

using OptionMember =
    std::variant<bool Options::*, std::optional<bool> Options::*, uint32_t Options::*,
                 std::string Options::*, std::vector<uint32_t> Options::*,
                 std::vector<std::string> Options::*>;

// The part of a command's help in which a flag stands.
enum class OptionGroup : uint8_t {
  // It has no flag, or one that client/cli/task_options.cc reads in a way of its own.
  kNone,
  kOutput,
  kCuda,
  kCode,
  kMlir,
};

// What a tool is told when the option is not at its default. A number or a text is appended to the
// argument, and a list gives one argument for each item.
struct ToolArgument {
  Stage stage = Stage::kNvrtc;
  absl::string_view text;
};

struct OptionRow {
  OptionMember member;
  // Its name in the protocol and in manifests, and its tag in the key.
  const char* field;
  // Its name on the command line and in messages, and other names that the command line takes.
  absl::string_view flag;
  absl::string_view aliases;
  // What the help calls its value, if it takes one.
  absl::string_view value_name;
  absl::string_view help;
  OptionGroup group = OptionGroup::kNone;
  // It applies to the inputs that can reach one of these; to all inputs if this is empty.
  StageSet stages;
  // Where the arguments depend on more than this option, or their order matters, the stage's own
  // function writes them.
  std::array<ToolArgument, 3> arguments;
  bool in_manifests = true;
  // It means the same to both front ends, or reaches neither. Any other option that is set makes
  // `auto` choose nvcc's.
  bool same_in_nvrtc = false;

  bool AppliesTo(Format input) const { return stages.empty() || stages.HasAnyOf(StagesFor(input)); }
  bool IsSetIn(const Options& options) const;
  // Its value as text, or each item of a list; nothing if it is at its default.
  std::vector<std::string> ValuesIn(const Options& options) const;
};

// In the order in which a key has them.
std::span<const OptionRow> OptionTable();
const OptionRow& RowOf(OptionMember member);

// Calls `visit(row, member)` for each option. `member` points into Options, with its own type.
template <typename Visitor>
void ForEachOption(Visitor visit) {
  for (const OptionRow& row : OptionTable()) {
    std::visit([&](auto member) { visit(row, member); }, row.member);
  }
}

// "FIELD=VALUE" for each option that is not at its default, and for each item of a list.
std::vector<std::string> OptionTexts(const Options& options);

// What the table has for that stage's tool.
std::vector<std::string> ToolArgumentsOf(const Options& options, Stage stage);

}  // namespace cubinet
