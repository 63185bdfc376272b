#pragma once

// The program's end of compiler/job/step_calls.h. See step_shim.cc for what such code may use.

#include <sched.h>

#include <atomic>
#include <cstddef>

#include "compiler/job/step_calls.h"

namespace cubinet {

inline constexpr int kExitFault = 70;

// Holds a spin lock until the end of the scope.
class Turn {
 public:
  explicit Turn(std::atomic_flag& busy) : busy_(busy) {
    while (busy_.test_and_set(std::memory_order_acquire)) sched_yield();
  }
  ~Turn() { busy_.clear(std::memory_order_release); }

 private:
  std::atomic_flag& busy_;
};

struct Reply {
  StepAnswer answer;
  int file = -1;
  size_t text_size = 0;
};

// Sets errno if the answer is an error. `text` gets the reply's text, ended by a NUL byte. If the
// server has the program pause, this returns in each of its forks.
Reply Ask(StepCall call, const char* name, char* text = nullptr, size_t room = 0);

// Whether that descriptor is open, and has the bit kOpenedAnewAfterFork.
bool IsOpenedAnewAfterFork(int fd);

}  // namespace cubinet
