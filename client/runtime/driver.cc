#include "client/runtime/driver.h"

#include <dlfcn.h>

#include "base/status.h"

namespace cubinet {
namespace {

constexpr int kCapabilityMajor = 75;
constexpr int kCapabilityMinor = 76;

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
  find(driver.device_attribute, "cuDeviceGetAttribute");
  find(driver.current_context, "cuCtxGetCurrent");
  find(driver.set_context, "cuCtxSetCurrent");
  find(driver.context_device, "cuCtxGetDevice");
  find(driver.retain_primary_context, "cuDevicePrimaryCtxRetain");
  find(driver.load_library, "cuLibraryLoadData");
  find(driver.unload_library, "cuLibraryUnload");
  find(driver.get_kernel, "cuLibraryGetKernel");
  find(driver.set_kernel_attribute, "cuKernelSetAttribute");
  find(driver.launch, "cuLaunchKernel");
  find(driver.allocate, "cuMemAlloc_v2");
  find(driver.free, "cuMemFree_v2");
  find(driver.copy, "cuMemcpy");
  if (missing != nullptr) {
    return absl::FailedPreconditionError(
        absl::StrCat("the NVIDIA driver lacks ", missing, "; version 525 or newer is needed"));
  }
  CUBINET_RETURN_IF_ERROR(driver.Check(driver.init(0), "initialise CUDA"));
  return driver;
}

}  // namespace

absl::StatusOr<const Driver*> Driver::Get() {
  static const auto& driver = *new absl::StatusOr<Driver>(Load());
  if (!driver.ok()) return driver.status();
  return &*driver;
}

absl::Status Driver::Check(int result, absl::string_view action) const {
  if (result == 0) return absl::OkStatus();
  const char* name = nullptr;
  error_name(result, &name);
  return absl::InternalError(absl::StrCat(
      "cannot ", action, ": ", name != nullptr ? name : "CUDA error", " (", result, ")"));
}

absl::StatusOr<Device> Driver::CurrentDevice() const {
  void* context = nullptr;
  int result = current_context(&context);
  if (result == 0 && context == nullptr) {
    result = retain_primary_context(&context, 0);
    if (result == 0) result = set_context(context);
  }
  Device device;
  int major = 0;
  int minor = 0;
  if (result == 0) result = context_device(&device.ordinal);
  if (result == 0) result = device_attribute(&major, kCapabilityMajor, device.ordinal);
  if (result == 0) result = device_attribute(&minor, kCapabilityMinor, device.ordinal);
  if (result == 0) result = driver_version(&device.driver_cuda);
  CUBINET_RETURN_IF_ERROR(Check(result, "find the current GPU"));
  device.capability = 10 * major + minor;
  return device;
}

}  // namespace cubinet
