#include "tests/support/fake_cuda.h"

#include <elf.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <list>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/mutex.h"
#include "core/formats/describe.h"
#include "core/types/target_limits.h"

namespace fake_cuda {
namespace {

using cubinet::Mutex;
using cubinet::MutexLock;

enum Result : uint16_t {
  kInvalidValue = 1,
  kInvalidDevice = 101,
  kInvalidImage = 200,
  kInvalidContext = 201,
  kNotFound = 500,
  kNotReady = 600,
  kCaptureUnsupported = 900,
};

struct Context {
  uint64_t id;
  int device;
};

struct Stream {
  Context* context;
  bool is_captured = false;
};

struct Event {
  const void* stream = nullptr;
};

struct Function {
  const cubinet::KernelInfo* kernel;
  const Context* context;
  uint32_t max_dynamic_shared_bytes;
};

// CUlaunchAttribute and CUlaunchConfig, declared apart from the runtime's.
struct Attribute {
  uint32_t id;
  alignas(8) std::array<int32_t, 16> value;
};
struct Config {
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  Stream* stream;
  Attribute* attributes;
  uint32_t attribute_count;
};

constexpr int kRelaxedCapture = 2;
constexpr int kReservedSharedBytes = 1024;

// It also serialises the log, and the loads, launches and events that are added to Seen().
Mutex mutex;
std::list<Context> contexts ABSL_GUARDED_BY(mutex);
std::map<int, Context*> primary_contexts ABSL_GUARDED_BY(mutex);
std::list<cubinet::Artifact> libraries ABSL_GUARDED_BY(mutex);
std::list<Function> functions ABSL_GUARDED_BY(mutex);
std::list<Stream> streams ABSL_GUARDED_BY(mutex);
// Those that cuEventCreate made, by their handles.
std::map<const void*, std::unique_ptr<Event>> events ABSL_GUARDED_BY(mutex);
std::atomic<bool> is_busy = false;
thread_local Context* current = nullptr;
thread_local int capture_mode = 0;

std::string Setting(const char* name, const char* otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// 0 if there is no such device.
int Capability(size_t device) {
  const std::vector<std::string> all = absl::StrSplit(Setting("FAKE_CUDA_DEVICES", "90,80"), ',');
  return device < all.size() ? std::stoi(all[device]) : 0;
}

// With the oversized mode, which only 10.7 has.
int MostSharedBytes(int device) {
  return cubinet::TargetLimits::Of(Capability(device)).shared_bytes_per_block;
}

int SharedBytes(int device) { return std::min(MostSharedBytes(device), 227 << 10); }

void Log(const std::string& line) {
  std::ofstream(Setting("FAKE_CUDA_LOG", "/dev/null"), std::ios::app) << line << "\n";
}

// As the real driver, it is given no length.
std::string CodeAt(const char* start) {
  if (std::strncmp(start, ELFMAG, SELFMAG) != 0) return start;
  Elf64_Ehdr header;
  std::memcpy(&header, start, sizeof header);
  return {start, std::max(header.e_shoff + header.e_shnum * sizeof(Elf64_Shdr),
                          header.e_phoff + header.e_phnum * sizeof(Elf64_Phdr))};
}

// The handles 0, 1 and 2 stand for the default streams.
bool IsDefault(const Stream* stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

template <typename T, typename Value>
int Give(T* place, Value value) {
  *place = static_cast<T>(value);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#define ENTRY extern "C" __attribute__((visibility("default"))) int

ENTRY cuFakeRecord(Record** record) {
  static Record seen;
  return Give(record, &seen);
}

ENTRY cuFakeSetBusy(int busy) {
  is_busy = busy != 0;
  return 0;
}
ENTRY cuFakeLastStream(void** stream) { return Give(stream, Seen().launches.back().stream); }

ENTRY cuInit(unsigned /*flags*/) { return Give(&Seen().initialised, true); }
ENTRY cuDriverGetVersion(int* version) {
  return Give(version, std::stoi(Setting("FAKE_CUDA_VERSION", "13000")));
}
ENTRY cuGetErrorName(int /*result*/, const char** name) { return Give(name, "CUDA_ERROR_FAKE"); }
ENTRY cuGetErrorString(int /*result*/, const char** text) { return Give(text, "a fake error"); }

ENTRY cuDeviceGetAttribute(int* value, int attribute, int device) {
  const int capability = Capability(device);
  if (attribute == 150 && capability == 107) return Give(value, MostSharedBytes(device));
  const std::map<int, int> values = {{2, 1024},
                                     {3, 1024},
                                     {4, 64},
                                     {5, INT32_MAX},
                                     {6, 65535},
                                     {7, 65535},
                                     {16, 132},
                                     {75, capability / 10},
                                     {76, capability % 10},
                                     {81, SharedBytes(device) + kReservedSharedBytes},
                                     {97, SharedBytes(device)},
                                     {111, kReservedSharedBytes}};
  return values.contains(attribute) ? Give(value, values.at(attribute)) : kInvalidValue;
}

ENTRY cuCtxGetCurrent(Context** context) { return Give(context, current); }
ENTRY cuCtxSetCurrent(Context* context) { return Give(&current, context); }
ENTRY cuCtxGetId(Context* /*context*/, uint64_t* id) {
  return current != nullptr ? Give(id, current->id) : kInvalidContext;
}
ENTRY cuCtxGetDevice(int* device) {
  return current != nullptr ? Give(device, current->device) : kInvalidContext;
}
ENTRY cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return 0;
}

ENTRY cuCtxCreate_v2(Context** context, unsigned /*flags*/, int device) {
  const MutexLock lock(mutex);
  if (Capability(device) == 0) return kInvalidDevice;
  current = &contexts.emplace_back(Context{contexts.size() + 1, device});
  return Give(context, current);
}

ENTRY cuDevicePrimaryCtxRetain(Context** context, int device) {
  const MutexLock lock(mutex);
  Context*& primary = primary_contexts[device];
  if (primary == nullptr) primary = &contexts.emplace_back(Context{contexts.size() + 1, device});
  return Give(context, primary);
}

ENTRY cuCtxSynchronize() { return 0; }

ENTRY cuStreamCreate(Stream** stream, unsigned /*flags*/) {
  const MutexLock lock(mutex);
  return Give(stream, &streams.emplace_back(Stream{current}));
}
ENTRY cuStreamGetCtx(Stream* stream, Context** context) { return Give(context, stream->context); }
ENTRY cuStreamBeginCapture_v2(Stream* stream, int /*mode*/) {
  return Give(&stream->is_captured, true);
}
ENTRY cuStreamIsCapturing(Stream* stream, int* status) {
  return Give(status, !IsDefault(stream) && stream->is_captured);
}
ENTRY cuThreadExchangeStreamCaptureMode(int* mode) {
  return Give(mode, std::exchange(capture_mode, *mode));
}

ENTRY cuEventCreate(Event** event, unsigned /*flags*/) {
  if (current == nullptr) return kInvalidContext;
  const MutexLock lock(mutex);
  auto made = std::make_unique<Event>();
  *event = made.get();
  events[*event] = std::move(made);
  return 0;
}
ENTRY cuEventDestroy_v2(Event* event) {
  const MutexLock lock(mutex);
  return events.erase(event) == 1 ? 0 : kInvalidValue;
}
ENTRY cuEventRecord(Event* event, void* stream) {
  const MutexLock lock(mutex);
  if (events.contains(event)) event->stream = stream;
  Seen().recorded_events.push_back(event);
  return 0;
}
ENTRY cuEventQuery(Event* /*event*/) { return is_busy ? kNotReady : 0; }
ENTRY cuStreamWaitEvent(Stream* stream, Event* event, unsigned /*flags*/) {
  const MutexLock lock(mutex);
  Log(absl::StrCat("wait ", reinterpret_cast<uintptr_t>(stream), " ",
                   reinterpret_cast<uintptr_t>(event->stream)));
  return 0;
}

ENTRY cuPointerGetAttribute(int* value, int attribute, uint64_t /*address*/) {
  const int device = std::stoi(Setting("FAKE_CUDA_MEMORY_DEVICE", "0"));
  // The memory's type, whether it is managed, and its device.
  const std::map<int, int> values = {{2, 2}, {8, 0}, {9, device}};
  return values.contains(attribute) ? Give(value, values.at(attribute)) : kInvalidValue;
}

ENTRY cuLibraryLoadData(cubinet::Artifact** library, const char* code) {
  if (Seen().capturing && capture_mode != kRelaxedCapture) return kCaptureUnsupported;
  const absl::StatusOr<cubinet::Artifact> artifact = cubinet::DescribeCode(CodeAt(code));
  if (!artifact.ok()) return kInvalidImage;
  const MutexLock lock(mutex);
  ++Seen().loads;
  Log("load " + artifact->digest.Hex());
  return Give(library, &libraries.emplace_back(*artifact));
}

ENTRY cuLibraryUnload(void* /*library*/) { return Give(&Seen().unloads, Seen().unloads + 1); }

ENTRY cuLibraryGetKernel(const cubinet::KernelInfo** kernel, cubinet::Artifact* library,
                         const char* symbol) {
  const auto found = std::ranges::find(library->kernels, symbol, &cubinet::KernelInfo::symbol);
  return found != library->kernels.end() ? Give(kernel, &*found) : kNotFound;
}

ENTRY cuLibraryGetGlobal() { return kNotFound; }

ENTRY cuKernelGetFunction(Function** function, const cubinet::KernelInfo* kernel) {
  const MutexLock lock(mutex);
  return Give(function, &functions.emplace_back(Function{kernel, current, 48U << 10}));
}

ENTRY cuFuncGetAttribute(int* value, int attribute, Function* function) {
  const cubinet::KernelInfo& kernel = *function->kernel;
  if (attribute == 0) return Give(value, kernel.max_threads != 0 ? kernel.max_threads : 1024);
  if (attribute == 1) return Give(value, kernel.static_shared_bytes);
  return attribute == 4 ? Give(value, kernel.registers) : kInvalidValue;
}

ENTRY cuFuncSetAttribute(Function* function, int attribute, int value) {
  return attribute == 8 ? Give(&function->max_dynamic_shared_bytes, value) : 0;
}

ENTRY cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Function* function, int threads,
                                                  size_t shared_bytes) {
  const int used = shared_bytes + function->kernel->static_shared_bytes + kReservedSharedBytes;
  return Give(blocks, std::min({32, 2048 / threads,
                                (SharedBytes(current->device) + kReservedSharedBytes) / used}));
}

ENTRY cuLaunchKernelEx(const Config* config, Function* function, const char* const* arguments) {
  if (function->context != current ||
      (!IsDefault(config->stream) && config->stream->context != current))
    return kInvalidContext;
  const bool oversized = std::any_of(
      config->attributes, config->attributes + config->attribute_count,
      [](const Attribute& attribute) { return attribute.id == 18 && attribute.value[0] == 3; });
  const uint32_t most_shared_bytes =
      oversized ? MostSharedBytes(current->device) - function->kernel->static_shared_bytes
                : function->max_dynamic_shared_bytes;
  if (config->shared_bytes > most_shared_bytes) return kInvalidValue;
  if (Seen().ignore_launches || Seen().launch_result != 0) return Seen().launch_result;
  const cubinet::KernelInfo& kernel = *function->kernel;
  Launch launch{kernel.symbol, kernel.target.Name(), current->id,   config->grid,
                config->block, config->shared_bytes, config->stream};
  for (uint32_t i = 0; i < config->attribute_count; ++i) {
    std::copy_n(config->attributes[i].value.begin(), 4,
                launch.attributes[config->attributes[i].id].begin());
  }
  std::string line = absl::StrCat("launch ", kernel.symbol, " ", absl::StrJoin(launch.grid, ","),
                                  " ", absl::StrJoin(launch.block, ","), " ", launch.shared_bytes);
  for (const cubinet::Parameter& parameter : kernel.params) {
    launch.arguments.emplace_back(*arguments, parameter.size);
    ++arguments;
    line += " " + absl::BytesToHexString(launch.arguments.back());
  }
  const MutexLock lock(mutex);
  Log(line);
  Seen().launches.push_back(std::move(launch));
  return 0;
}

ENTRY cuTensorMapEncodeTiled(void* /*map*/, uint32_t element, uint32_t rank, void* /*address*/,
                             const uint64_t* shape, const uint64_t* strides, const uint32_t* box,
                             const uint32_t* /*steps*/, int /*interleave*/, uint32_t swizzle) {
  if (current == nullptr) return kInvalidContext;
  std::vector<uint64_t>& seen = Seen().tensor_map;
  seen = {rank, element, swizzle};
  for (uint32_t axis = 0; axis < rank; ++axis) {
    seen.insert(seen.end(), {shape[axis], axis == 0 ? 0 : strides[axis - 1], box[axis]});
  }
  return 0;
}

ENTRY cuMemAlloc_v2(void** address, size_t size) { return posix_memalign(address, 256, size); }
ENTRY cuMemFree_v2(void* address) {
  std::free(address);
  return 0;
}
ENTRY cuMemcpy(void* to, const void* from, size_t size) {
  std::memcpy(to, from, size);
  return 0;
}
// NOLINTEND(readability-identifier-naming)

}  // namespace fake_cuda
