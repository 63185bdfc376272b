// Functions that kernels written for nvcc count on. All are templates, so that a source's own
// function of the same name is preferred. All other names are reserved ones, which no -D defines.
#pragma once

namespace __cubinet_types {
// Pairs that are one type on the host, as uint64_t and size_t are.
template <class _Ap, class _Bp> struct _Twins {};
template <> struct _Twins<long, long long> { typedef long long __type; };
template <> struct _Twins<long long, long> { typedef long long __type; };
template <> struct _Twins<unsigned long, unsigned long long> { typedef unsigned long long __type; };
template <> struct _Twins<unsigned long long, unsigned long> { typedef unsigned long long __type; };

template <class _Tp>
__device__ constexpr int _Length(_Tp __x) { return __x ? 1 + _Length(__x >> 1) : 0; }
template <class _Tp> __device__ constexpr int _Ones(_Tp __x) { return __x ? 1 + _Ones(__x & (__x - 1)) : 0; }
}  // namespace __cubinet_types

#define CUBINET_BITS(suffix, __type, intrinsic) \
  template <class = void> __device__ constexpr int __builtin_clz##suffix(__type __x) { \
    return __builtin_is_constant_evaluated() ? int(8 * sizeof __x) - __cubinet_types::_Length(__x) \
                                             : __clz##intrinsic(__x); \
  } \
  template <class = void> __device__ constexpr int __builtin_ffs##suffix(__type __x) { \
    return __builtin_is_constant_evaluated() ? __cubinet_types::_Length(__x & (~__x + 1)) \
                                             : __ffs##intrinsic(__x); \
  } \
  template <class = void> __device__ constexpr int __builtin_ctz##suffix(__type __x) { \
    return __builtin_ffs##suffix(__x) - 1; \
  } \
  template <class = void> __device__ constexpr int __builtin_popcount##suffix(__type __x) { \
    return __builtin_is_constant_evaluated() ? __cubinet_types::_Ones(__x) : __popc##intrinsic(__x); \
  }

inline namespace __cubinet {
template <class _Ap, class _Bp>
__device__ constexpr typename __cubinet_types::_Twins<_Ap, _Bp>::__type
min(_Ap __a, _Bp __b) { return __b < __a ? __b : __a; }
template <class _Ap, class _Bp>
__device__ constexpr typename __cubinet_types::_Twins<_Ap, _Bp>::__type
max(_Ap __a, _Bp __b) { return __a < __b ? __b : __a; }

CUBINET_BITS(, unsigned, )
CUBINET_BITS(l, unsigned long, ll)
CUBINET_BITS(ll, unsigned long long, ll)
}  // namespace __cubinet

#undef CUBINET_BITS
