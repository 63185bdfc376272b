#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"

namespace cubinet {

using Shape = std::array<uint32_t, 3>;

// CUlaunchAttribute.
struct LaunchAttribute {
  enum Id : uint32_t {  // NOLINT(performance-enum-size)
    kCooperative = 2,
    kCluster = 4,
    kProgrammatic = 6,
    kProgrammaticEvent = 7,
    kPriority = 8,
    kCompletionEvent = 12,
    kCarveout = 14,
    kSharedMemoryMode = 18,
  };
  struct Event {
    void* event;
    int flags;
    int trigger_at_start;
  };

  Id id;
  union {
    std::array<char, 64> padding;
    int number;
    Shape shape;
    Event event;
  } value;
};
static_assert(sizeof(LaunchAttribute) == 72);

// CUlaunchConfig.
struct DriverLaunch {
  Shape grid;
  Shape block;
  uint32_t shared_bytes;
  void* stream;
  LaunchAttribute* attributes;
  uint32_t attribute_count;
};

// The entry points of libcuda.so.1 that we call, declared here so that no CUDA header is needed.
struct Driver {
  // Loads and initialises it. Fails in a child of a process that did so.
  static absl::StatusOr<const Driver*> Get();

  // Maps a CUresult. `action` completes "cannot ...".
  absl::Status Check(int result, absl::string_view action) const;

  int (*init)(unsigned flags);
  int (*driver_version)(int* version);
  int (*error_name)(int result, const char** name);
  int (*error_text)(int result, const char** text);
  int (*device_attribute)(int* value, int attribute, int device);

  int (*current_context)(void** context);
  int (*set_context)(void* context);
  int (*context_id)(void* context, uint64_t* id);
  int (*context_device)(int* device);
  int (*synchronize)();
  int (*priority_range)(int* least, int* greatest);
  int (*retain_primary_context)(void** context, int device);
  int (*stream_context)(void* stream, void** context);
  int (*exchange_capture_mode)(int* mode);

  int (*load_library)(void** library, const void* code, void*, void*, unsigned, void*, void*,
                      unsigned);
  int (*get_kernel)(void** kernel, void* library, const char* symbol);
  int (*get_variable)(void** address, size_t* size, void* library, const char* symbol);
  int (*get_function)(void** function, void* kernel);
  int (*function_attribute)(int* value, int attribute, void* function);
  int (*set_function_attribute)(void* function, int attribute, int value);
  int (*resident_blocks)(int* blocks, void* function, int threads, size_t shared_bytes);
  int (*launch)(const DriverLaunch* launch, void* function, const void* const* arguments,
                void** extra);
  int (*record_event)(void* event, void* stream);

  int (*encode_tensor_map)(void* map, int element, uint32_t rank, void* address,
                           const uint64_t* shape, const uint64_t* strides, const uint32_t* box,
                           const uint32_t* steps, int interleave, int swizzle, int promotion,
                           int fill);
  int (*allocate)(void** address, size_t size);
  int (*free)(void* address);
  int (*copy)(void* to, const void* from, size_t size);
};

}  // namespace cubinet
