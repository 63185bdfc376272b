#include "client/cli/device_arguments.h"

#include "absl/strings/match.h"
#include "client/runtime/gpu.h"
#include "core/base/status.h"

namespace cubinet {

void DeviceArguments::AddTo(CommandLine& command, const std::string& otherwise) {
  command.Option("--device", "CAPABILITY", device_,
                 "Such as 9.0 or 10.3, or here (" + otherwise + ")");
  command.Option("--driver", "VERSION", driver_,
                 "Its driver, such as 580 (one that is new enough)");
  command.Flag("--allow-ptx", allow_ptx,
               "Let the driver compile PTX where there is no machine code");
}

absl::StatusOr<std::optional<Device>> DeviceArguments::Resolve(bool or_present) const {
  if (absl::EqualsIgnoreCase(device_, "here")) {
    if (!driver_.empty())
      return Rejected("--device here has this machine's driver, so it takes no --driver");
    CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
    return gpu.device;
  }
  if (!device_.empty() && !absl::EqualsIgnoreCase(device_, "any"))
    return ParseDevice(device_, driver_);
  if (!driver_.empty()) return Rejected("--driver needs --device");
  if (!or_present || !device_.empty()) return std::nullopt;
  const absl::StatusOr<Gpu> gpu = Gpu::Current();
  return gpu.ok() ? std::optional(gpu->device) : std::nullopt;
}

}  // namespace cubinet
