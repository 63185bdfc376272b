#include "client/runtime/gpu.h"

#include "core/base/status.h"

namespace cubinet {
namespace {

// CUdevice_attribute.
enum DeviceAttribute : uint8_t {
  kMaxBlockX = 2,
  kMaxGridX = 5,
  kSmCount = 16,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kSharedBytesPerSm = 81,
  kSharedBytesPerBlock = 97,
  kReservedSharedBytes = 111,
  kOversizedSharedBytes = 150,
};

// Handles up to this one stand for the default streams of whichever context is current.
constexpr uintptr_t kLastDefaultStream = 2;

// The context that we gave this thread.
thread_local void* given_context = nullptr;

// Its address stands for the context of a thread that had none.
char no_context = 0;

int EnsureContext(const Driver& driver, void* stream, int ordinal) {
  void* context = nullptr;
  int result = driver.current_context(&context);
  if (result != 0 || context != nullptr) return result;
  result = reinterpret_cast<uintptr_t>(stream) > kLastDefaultStream
               ? driver.stream_context(stream, &context)
               : driver.retain_primary_context(&context, ordinal);
  if (result != 0) return result;
  given_context = context;
  return driver.set_context(context);
}

}  // namespace

absl::StatusOr<void*> EnterDevice(int ordinal) {
  CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  if (int current = -1; driver->context_device(&current) == 0 && current == ordinal) return nullptr;
  void* previous = nullptr;
  void* primary = nullptr;
  int result = driver->current_context(&previous);
  if (result == 0) result = driver->retain_primary_context(&primary, ordinal);
  if (result == 0) result = driver->set_context(primary);
  if (result != 0) return driver->Check(result, absl::StrCat("use device ", ordinal));
  given_context = previous == nullptr || previous == given_context ? primary : nullptr;
  return previous != nullptr ? previous : &no_context;
}

void LeaveDevice(const Driver& driver, void* previous) {
  void* context = previous != &no_context ? previous : nullptr;
  driver.set_context(context);
  if (given_context != nullptr) given_context = context;
}

void FollowStream(const Driver& driver, void* stream) {
  if (given_context == nullptr || reinterpret_cast<uintptr_t>(stream) <= kLastDefaultStream) return;
  void* context = nullptr;
  if (driver.stream_context(stream, &context) != 0 || context == given_context) return;
  void* current = nullptr;
  driver.current_context(&current);
  given_context = current == given_context && driver.set_context(context) == 0 ? context : nullptr;
}

absl::StatusOr<Gpu> Gpu::Current(void* stream, int ordinal) {
  CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  Gpu gpu{.driver = driver};
  int result = EnsureContext(*driver, stream, ordinal);
  if (result == 0) result = driver->context_id(nullptr, &gpu.context_id);
  if (result == 0) result = driver->context_device(&gpu.ordinal);
  if (result == 0) result = driver->driver_version(&gpu.device.driver_cuda);
  if (result == 0) result = driver->priority_range(&gpu.least_priority, &gpu.greatest_priority);
  const auto attribute = [&](int which) {
    int value = 0;
    if (result == 0) result = driver->device_attribute(&value, which, gpu.ordinal);
    return value;
  };
  gpu.device.capability = 10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor);
  for (int axis = 0; axis < 3; ++axis) {
    gpu.max_grid[axis] = attribute(kMaxGridX + axis);
    gpu.max_block[axis] = attribute(kMaxBlockX + axis);
  }
  gpu.sm_count = attribute(kSmCount);
  gpu.shared_bytes_per_block = attribute(kSharedBytesPerBlock);
  gpu.shared_bytes_per_sm = attribute(kSharedBytesPerSm);
  gpu.reserved_shared_bytes = attribute(kReservedSharedBytes);
  CUBINET_RETURN_IF_ERROR(driver->Check(result, "find the current GPU"));
  // Drivers before CUDA 13.4 refuse this question.
  if (int bytes = 0; driver->device_attribute(&bytes, kOversizedSharedBytes, gpu.ordinal) == 0)
    gpu.oversized_shared_bytes = bytes;
  return gpu;
}

}  // namespace cubinet
