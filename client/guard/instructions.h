#pragma once

// Counts of the instructions that stand in a kernel's code, and what they amount to.

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "cubinet/artifact.h"

namespace cubinet {

// By opcode, with its modifiers.
using InstructionCounts = std::map<std::string, uint64_t>;

// Empty if there was no PTX.
InstructionCounts PtxCounts(const KernelInfo& kernel);
InstructionCounts SassCounts(const std::vector<std::string>& instructions);
uint64_t TotalOf(const InstructionCounts& counts);

// docs/reference/guarding.md says what a pattern matches.
uint64_t CountMatching(const InstructionCounts& counts, absl::string_view pattern);

// The same for PTX and for SASS.
struct Profile {
  static Profile Of(const InstructionCounts& counts);

  // By kind, such as "global stores", then by bytes for each thread: the opcodes and their counts.
  std::map<std::string, std::map<uint32_t, InstructionCounts>> accesses;
  uint64_t local_accesses = 0;
  uint64_t tensor_core = 0;
  uint64_t async_copies = 0;
};

}  // namespace cubinet
