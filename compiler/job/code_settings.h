#pragma once

#include <string>
#include <vector>

#include "cubinet/format.h"
#include "cubinet/target.h"

namespace cubinet {

// What the LLVM worker's two stages are told. It travels as a job's arguments, which is also how
// lit tests give it to cubinet-opt.
struct CodeSettings {
  static CodeSettings FromArguments(const std::vector<std::string>& arguments);
  std::vector<std::string> ToArguments() const;

  Target target;
  // The newest that the toolchain's ptxas takes.
  int ptx_version = 0;
  Format emit = Format::kUnspecified;
  int optimization = 3;
  bool fast_math = false;
  bool flush_to_zero = false;
  bool approximate_division = false;
  bool approximate_sqrt = false;
  // With neither, the IR decides.
  bool fma = false;
  bool no_fma = false;
  bool line_info = false;
  bool debug = false;
  bool merge_branch_smem = false;
  bool bare_pointers = false;
  bool trace = false;
};

}  // namespace cubinet
