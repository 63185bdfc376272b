#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace cubinet {

// How to compile. An option that cannot apply to the input is refused, never dropped.
struct Options {
  // C++ standard: 11, 14, 17 or 20.
  uint32_t standard = 17;
  // 0 to 3, for ptxas and LLVM.
  uint32_t optimization = 3;

  // Fast intrinsics. Also turns the defaults of the next three around.
  bool fast_math = false;
  std::optional<bool> flush_to_zero;       // Default false.
  std::optional<bool> precise_division;    // Default true.
  std::optional<bool> precise_sqrt;        // Default true.
  std::optional<bool> fused_multiply_add;  // Default true.

  // For each thread, 16 to 255; 0 for no limit.
  uint32_t max_registers = 0;
  bool line_info = false;
  bool debug = false;
  // Code that can be linked later.
  bool relocatable = false;

  // "NAME" or "NAME=VALUE".
  std::vector<std::string> defines;
  // Applied after `defines`.
  std::vector<std::string> undefines;
  bool restrict_pointers = false;
  bool extra_vectorization = false;

  bool no_warnings = false;
  bool warnings_as_errors = false;
  // Numbers of C++ front-end diagnostics.
  std::vector<uint32_t> suppressed_diagnostics;
  std::vector<uint32_t> error_diagnostics;

  // From an allow-list, e.g. "--register-usage-level=10".
  std::vector<std::string> ptxas;
  // Compresses a fatbin's entries.
  bool compress = false;

  // What a launch of each kernel must provide. It goes into the metadata, not into the code.
  uint32_t dynamic_shared_bytes = 0;
  // The machine that will launch CUDA C++: "x86_64-linux-gnu" or "aarch64-linux-gnu". Empty is the
  // first in a Request, and this machine in a Task. Other inputs are the same for all hosts.
  std::string host;
  // For CUDA C++: "nvcc", "nvrtc", or "auto" (default), which gives what nvcc gives, and runs NVRTC
  // where that is the same.
  std::string frontend;
  // For nvcc's front end, from an allow-list, e.g. "--expt-relaxed-constexpr" or "-Xcompiler=-O3".
  std::vector<std::string> nvcc;
  // As the stand-ins compile: ptxas gets `ptxas` and no other option, nothing is checked or cleaned
  // that NVIDIA's tools leave alone, and the result has `tool_logs` in place of diagnostics.
  bool verbatim = false;

  // For MLIR: workgroup allocations of branches that exclude each other share their memory.
  bool merge_branch_smem = false;
  // For MLIR: a kernel takes each memref, which must have a static shape, as one pointer.
  bool bare_pointers = false;
  // For CUDA C++ and MLIR: compiles the trace marks and ranges, which otherwise vanish.
  bool trace = false;

  // Leaves out every kernel but the one with this name or symbol, and those that it launches. A
  // manifest's `name` sets it. It cannot go with `debug` or `relocatable`.
  std::string only_kernel;

  friend bool operator==(const Options&, const Options&) = default;
};

}  // namespace cubinet
#pragma GCC visibility pop
