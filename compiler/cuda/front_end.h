#pragma once

// CUDA C++ to PTX or LTO-IR, through the front end that the request needs.
//
// By default a source means what it means to nvcc. Each of these is tried until one takes it:
//
//   1. NVRTC, which is several times quicker, if the source is on the allow-list (allow_list.h).
//   2. nvcc's front end.
//   3. The same, with the liberties that sources written for NVRTC take (nvrtc_dialect.h).
//   4. NVRTC with substitutes for the host's headers, for sources that clash with the real ones.

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/stages/stage_runner.h"

namespace cubinet {

struct FrontEndChoice {
  // kNvrtcFrontEnd or kNvccFrontEnd.
  std::string name;
  // For users, e.g. "k.cu:3 uses __shared__".
  std::string reason;
};

struct CudaCode {
  // PTX or LTO-IR.
  std::string content;
  // The symbol of each of the request's names; empty where it is not known.
  std::vector<std::string> symbols;
  // For each extern "C" kernel, the symbol that it would have in C++, which spells its parameters.
  std::map<std::string, std::string> signatures;
  FrontEndChoice front_end;
};

// The front end that is tried first. It follows from the normalized request's content alone.
// Empty for an input that is not CUDA C++.
absl::StatusOr<FrontEndChoice> ChooseFrontEnd(const Request& request, const JobContext& context);

// `source` has its content, and `first` is what ChooseFrontEnd gave.
absl::StatusOr<CudaCode> CompileCuda(const Request& request, const File& source,
                                     const Target& target, const FrontEndChoice& first,
                                     StageRunner& runner);

}  // namespace cubinet
