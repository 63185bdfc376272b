#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/status/statusor.h"
#include "client/runtime/choose.h"

namespace cubinet {

// The entry points of libcuda.so.1 that we call, declared here so that no CUDA header is needed.
struct Driver {
  // Loads and initialises it, once.
  static absl::StatusOr<const Driver*> Get();

  // Maps a CUresult. `action` completes "cannot ...".
  absl::Status Check(int result, absl::string_view action) const;

  // Makes sure that the thread has a context, and describes its device.
  absl::StatusOr<Device> CurrentDevice() const;

  int (*init)(unsigned flags);
  int (*driver_version)(int* version);
  int (*error_name)(int result, const char** name);
  int (*device_attribute)(int* value, int attribute, int device);
  int (*current_context)(void** context);
  int (*set_context)(void* context);
  int (*context_device)(int* device);
  int (*retain_primary_context)(void** context, int device);
  int (*load_library)(void** library, const void* code, void*, void*, unsigned, void*, void*,
                      unsigned);
  int (*unload_library)(void* library);
  int (*get_kernel)(void** kernel, void* library, const char* symbol);
  int (*set_kernel_attribute)(int attribute, int value, void* kernel, int device);
  int (*launch)(void* kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                unsigned shared_bytes, void* stream, void** arguments, void** extra);
  int (*allocate)(void** address, size_t size);
  int (*free)(void* address);
  int (*copy)(void* to, const void* from, size_t size);
};

}  // namespace cubinet
