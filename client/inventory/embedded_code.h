#pragma once

// GPU code inside an object file, a shared library or a program.

#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

struct EmbeddedCode {
  // One fatbin, cubin or bundle.
  absl::string_view bytes;
  // Whether nvcc put it there as input for the device linker.
  bool relocatable = false;
};

// An ELF file that is no cubin, or a Windows library.
bool LooksLikeHostFile(absl::string_view bytes);

// What nvcc's sections hold, and what can be recognised in all other bytes: cuFFT, cuBLASLt and
// others keep code as plain data. In the file's order. Takes any bytes; InvalidArgument if the
// section table or one of nvcc's sections is damaged.
absl::StatusOr<std::vector<EmbeddedCode>> FindEmbeddedCode(absl::string_view file);

}  // namespace cubinet
