#pragma once

// The compiler of LTO-IR leaves some options to the linker, which generates the code: those for
// floating point, and the limit on registers. These carry them from the one to the other.

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "cubinet/request.h"

namespace cubinet {

// LTO-IR with a note of those `options` that its linker needs. With their defaults it stays as it
// is.
absl::StatusOr<std::string> WithLinkerOptions(std::string lto_ir, const Options& options);

// Whether the link generates code from LTO-IR. A fatbin that also has a cubin or PTX needs none of
// that. Here and below, an input has its content, and holds one fatbin at most.
bool LinksLtoIr(const std::vector<File>& inputs, const Target& target);

// The link's own `options`, joined with those with which its LTO-IR was compiled. The linker has
// one setting for all its inputs, so InvalidArgument names two that need different ones.
absl::StatusOr<Options> WithOptionsOfLtoIr(Options options, const std::vector<File>& inputs,
                                           const Target& target);

}  // namespace cubinet
