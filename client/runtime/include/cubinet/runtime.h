#pragma once

// The runtime for C++17 and later: owning handles and typed launches over cubinet/runtime_c.h,
// which has the contracts. Nothing here throws, except std::bad_alloc.

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "cubinet/runtime_c.h"

namespace cubinet::runtime {

class [[nodiscard]] Status {
 public:
  Status() = default;
  // Of a C call that has just returned on this thread.
  explicit Status(cubinet_status code) : code_(code) {
    if (!ok()) message_ = cubinet_last_error();
  }

  bool ok() const { return code_ == CUBINET_OK; }
  cubinet_status code() const { return code_; }
  const std::string& message() const { return message_; }

 private:
  cubinet_status code_ = CUBINET_OK;
  std::string message_;
};

// A value, or why there is none. After an error the value is empty, and using it gives an error
// too.
template <typename T>
class [[nodiscard]] StatusOr {
 public:
  template <typename Value>
  StatusOr(Status status, Value&& value)
      : status_(std::move(status)), value_(std::forward<Value>(value)) {}

  bool ok() const { return status_.ok(); }
  const Status& status() const { return status_; }
  const T& operator*() const& { return value_; }
  T operator*() && { return std::move(value_); }
  const T* operator->() const { return &value_; }

 private:
  Status status_;
  T value_;
};

struct Dim3 {
  uint32_t x = 1;
  uint32_t y = 1;
  uint32_t z = 1;
};

struct LaunchConfig {
  Dim3 grid = {};
  // By default what the kernel requires.
  Dim3 block = {0, 0, 0};
  Dim3 cluster = {0, 0, 0};
  // By default what the kernel's metadata declares.
  uint32_t dynamic_shared_bytes = 0;
  void* stream = nullptr;
  bool cooperative = false;
  std::optional<int32_t> priority = {};
  bool programmatic = false;
  bool without_wait = false;
  void* programmatic_event = nullptr;
  bool trigger_at_start = false;
  void* completion_event = nullptr;
  std::optional<uint32_t> carveout_percent = {};
  uint32_t blocks_per_sm = 0;

  cubinet_launch_config ToC() const {
    const auto flag = [](bool set, uint32_t value) { return set ? value : 0; };
    return {sizeof(cubinet_launch_config),
            {grid.x, grid.y, grid.z},
            {block.x, block.y, block.z},
            {cluster.x, cluster.y, cluster.z},
            dynamic_shared_bytes,
            stream,
            flag(cooperative, CUBINET_LAUNCH_COOPERATIVE) |
                flag(programmatic, CUBINET_LAUNCH_PROGRAMMATIC) |
                flag(without_wait, CUBINET_LAUNCH_WITHOUT_WAIT) |
                flag(trigger_at_start, CUBINET_LAUNCH_TRIGGER_AT_START) |
                flag(priority.has_value(), CUBINET_LAUNCH_PRIORITY) |
                flag(carveout_percent.has_value(), CUBINET_LAUNCH_CARVEOUT),
            priority.value_or(0),
            carveout_percent.value_or(0),
            blocks_per_sm,
            programmatic_event,
            completion_event};
  }
};

template <typename T>
constexpr cubinet_type TypeOf() {
  static_assert(
      std::is_trivially_copyable_v<T> && !std::is_array_v<T>,
      "a kernel's argument is copied as bytes: pass a number, a pointer or a plain struct");
  cubinet_kind kind = CUBINET_BYTES;
  if (std::is_integral_v<T> || std::is_enum_v<T>) kind = CUBINET_INTEGER;
  if (std::is_floating_point_v<T>) kind = CUBINET_FLOAT;
  if (std::is_pointer_v<T> || std::is_null_pointer_v<T>) kind = CUBINET_POINTER;
  return {sizeof(T), alignof(T), kind};  // NOLINT(bugprone-sizeof-expression)
}

// Cheap to copy.
class Kernel {
 public:
  Kernel() = default;
  // Takes ownership.
  explicit Kernel(cubinet_kernel* handle) : handle_(handle, cubinet_kernel_release) {}

  cubinet_kernel* get() const { return handle_.get(); }

  template <typename... Arguments>
  Status Launch(const LaunchConfig& config, const Arguments&... arguments) const {
    static constexpr std::array<cubinet_type, sizeof...(Arguments)> kTypes = {
        TypeOf<Arguments>()...};
    const std::array<const void*, sizeof...(Arguments)> values = {
        static_cast<const void*>(&arguments)...};
    const cubinet_launch_config plain = config.ToC();
    return Status(cubinet_launch(get(), &plain, values.data(), kTypes.data(), values.size()));
  }

  StatusOr<cubinet_kernel_info> Describe() const {
    const cubinet_kernel_info* info = nullptr;
    const Status status(cubinet_kernel_describe(get(), &info));
    cubinet_kernel_info copy{};
    if (status.ok())
      std::memcpy(&copy, info, info->struct_size < sizeof copy ? info->struct_size : sizeof copy);
    return {status, copy};
  }

  // The device address.
  StatusOr<void*> Variable(const std::string& symbol) const {
    void* address = nullptr;
    size_t size = 0;
    const Status status(cubinet_kernel_variable(get(), symbol.c_str(), &address, &size));
    return {status, address};
  }

 private:
  std::shared_ptr<cubinet_kernel> handle_;
};

// As `fetch` in a cubinet_fetcher. It must not throw.
using Fetcher = std::function<cubinet_status(const cubinet_fetch&)>;

struct LoaderOptions {
  std::string cache_dir = {};
  bool allow_ptx = false;
  // Each loader keeps a copy, until it and all its kernels are gone.
  Fetcher fetcher = {};
  void (*warn)(void* user, const char* message) = nullptr;
  void* warn_user = nullptr;
};

struct Candidate {
  std::string id;
  std::map<std::string, std::string> tags;
  // Empty if it suits.
  std::string rejection;
};

// Cheap to copy.
class Loader {
 public:
  explicit Loader(const LoaderOptions& options = {}) {
    const cubinet_fetcher fetcher = {sizeof fetcher,
                                     [](void* copy, const cubinet_fetch* fetch) {
                                       return (*static_cast<Fetcher*>(copy))(*fetch);
                                     },
                                     [](void* copy) { delete static_cast<Fetcher*>(copy); },
                                     options.fetcher ? new Fetcher(options.fetcher) : nullptr};
    const cubinet_loader_options plain = {sizeof plain,      options.cache_dir.c_str(),
                                          options.allow_ptx, options.fetcher ? &fetcher : nullptr,
                                          options.warn,      options.warn_user};
    cubinet_loader* handle = nullptr;
    cubinet_loader_create(&plain, &handle);
    handle_.reset(handle, cubinet_loader_release);
  }

  cubinet_loader* get() const { return handle_.get(); }

  Status AddFile(const std::string& path) const {
    return Status(cubinet_loader_add_file(get(), path.c_str()));
  }
  Status AddBytes(std::string_view bytes) const {
    return Status(cubinet_loader_add_bytes(get(), bytes.data(), bytes.size()));
  }

  Status AddRelease(const std::string& name) const {
    return Status(cubinet_loader_add_release(get(), name.c_str()));
  }
  Status Trust(const std::string& public_keys) const {
    return Status(cubinet_loader_trust(get(), public_keys.c_str()));
  }

  StatusOr<Kernel> Get(const std::string& id) const {
    cubinet_kernel* kernel = nullptr;
    const Status status(cubinet_loader_get(get(), id.c_str(), &kernel));
    return {status, Kernel(kernel)};
  }

  Status Fetch(const std::string& id, cubinet_device device) const {
    return Status(cubinet_loader_fetch(get(), id.c_str(), device));
  }

  StatusOr<std::vector<Candidate>> Discover(const std::map<std::string, std::string>& tags,
                                            std::optional<cubinet_device> device = {}) const {
    std::vector<cubinet_tag> wanted;
    wanted.reserve(tags.size());
    for (const auto& [name, value] : tags) wanted.push_back({name.c_str(), value.c_str()});
    const auto add = [](void* list, const cubinet_candidate* found) {
      Candidate candidate{found->id, {}, found->rejection != nullptr ? found->rejection : ""};
      for (size_t i = 0; i < found->tag_count; ++i) {
        candidate.tags[found->tags[i].name] = found->tags[i].value;
      }
      static_cast<std::vector<Candidate>*>(list)->push_back(std::move(candidate));
    };
    std::vector<Candidate> candidates;
    const Status status(cubinet_loader_discover(get(), wanted.data(), wanted.size(),
                                                device ? &*device : nullptr, add, &candidates));
    return {status, std::move(candidates)};
  }

 private:
  std::shared_ptr<cubinet_loader> handle_;
};

// Fills in `layout.struct_size`.
inline StatusOr<cubinet_tensor_map> CreateTensorMap(cubinet_tensor_layout layout) {
  layout.struct_size = sizeof layout;
  cubinet_tensor_map map{};
  const Status status(cubinet_tensor_map_create(&layout, &map));
  return {status, map};
}

// Device memory, for programs that have no other CUDA library. Copies share it.
class DeviceBuffer {
 public:
  static StatusOr<DeviceBuffer> CopyOf(const void* data, size_t size) {
    void* address = nullptr;
    Status status(cubinet_memory_allocate(size, &address));
    DeviceBuffer buffer;
    buffer.memory_.reset(address, cubinet_memory_free);
    buffer.size_ = size;
    if (status.ok()) status = Status(cubinet_memory_copy(address, data, size));
    return {status, buffer};
  }

  // The device address, to pass to a kernel.
  void* get() const { return memory_.get(); }
  // Waits for the default stream, then copies the whole buffer.
  Status CopyTo(void* data) const { return Status(cubinet_memory_copy(data, get(), size_)); }

 private:
  std::shared_ptr<void> memory_;
  size_t size_ = 0;
};

}  // namespace cubinet::runtime
