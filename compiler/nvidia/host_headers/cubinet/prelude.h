// What nvcc gives every kernel without an #include. The integer types and limits are spelled as
// libcu++ spells them under NVRTC, because it declares them again.
#pragma once

#ifdef __CHAR_UNSIGNED__
static_assert((char)-1 > (char)0, "this NVRTC cannot make char unsigned, as it is on that --host");
#endif

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned int uint32_t;
typedef unsigned long long uint64_t;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
typedef long ssize_t;

#define INT_MAX 0x7fffffff
#define INT_MIN (-INT_MAX - 1)
#define UINT_MAX 0xffffffff

// Undefined, all three would be equal in an #if.
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __CHAR_BIT__ 8
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_POINTER__ 8
#define __SIZEOF_SIZE_T__ 8

// NVRTC defines these as 0 for "off", which an #ifdef takes for "on".
#if !__USE_FAST_MATH__
#undef __USE_FAST_MATH__
#endif
#if !__CUDA_FTZ
#undef __CUDA_FTZ
#endif
#if !__CUDA_PREC_DIV
#undef __CUDA_PREC_DIV
#endif
#if !__CUDA_PREC_SQRT
#undef __CUDA_PREC_SQRT
#endif

// NVRTC lacks it. GCC's is the time of the file, which is no part of a request.
#ifndef __TIMESTAMP__
#define __TIMESTAMP__ "Thu Jan  1 00:00:00 1970"
#endif

// libcu++ would define one that is no constant expression.
#define offsetof(type, member) ((::size_t)__INTADDR__(&((type*)0)->member))

// Not macros, since libcu++ and many kernels define macros of these names without asking.
inline namespace __cubinet {
constexpr float INFINITY = __builtin_bit_cast(float, 0x7f800000);
constexpr float NAN = __builtin_bit_cast(float, 0x7fc00000);
constexpr float HUGE_VALF = INFINITY;
constexpr double HUGE_VAL = INFINITY;
}  // namespace __cubinet

#include "builtins.h"
#include "promotion.h"

#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
