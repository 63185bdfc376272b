#pragma once

// Loads artifacts and launches their kernels. Opens libcuda.so.1 when first needed, and links no
// CUDA library. Calls use the thread's current CUDA context; a thread without one gets the primary
// context of device 0.

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "cubinet/artifact.h"

namespace cubinet {

struct LaunchConfig {
  std::array<uint32_t, 3> grid = {1, 1, 1};
  std::array<uint32_t, 3> block = {1, 1, 1};
  uint32_t dynamic_shared_bytes = 0;
  // A CUstream or cudaStream_t; null for the default stream.
  void* stream = nullptr;
};

// A kernel that is ready to launch. Keeps its code loaded. Cheap to copy, and thread-safe.
class Kernel {
 public:
  struct Argument {
    const void* value;
    size_t size;
  };

  // Verifies the artifact, checks that it has code for the current device and driver, and loads it.
  // `name` is a kernel's name or symbol.
  static absl::StatusOr<Kernel> Load(const Artifact& artifact, absl::string_view name);

  const KernelInfo& info() const;

  // Does not wait. The number and sizes of the arguments must be the kernel's.
  absl::Status LaunchWith(const LaunchConfig& config, absl::Span<const Argument> arguments) const;

  template <typename... Values>
  absl::Status Launch(const LaunchConfig& config, const Values&... values) const {
    static_assert((std::is_trivially_copyable_v<Values> && ...));
    return LaunchWith(config, {Argument{static_cast<const void*>(&values), sizeof values}...});
  }

 private:
  struct Loaded;
  explicit Kernel(std::shared_ptr<const Loaded> loaded) : loaded_(std::move(loaded)) {}

  std::shared_ptr<const Loaded> loaded_;
};

// Device memory, for programs that have no other CUDA library.
class DeviceBuffer {
 public:
  static absl::StatusOr<DeviceBuffer> CopyOf(const void* data, size_t size);

  // The device address, to pass to a kernel.
  void* get() const { return memory_.get(); }
  // Waits for the default stream, then copies the whole buffer.
  absl::Status CopyTo(void* data) const;

 private:
  DeviceBuffer() = default;

  std::shared_ptr<void> memory_;
  size_t size_ = 0;
};

}  // namespace cubinet
