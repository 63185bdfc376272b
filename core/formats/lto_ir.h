#pragma once

// LTO-IR does not say with which options it was compiled, though its linker must be given some of
// them again. nvcc keeps them beside it, in a fatbin. A plain file has room for a note in its
// header, which NVIDIA's tools pass over.

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace cubinet {

bool LooksLikeLtoIr(absl::string_view bytes);

// The same code, with a note of `options`. An error if `bytes` are no LTO-IR.
absl::StatusOr<std::string> WithNotedOptions(absl::string_view bytes, absl::string_view options);

// Empty if there is no note. Takes any bytes.
std::string NotedOptions(absl::string_view bytes);

}  // namespace cubinet
