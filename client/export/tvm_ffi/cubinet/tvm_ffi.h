// What the functions of `cubinet export --abi tvm-ffi` do. Each takes (grid, block, arguments...):
// a shape is an integer or up to three, and a block of None or 0 is the one that the kernel
// requires.

#ifndef CUBINET_TVM_FFI_H_
#define CUBINET_TVM_FFI_H_

#include <cubinet/runtime_c.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <tvm/ffi/c_api.h>
#include <tvm/ffi/extra/c_env_api.h>

typedef struct cubinet_ffi_parameter {
  uint32_t size;
  // A cubinet_kind.
  uint32_t kind;
  // Of the number, or of what is pointed to. 0 bits: any.
  DLDataType type;
  // What the kernel takes its address or value to be a multiple of.
  uint32_t multiple;
} cubinet_ffi_parameter;

typedef struct cubinet_ffi_kernel {
  const char* id;
  const void* bundle;
  size_t bundle_size;
  const cubinet_ffi_parameter* parameters;
  int32_t count;
  // Of all its tensors.
  uint64_t alignment;
  // Whether it takes its tensors' strides, so that they need not be contiguous.
  int32_t strided;
  cubinet_kernel* loaded;
} cubinet_ffi_kernel;

// One call, and the argument that is being read.
typedef struct cubinet_ffi_call {
  const cubinet_ffi_kernel* kernel;
  int32_t index;
  int32_t device;
} cubinet_ffi_call;

__attribute__((format(printf, 3, 4))) static inline int cubinet_ffi_raise(
    const cubinet_ffi_call* call, const char* kind, const char* format, ...) {
  char text[1536];
  const int used =
      snprintf(text, sizeof text, "%.1024s, argument %d: ", call->kernel->id, call->index);
  va_list values;
  va_start(values, format);
  vsnprintf(text + used, sizeof text - (size_t)used, format, values);
  va_end(values);
  TVMFFIErrorSetRaisedFromCStr(kind, text);
  return -1;
}

static inline int cubinet_ffi_call_global(const char* name, TVMFFIAny* args, int32_t count,
                                          TVMFFIAny* result) {
  const TVMFFIByteArray text = {name, strlen(name)};
  TVMFFIObjectHandle function = NULL;
  memset(result, 0, sizeof *result);
  if (TVMFFIFunctionGetGlobal(&text, &function) != 0 || function == NULL) return -1;
  const int status = TVMFFIFunctionCall(function, args, count, result);
  TVMFFIObjectDecRef(function);
  if (result->type_index < kTVMFFIStaticObjectBegin) return status;
  TVMFFIObjectDecRef(result->v_obj);
  return -1;
}

static inline int cubinet_ffi_read_shape(const cubinet_ffi_call* call, const TVMFFIAny* given,
                                         uint32_t shape[3]) {
  TVMFFIAny args[2] = {*given, {.type_index = kTVMFFIInt}};
  TVMFFIAny rank = {.type_index = kTVMFFIInt, .v_int64 = 1};
  const int is_array = given->type_index == kTVMFFIArray;
  int good = !is_array || cubinet_ffi_call_global("ffi.ArraySize", args, 1, &rank) == 0;
  good = good && rank.v_int64 >= 1 && rank.v_int64 <= 3;
  shape[0] = shape[1] = shape[2] = 1;
  for (; good && args[1].v_int64 < rank.v_int64; ++args[1].v_int64) {
    TVMFFIAny axis = *given;
    good = !is_array || cubinet_ffi_call_global("ffi.ArrayGetItem", args, 2, &axis) == 0;
    good = good && axis.type_index == kTVMFFIInt && axis.v_int64 >= 0 && axis.v_int64 <= UINT32_MAX;
    shape[args[1].v_int64] = (uint32_t)axis.v_int64;
  }
  return good ? 0
              : cubinet_ffi_raise(call, "TypeError",
                                  "a grid or block is an integer, or a tuple of up to three");
}

static inline void cubinet_ffi_type_name(DLDataType type, char name[32]) {
  static const char* const kinds[] = {"int",    "uint",    "float", "handle",
                                      "bfloat", "complex", "bool"};
  if (type.code < 7) snprintf(name, 32, "%s%d", kinds[type.code], type.bits);
  if (type.code >= 7) snprintf(name, 32, "DLPack's type %d", type.code);
  if (type.code == kDLFloat8_e4m3fn) snprintf(name, 32, "float8_e4m3fn");
  if (type.code == kDLFloat8_e5m2) snprintf(name, 32, "float8_e5m2");
}

// In C's order. The stride of an axis of extent 1 means nothing, nor does any of an empty tensor.
static inline int cubinet_ffi_is_contiguous(const DLTensor* tensor) {
  if (tensor->strides == NULL) return 1;
  int contiguous = 1;
  int64_t elements = 1;
  for (int32_t axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->shape[axis] != 1 && tensor->strides[axis] != elements) contiguous = 0;
    elements *= tensor->shape[axis];
  }
  return contiguous || elements == 0;
}

static inline int cubinet_ffi_read_tensor(cubinet_ffi_call* call,
                                          const cubinet_ffi_parameter* parameter,
                                          const TVMFFIAny* given, uint64_t* address) {
  if (given->type_index == kTVMFFINone) return *address = 0, 0;
  if (given->type_index != kTVMFFITensor && given->type_index != kTVMFFIDLTensorPtr)
    return cubinet_ffi_raise(call, "TypeError", "it must be a tensor or None");
  const DLTensor* tensor =
      (const DLTensor*)((const char*)given->v_ptr +
                        (given->type_index == kTVMFFITensor ? sizeof(TVMFFIObject) : 0));
  const DLDataType type = parameter->type;
  if (type.bits != 0 && (tensor->dtype.code != type.code || tensor->dtype.bits != type.bits ||
                         tensor->dtype.lanes != 1)) {
    char wanted[32];
    char actual[32];
    cubinet_ffi_type_name(type, wanted);
    cubinet_ffi_type_name(tensor->dtype, actual);
    return cubinet_ffi_raise(call, "TypeError", "its dtype is %s, and must be %s", actual, wanted);
  }
  if (tensor->device.device_type != kDLCUDA && tensor->device.device_type != kDLCUDAManaged)
    return cubinet_ffi_raise(call, "ValueError", "it is not on a CUDA device");
  if (call->device >= 0 && tensor->device.device_id != call->device)
    return cubinet_ffi_raise(call, "ValueError",
                             "it is on device %d, and an earlier one on device %d",
                             tensor->device.device_id, call->device);
  call->device = tensor->device.device_id;
  if (!call->kernel->strided && !cubinet_ffi_is_contiguous(tensor))
    return cubinet_ffi_raise(call, "ValueError",
                             "it is not contiguous. Pass a contiguous copy; or, if the kernel "
                             "takes the strides, give it the tag strided = true");
  uint64_t alignment = call->kernel->alignment;
  if (alignment < parameter->multiple) alignment = parameter->multiple;
  if (alignment < type.bits / 8U) alignment = type.bits / 8U;
  *address = (uintptr_t)tensor->data + tensor->byte_offset;
  if (*address % alignment == 0) return 0;
  return cubinet_ffi_raise(call, "ValueError", "its address is not aligned to %d bytes",
                           (int)alignment);
}

// Both hosts are little-endian, so a narrower value is the start of its slot.
static inline int cubinet_ffi_read_number(const cubinet_ffi_call* call,
                                          const cubinet_ffi_parameter* parameter,
                                          const TVMFFIAny* given, uint64_t* slot) {
  const int whole = given->type_index == kTVMFFIInt || given->type_index == kTVMFFIBool;
  if (parameter->kind == CUBINET_FLOAT) {
    if (!whole && given->type_index != kTVMFFIFloat)
      return cubinet_ffi_raise(call, "TypeError", "it must be a number");
    const double wide = whole ? (double)given->v_int64 : given->v_float64;
    const float narrow = (float)wide;
    if (parameter->size == sizeof narrow && __builtin_isinf(narrow) && !__builtin_isinf(wide))
      return cubinet_ffi_raise(call, "ValueError", "%g does not fit a float", wide);
    memcpy(slot, parameter->size == sizeof wide ? (const void*)&wide : (const void*)&narrow,
           parameter->size);
    return 0;
  }
  const DLDataType type = parameter->type;
  if (parameter->kind != CUBINET_INTEGER)
    return cubinet_ffi_raise(call, "TypeError", "it must be %u bytes", parameter->size);
  if (!whole) return cubinet_ffi_raise(call, "TypeError", "it must be an integer");
  const int64_t value = given->v_int64;
  const int64_t half = parameter->size < 8 ? INT64_C(1) << (8 * parameter->size - 1) : 0;
  const int is_signed = type.bits != 0 && type.code == kDLInt;
  if ((type.bits != 0 && !is_signed && value < 0) || (type.code == kDLBool && value > 1) ||
      (half != 0 && (value < -half || value >= (is_signed ? half : 2 * half))))
    return cubinet_ffi_raise(call, "ValueError", "%lld does not fit its type", (long long)value);
  if (value % parameter->multiple != 0)
    return cubinet_ffi_raise(call, "ValueError", "%lld is no multiple of %u", (long long)value,
                             parameter->multiple);
  *slot = (uint64_t)value;
  return 0;
}

// A 64-bit integer whose type nothing names may be a pointer that the kernel only stores or
// compares.
static inline int cubinet_ffi_is_tensor(const cubinet_ffi_parameter* parameter,
                                        const TVMFFIAny* given) {
  if (parameter->kind != CUBINET_INTEGER) return parameter->kind == CUBINET_POINTER;
  return parameter->size == 8 && parameter->type.bits == 0 &&
         (given->type_index == kTVMFFINone || given->type_index == kTVMFFITensor ||
          given->type_index == kTVMFFIDLTensorPtr);
}

// Null if it is no `bytes`.
static inline const void* cubinet_ffi_bytes_of(const TVMFFIAny* given, uint32_t* size) {
  if (given->type_index == kTVMFFISmallBytes) return *size = given->small_str_len, given->v_bytes;
  if (given->type_index != kTVMFFIBytes && given->type_index != kTVMFFIByteArrayPtr) return NULL;
  const TVMFFIByteArray* bytes =
      (const TVMFFIByteArray*)((const char*)given->v_ptr +
                               (given->type_index == kTVMFFIBytes ? sizeof(TVMFFIObject) : 0));
  *size = bytes->size > UINT32_MAX ? UINT32_MAX : (uint32_t)bytes->size;
  return bytes->data;
}

static inline int cubinet_ffi_launch(cubinet_ffi_kernel* kernel, const TVMFFIAny* args,
                                     int32_t count) {
  cubinet_ffi_call call = {kernel, count, -1};
  if (count != kernel->count + 2)
    return cubinet_ffi_raise(&call, "TypeError",
                             "it takes a grid, a block and %d more, not %d in all", kernel->count,
                             count);
  cubinet_launch_config config = cubinet_launch_config_1d(1, 1);
  for (call.index = 0; call.index < 2; ++call.index) {
    if (call.index == 1 && args[1].type_index == kTVMFFINone) {
      config.block[0] = 0;
    } else if (cubinet_ffi_read_shape(&call, &args[call.index],
                                      call.index == 0 ? config.grid : config.block) != 0) {
      return -1;
    }
  }
  if (config.block[0] == 0) config.block[1] = config.block[2] = 0;

  uint64_t slots[count];
  const void* values[count];
  cubinet_type types[count];
  for (int32_t i = 0; i < kernel->count; call.index = ++i + 2) {
    const cubinet_ffi_parameter* parameter = &kernel->parameters[i];
    const TVMFFIAny* given = &args[call.index];
    types[i] = (cubinet_type){parameter->size, 0, CUBINET_BYTES};
    const int is_tensor = cubinet_ffi_is_tensor(parameter, given);
    if (!is_tensor && (values[i] = cubinet_ffi_bytes_of(given, &types[i].size)) != NULL) continue;
    values[i] = &slots[i];
    if ((is_tensor ? cubinet_ffi_read_tensor(&call, parameter, given, &slots[i])
                   : cubinet_ffi_read_number(&call, parameter, given, &slots[i])) != 0)
      return -1;
  }

  void* previous = NULL;
  cubinet_status status =
      call.device < 0 ? CUBINET_OK : cubinet_device_enter(call.device, &previous);
  if (status == CUBINET_OK) {
    config.stream = TVMFFIEnvGetStream(kDLCUDA, call.device < 0 ? 0 : call.device);
    status = cubinet_launch_embedded(&kernel->loaded, kernel->bundle, kernel->bundle_size,
                                     kernel->id, &config, values, types, (size_t)kernel->count);
    cubinet_device_leave(previous);
  }
  if (status == CUBINET_OK) return 0;
  TVMFFIErrorSetRaisedFromCStr(status == CUBINET_INVALID_ARGUMENT ? "ValueError" : "RuntimeError",
                               cubinet_last_error());
  return -1;
}

#endif  // CUBINET_TVM_FFI_H_
