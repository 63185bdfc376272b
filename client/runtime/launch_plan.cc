#include "client/runtime/launch_plan.h"

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/types/target_limits.h"

namespace cubinet {
namespace {

constexpr uint32_t kKnownFlags = 2 * CUBINET_LAUNCH_CARVEOUT - 1;
constexpr uint32_t kTensorMapAlignment = 64;
// Of CUsharedMemoryMode.
constexpr int kAllowOversizedSharedMemory = 3;
constexpr std::array kAxes = {"x", "y", "z"};

Shape ShapeOf(std::span<const uint32_t, 3> axes) { return {axes[0], axes[1], axes[2]}; }
uint64_t Volume(const Shape& shape) { return uint64_t{shape[0]} * shape[1] * shape[2]; }
bool IsUnset(const Shape& shape) { return (shape[0] | shape[1] | shape[2]) == 0; }
[[gnu::cold]] std::string Text(const Shape& shape) {
  return "(" + absl::StrJoin(shape, ", ") + ")";
}

// The driver pushes our code out of the cache between launches, so a good launch should touch
// little. The compiler moves each branch that calls a cold function away from the rest.
template <typename... Pieces>
[[gnu::cold, gnu::noinline]] absl::Status Refuse(const Pieces&... pieces) {
  return Rejected(pieces...);
}

inline absl::Status CheckAxes(const char* field, const Shape& shape, const Shape& limits) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 || shape[axis] > limits[axis]) {
      return Refuse(field, ".", kAxes[axis], " is ", shape[axis], ", and must be from 1 to ",
                    limits[axis]);
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckArguments(const KernelInfo& kernel, const void* const* values,
                            std::span<const cubinet_type> types) {
  if (types.size() != kernel.params.size()) {
    return Refuse("it takes ", kernel.params.size(), " arguments, not ", types.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const Parameter& parameter = kernel.params[i];
    const cubinet_type& type = types[i];
    if (type.size != parameter.size) {
      return Refuse("parameter ", i, " (", parameter.KindName(), ") has ", parameter.size,
                    " bytes, and its argument has ", type.size);
    }
    if (values[i] == nullptr) return Refuse("the address of argument ", i, " is NULL");
    if (type.kind != CUBINET_BYTES && parameter.kind != Parameter::Kind::kBytes &&
        (type.kind == CUBINET_FLOAT) != (parameter.kind == Parameter::Kind::kFloat)) {
      const Parameter given{.kind = static_cast<Parameter::Kind>(type.kind)};
      return Refuse("parameter ", i, " is of kind ", parameter.KindName(),
                    ", and its argument of kind ", given.KindName());
    }
    if (type.alignment >= kTensorMapAlignment && parameter.alignment != 0 &&
        parameter.alignment < kTensorMapAlignment) {
      return Refuse("parameter ", i, " is aligned to ", parameter.alignment,
                    " bytes, and its argument needs ", kTensorMapAlignment,
                    ". A tensor map goes into a `const __grid_constant__ CUtensorMap`");
    }
  }
  return absl::OkStatus();
}

absl::Status LaunchPlan::Make() {
  launch_.stream = config_.stream;
  launch_.attributes = attributes_.data();
  CUBINET_RETURN_IF_ERROR(PlanGrid());
  CUBINET_RETURN_IF_ERROR(PlanBlock());
  CUBINET_RETURN_IF_ERROR(PlanSharedMemory());
  if (!IsUnset(ShapeOf(config_.cluster)) || function_.kernel.required_cluster)
    CUBINET_RETURN_IF_ERROR(PlanCluster());
  const bool plain = config_.flags == 0 && config_.priority == 0 && config_.carveout_percent == 0 &&
                     config_.blocks_per_sm == 0 && config_.programmatic_event == nullptr &&
                     config_.completion_event == nullptr;
  return plain ? absl::OkStatus() : PlanAttributes();
}

std::string LaunchPlan::Describe() const {
  const Shape cluster = ShapeOf(config_.cluster);
  return absl::StrCat("grid ", Text(launch_.grid), ", block ", Text(launch_.block),
                      IsUnset(cluster) ? "" : ", cluster " + Text(cluster), " and ",
                      launch_.shared_bytes, " bytes of dynamic shared memory");
}

LaunchAttribute& LaunchPlan::Add(LaunchAttribute::Id id) {
  LaunchAttribute& attribute = attributes_[launch_.attribute_count];
  ++launch_.attribute_count;
  attribute = {id, {}};
  return attribute;
}

absl::Status LaunchPlan::Require(absl::string_view what, int capability, int driver_cuda) const {
  const Device& device = function_.gpu.device;
  if (device.capability < capability) {
    return absl::FailedPreconditionError(absl::StrCat(what, " needs compute capability ",
                                                      Device{capability}.Name(),
                                                      ", and this GPU has ", device.Name()));
  }
  if (device.driver_cuda >= driver_cuda) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(what, " needs a driver for CUDA ",
                                                    CudaName(driver_cuda), ", and this one knows ",
                                                    CudaName(device.driver_cuda)));
}

inline absl::Status LaunchPlan::PlanGrid() {
  launch_.grid = ShapeOf(config_.grid);
  return CheckAxes("grid", launch_.grid, function_.gpu.max_grid);
}

inline absl::Status LaunchPlan::PlanBlock() {
  const KernelInfo& kernel = function_.kernel;
  launch_.block = ShapeOf(config_.block);
  Shape& block = launch_.block;
  if (IsUnset(block)) {
    if (!kernel.required_block)
      return Refuse("block is not set, and the kernel requires no particular one");
    block = *kernel.required_block;
  }
  CUBINET_RETURN_IF_ERROR(CheckAxes("block", block, function_.gpu.max_block));
  if (kernel.required_block && block != *kernel.required_block) {
    return Refuse("block is ", Text(block), ", and the kernel requires ",
                  Text(*kernel.required_block));
  }
  if (Volume(block) <= function_.max_threads) return absl::OkStatus();
  std::string cause = "the GPU allows";
  if (function_.max_threads == kernel.max_threads) {
    cause = "its launch bounds allow";
  } else if (function_.max_threads < function_.gpu.max_block[0]) {
    cause = absl::StrCat("its ", kernel.registers, " registers for each thread allow");
  }
  return Refuse("block ", Text(block), " has ", Volume(block), " threads, and ", cause, " ",
                function_.max_threads);
}

inline absl::Status LaunchPlan::PlanSharedMemory() {
  const KernelInfo& kernel = function_.kernel;
  launch_.shared_bytes = config_.dynamic_shared_bytes != 0 ? config_.dynamic_shared_bytes
                                                           : kernel.dynamic_shared_bytes;
  if (launch_.shared_bytes <= function_.max_dynamic_shared_bytes) return absl::OkStatus();
  return PlanOversizedSharedMemory();
}

absl::Status LaunchPlan::PlanOversizedSharedMemory() {
  const Gpu& gpu = function_.gpu;
  const uint32_t per_block = std::max(gpu.shared_bytes_per_block, gpu.oversized_shared_bytes);
  const uint32_t static_bytes = function_.kernel.static_shared_bytes;
  const uint32_t limit = per_block - std::min(per_block, static_bytes);
  if (launch_.shared_bytes > limit) {
    return Refuse("dynamic_shared_bytes is ", launch_.shared_bytes, ", and the limit is ", limit,
                  " (", per_block, " for a block on this GPU, less ", static_bytes, " static)");
  }
  Add(LaunchAttribute::kSharedMemoryMode).value.number = kAllowOversizedSharedMemory;
  return absl::OkStatus();
}

// For a launch that has a cluster, from its config or from its kernel.
absl::Status LaunchPlan::PlanCluster() {
  const std::optional<Shape>& required = function_.kernel.required_cluster;
  const Shape given = ShapeOf(config_.cluster);
  const Shape cluster = IsUnset(given) ? *required : given;
  if (required && cluster != *required) {
    return Refuse("cluster is ", Text(cluster), ", and the kernel requires ", Text(*required));
  }
  const uint32_t most = function_.max_cluster_blocks;
  if (cluster == Shape{1, 1, 1} && most == 1) return absl::OkStatus();
  if (most == 1) CUBINET_RETURN_IF_ERROR(Require("cluster " + Text(cluster), 90, 0));
  CUBINET_RETURN_IF_ERROR(CheckAxes("cluster", cluster, {most, most, most}));
  if (Volume(cluster) > most) {
    return Refuse("cluster ", Text(cluster), " has ", Volume(cluster), " blocks, and the limit is ",
                  most);
  }
  if (function_.kernel.grid_counts_clusters) return CheckGridOfClusters(cluster);
  for (size_t axis = 0; axis < cluster.size(); ++axis) {
    if (launch_.grid[axis] % cluster[axis] == 0) continue;
    return Refuse("grid.", kAxes[axis], " is ", launch_.grid[axis],
                  ", and must be a multiple of cluster.", kAxes[axis], ", which is ",
                  cluster[axis]);
  }
  if (!required) Add(LaunchAttribute::kCluster).value.shape = cluster;
  return absl::OkStatus();
}

// The driver multiplies such a grid by the cluster, and the GPU's limits count blocks.
absl::Status LaunchPlan::CheckGridOfClusters(const Shape& cluster) const {
  for (size_t axis = 0; axis < cluster.size(); ++axis) {
    const uint32_t most = function_.gpu.max_grid[axis] / cluster[axis];
    if (launch_.grid[axis] <= most) continue;
    return Refuse("grid.", kAxes[axis], " is ", launch_.grid[axis], ", and the limit is ", most,
                  " clusters of ", cluster[axis], " blocks");
  }
  return absl::OkStatus();
}

absl::Status LaunchPlan::PlanAttributes() {
  if ((config_.flags & ~kKnownFlags) != 0) {
    return Refuse("flags is ", config_.flags, ", and this runtime knows only the bits of ",
                  kKnownFlags);
  }
  CUBINET_RETURN_IF_ERROR(PlanCooperative());
  CUBINET_RETURN_IF_ERROR(PlanPriority());
  CUBINET_RETURN_IF_ERROR(PlanProgrammatic());
  CUBINET_RETURN_IF_ERROR(PlanEvents());
  return PlanCarveout();
}

absl::StatusOr<uint32_t> LaunchPlan::ResidentBlocksPerSm() const {
  // An oversized block has an SM to itself, and the question below cannot name that mode.
  if (launch_.shared_bytes > function_.max_dynamic_shared_bytes) return 1;
  const Driver& driver = *function_.gpu.driver;
  int blocks = 0;
  CUBINET_RETURN_IF_ERROR(driver.Check(
      driver.resident_blocks(&blocks, function_.handle, static_cast<int>(Volume(launch_.block)),
                             launch_.shared_bytes),
      "work out its occupancy"));
  return blocks;
}

absl::Status LaunchPlan::PlanCooperative() {
  if ((config_.flags & CUBINET_LAUNCH_COOPERATIVE) == 0) return absl::OkStatus();
  CUBINET_ASSIGN_OR_RETURN(const uint64_t per_sm, ResidentBlocksPerSm());
  const KernelInfo& kernel = function_.kernel;
  uint64_t blocks = Volume(launch_.grid);
  if (kernel.grid_counts_clusters)
    blocks *= Volume(kernel.required_cluster.value_or(Shape{1, 1, 1}));
  if (blocks > per_sm * function_.gpu.sm_count) {
    return Refuse("a cooperative grid ", Text(launch_.grid), " has ", blocks, " blocks, and only ",
                  per_sm * function_.gpu.sm_count, " can run at once (", per_sm, " on each of ",
                  function_.gpu.sm_count, " SMs)");
  }
  Add(LaunchAttribute::kCooperative).value.number = 1;
  return absl::OkStatus();
}

absl::Status LaunchPlan::PlanPriority() {
  const Gpu& gpu = function_.gpu;
  if ((config_.flags & CUBINET_LAUNCH_PRIORITY) == 0) {
    if (config_.priority == 0) return absl::OkStatus();
    return Refuse("priority is ", config_.priority, ", and flags lacks CUBINET_LAUNCH_PRIORITY");
  }
  if (config_.priority < gpu.greatest_priority || config_.priority > gpu.least_priority) {
    return Refuse("priority is ", config_.priority, ", and must be from ", gpu.greatest_priority,
                  " (first) to ", gpu.least_priority);
  }
  Add(LaunchAttribute::kPriority).value.number = config_.priority;
  return absl::OkStatus();
}

absl::Status LaunchPlan::PlanProgrammatic() {
  if ((config_.flags & CUBINET_LAUNCH_PROGRAMMATIC) == 0) return absl::OkStatus();
  CUBINET_RETURN_IF_ERROR(Require("a programmatic dependent launch", 90, 0));
  if (!function_.kernel.waits_for_predecessor &&
      (config_.flags & CUBINET_LAUNCH_WITHOUT_WAIT) == 0) {
    return Refuse(
        "programmatic is set, and its ", function_.target,
        " code never waits for its predecessor, so it could read unfinished results. Call "
        "cudaGridDependencySynchronize() in it, or set without_wait if it reads none");
  }
  Add(LaunchAttribute::kProgrammatic).value.number = 1;
  return absl::OkStatus();
}

absl::Status LaunchPlan::PlanEvents() {
  const int at_start = (config_.flags & CUBINET_LAUNCH_TRIGGER_AT_START) != 0 ? 1 : 0;
  if (config_.programmatic_event != nullptr) {
    CUBINET_RETURN_IF_ERROR(Require("programmatic_event", 90, 0));
    Add(LaunchAttribute::kProgrammaticEvent).value.event = {config_.programmatic_event, 0,
                                                            at_start};
  } else if (at_start != 0) {
    return Refuse("trigger_at_start is set, and there is no programmatic_event");
  }
  if (config_.completion_event != nullptr) {
    CUBINET_RETURN_IF_ERROR(Require("completion_event", 0, 12030));
    Add(LaunchAttribute::kCompletionEvent).value.event = {config_.completion_event, 0, 0};
  }
  return absl::OkStatus();
}

absl::Status LaunchPlan::PlanCarveout() {
  const Gpu& gpu = function_.gpu;
  const bool by_hand = (config_.flags & CUBINET_LAUNCH_CARVEOUT) != 0;
  uint64_t percent = config_.carveout_percent;
  if (!by_hand && percent != 0) {
    return Refuse("carveout_percent is ", percent, ", and flags lacks CUBINET_LAUNCH_CARVEOUT");
  }
  if (!by_hand && config_.blocks_per_sm == 0) return absl::OkStatus();
  if (by_hand && config_.blocks_per_sm != 0) {
    return Refuse("carveout_percent and blocks_per_sm are both set; each decides the carveout");
  }
  if (percent > 100) return Refuse("carveout_percent is ", percent, ", and the limit is 100");
  CUBINET_RETURN_IF_ERROR(Require("a carveout", 0, 12050));
  if (!by_hand) {
    const uint64_t used = uint64_t{function_.kernel.static_shared_bytes} + launch_.shared_bytes +
                          gpu.reserved_shared_bytes;
    const uint64_t unit = TargetLimits::Of(gpu.device.capability).shared_unit_bytes;
    const uint64_t per_block = (used + unit - 1) / unit * unit;
    CUBINET_ASSIGN_OR_RETURN(const uint32_t most, ResidentBlocksPerSm());
    if (config_.blocks_per_sm > most) {
      return Refuse("blocks_per_sm is ", config_.blocks_per_sm, ", and the limit is ", most,
                    " for blocks of ", Volume(launch_.block), " threads, ",
                    function_.kernel.registers, " registers each and ", per_block,
                    " bytes of shared memory");
    }
    const uint64_t needed = 100 * per_block * config_.blocks_per_sm;
    percent =
        std::min<uint64_t>(100, (needed + gpu.shared_bytes_per_sm - 1) / gpu.shared_bytes_per_sm);
  }
  Add(LaunchAttribute::kCarveout).value.number = static_cast<int>(percent);
  return absl::OkStatus();
}

}  // namespace cubinet
