// The edge of the library: checks what C cannot, and lets no exception out.

#include <atomic>
#include <cstddef>
#include <cstring>

#include "client/runtime/kernel.h"
#include "client/runtime/status_codes.h"
#include "client/runtime/tensor_map.h"
#include "client/runtime/trace.h"
#include "core/base/status.h"
#include "cubinet/runtime_c.h"

// NOLINTBEGIN(readability-identifier-naming)
struct cubinet_loader {
  std::shared_ptr<cubinet::Loader> loader;
};

struct cubinet_kernel : cubinet::Kernel {
  using Kernel::Kernel;
};
// NOLINTEND(readability-identifier-naming)

namespace cubinet {
namespace {

// A fixed size needs no destructor, which would run too early for calls from other destructors.
thread_local std::array<char, 4096> last_error;

cubinet_status Remember(cubinet_status code, absl::string_view message) {
  last_error[message.copy(last_error.data(), last_error.size() - 1)] = '\0';
  return code;
}

template <typename Body>
cubinet_status Guarded(Body body) {
  try {
    const absl::Status status = body();
    return status.ok() ? CUBINET_OK : Remember(ToRuntimeCode(status.code()), status.message());
  } catch (const std::exception& error) {
    return Remember(CUBINET_INTERNAL_ERROR, error.what());
  }
}

#define CUBINET_REQUIRE(pointer) \
  if ((pointer) == nullptr) return Rejected("`" #pointer "` is NULL")

// A field that a later release put into padding at the end would leave `struct_size` as it is.
#define CUBINET_ENDS_WITH(type, field) \
  static_assert(offsetof(type, field) + sizeof(decltype(type::field)) == sizeof(type))
CUBINET_ENDS_WITH(cubinet_fetch, trusted_keys);
CUBINET_ENDS_WITH(cubinet_fetcher, user);
CUBINET_ENDS_WITH(cubinet_loader_options, warn_user);
CUBINET_ENDS_WITH(cubinet_candidate, rejection);
CUBINET_ENDS_WITH(cubinet_kernel_info, grid_counts_clusters);
CUBINET_ENDS_WITH(cubinet_launch_config, completion_event);
CUBINET_ENDS_WITH(cubinet_trace_event, sm);
CUBINET_ENDS_WITH(cubinet_tensor_layout, fill_with_nan);

// This release's fields are all required. A later header's are refused unless they are unset.
template <typename Struct>
absl::Status CheckSize(const Struct& given, const char* name) {
  constexpr size_t kLargest = 4096;
  if (given.struct_size == sizeof(Struct)) [[likely]]
    return absl::OkStatus();
  if (given.struct_size < sizeof(Struct) || given.struct_size > kLargest) {
    return Rejected("struct_size is ", given.struct_size, "; set it to sizeof(", name, ")");
  }
  const absl::string_view bytes(reinterpret_cast<const char*>(&given), given.struct_size);
  if (bytes.find_first_not_of('\0', sizeof(Struct)) == absl::string_view::npos)
    return absl::OkStatus();
  return Rejected(name, " sets a field that needs a newer runtime than " CUBINET_VERSION);
}

absl::Status AddKernelFile(cubinet_loader& loader, absl::StatusOr<KernelFile> kernel_file) {
  if (!kernel_file.ok()) return kernel_file.status();
  return loader.loader->Add(*std::move(kernel_file));
}

absl::Status Launch(cubinet_kernel* kernel, const cubinet_launch_config* config,
                    const void* const* values, const cubinet_type* types, size_t count) {
  CUBINET_REQUIRE(kernel);
  CUBINET_REQUIRE(config);
  if (count != 0) {
    CUBINET_REQUIRE(values);
    CUBINET_REQUIRE(types);
  }
  CUBINET_RETURN_IF_ERROR(CheckSize(*config, "cubinet_launch_config"));
  return kernel->Launch(*config, values, {types, count});
}

absl::StatusOr<Device> DeviceOrCurrent(const cubinet_device* device) {
  if (device != nullptr) {
    if (device->capability >= 30 && (device->driver_cuda == 0 || device->driver_cuda >= 10000))
      return Device{device->capability, device->driver_cuda};
    return Rejected("the device {", device->capability, ", ", device->driver_cuda,
                    "} is none; write {90, 12080} for capability 9.0 and CUDA 12.8");
  }
  CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
  return gpu.device;
}

}  // namespace
}  // namespace cubinet

using namespace cubinet;  // NOLINT(google-build-using-namespace)

const char* cubinet_version() { return CUBINET_VERSION; }

const char* cubinet_last_error() { return last_error.data(); }

cubinet_status cubinet_loader_create(const cubinet_loader_options* options,
                                     cubinet_loader** loader) {
  return Guarded([&]() -> absl::Status {
    if (loader != nullptr) *loader = nullptr;
    const bool whole = options != nullptr && options->struct_size >= sizeof *options;
    // First, so that the fetcher is destroyed on every way out.
    auto made = std::make_shared<Loader>(whole ? *options : cubinet_loader_options{});
    CUBINET_REQUIRE(loader);
    if (options != nullptr) CUBINET_RETURN_IF_ERROR(CheckSize(*options, "cubinet_loader_options"));
    if (options != nullptr && options->fetcher != nullptr)
      CUBINET_RETURN_IF_ERROR(CheckSize(*options->fetcher, "cubinet_fetcher"));
    *loader = new cubinet_loader{std::move(made)};
    return absl::OkStatus();
  });
}

void cubinet_loader_release(cubinet_loader* loader) { delete loader; }

cubinet_status cubinet_loader_add_file(cubinet_loader* loader, const char* path) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(loader);
    CUBINET_REQUIRE(path);
    return AddKernelFile(*loader, KernelFile::Open(path));
  });
}

cubinet_status cubinet_loader_add_bytes(cubinet_loader* loader, const void* bytes, size_t size) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(loader);
    CUBINET_REQUIRE(bytes);
    return AddKernelFile(
        *loader, KernelFile::Own({static_cast<const char*>(bytes), size}, "the added bytes"));
  });
}

cubinet_status cubinet_loader_add_release(cubinet_loader* loader, const char* name) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(loader);
    CUBINET_REQUIRE(name);
    return loader->loader->AddRelease(name);
  });
}

cubinet_status cubinet_loader_trust(cubinet_loader* loader, const char* public_keys) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(loader);
    return loader->loader->Trust(public_keys != nullptr ? public_keys : "");
  });
}

cubinet_status cubinet_loader_get(cubinet_loader* loader, const char* id, cubinet_kernel** kernel) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(kernel);
    *kernel = nullptr;
    CUBINET_REQUIRE(loader);
    CUBINET_REQUIRE(id);
    auto made = std::make_unique<cubinet_kernel>(loader->loader, id);
    CUBINET_RETURN_IF_ERROR(made->InCurrentContext().status());
    *kernel = made.release();
    return absl::OkStatus();
  });
}

cubinet_status cubinet_loader_fetch(cubinet_loader* loader, const char* id, cubinet_device device) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(loader);
    CUBINET_REQUIRE(id);
    CUBINET_ASSIGN_OR_RETURN(const Device checked, DeviceOrCurrent(&device));
    const absl::Status status = loader->loader->Resolve(id, checked).status();
    return status.ok() ? status : WithContext(status, absl::StrCat("kernel ", id));
  });
}

cubinet_status cubinet_loader_discover(
    cubinet_loader* loader, const cubinet_tag* tags, size_t tag_count, const cubinet_device* device,
    void (*visit)(void* user, const cubinet_candidate* candidate), void* user) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(loader);
    CUBINET_REQUIRE(visit);
    std::vector<std::string> texts;
    for (size_t i = 0; i < tag_count; ++i) {
      CUBINET_REQUIRE(tags);
      CUBINET_REQUIRE(tags[i].name);
      CUBINET_REQUIRE(tags[i].value);
      texts.push_back(absl::StrCat(tags[i].name, "=", tags[i].value));
    }
    CUBINET_ASSIGN_OR_RETURN(const Tags wanted, ParseTags(texts));
    CUBINET_ASSIGN_OR_RETURN(const Device chosen, DeviceOrCurrent(device));
    CUBINET_ASSIGN_OR_RETURN(const auto candidates, loader->loader->Discover(wanted, chosen));
    for (const Candidate& candidate : candidates) {
      std::vector<cubinet_tag> own;
      own.reserve(candidate.tags.size());
      for (const auto& [name, value] : candidate.tags) own.push_back({name.c_str(), value.c_str()});
      const cubinet_candidate plain{
          sizeof plain, candidate.id.c_str(), own.data(), own.size(),
          candidate.rejection.empty() ? nullptr : candidate.rejection.c_str()};
      visit(user, &plain);
    }
    return absl::OkStatus();
  });
}

cubinet_status cubinet_kernel_describe(cubinet_kernel* kernel, const cubinet_kernel_info** info) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(kernel);
    CUBINET_REQUIRE(info);
    CUBINET_ASSIGN_OR_RETURN(const Kernel::Loaded* loaded, kernel->InCurrentContext());
    *info = &loaded->info;
    return absl::OkStatus();
  });
}

cubinet_status cubinet_kernel_variable(cubinet_kernel* kernel, const char* symbol, void** address,
                                       size_t* size) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(kernel);
    CUBINET_REQUIRE(symbol);
    CUBINET_REQUIRE(address);
    CUBINET_REQUIRE(size);
    return kernel->FindVariable(symbol, address, size);
  });
}

void cubinet_kernel_release(cubinet_kernel* kernel) { delete kernel; }

cubinet_status cubinet_launch(cubinet_kernel* kernel, const cubinet_launch_config* config,
                              const void* const* values, const cubinet_type* types, size_t count) {
  return Guarded([&] { return Launch(kernel, config, values, types, count); });
}

cubinet_status cubinet_launch_embedded(cubinet_kernel** kernel, const void* bundle,
                                       size_t bundle_size, const char* id,
                                       const cubinet_launch_config* config,
                                       const void* const* values, const cubinet_type* types,
                                       size_t count) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(kernel);
    const std::atomic_ref<cubinet_kernel*> slot(*kernel);
    if (slot.load(std::memory_order_acquire) == nullptr) {
      CUBINET_REQUIRE(bundle);
      CUBINET_REQUIRE(id);
      CUBINET_ASSIGN_OR_RETURN(
          Bundle opened,
          Bundle::View({static_cast<const char*>(bundle), bundle_size}, "the embedded bundle"));
      // Whoever exports PTX means it to be used.
      auto loader = std::make_shared<Loader>(cubinet_loader_options{.allow_ptx = 1});
      CUBINET_RETURN_IF_ERROR(loader->Add(KernelFile(std::move(opened))));
      auto* made = new cubinet_kernel(std::move(loader), id);
      if (cubinet_kernel* none = nullptr; !slot.compare_exchange_strong(none, made)) delete made;
    }
    return Launch(slot.load(std::memory_order_acquire), config, values, types, count);
  });
}

cubinet_status cubinet_trace_start(cubinet_kernel* kernel, uint64_t capacity) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(kernel);
    return StartTrace(*kernel, capacity);
  });
}

cubinet_status cubinet_trace_collect(cubinet_kernel* kernel,
                                     void (*visit)(void* user, const cubinet_trace_event* event),
                                     void* user, uint64_t* dropped) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(kernel);
    CUBINET_REQUIRE(visit);
    CUBINET_REQUIRE(dropped);
    CUBINET_ASSIGN_OR_RETURN(*dropped, CollectTrace(*kernel, [&](const cubinet_trace_event& event) {
      visit(user, &event);
    }));
    return absl::OkStatus();
  });
}

cubinet_status cubinet_device_current(cubinet_device* device) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(device);
    CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
    *device = {gpu.device.capability, gpu.device.driver_cuda};
    return absl::OkStatus();
  });
}

cubinet_status cubinet_device_enter(int32_t ordinal, void** previous) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(previous);
    *previous = nullptr;
    CUBINET_ASSIGN_OR_RETURN(*previous, EnterDevice(ordinal));
    return absl::OkStatus();
  });
}

void cubinet_device_leave(void* previous) {
  if (previous == nullptr) return;
  Guarded([&]() -> absl::Status {
    CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
    LeaveDevice(*driver, previous);
    return absl::OkStatus();
  });
}

cubinet_status cubinet_tensor_map_create(const cubinet_tensor_layout* layout,
                                         cubinet_tensor_map* map) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(layout);
    CUBINET_REQUIRE(map);
    CUBINET_RETURN_IF_ERROR(CheckSize(*layout, "cubinet_tensor_layout"));
    const absl::Status status = CreateTensorMap(*layout, map);
    return status.ok() ? status : WithContext(status, "tensor map");
  });
}

cubinet_status cubinet_memory_allocate(size_t size, void** address) {
  return Guarded([&]() -> absl::Status {
    CUBINET_REQUIRE(address);
    *address = nullptr;
    CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
    return gpu.driver->Check(gpu.driver->allocate(address, std::max<size_t>(size, 1)),
                             absl::StrCat("allocate ", size, " bytes"));
  });
}

cubinet_status cubinet_memory_copy(void* to, const void* from, size_t size) {
  return Guarded([&]() -> absl::Status {
    if (size == 0) return absl::OkStatus();
    CUBINET_REQUIRE(to);
    CUBINET_REQUIRE(from);
    CUBINET_ASSIGN_OR_RETURN(const Gpu gpu, Gpu::Current());
    return gpu.driver->Check(gpu.driver->copy(to, from, size),
                             absl::StrCat("copy ", size, " bytes"));
  });
}

void cubinet_memory_free(void* address) {
  if (address == nullptr) return;
  Guarded([&]() -> absl::Status {
    CUBINET_ASSIGN_OR_RETURN(const Driver* driver, Driver::Get());
    driver->free(address);
    return absl::OkStatus();
  });
}
