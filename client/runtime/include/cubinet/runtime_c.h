// The runtime's C API: finds kernels, loads them and launches them. cubinet/runtime.h wraps it for
// C++.
//
// It links no CUDA library, and opens libcuda.so.1 when a GPU is first needed. No function aborts
// or throws. All are thread-safe, except that a handle must not be used while it is being released.
//
// Calls use the thread's current CUDA context. A thread without one is given the context of the
// launch's stream, or else the primary context of the device on which the kernel was first loaded,
// or else that of device 0. Until it sets a context itself, such a thread follows the stream of
// each launch.
//
// A struct that starts with `struct_size` may grow in later releases, and whoever fills it sets
// that. Zero means the default for every field that does not say otherwise. The other structs never
// change.

#ifndef CUBINET_RUNTIME_C_H_
#define CUBINET_RUNTIME_C_H_

// NOLINTBEGIN(modernize-use-using,readability-identifier-naming,performance-enum-size,modernize-use-nullptr)

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CUBINET_API __attribute__((visibility("default")))

typedef enum cubinet_status {
  CUBINET_OK = 0,
  // A launch or another call that breaks a rule. The driver has not seen it.
  CUBINET_INVALID_ARGUMENT = 1,
  CUBINET_NOT_FOUND = 2,
  // The code does not suit the device or driver, there is no driver, or this is a child of fork().
  CUBINET_INCOMPATIBLE = 3,
  CUBINET_DAMAGED = 4,
  // A server or a file could not be reached. It may work later.
  CUBINET_UNAVAILABLE = 5,
  CUBINET_DRIVER_ERROR = 6,
  CUBINET_INTERNAL_ERROR = 7,
  // It is not signed by a trusted key.
  CUBINET_UNTRUSTED = 8
} cubinet_status;

// Of the library that is loaded, such as "0.1.0".
CUBINET_API const char* cubinet_version(void);

// Why this thread's last failed call failed. Valid until its next one fails.
CUBINET_API const char* cubinet_last_error(void);

// ---- Finding kernels ----

typedef struct cubinet_loader cubinet_loader;
typedef struct cubinet_kernel cubinet_kernel;

typedef struct cubinet_device {
  // 103 for compute capability 10.3.
  int32_t capability;
  // The newest CUDA that the driver knows: 12080 for 12.8, or 0 for any driver.
  int32_t driver_cuda;
} cubinet_device;

// What a loader lacks.
typedef struct cubinet_fetch {
  size_t struct_size;
  const char* id;
  cubinet_device device;
  int32_t allow_ptx;
  // For a release: a cached index will not do, since it lacks a trusted signature, which the
  // release may have gained.
  int32_t refresh;
  // If a bundle lists the kernel without its code, the digests of that code and of the request that
  // made it, in hexadecimal; the answer is the code. Otherwise NULL; the answer is a bundle.
  const char* digest;
  const char* key;
  // Call this once with the answer, or with the text of an error. It copies the bytes.
  void (*reply)(const struct cubinet_fetch* fetch, const void* bytes, size_t size);
  // If this is not NULL, no kernel is asked for: the answer is the index of the release of this
  // name.
  const char* release;
  // With `release`: the keys that the loader trusts, as PEM, or "". A fetcher that has several
  // places to ask can choose by them. The loader checks the answer all the same.
  const char* trusted_keys;
} cubinet_fetch;

// A loader's last resort. For C++, cubinet/fetcher.h makes one that asks a server.
typedef struct cubinet_fetcher {
  size_t struct_size;
  // Called from any thread.
  cubinet_status (*fetch)(void* user, const cubinet_fetch* fetch);
  // Called once for each loader that is given this fetcher, when that needs `user` no longer or
  // could not be created, unless a `struct_size` was too small. May be NULL, as suits a `user` that
  // several loaders share.
  void (*destroy)(void* user);
  void* user;
} cubinet_fetcher;

typedef struct cubinet_loader_options {
  size_t struct_size;
  // The client cache, which the runtime only reads. Default: CUBINET_CACHE_DIR, or the user's.
  const char* cache_dir;
  // Whether the driver may compile PTX where there is no machine code for the device.
  int32_t allow_ptx;
  // It is copied. May be NULL.
  const cubinet_fetcher* fetcher;
  // Called from any thread; it must not call the runtime. Default: a line on stderr.
  // It must stay valid until the loader and all its kernels are released.
  void (*warn)(void* user, const char* message);
  void* warn_user;
} cubinet_loader_options;

// `options` may be NULL.
CUBINET_API cubinet_status cubinet_loader_create(const cubinet_loader_options* options,
                                                 cubinet_loader** loader);
// Kernels that it gave stay valid. Takes NULL.
CUBINET_API void cubinet_loader_release(cubinet_loader* loader);

// Adds a bundle, which is read in place and only as far as it is used. Also takes a cubin, a fatbin
// or PTX, whose kernels go by their names and symbols. What is added first is tried first.
CUBINET_API cubinet_status cubinet_loader_add_file(cubinet_loader* loader, const char* path);
// The same, for bytes. They are copied.
CUBINET_API cubinet_status cubinet_loader_add_bytes(cubinet_loader* loader, const void* bytes,
                                                    size_t size);

// Adds a release that `cubinet pin` named: "NAME" or "NAMESPACE/NAME". Its index comes now, and
// each kernel's code when it is asked for, from the fetcher or, without one, from the client cache.
CUBINET_API cubinet_status cubinet_loader_add_release(cubinet_loader* loader, const char* name);

// From now on the loader takes only bundles and releases that one of these keys has signed, also if
// this call fails. `public_keys` is the text of one or more PEM files. Call it before adding
// anything.
CUBINET_API cubinet_status cubinet_loader_trust(cubinet_loader* loader, const char* public_keys);

// Finds a kernel's code for the current device, verifies it and loads it. It looks in memory, in
// what was added, in the client cache, and then asks the fetcher. The kernel can be launched on
// other devices and in other contexts too, and loads its code there at the first launch.
CUBINET_API cubinet_status cubinet_loader_get(cubinet_loader* loader, const char* id,
                                              cubinet_kernel** kernel);
// Brings a kernel's code for a device into memory, and never touches CUDA.
CUBINET_API cubinet_status cubinet_loader_fetch(cubinet_loader* loader, const char* id,
                                                cubinet_device device);

typedef struct cubinet_tag {
  const char* name;
  const char* value;
} cubinet_tag;

typedef struct cubinet_candidate {
  size_t struct_size;
  const char* id;
  const cubinet_tag* tags;
  size_t tag_count;
  // Why it does not suit; NULL if it does.
  const char* rejection;
} cubinet_candidate;

// Calls `visit` for every kernel that was added, the best first. One suits if it has all the tags
// and code for `device`; NULL is the current one. The tag "alignment" gives the bytes to which the
// caller's data is aligned: kernels that need no more suit, and those that need most come first.
CUBINET_API cubinet_status cubinet_loader_discover(
    cubinet_loader* loader, const cubinet_tag* tags, size_t tag_count, const cubinet_device* device,
    void (*visit)(void* user, const cubinet_candidate* candidate), void* user);

// ---- Launching ----

typedef enum cubinet_kind {
  // A struct, or a type that is not known.
  CUBINET_BYTES = 0,
  CUBINET_INTEGER = 1,
  CUBINET_FLOAT = 2,
  CUBINET_POINTER = 3
} cubinet_kind;

// Of a parameter or an argument.
typedef struct cubinet_type {
  uint32_t size;
  // 0 if it is not known.
  uint32_t alignment;
  // A cubinet_kind.
  uint32_t kind;
} cubinet_type;

typedef struct cubinet_kernel_info {
  size_t struct_size;
  const char* name;
  const char* symbol;
  // "sm_90a", or "compute_90a" for PTX.
  const char* target;
  const cubinet_type* params;
  uint32_t param_count;
  uint32_t registers;
  uint32_t static_shared_bytes;
  // What its metadata declares.
  uint32_t dynamic_shared_bytes;
  // In a block, on this device.
  uint32_t max_threads;
  // Zeros where the kernel requires nothing.
  uint32_t required_block[3];
  uint32_t required_cluster[3];
  // The CUfunction, for the driver's own calls.
  void* function;
  // For each parameter, its C++ type, such as "float const*", or "" if that is not known.
  const char* const* param_types;
  // Those that its bundle gives it.
  const cubinet_tag* tags;
  uint32_t tag_count;
  // Whether a launch's grid counts clusters, as for a kernel with __block_size__.
  int32_t grid_counts_clusters;
} cubinet_kernel_info;

// As loaded in the current context. Valid until the kernel is released.
CUBINET_API cubinet_status cubinet_kernel_describe(cubinet_kernel* kernel,
                                                   const cubinet_kernel_info** info);
// The device address and size of a __device__ or __constant__ variable in the kernel's code, by its
// symbol. Equal code is loaded once in a process, so all who use it share such variables.
CUBINET_API cubinet_status cubinet_kernel_variable(cubinet_kernel* kernel, const char* symbol,
                                                   void** address, size_t* size);
// Its code stays loaded, since a graph or a running launch may need it. Takes NULL.
CUBINET_API void cubinet_kernel_release(cubinet_kernel* kernel);

enum {
  // All blocks run at once, and may wait for each other.
  CUBINET_LAUNCH_COOPERATIVE = 1,
  // May start before the previous kernel in the stream has ended. Refused for a kernel that never
  // calls cudaGridDependencySynchronize(), since that would read unfinished results.
  CUBINET_LAUNCH_PROGRAMMATIC = 2,
  // Allows such a kernel, for one that reads nothing of its predecessor's.
  CUBINET_LAUNCH_WITHOUT_WAIT = 4,
  // The programmatic event fires once all blocks have started, with no trigger in the kernel.
  CUBINET_LAUNCH_TRIGGER_AT_START = 8,
  // `priority` is set.
  CUBINET_LAUNCH_PRIORITY = 16,
  // `carveout_percent` is set.
  CUBINET_LAUNCH_CARVEOUT = 32
};

typedef struct cubinet_launch_config {
  size_t struct_size;
  // In blocks, or in clusters for a kernel with __block_size__. With a 0 on any axis nothing runs,
  // and the events are still recorded. So an axis that is not used must be 1, here and in `block`.
  uint32_t grid[3];
  // In threads. All zeros: the block that the kernel requires.
  uint32_t block[3];
  // In blocks. All zeros: the cluster that the kernel requires, or none.
  uint32_t cluster[3];
  // 0: what the kernel's metadata declares. Less than that gives a warning.
  uint32_t dynamic_shared_bytes;
  // A CUstream or cudaStream_t. NULL is the legacy default stream.
  void* stream;
  // CUBINET_LAUNCH_ values.
  uint32_t flags;
  // As for a stream: lower runs sooner.
  int32_t priority;
  // How much of an SM's shared memory to set aside, from 0 to 100; the rest is L1 cache.
  uint32_t carveout_percent;
  // Sets the carveout to what this many blocks need to share an SM.
  uint32_t blocks_per_sm;
  // CUevents without timing. The first fires when all blocks have called
  // cudaTriggerProgrammaticLaunchCompletion(), the second when all have started.
  void* programmatic_event;
  void* completion_event;
} cubinet_launch_config;

// A launch with one axis, on the default stream.
static inline cubinet_launch_config cubinet_launch_config_1d(uint32_t blocks, uint32_t threads) {
  const cubinet_launch_config config = {
      sizeof config, {blocks, 1, 1}, {threads, 1, 1}, {0, 0, 0}, 0, NULL, 0, 0, 0, 0, NULL, NULL};
  return config;
}

// Checks the launch and starts it, without waiting. `values` point to the arguments, and `types`
// say what they are. After the first launch in a context this allocates nothing and takes no lock.
// It works under graph capture.
CUBINET_API cubinet_status cubinet_launch(cubinet_kernel* kernel,
                                          const cubinet_launch_config* config,
                                          const void* const* values, const cubinet_type* types,
                                          size_t count);

// For the headers that `cubinet export` writes. Unless `*kernel` is set, sets it atomically to a
// kernel of a bundle whose bytes stay valid. Then launches it.
CUBINET_API cubinet_status cubinet_launch_embedded(cubinet_kernel** kernel, const void* bundle,
                                                   size_t bundle_size, const char* id,
                                                   const cubinet_launch_config* config,
                                                   const void* const* values,
                                                   const cubinet_type* types, size_t count);

// ---- Tracing ----

// A mark or a range of one warp.
typedef struct cubinet_trace_event {
  size_t struct_size;
  const char* name;
  int32_t is_range;
  int32_t has_payload;
  int64_t payload;
  // From the trace's first event.
  double start_nanoseconds;
  double nanoseconds;
  // The same length as the SM counted it, which is exact.
  uint64_t cycles;
  // Blocks and warps are numbered with x running fastest.
  uint64_t block;
  uint32_t warp;
  uint32_t sm;
} cubinet_trace_event;

// From now on, all kernels of this kernel's code record their marks and ranges in the current
// context, up to `capacity` of them, at 64 bytes each. The code must be compiled with --trace. This
// call and the next wait for all work of the context; no other thread may launch the code
// meanwhile.
CUBINET_API cubinet_status cubinet_trace_start(cubinet_kernel* kernel, uint64_t capacity);
// Ends that, and calls `visit` for each event, by start. `*dropped` is how many found no room.
CUBINET_API cubinet_status cubinet_trace_collect(cubinet_kernel* kernel,
                                                 void (*visit)(void* user,
                                                               const cubinet_trace_event* event),
                                                 void* user, uint64_t* dropped);

// ---- Devices ----

// That of the thread's context.
CUBINET_API cubinet_status cubinet_device_current(cubinet_device* device);
// For a launch on data that lies on the device `ordinal`: unless the thread's context is on it,
// makes its primary context current. Pass `*previous` to cubinet_device_leave, which undoes that.
CUBINET_API cubinet_status cubinet_device_enter(int32_t ordinal, void** previous);
CUBINET_API void cubinet_device_leave(void* previous);

// ---- Tensor maps ----

// A CUtensorMap. Pass it for a `const __grid_constant__ CUtensorMap` parameter.
//
// It is aligned as in CUDA 13, so a struct that holds one agrees with such a kernel's. CUDA 12
// aligns to 64 bytes: for a struct of its kernels, copy the map into a field with that alignment.
typedef struct __attribute__((aligned(128))) cubinet_tensor_map {
  uint64_t opaque[16];
} cubinet_tensor_map;

// The values are those of CUtensorMapDataType. 8-bit floats go as CUBINET_U8.
typedef enum cubinet_element {
  CUBINET_U8 = 0,
  CUBINET_U16 = 1,
  CUBINET_U32 = 2,
  CUBINET_I32 = 3,
  CUBINET_U64 = 4,
  CUBINET_I64 = 5,
  CUBINET_F16 = 6,
  CUBINET_F32 = 7,
  CUBINET_F64 = 8,
  CUBINET_BF16 = 9,
  CUBINET_TF32 = 11
} cubinet_element;

// A tensor, and the box that one TMA copy moves. Axis 0 is the one whose elements are adjacent.
typedef struct cubinet_tensor_layout {
  size_t struct_size;
  void* address;
  // A cubinet_element.
  uint32_t element;
  // 1 to 5.
  uint32_t rank;
  // In elements.
  uint64_t shape[5];
  // In bytes; that of axis 0 may be left 0. All zeros: the tensor has no gaps. That of an axis of
  // extent 1 is ignored.
  uint64_t strides[5];
  // In elements.
  uint32_t box[5];
  // 0, 32, 64 or 128.
  uint32_t swizzle_bytes;
  // 0, 64, 128 or 256.
  uint32_t l2_promotion_bytes;
  // Whether what lies outside the tensor reads as NaN, not as zero.
  int32_t fill_with_nan;
} cubinet_tensor_layout;

CUBINET_API cubinet_status cubinet_tensor_map_create(const cubinet_tensor_layout* layout,
                                                     cubinet_tensor_map* map);

// ---- Device memory, for programs that have no other CUDA library ----

CUBINET_API cubinet_status cubinet_memory_allocate(size_t size, void** address);
// Between any of host and device, after the work of the default stream.
CUBINET_API cubinet_status cubinet_memory_copy(void* to, const void* from, size_t size);
// Takes NULL.
CUBINET_API void cubinet_memory_free(void* address);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-use-using,readability-identifier-naming,performance-enum-size,modernize-use-nullptr)

#endif  // CUBINET_RUNTIME_C_H_
