#pragma once

// Orders a launch against the streams of its arrays. The runtime needs none of the driver's calls
// that this makes, so they are not in its table. Nothing here needs the GIL.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace cubinet::python {

// A point in a stream's work.
class Event {
 public:
  // In the current context, after all that `stream` has been given. Gives a CUresult.
  int Record(void* stream);
  // Also true once the context has failed, since nothing runs in it then.
  bool HasFired() const;
  void* handle() const { return handle_.get(); }

 private:
  std::shared_ptr<void> handle_;
};

// The stream of one launch, and the other streams that its arrays belong to.
class StreamOrder {
 public:
  // With `chosen_by_caller`, the other streams do not wait for the kernel: whoever names a stream
  // wants it to run beside them.
  StreamOrder(void* stream, bool chosen_by_caller)
      : stream_(stream), chosen_by_caller_(chosen_by_caller) {}

  void* stream() const { return stream_; }
  void AddStreamOfArray(void* stream);
  // For arrays whose owner frees them without regard to any stream.
  void NeedEnd() { needs_end_ = true; }
  // Whether there is anything to do before and after the launch.
  bool is_needed() const { return needs_end_ || !others_.empty(); }

  // Both work in the current context, and give the text of an error, or "".
  std::string BeforeLaunch();
  std::string AfterLaunch();

  // Set by AfterLaunch if the arrays must be kept alive until it fires.
  const std::optional<Event>& end() const { return end_; }

 private:
  void* stream_;
  bool chosen_by_caller_;
  std::vector<void*> others_;
  bool needs_end_ = false;
  bool is_captured_ = false;
  std::optional<Event> end_;
};

// The device whose own memory is at `address`; -1 for any other memory, such as managed or pinned.
int DeviceOfAddress(uint64_t address);

// From now on, this thread's calls do not end a graph capture that another thread has begun.
void IgnoreCaptures();

}  // namespace cubinet::python
