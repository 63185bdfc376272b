#include "client/python/streams.h"

#include <dlfcn.h>

#include <algorithm>

namespace cubinet::python {
namespace {

// As cuda.h has them.
constexpr int kNotFound = 500;
constexpr int kNotReady = 600;
constexpr unsigned kWithoutTiming = 2;
constexpr int kRelaxedCaptureMode = 2;
constexpr unsigned kDeviceMemory = 2;
constexpr uintptr_t kLegacyStream = 1;
enum PointerAttribute : uint8_t { kMemoryType = 2, kIsManaged = 8, kDeviceOrdinal = 9 };

// An entry point of the driver, which the runtime has loaded and initialised by now.
template <typename... Arguments>
class EntryPoint {
 public:
  explicit EntryPoint(const char* name) {
    void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (library != nullptr) function_ = reinterpret_cast<Function>(dlsym(library, name));
  }

  int operator()(Arguments... arguments) const {
    return function_ != nullptr ? function_(arguments...) : kNotFound;
  }

 private:
  using Function = int (*)(Arguments...);
  Function function_ = nullptr;
};

struct Driver {
  EntryPoint<int, const char**> error_name{"cuGetErrorName"};
  EntryPoint<void**, unsigned> create_event{"cuEventCreate"};
  EntryPoint<void*> destroy_event{"cuEventDestroy_v2"};
  EntryPoint<void*, void*> record_event{"cuEventRecord"};
  EntryPoint<void*> query_event{"cuEventQuery"};
  EntryPoint<void*, void*, unsigned> wait_for_event{"cuStreamWaitEvent"};
  EntryPoint<void*, int*> capture_status{"cuStreamIsCapturing"};
  EntryPoint<int*> exchange_capture_mode{"cuThreadExchangeStreamCaptureMode"};
  EntryPoint<void*, int, uint64_t> pointer_attribute{"cuPointerGetAttribute"};
};

const Driver& TheDriver() {
  static const Driver driver;
  return driver;
}

// "" for success.
std::string ErrorText(int result, const char* action) {
  if (result == 0) return "";
  const char* name = nullptr;
  TheDriver().error_name(result, &name);
  return std::string("cannot ") + action + ": " + (name != nullptr ? name : "CUDA error") + " (" +
         std::to_string(result) + ")";
}

// The legacy default stream has two handles.
bool IsSameStream(void* one, void* other) {
  const auto number = [](void* stream) {
    return std::max(reinterpret_cast<uintptr_t>(stream), kLegacyStream);
  };
  return number(one) == number(other);
}

// Whether a graph records its work, which therefore does not run now.
bool IsCaptured(void* stream) {
  int status = 0;
  return TheDriver().capture_status(stream, &status) == 0 && status != 0;
}

// `waiting` goes on only once `awaited` has done all that it has been given so far.
int MakeWait(void* waiting, void* awaited) {
  Event event;
  const int result = event.Record(awaited);
  return result != 0 ? result : TheDriver().wait_for_event(waiting, event.handle(), 0);
}

}  // namespace

int Event::Record(void* stream) {
  void* event = nullptr;
  if (const int result = TheDriver().create_event(&event, kWithoutTiming); result != 0)
    return result;
  handle_.reset(event, [](void* unused) { TheDriver().destroy_event(unused); });
  return TheDriver().record_event(event, stream);
}

bool Event::HasFired() const { return TheDriver().query_event(handle()) != kNotReady; }

void StreamOrder::AddStreamOfArray(void* stream) {
  const auto is_same = [&](void* other) { return IsSameStream(stream, other); };
  if (is_same(stream_) || std::ranges::any_of(others_, is_same)) return;
  others_.push_back(stream);
  // Its allocator would give the memory to the next work in that stream, which does not wait.
  if (chosen_by_caller_) needs_end_ = true;
}

std::string StreamOrder::BeforeLaunch() {
  is_captured_ = IsCaptured(stream_);
  // A wait across the edge of a capture would end it, or draw the other stream into it.
  std::erase_if(others_, [&](void* other) { return IsCaptured(other) != is_captured_; });
  for (void* other : others_) {
    const int result = MakeWait(stream_, other);
    if (result != 0) return ErrorText(result, "wait for the stream of an array");
  }
  return "";
}

std::string StreamOrder::AfterLaunch() {
  // A captured kernel runs whenever its graph does, so no event marks its end.
  if (needs_end_ && !is_captured_) {
    const int result = end_.emplace().Record(stream_);
    if (result != 0) return ErrorText(result, "record the kernel's end");
  }
  if (chosen_by_caller_) return "";
  for (void* other : others_) {
    const int result = MakeWait(other, stream_);
    if (result != 0) return ErrorText(result, "make the stream of an array wait for the kernel");
  }
  return "";
}

int DeviceOfAddress(uint64_t address) {
  const Driver& driver = TheDriver();
  unsigned memory_type = 0;
  unsigned is_managed = 0;
  int device = -1;
  if (driver.pointer_attribute(&memory_type, kMemoryType, address) != 0) return -1;
  if (driver.pointer_attribute(&is_managed, kIsManaged, address) != 0) return -1;
  if (memory_type != kDeviceMemory || is_managed != 0) return -1;
  return driver.pointer_attribute(&device, kDeviceOrdinal, address) == 0 ? device : -1;
}

void IgnoreCaptures() {
  int mode = kRelaxedCaptureMode;
  TheDriver().exchange_capture_mode(&mode);
}

}  // namespace cubinet::python
