#include "cubinet/runtime.h"

#include <algorithm>
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "client/runtime/driver.h"

namespace cubinet {
namespace {

constexpr int kMaxDynamicSharedAttribute = 8;
constexpr uint32_t kSharedBytesWithoutOptIn = 48 << 10;

absl::StatusOr<KernelInfo> FindKernel(const Artifact& artifact, const Target& target,
                                      absl::string_view name) {
  std::vector<const KernelInfo*> matches;
  std::set<absl::string_view> names;
  for (const KernelInfo& kernel : artifact.kernels) {
    if (kernel.target != target) continue;
    if (kernel.symbol == name) return kernel;
    if (kernel.name == name) matches.push_back(&kernel);
    names.insert(kernel.name);
  }
  if (matches.size() == 1) return *matches[0];
  if (matches.empty()) {
    return absl::NotFoundError(
        absl::StrCat("there is no kernel '", name, "', only ", absl::StrJoin(names, ", ")));
  }
  return Rejected("'", name, "' is overloaded: give a symbol, such as ", matches[0]->symbol);
}

}  // namespace

struct Kernel::Loaded {
  const Driver* driver;
  KernelInfo info;
  std::shared_ptr<void> library;
  void* handle = nullptr;
};

absl::StatusOr<Kernel> Kernel::Load(const Artifact& artifact, absl::string_view name) {
  if (!std::set{Format::kCubin, Format::kFatbin, Format::kPtx}.contains(artifact.format)) {
    return Rejected("a GPU loads a cubin, a fatbin or PTX, not ", FormatName(artifact.format));
  }
  // The driver takes no length, and would read past the end of a damaged file.
  if (Digest::Of(artifact.content) != artifact.digest) {
    return absl::DataLossError("the artifact's content does not match its digest");
  }
  CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  CUBINET_ASSIGN_OR_RETURN(const Device device, driver->CurrentDevice());
  CUBINET_ASSIGN_OR_RETURN(const Choice choice,
                           ChooseTarget(artifact.targets, artifact.toolchain.version, device));
  Loaded loaded{.driver = driver};
  CUBINET_ASSIGN_OR_RETURN(loaded.info, FindKernel(artifact, choice.target, name));

  const std::string action = "load " + loaded.info.name;
  void* library = nullptr;
  CUBINET_RETURN_IF_ERROR(
      driver->Check(driver->load_library(&library, artifact.content.c_str(), nullptr, nullptr, 0,
                                         nullptr, nullptr, 0),
                    action));
  loaded.library.reset(library, driver->unload_library);
  CUBINET_RETURN_IF_ERROR(driver->Check(
      driver->get_kernel(&loaded.handle, library, loaded.info.symbol.c_str()), action));
  return Kernel(std::make_shared<const Loaded>(std::move(loaded)));
}

const KernelInfo& Kernel::info() const { return loaded_->info; }

absl::Status Kernel::LaunchWith(const LaunchConfig& config,
                                absl::Span<const Argument> arguments) const {
  const Driver& driver = *loaded_->driver;
  const KernelInfo& kernel = loaded_->info;
  if (arguments.size() != kernel.params.size()) {
    return Rejected(kernel.name, " takes ", kernel.params.size(), " arguments, not ",
                    arguments.size());
  }
  std::vector<void*> values;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].size != kernel.params[i].size) {
      return Rejected("parameter ", i, " of ", kernel.name, " has ", kernel.params[i].size,
                      " bytes, and its argument ", arguments[i].size);
    }
    values.push_back(const_cast<void*>(arguments[i].value));
  }
  CUBINET_ASSIGN_OR_RETURN(const Device device, driver.CurrentDevice());
  const uint32_t shared = config.dynamic_shared_bytes;
  if (uint64_t{shared} + kernel.static_shared_bytes > kSharedBytesWithoutOptIn) {
    CUBINET_RETURN_IF_ERROR(driver.Check(
        driver.set_kernel_attribute(kMaxDynamicSharedAttribute, static_cast<int>(shared),
                                    loaded_->handle, device.ordinal),
        absl::StrCat("give ", kernel.name, " ", shared, " bytes of shared memory")));
  }
  const auto& [grid, block] = std::tie(config.grid, config.block);
  return driver.Check(driver.launch(loaded_->handle, grid[0], grid[1], grid[2], block[0], block[1],
                                    block[2], shared, config.stream, values.data(), nullptr),
                      "launch " + kernel.name);
}

absl::StatusOr<DeviceBuffer> DeviceBuffer::CopyOf(const void* data, size_t size) {
  CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  CUBINET_RETURN_IF_ERROR(driver->CurrentDevice().status());
  void* address = nullptr;
  CUBINET_RETURN_IF_ERROR(driver->Check(driver->allocate(&address, std::max<size_t>(size, 1)),
                                        absl::StrCat("allocate ", size, " bytes")));
  DeviceBuffer buffer;
  buffer.memory_.reset(address, driver->free);
  buffer.size_ = size;
  CUBINET_RETURN_IF_ERROR(driver->Check(driver->copy(address, data, size), "copy to the GPU"));
  return buffer;
}

absl::Status DeviceBuffer::CopyTo(void* data) const {
  CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
  return driver->Check(driver->copy(data, get(), size_), "copy from the GPU");
}

}  // namespace cubinet
