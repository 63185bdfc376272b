#include "client/measure/stopwatch.h"

#include <dlfcn.h>

#include "core/base/status.h"

namespace cubinet {
namespace {

// As cuda.h and nvml.h have them.
constexpr int kNotFound = 500;
constexpr int kL2BytesAttribute = 38;
constexpr int kSmClock = 1;
constexpr int kMemoryClock = 2;

// These calls are for this command alone, so the runtime's table does not have them.
template <typename... Arguments>
int CallIn(void* library, const char* name, Arguments... arguments) {
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  return function == nullptr ? kNotFound
                             : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

template <typename... Arguments>
int Cuda(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  return CallIn(library, name, arguments...);
}

template <typename... Arguments>
int Nvml(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
  return CallIn(library, name, arguments...);
}

}  // namespace

absl::StatusOr<Stopwatch> Stopwatch::Create() {
  Stopwatch watch;
  CUBINET_ASSIGN_OR_RETURN(watch.gpu_, Gpu::Current());
  std::array<char, 256> name{};
  int result =
      watch.gpu_.driver->device_attribute(&watch.l2_bytes_, kL2BytesAttribute, watch.gpu_.ordinal);
  if (result == 0)
    result = Cuda("cuDeviceGetName", name.data(), int{name.size()}, watch.gpu_.ordinal);
  if (result == 0) result = Cuda("cuStreamCreate", &watch.stream_, 0U);
  if (result == 0) result = Cuda("cuEventCreate", &watch.start_, 0U);
  if (result == 0) result = Cuda("cuEventCreate", &watch.end_, 0U);
  CUBINET_RETURN_IF_ERROR(watch.gpu_.driver->Check(result, "set up the timing"));
  watch.gpu_name_ = name.data();
  watch.FindClocks();
  return watch;
}

// CUDA and NVML number GPUs in different orders, so the GPU is looked up by its place on the bus.
void Stopwatch::FindClocks() {
  std::array<char, 64> bus{};
  if (Cuda("cuDeviceGetPCIBusId", bus.data(), int{bus.size()}, gpu_.ordinal) != 0 ||
      Nvml("nvmlInit_v2") != 0)
    return;
  if (Nvml("nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &nvml_device_) == 0) return;
  // A container may hide the bus.
  if (unsigned count = 0; Nvml("nvmlDeviceGetCount_v2", &count) == 0 && count == 1)
    Nvml("nvmlDeviceGetHandleByIndex_v2", 0U, &nvml_device_);
}

absl::StatusOr<void*> Stopwatch::Record(
    const std::function<absl::Status(void* stream)>& launch) const {
  const Driver& driver = *gpu_.driver;
  CUBINET_RETURN_IF_ERROR(
      driver.Check(Cuda("cuStreamBeginCapture_v2", stream_, 0), "capture a graph"));
  CUBINET_RETURN_IF_ERROR(launch(stream_));
  void* recorded = nullptr;
  void* graph = nullptr;
  int result = Cuda("cuStreamEndCapture", stream_, &recorded);
  if (result == 0) result = Cuda("cuGraphInstantiateWithFlags", &graph, recorded, 0ULL);
  CUBINET_RETURN_IF_ERROR(driver.Check(result, "make a graph"));
  return graph;
}

absl::StatusOr<double> Stopwatch::Time(void* graph, Clocks& clocks) const {
  const Driver& driver = *gpu_.driver;
  // The first replay keeps the GPU busy while the second is handed over, and leaves its own data
  // in the cache, not another kernel's.
  int result = Cuda("cuGraphLaunch", graph, stream_);
  if (result == 0) result = driver.record_event(start_, stream_);
  if (result == 0) result = Cuda("cuGraphLaunch", graph, stream_);
  if (result == 0) result = driver.record_event(end_, stream_);
  if (nvml_device_ != nullptr) {
    Nvml("nvmlDeviceGetClockInfo", nvml_device_, kSmClock, &clocks.sm);
    Nvml("nvmlDeviceGetClockInfo", nvml_device_, kMemoryClock, &clocks.memory);
  }
  float milliseconds = 0;
  if (result == 0) result = Cuda("cuEventSynchronize", end_);
  if (result == 0) result = Cuda("cuEventElapsedTime", &milliseconds, start_, end_);
  CUBINET_RETURN_IF_ERROR(driver.Check(result, "run the kernel"));
  return milliseconds / 1000.0;
}

}  // namespace cubinet
