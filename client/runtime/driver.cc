#include "client/runtime/driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>

#include "client/runtime/status_codes.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

constexpr int kNotInitialized = 3;

absl::Status ForkedError() {
  return absl::FailedPreconditionError(
      "CUDA cannot be used in a child of fork() once the parent has initialised it. Fork before "
      "the "
      "first use of the GPU, or start the child with exec (in Python: the 'spawn' start method)");
}

absl::StatusOr<Driver> Load() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return absl::FailedPreconditionError(absl::StrCat("no NVIDIA driver was found: ", dlerror()));
  }
  const char* missing = nullptr;
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (function == nullptr) missing = name;
  };
  Driver driver{};
  find(driver.init, "cuInit");
  find(driver.driver_version, "cuDriverGetVersion");
  find(driver.error_name, "cuGetErrorName");
  find(driver.error_text, "cuGetErrorString");
  find(driver.device_attribute, "cuDeviceGetAttribute");
  find(driver.current_context, "cuCtxGetCurrent");
  find(driver.set_context, "cuCtxSetCurrent");
  find(driver.context_id, "cuCtxGetId");
  find(driver.context_device, "cuCtxGetDevice");
  find(driver.synchronize, "cuCtxSynchronize");
  find(driver.priority_range, "cuCtxGetStreamPriorityRange");
  find(driver.retain_primary_context, "cuDevicePrimaryCtxRetain");
  find(driver.stream_context, "cuStreamGetCtx");
  find(driver.exchange_capture_mode, "cuThreadExchangeStreamCaptureMode");
  find(driver.load_library, "cuLibraryLoadData");
  find(driver.get_kernel, "cuLibraryGetKernel");
  find(driver.get_variable, "cuLibraryGetGlobal");
  find(driver.get_function, "cuKernelGetFunction");
  find(driver.function_attribute, "cuFuncGetAttribute");
  find(driver.set_function_attribute, "cuFuncSetAttribute");
  find(driver.resident_blocks, "cuOccupancyMaxActiveBlocksPerMultiprocessor");
  find(driver.launch, "cuLaunchKernelEx");
  find(driver.record_event, "cuEventRecord");
  find(driver.encode_tensor_map, "cuTensorMapEncodeTiled");
  find(driver.allocate, "cuMemAlloc_v2");
  find(driver.free, "cuMemFree_v2");
  find(driver.copy, "cuMemcpy");
  if (missing != nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("the NVIDIA driver lacks ", missing, "; version 525 or newer is needed"));
  }
  const int result = driver.init(0);
  // That is the driver's answer in a child whose parent used CUDA through another library.
  if (result == kNotInitialized) return ForkedError();
  if (result != 0)
    return absl::FailedPreconditionError(driver.Check(result, "initialise CUDA").message());
  return driver;
}

}  // namespace

absl::StatusOr<const Driver*> Driver::Get() {
  // A child may have inherited a held lock, the one of `driver` included, so this comes first.
  static std::atomic<bool> forked = false;
  if (forked.load(std::memory_order_relaxed)) return ForkedError();
  static const auto& driver = *[] {
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    return new absl::StatusOr<Driver>(Load());
  }();
  if (!driver.ok()) return driver.status();
  return &*driver;
}

absl::Status Driver::Check(int result, absl::string_view action) const {
  if (result == 0) return absl::OkStatus();
  const char* name = nullptr;
  const char* text = nullptr;
  error_name(result, &name);
  error_text(result, &text);
  return {kDriverErrorCode,
          absl::StrCat("cannot ", action, ": ", name != nullptr ? name : "CUDA error", " (", result,
                       text != nullptr ? ", " : "", text != nullptr ? text : "", ")")};
}

}  // namespace cubinet
