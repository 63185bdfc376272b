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
  // It has obeyed StepOrder::kPause. This gets no answer.
  kPaused,
  // These two are a front end's (front_end_calls.h). It has read all the text that it was given.
  kMoreText,
  // The answer's text has the names, each ended by a NUL byte.
  kLateNames,
};

// Its name is then a path.
constexpr bool IsAboutFile(StepCall call) {
  return call >= StepCall::kOpenToRead && call <= StepCall::kRemove;
}

enum class StepOrder : uint32_t {  // NOLINT(performance-enum-size)
  kNone,
  // In place of an answer. The program sends kPaused, and waits for packets. Each brings a socket,
  // a stdout and a stderr, and the program forks. The fork sends kPaused too, to show who it is,
  // and then repeats the call. A program that cannot pause repeats the call at once.
  kPause,
  // These answer kMoreText, and the answer's text is the path under which to open the longer text.
  kReadOn,
  kBindNamesAndReadOn,
};

// A bit in the mode of a file that a program may have open when it pauses, since each fork will
// open it anew. With any other the forks would share a position, and it does not pause.
inline constexpr uint32_t kOpenedAnewAfterFork = 01000;

struct StepAnswer {
  // An errno, or 0.
  int32_t error = 0;
  // These are for kStat.
  uint32_t mode = 0;
  uint64_t inode = 0;
  int64_t size = 0;
  int64_t mtime = 0;
  StepOrder order = StepOrder::kNone;
  // So that no byte of this is padding.
  uint32_t unused = 0;
};

}  // namespace cubinet
