#include "client/runtime/kernel.h"

#include <algorithm>

#include "client/runtime/launch_plan.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// CUresult.
constexpr int kInvalidValue = 1;
constexpr int kInvalidHandle = 400;
constexpr int kNotSupported = 801;

void FillInfo(Kernel::Loaded& loaded) {
  const Function& function = loaded.function;
  const KernelInfo& kernel = function.kernel;
  for (const Parameter& parameter : kernel.params) {
    loaded.params.push_back(
        {parameter.size, parameter.alignment, static_cast<uint32_t>(parameter.kind)});
    loaded.param_types.push_back(parameter.type.c_str());
  }
  for (const auto& [name, value] : loaded.tags) {
    loaded.plain_tags.push_back({name.c_str(), value.c_str()});
  }
  loaded.info = {.struct_size = sizeof loaded.info,
                 .name = kernel.name.c_str(),
                 .symbol = kernel.symbol.c_str(),
                 .target = function.target.c_str(),
                 .params = loaded.params.data(),
                 .param_count = static_cast<uint32_t>(loaded.params.size()),
                 .registers = kernel.registers,
                 .static_shared_bytes = kernel.static_shared_bytes,
                 .dynamic_shared_bytes = kernel.dynamic_shared_bytes,
                 .max_threads = function.max_threads,
                 .function = function.handle,
                 .param_types = loaded.param_types.data(),
                 .tags = loaded.plain_tags.data(),
                 .tag_count = static_cast<uint32_t>(loaded.plain_tags.size()),
                 .grid_counts_clusters = kernel.grid_counts_clusters ? 1 : 0};
  std::ranges::copy(kernel.required_block.value_or(Shape{}), loaded.info.required_block);
  std::ranges::copy(kernel.required_cluster.value_or(Shape{}), loaded.info.required_cluster);
}

// Whoever waits for the events of a launch that runs nothing must still see the stream's order.
[[gnu::cold]] absl::Status RecordEvents(const Driver& driver, const cubinet_launch_config& config) {
  for (void* event : {config.programmatic_event, config.completion_event}) {
    if (event == nullptr) continue;
    CUBINET_RETURN_IF_ERROR(driver.Check(driver.record_event(event, config.stream),
                                         "record the event of an empty grid"));
  }
  return absl::OkStatus();
}

const char* Hint(int result, const cubinet_launch_config& config) {
  const bool has_event = config.programmatic_event != nullptr || config.completion_event != nullptr;
  if (has_event &&
      (result == kInvalidValue || result == kInvalidHandle || result == kNotSupported)) {
    return ". An event must be made with CU_EVENT_DISABLE_TIMING";
  }
  return result == kInvalidHandle ? ". The stream must belong to the current context" : "";
}

}  // namespace

[[gnu::cold]] absl::Status Kernel::Named(const absl::Status& status) const {
  return WithContext(status, "kernel " + id_);
}

const Kernel::Loaded* Kernel::Find(uint64_t context_id) const {
  const Loaded* loaded = newest_.load(std::memory_order_acquire);
  while (loaded != nullptr && loaded->function.gpu.context_id != context_id) loaded = loaded->next;
  return loaded;
}

[[gnu::cold]] absl::StatusOr<const Kernel::Loaded*> Kernel::Load(void* stream) {
  CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current(stream, first_ordinal_));
  if (const Loaded* loaded = Find(gpu.context_id)) return loaded;
  const MutexLock lock(load_mutex_);
  // Another thread may have loaded it while this one waited.
  if (const Loaded* loaded = Find(gpu.context_id)) return loaded;

  CUBINET_ASSIGN_OR_RETURN(FoundKernel found, loader_->Resolve(id_, gpu.device));
  CUBINET_ASSIGN_OR_RETURN(Function function, Function::Load(gpu, found.variant));
  if (storage_.empty()) first_ordinal_ = gpu.ordinal;
  Loaded& loaded = storage_.emplace_front(
      Loaded{.function = std::move(function), .tags = std::move(found.tags), .next = newest_});
  FillInfo(loaded);
  newest_.store(&loaded, std::memory_order_release);
  return &loaded;
}

absl::StatusOr<const Kernel::Loaded*> Kernel::InCurrentContext(void* stream) {
  const absl::StatusOr<const Driver*> driver = Driver::Get();
  if (driver.ok() && stream != nullptr) FollowStream(**driver, stream);
  uint64_t context_id = 0;
  if (driver.ok() && (*driver)->context_id(nullptr, &context_id) == 0) {
    if (const Loaded* loaded = Find(context_id)) return loaded;
  }
  absl::StatusOr<const Loaded*> loaded = Load(stream);
  if (!loaded.ok()) return Named(loaded.status());
  return loaded;
}

absl::Status Kernel::LaunchLoaded(const Function& function, const cubinet_launch_config& config,
                                  const void* const* values, std::span<const cubinet_type> types) {
  const Driver& driver = *function.gpu.driver;
  CUBINET_RETURN_IF_ERROR(CheckArguments(function.kernel, values, types));
  if (config.grid[0] == 0 || config.grid[1] == 0 || config.grid[2] == 0) {
    // The block of an empty batch is often computed from its size too, so it is not checked. But in
    // C, `.grid = {4}` leaves two zeros by mistake.
    const auto only_x = [](std::span<const uint32_t, 3> shape) {
      return shape[0] != 0 && shape[1] == 0 && shape[2] == 0;
    };
    if (only_x(config.block))
      return Rejected("block is (", config.block[0], ", 0, 0); an axis that is not used must be 1");
    if (only_x(config.grid) && !warned_.exchange(true)) {
      loader_->Warn(absl::StrCat("kernel ", id_, ": grid (", config.grid[0],
                                 ", 0, 0) runs nothing; an axis that is not used must be 1"));
    }
    return RecordEvents(driver, config);
  }

  LaunchPlan plan(function, config);
  CUBINET_RETURN_IF_ERROR(plan.Make());
  const uint32_t declared = function.kernel.dynamic_shared_bytes;
  if (plan.launch().shared_bytes < declared && !warned_.exchange(true)) [[unlikely]] {
    loader_->Warn(absl::StrCat("kernel ", id_, ": dynamic_shared_bytes is ",
                               plan.launch().shared_bytes, ", and its metadata declares ",
                               declared));
  }
  const int result = driver.launch(&plan.launch(), function.handle, values, nullptr);
  if (result == 0) return absl::OkStatus();
  const absl::Status error = driver.Check(result, "launch with " + plan.Describe());
  return {error.code(), absl::StrCat(error.message(), Hint(result, config))};
}

absl::Status Kernel::Launch(const cubinet_launch_config& config, const void* const* values,
                            std::span<const cubinet_type> types) {
  CUBINET_ASSIGN_OR_RETURN(const Loaded* loaded, InCurrentContext(config.stream));
  absl::Status status = LaunchLoaded(loaded->function, config, values, types);
  if (!status.ok()) status = Named(status);
  return status;
}

absl::Status Kernel::FindVariable(const char* symbol, void** address, size_t* size) {
  CUBINET_ASSIGN_OR_RETURN(const Loaded* loaded, InCurrentContext());
  const Driver& driver = *loaded->function.gpu.driver;
  const int result = driver.get_variable(address, size, loaded->function.library, symbol);
  if (result == 0) return absl::OkStatus();
  return Named(driver.Check(result, absl::StrCat("find the variable ", symbol)));
}

}  // namespace cubinet
