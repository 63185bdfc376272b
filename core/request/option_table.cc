#include "core/request/option_table.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace cubinet {
namespace {

constexpr StageSet kFrontEnds = {Stage::kNvrtc, Stage::kPreprocess, Stage::kCicc};
// Those that choose instructions for arithmetic. In PTX that has been done.
constexpr StageSet kGenerators = {Stage::kNvrtc, Stage::kCicc, Stage::kLlvm, Stage::kJitLink};
// Those that make machine code.
constexpr StageSet kBackEnds = {Stage::kPtxas, Stage::kJitLink};
constexpr StageSet kAllBackEnds = {Stage::kPtxas, Stage::kJitLink, Stage::kTileiras};

// A key has the options in this order, so a new row goes at the end.
constexpr auto kOptionTable = std::to_array<OptionRow>({
    {.member = &Options::standard,
     .field = "standard",
     .flag = "--std",
     .value_name = "STANDARD",
     .help = "c++11, c++14, c++17 or c++20 (c++17)",
     .stages = kFrontEnds,
     .same_in_nvrtc = true},
    {.member = &Options::optimization,
     .field = "optimization",
     .flag = "-O",
     .value_name = "LEVEL",
     .help = "0 to 3 (3)",
     .group = OptionGroup::kCode,
     .stages = kAllBackEnds,
     .same_in_nvrtc = true},
    {.member = &Options::fast_math,
     .field = "fast_math",
     .flag = "--fast-math",
     .aliases = "--use_fast_math",
     .help = "Fast intrinsics, --ftz, and inexact division and square root",
     .group = OptionGroup::kCode,
     .stages = kGenerators,
     .same_in_nvrtc = true},
    {.member = &Options::flush_to_zero,
     .field = "flush_to_zero",
     .flag = "--ftz",
     .help = "Flush denormals to zero",
     .group = OptionGroup::kCode,
     .stages = kGenerators,
     .same_in_nvrtc = true},
    {.member = &Options::precise_division,
     .field = "precise_division",
     .flag = "--prec-div",
     .help = "=false for inexact division",
     .group = OptionGroup::kCode,
     .stages = kGenerators,
     .same_in_nvrtc = true},
    {.member = &Options::precise_sqrt,
     .field = "precise_sqrt",
     .flag = "--prec-sqrt",
     .help = "=false for an inexact square root",
     .group = OptionGroup::kCode,
     .stages = kGenerators,
     .same_in_nvrtc = true},
    {.member = &Options::fused_multiply_add,
     .field = "fused_multiply_add",
     .flag = "--fmad",
     .help = "=false never to fuse a multiply and an add",
     .group = OptionGroup::kCode,
     .stages = kBackEnds,
     .same_in_nvrtc = true},
    {.member = &Options::max_registers,
     .field = "max_registers",
     .flag = "--max-registers",
     .aliases = "--maxrregcount",
     .value_name = "N",
     .help = "For each thread",
     .group = OptionGroup::kCode,
     .stages = kBackEnds,
     .arguments = {{{Stage::kNvrtc, "--maxrregcount="}}},
     .same_in_nvrtc = true},
    {.member = &Options::line_info,
     .field = "line_info",
     .flag = "--lineinfo",
     .help = "Line numbers for profilers",
     .group = OptionGroup::kCode,
     .stages = kAllBackEnds,
     .same_in_nvrtc = true},
    {.member = &Options::debug,
     .field = "debug",
     .flag = "--debug",
     .aliases = "-G",
     .help = "Debug info, and no optimisation",
     .group = OptionGroup::kCode,
     .stages = kAllBackEnds,
     .arguments = {{{Stage::kNvrtc, "-G"}, {Stage::kPreprocess, "-D__CUDACC_DEBUG__"}}}},
    {.member = &Options::relocatable,
     .field = "relocatable",
     .flag = "--relocatable",
     .aliases = "--rdc",
     .help = "Make code for `cubinet link`",
     .group = OptionGroup::kOutput,
     .stages = {Stage::kPtxas}},
    // A manifest has a key of its own for macros.
    {.member = &Options::defines,
     .field = "defines",
     .flag = "-D",
     .value_name = "NAME[=VALUE]",
     .help = "Define a macro",
     .stages = kFrontEnds,
     .in_manifests = false,
     .same_in_nvrtc = true},
    {.member = &Options::undefines,
     .field = "undefines",
     .flag = "-U",
     .value_name = "NAME",
     .help = "Undefine a macro",
     .stages = kFrontEnds,
     .same_in_nvrtc = true},
    {.member = &Options::restrict_pointers,
     .field = "restrict_pointers",
     .flag = "--restrict",
     .help = "Treat kernels' pointers as __restrict__",
     .group = OptionGroup::kCuda,
     .stages = kFrontEnds,
     .arguments = {{{Stage::kNvrtc, "--restrict"}}}},
    {.member = &Options::extra_vectorization,
     .field = "extra_vectorization",
     .flag = "--extra-device-vectorization",
     .help = "Vectorise more",
     .group = OptionGroup::kCuda,
     .stages = kFrontEnds,
     .arguments = {{{Stage::kNvrtc, "--extra-device-vectorization"}}}},
    {.member = &Options::no_warnings,
     .field = "no_warnings",
     .flag = "--no-warnings",
     .aliases = "-w",
     .help = "Hide warnings",
     .group = OptionGroup::kCode,
     .arguments = {{{Stage::kNvrtc, "--disable-warnings"},
                    {Stage::kPreprocess, "-w"},
                    {Stage::kCicc, "-w"}}},
     .same_in_nvrtc = true},
    {.member = &Options::warnings_as_errors,
     .field = "warnings_as_errors",
     .flag = "--Werror",
     .help = "Make warnings errors",
     .group = OptionGroup::kCode,
     .arguments = {{{Stage::kPreprocess, "-Werror"}, {Stage::kCicc, "--promote_warnings"}}},
     .same_in_nvrtc = true},
    {.member = &Options::suppressed_diagnostics,
     .field = "suppressed_diagnostics",
     .flag = "--diag-suppress",
     .value_name = "N",
     .help = "Hide these warnings; a list takes commas",
     .group = OptionGroup::kCuda,
     .stages = kFrontEnds,
     .arguments = {{{Stage::kNvrtc, "--diag-suppress="}}},
     .same_in_nvrtc = true},
    {.member = &Options::error_diagnostics,
     .field = "error_diagnostics",
     .flag = "--diag-error",
     .value_name = "N",
     .help = "Make these warnings errors",
     .group = OptionGroup::kCuda,
     .stages = kFrontEnds,
     .arguments = {{{Stage::kNvrtc, "--diag-error="}}},
     .same_in_nvrtc = true},
    {.member = &Options::ptxas,
     .field = "ptxas",
     .flag = "--ptxas-option",
     .aliases = "--ptxas-options",
     .value_name = "OPTION",
     .help = "Tuning, e.g. --ptxas-option=--register-usage-level=10",
     .group = OptionGroup::kCode,
     .stages = kBackEnds,
     .same_in_nvrtc = true},
    // A bundle is always compressed.
    {.member = &Options::compress,
     .field = "compress",
     .flag = "--compress",
     .help = "Compress a fatbin",
     .group = OptionGroup::kOutput,
     .in_manifests = false,
     .same_in_nvrtc = true},
    {.member = &Options::dynamic_shared_bytes,
     .field = "dynamic_shared_bytes",
     .flag = "--dynamic-shared",
     .value_name = "BYTES",
     .help = "The dynamic shared memory that a launch gets by default",
     .group = OptionGroup::kCode,
     .same_in_nvrtc = true},
    {.member = &Options::host,
     .field = "host",
     .flag = "--host",
     .value_name = "TRIPLE",
     .help = "Where it will be launched: x86_64-linux-gnu or aarch64-linux-gnu (this machine)",
     .group = OptionGroup::kCuda,
     .same_in_nvrtc = true},
    {.member = &Options::frontend,
     .field = "frontend",
     .flag = "--frontend",
     .value_name = "NAME",
     .help = "auto (default) gives what nvcc gives, through NVRTC where it can; or nvcc, or nvrtc",
     .group = OptionGroup::kCuda,
     .stages = kFrontEnds},
    {.member = &Options::nvcc,
     .field = "nvcc",
     .flag = "--nvcc-option",
     .value_name = "OPTION",
     .help = "For nvcc's front end, e.g. --nvcc-option=--expt-relaxed-constexpr",
     .group = OptionGroup::kCuda,
     .stages = kFrontEnds},
    // Only the stand-ins set it. See policy.h.
    {.member = &Options::verbatim,
     .field = "verbatim",
     .flag = "verbatim",
     .stages = {Stage::kPtxas},
     .in_manifests = false},
    {.member = &Options::merge_branch_smem,
     .field = "merge_branch_smem",
     .flag = "--merge-branch-smem",
     .help = "Let branches that exclude each other share their workgroup memory",
     .group = OptionGroup::kMlir,
     .stages = {Stage::kMlir},
     .arguments = {{{Stage::kMlir, "merge-branch-smem"}}}},
    {.member = &Options::bare_pointers,
     .field = "bare_pointers",
     .flag = "--bare-pointers",
     .help = "Pass each memref as one pointer",
     .group = OptionGroup::kMlir,
     .stages = {Stage::kMlir},
     .arguments = {{{Stage::kMlir, "bare-pointers"}}}},
    {.member = &Options::trace,
     .field = "trace",
     .flag = "--trace",
     .help = "Keep the marks and ranges, for `cubinet trace`",
     .group = OptionGroup::kCode,
     .stages = {Stage::kNvrtc, Stage::kPreprocess, Stage::kMlir},
     .arguments = {{{Stage::kNvrtc, "--define-macro=CUBINET_TRACE=1"},
                    {Stage::kPreprocess, "-DCUBINET_TRACE=1"},
                    {Stage::kMlir, "trace"}}}},
    // A manifest's `name` sets it.
    {.member = &Options::only_kernel,
     .field = "only_kernel",
     .flag = "only_kernel",
     .stages = {Stage::kPtxas},
     .in_manifests = false,
     .same_in_nvrtc = true},
});

const Options& Defaults() {
  static const Options& defaults = *new Options;
  return defaults;
}

template <typename Value>
std::vector<std::string> TextsOf(const Value& value) {
  return {absl::StrCat(value)};
}
std::vector<std::string> TextsOf(bool value) { return {value ? "true" : "false"}; }
std::vector<std::string> TextsOf(std::optional<bool> value) {
  return TextsOf(value.value_or(false));
}
template <typename Item>
std::vector<std::string> TextsOf(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(absl::StrCat(item));
  return texts;
}

}  // namespace

bool OptionRow::IsSetIn(const Options& options) const {
  return std::visit([&](auto typed) { return options.*typed != Defaults().*typed; }, member);
}

std::vector<std::string> OptionRow::ValuesIn(const Options& options) const {
  if (!IsSetIn(options)) return {};
  return std::visit([&](auto typed) { return TextsOf(options.*typed); }, member);
}

std::span<const OptionRow> OptionTable() { return kOptionTable; }

const OptionRow& RowOf(OptionMember member) {
  return *std::ranges::find(kOptionTable, member, &OptionRow::member);
}

std::vector<std::string> OptionTexts(const Options& options) {
  std::vector<std::string> texts;
  for (const OptionRow& row : kOptionTable) {
    for (const std::string& value : row.ValuesIn(options))
      texts.push_back(absl::StrCat(row.field, "=", value));
  }
  return texts;
}

std::vector<std::string> ToolArgumentsOf(const Options& options, Stage stage) {
  std::vector<std::string> arguments;
  for (const OptionRow& row : kOptionTable) {
    const bool is_switch = std::holds_alternative<bool Options::*>(row.member);
    for (const ToolArgument& argument : row.arguments) {
      if (argument.text.empty() || argument.stage != stage) continue;
      for (const std::string& value : row.ValuesIn(options))
        arguments.push_back(absl::StrCat(argument.text, is_switch ? "" : value));
    }
  }
  return arguments;
}

}  // namespace cubinet
