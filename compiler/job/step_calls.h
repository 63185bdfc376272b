#pragma once

// How a step's program talks to the server. It sends a StepCall and a name in one packet, and gets
// one with a StepAnswer, some text, and perhaps an open file.

#include <cstddef>
#include <cstdint>

namespace cubinet {

inline constexpr int kStepChannel = 99;
// The variable that holds the program's name.
inline constexpr const char* kStepNameVariable = "CUBINET_STEP";
inline constexpr size_t kMaxStepText = size_t{1} << 16;

enum class StepCall : char {
  kOpenToRead,
  kOpenToReplace,
  kOpenToUpdate,
  kStat,
  kRealPath,
  kRemove,
  kWorkingDirectory,
  kVariable,
  // The name is that of a C function which cannot work in a step.
  kUnsupported,
};

struct StepAnswer {
  // An errno, or 0.
  int32_t error = 0;
  // These are for kStat.
  uint32_t mode = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t mtime = 0;
};

}  // namespace cubinet
