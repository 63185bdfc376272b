#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/artifact.h"

namespace cubinet {

// The bit of an ELF symbol's st_other that marks a kernel.
inline constexpr uint8_t kEntrySymbol = 0x10;

struct CubinInfo {
  Target target;
  bool relocatable = false;
  // Of the tool that wrote it, e.g. "13.0.88". Empty if it left no note.
  std::string toolchain_version;
  // Sorted by symbol. A cubin does not record spills: they are known only if there is no stack.
  std::vector<KernelInfo> kernels;
  // Functions that it calls and does not define.
  std::vector<std::string> undefined_functions;
};

bool LooksLikeCubin(absl::string_view bytes);

// Takes any bytes; InvalidArgument if they are no whole cubin.
absl::StatusOr<CubinInfo> ReadCubin(absl::string_view bytes);

}  // namespace cubinet
