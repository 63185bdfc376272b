#pragma once

#include <string>
#include <vector>
#include "cubinet/target.h"

namespace cubinet {

// A job's arguments, as stage_jobs.cc writes them.
struct CodeSettings {
  explicit CodeSettings(const std::vector<std::string>& arguments);

  Target target;
  std::string emit;
  // The newest that the toolchain's ptxas takes.
  int ptx_version = 0;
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
