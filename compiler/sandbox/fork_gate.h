#pragma once

// Lets a confined process fork, but only when another process allows it, each time anew. Linux
// stops a process that tries, and asks whoever holds the gate. That goes for its children too.

#include <sys/types.h>

#include <chrono>
#include <functional>

#include "core/base/fd.h"
#include "core/base/mutex.h"

namespace cubinet {

// Puts this process behind a gate, and gives the other side of it. It is invalid where the system
// has no such thing: before Linux 5.7, under gVisor, and in containers that have a gate themselves.
Fd InstallForkGate();

// The other side. Thread-safe.
class ForkGate {
 public:
  explicit ForkGate(Fd listener) : listener_(std::move(listener)) {}

  // Calls `order`, and lets `pid` fork once. False if it has not tried to in time. All others who
  // try meanwhile are refused.
  bool AllowOne(pid_t pid, const std::function<bool()>& order, std::chrono::milliseconds patience);

 private:
  // Held for a whole call, since the processes behind a gate share one queue.
  Mutex mutex_;
  const Fd listener_;
};

}  // namespace cubinet
