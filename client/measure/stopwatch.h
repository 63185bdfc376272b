#pragma once

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "client/runtime/gpu.h"

namespace cubinet {

// Times graphs of launches on the current GPU, by its own events. What it makes in the driver lasts
// as long as the process.
class Stopwatch {
 public:
  // In MHz; 0 without NVIDIA's management library.
  struct Clocks {
    unsigned sm = 0;
    unsigned memory = 0;
  };

  static absl::StatusOr<Stopwatch> Create();

  const std::string& gpu_name() const { return gpu_name_; }
  uint64_t l2_bytes() const { return l2_bytes_; }

  // Gives a graph of what `launch` puts into the stream.
  absl::StatusOr<void*> Record(const std::function<absl::Status(void* stream)>& launch) const;
  // The seconds of one replay. `clocks` are read while it runs.
  absl::StatusOr<double> Time(void* graph, Clocks& clocks) const;

 private:
  void FindClocks();

  Gpu gpu_;
  std::string gpu_name_;
  int l2_bytes_ = 0;
  void* stream_ = nullptr;
  void* start_ = nullptr;
  void* end_ = nullptr;
  void* nvml_device_ = nullptr;
};

}  // namespace cubinet
