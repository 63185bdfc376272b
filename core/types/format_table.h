#pragma once

// The one list of formats. Names, extensions, help and messages come from it. What can be made of
// a format follows from the stages, in core/request/stage_table.h.

#include <array>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "cubinet/format.h"

namespace cubinet {

struct FormatRow {
  Format format;
  // For -x and --emit, and in keys.
  absl::string_view name;
  // An output gets the first.
  std::array<absl::string_view, 3> extensions;
  // Programs are written in it, so `diff` and `verify` compile such a file before they look at it.
  bool is_source = false;
  // Kernels can be read from it. So it may be its own output: checked and described, with no stage.
  bool shows_kernels = false;
  bool can_be_linked = false;
  // Its code depends on the machine that will launch it.
  bool is_for_one_host = false;
  // No user writes or asks for it, so no list names it.
  bool is_internal = false;
  // What a user is told when an input of this format gave no kernel.
  absl::string_view advice_on_no_kernel =
      "A kernel is an .entry, which CUDA C++ writes as __global__";
};

// In the order of Format.
inline constexpr auto kFormatTable = std::to_array<FormatRow>({
    {.format = Format::kUnspecified, .name = "unspecified"},
    {.format = Format::kCuda,
     .name = "cuda",
     .extensions = {".cu", ".cuh"},
     .is_source = true,
     .is_for_one_host = true,
     .advice_on_no_kernel =
         "Usually the kernel is a template that nothing instantiates: name an instance with --name "
         "'kernel<float, 8>', or with a manifest's `name`. Or it lacks __global__, or an #if hides "
         "it"},
    {.format = Format::kMlir,
     .name = "mlir",
     .extensions = {".mlir", ".mlirbc"},
     .is_source = true,
     .advice_on_no_kernel = "Mark a gpu.func as `kernel`, or use gpu.launch"},
    {.format = Format::kLlvm,
     .name = "llvm",
     .extensions = {".ll", ".bc", ".llir"},
     .is_source = true,
     .advice_on_no_kernel =
         "Give a function the ptx_kernel calling convention or a \"kernel\" annotation"},
    {.format = Format::kPtx,
     .name = "ptx",
     .extensions = {".ptx"},
     .shows_kernels = true,
     .can_be_linked = true},
    {.format = Format::kLtoIr, .name = "ltoir", .extensions = {".ltoir"}, .can_be_linked = true},
    {.format = Format::kCubin,
     .name = "cubin",
     .extensions = {".cubin"},
     .shows_kernels = true,
     .can_be_linked = true},
    {.format = Format::kFatbin, .name = "fatbin", .extensions = {".fatbin"}, .can_be_linked = true},
    {.format = Format::kSass, .name = "sass", .extensions = {".sass"}},
    {.format = Format::kTileIr,
     .name = "tileir",
     .extensions = {".tileirbc"},
     .is_source = true,
     .is_for_one_host = true,
     .advice_on_no_kernel = "A kernel is an `entry` of the module"},
    {.format = Format::kNvrtcCall, .name = "nvrtc-call", .is_internal = true},
    {.format = Format::kNvrtcResult, .name = "nvrtc-result", .is_internal = true},
});

constexpr const FormatRow& RowOf(Format format) {
  return kFormatTable[static_cast<size_t>(format)];
}

// All but kUnspecified and the internal ones.
std::vector<Format> AllFormats();
std::vector<Format> LinkableFormats();

// For help and messages: "ptx, cubin or sass", and ".ll, .bc or .llir".
std::string ListOfNames(const std::vector<Format>& formats);
std::string ListOfExtensions(const std::vector<Format>& formats);

}  // namespace cubinet
