#include "client/runtime/function.h"

#include <algorithm>
#include <map>

#include "core/base/mutex.h"
#include "core/base/status.h"
#include "core/formats/describe.h"
#include "core/types/target_limits.h"

namespace cubinet {
namespace {

// CUfunction_attribute.
enum FunctionAttribute : uint8_t {
  kMaxThreads = 0,
  kStaticSharedBytes = 1,
  kRegisters = 4,
  kMaxDynamicSharedBytes = 8,
  kAllowLargeClusters = 14,
};

constexpr uint32_t kPortableClusterBlocks = 8;

// While any thread captures a graph, the driver may refuse a load and end that capture.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Driver& driver) : driver_(driver) {
    driver_.exchange_capture_mode(&mode_);
  }
  ~RelaxedCapture() { driver_.exchange_capture_mode(&mode_); }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;

 private:
  const Driver& driver_;
  int mode_ = 2;
};

struct Libraries {
  Mutex mutex;
  std::map<Digest, void*> by_digest ABSL_GUARDED_BY(mutex);
};

// Loading each content once bounds what is never unloaded.
int LoadOnce(const Driver& driver, const Variant& variant, void*& library) {
  static auto& libraries = *new Libraries;
  const MutexLock lock(libraries.mutex);
  if (const auto known = libraries.by_digest.find(variant.digest);
      known != libraries.by_digest.end()) {
    library = known->second;
    return 0;
  }
  const int result = driver.load_library(&library, variant.code->c_str(), nullptr, nullptr, 0,
                                         nullptr, nullptr, 0);
  if (result == 0) libraries.by_digest[variant.digest] = library;
  return result;
}

// A bundle's index may leave this out, so the code is asked. Only a kernel that requires both a
// block and a cluster can count clusters, which spares all others the reading.
bool GridCountsClusters(const Variant& variant) {
  const KernelInfo& listed = variant.kernel;
  if (listed.grid_counts_clusters) return true;
  if (!listed.required_block || !listed.required_cluster) return false;
  const absl::StatusOr<Artifact> code = DescribeCode(*variant.code);
  return code.ok() && std::ranges::any_of(code->kernels, [&](const KernelInfo& kernel) {
           return kernel.symbol == listed.symbol && kernel.grid_counts_clusters;
         });
}

}  // namespace

absl::StatusOr<Function> Function::Load(const Gpu& gpu, const Variant& variant) {
  const Driver& driver = *gpu.driver;
  const RelaxedCapture relaxed(driver);
  Function function{.gpu = gpu, .kernel = variant.kernel, .target = variant.TargetName()};
  function.kernel.grid_counts_clusters = GridCountsClusters(variant);
  void* kernel = nullptr;
  int result = LoadOnce(driver, variant, function.library);
  if (result == 0)
    result = driver.get_kernel(&kernel, function.library, variant.kernel.symbol.c_str());
  if (result == 0) result = driver.get_function(&function.handle, kernel);
  const auto attribute = [&](int which) {
    int value = 0;
    if (result == 0) result = driver.function_attribute(&value, which, function.handle);
    return static_cast<uint32_t>(value);
  };
  function.max_threads = attribute(kMaxThreads);
  function.kernel.registers = attribute(kRegisters);
  function.kernel.static_shared_bytes = attribute(kStaticSharedBytes);

  // These only raise limits. Set here, they are the same for every thread and every graph.
  function.max_dynamic_shared_bytes =
      gpu.shared_bytes_per_block -
      std::min(gpu.shared_bytes_per_block, function.kernel.static_shared_bytes);
  if (result == 0) {
    result = driver.set_function_attribute(function.handle, kMaxDynamicSharedBytes,
                                           static_cast<int>(function.max_dynamic_shared_bytes));
  }
  function.max_cluster_blocks = TargetLimits::Of(gpu.device.capability).blocks_per_cluster;
  if (result == 0 && function.max_cluster_blocks > kPortableClusterBlocks &&
      driver.set_function_attribute(function.handle, kAllowLargeClusters, 1) != 0) {
    function.max_cluster_blocks = kPortableClusterBlocks;
  }
  CUBINET_RETURN_IF_ERROR(driver.Check(
      result, absl::StrCat("load its ", function.target, " code on device ", gpu.ordinal)));
  return function;
}

}  // namespace cubinet
