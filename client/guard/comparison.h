#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/guard/instructions.h"

namespace cubinet {

// One kernel's code for one target.
struct Specimen {
  // Of its SASS, or else of its PTX.
  InstructionCounts Counts() const;

  KernelInfo kernel;
  Digest digest;
  // Empty for PTX, and for code that could not be disassembled.
  InstructionCounts sass;
};

// How much worse a kernel may get before that is a regression.
struct Thresholds {
  uint32_t narrowing_percent = 0;
  uint32_t spill_bytes = 0;
  uint32_t occupancy_points = 0;
  uint32_t loss_percent = 25;
  // 0 for any growth.
  uint32_t growth_percent = 0;
};

struct Change {
  // "global stores", "spills", "registers", ...
  std::string metric;
  std::string text;
  bool regression = false;
  // About the factor by which it changed, less 1.
  double weight = 0;
};

struct KernelDiff {
  bool regression() const { return !changes.empty() && changes[0].regression; }
  // "scale (sm_90, relocatable) in pkg/ops.so".
  std::string Title() const;

  std::string id;
  std::string target;
  // At least one is set.
  std::optional<Specimen> before;
  std::optional<Specimen> after;
  // The worst first. Empty if nothing changed but names.
  std::vector<Change> changes;
  // In a library or wheel, the file that has it; "OLD -> NEW" if that is not the same.
  std::string member;
  bool relocatable = false;
};

// Fills in `diff.changes`.
void Compare(KernelDiff& diff, const Thresholds& thresholds);

// Regressions come first, the largest at the top.
bool RanksBefore(const KernelDiff& first, const KernelDiff& second);

}  // namespace cubinet
