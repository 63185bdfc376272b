#pragma once

#include <cstdint>

#include "absl/strings/str_cat.h"
#include "cubinet/format.h"
#include "cubinet/options.h"

namespace cubinet {

// The inputs to which an option can apply.
enum InputSet : uint8_t {
  kForCuda = 1,
  kForLlvm = 2,
  kForPtx = 4,
  kForLink = 8,  // Also LTO-IR on its own.
  kForCubin = 16,
  kForMlir = 32,
  kForIr = kForLlvm | kForMlir,
  kForSources = kForCuda | kForIr | kForPtx,
  kForAll = kForSources | kForLink | kForCubin,
};

inline InputSet InputSetOf(Format source) {
  if (source == Format::kLtoIr) return kForLink;
  if (source == Format::kCuda) return kForCuda;
  if (source == Format::kPtx) return kForPtx;
  if (source == Format::kMlir) return kForMlir;
  return source == Format::kCubin ? kForCubin : kForLlvm;
}

// The one list of options. Calls `visit(field, flag, member, inputs)` for each, where `field` is
// its name in the protocol and its tag in the key, and `flag` its name on the command line.
template <typename Visitor>
void ForEachOption(Visitor visit) {
  constexpr int kGenerates = kForCuda | kForIr | kForLink;
  constexpr int kAssembles = kForSources | kForLink;
  visit("standard", "--std", &Options::standard, kForCuda);
  visit("optimization", "-O", &Options::optimization, kAssembles);
  visit("fast_math", "--fast-math", &Options::fast_math, kGenerates);
  visit("flush_to_zero", "--ftz", &Options::flush_to_zero, kGenerates);
  visit("precise_division", "--prec-div", &Options::precise_division, kGenerates);
  visit("precise_sqrt", "--prec-sqrt", &Options::precise_sqrt, kGenerates);
  visit("fused_multiply_add", "--fmad", &Options::fused_multiply_add, kAssembles);
  visit("max_registers", "--max-registers", &Options::max_registers, kAssembles);
  visit("line_info", "--lineinfo", &Options::line_info, kAssembles);
  visit("debug", "--debug", &Options::debug, kAssembles);
  visit("relocatable", "--relocatable", &Options::relocatable, kForSources);
  visit("defines", "-D", &Options::defines, kForCuda);
  visit("undefines", "-U", &Options::undefines, kForCuda);
  visit("restrict_pointers", "--restrict", &Options::restrict_pointers, kForCuda);
  visit("extra_vectorization", "--extra-device-vectorization", &Options::extra_vectorization,
        kForCuda);
  visit("no_warnings", "--no-warnings", &Options::no_warnings, kForAll);
  visit("warnings_as_errors", "--Werror", &Options::warnings_as_errors, kForAll);
  visit("suppressed_diagnostics", "--diag-suppress", &Options::suppressed_diagnostics, kForCuda);
  visit("error_diagnostics", "--diag-error", &Options::error_diagnostics, kForCuda);
  visit("ptxas", "--ptxas-option", &Options::ptxas, kAssembles);
  visit("compress", "--compress", &Options::compress, kForAll);
  visit("dynamic_shared_bytes", "--dynamic-shared", &Options::dynamic_shared_bytes, kForAll);
  visit("host", "--host", &Options::host, kForAll);
  visit("frontend", "--frontend", &Options::frontend, kForCuda);
  visit("nvcc", "--nvcc-option", &Options::nvcc, kForCuda);
  visit("verbatim", "verbatim", &Options::verbatim, kForCuda | kForPtx);
  visit("merge_branch_smem", "--merge-branch-smem", &Options::merge_branch_smem, kForMlir);
  visit("bare_pointers", "--bare-pointers", &Options::bare_pointers, kForMlir);
  visit("trace", "--trace", &Options::trace, kForCuda | kForMlir);
}

// The values of Options::frontend in a normalized request, beside the empty one for "auto".
inline constexpr const char* kNvccFrontEnd = "nvcc";
inline constexpr const char* kNvrtcFrontEnd = "nvrtc";

inline bool UsesNvcc(const Options& options) { return options.frontend == kNvccFrontEnd; }

// The values in force once `fast_math` is taken into account.
struct FloatMode {
  explicit FloatMode(const Options& options)
      : flush_to_zero(options.flush_to_zero.value_or(options.fast_math)),
        precise_division(options.precise_division.value_or(!options.fast_math)),
        precise_sqrt(options.precise_sqrt.value_or(!options.fast_math)),
        fused_multiply_add(options.fused_multiply_add.value_or(true)) {}

  bool flush_to_zero;
  bool precise_division;
  bool precise_sqrt;
  bool fused_multiply_add;
};

// "FIELD=VALUE" for each option that is not at its default, and for each item of a list.
inline std::vector<std::string> OptionTexts(const Options& options) {
  std::vector<std::string> texts;
  const Options defaults;
  ForEachOption([&](absl::string_view field, absl::string_view, auto member, int) {
    const auto& value = options.*member;
    using Value = std::remove_cvref_t<decltype(value)>;
    if (value == defaults.*member) return;
    if constexpr (std::is_same_v<Value, uint32_t> || std::is_same_v<Value, std::string>) {
      texts.push_back(absl::StrCat(field, "=", value));
    } else if constexpr (std::ranges::range<Value>) {
      for (const auto& item : value) texts.push_back(absl::StrCat(field, "=", item));
    } else {
      texts.push_back(
          absl::StrCat(field, "=", std::optional<bool>(value).value_or(false) ? "true" : "false"));
    }
  });
  return texts;
}

}  // namespace cubinet
