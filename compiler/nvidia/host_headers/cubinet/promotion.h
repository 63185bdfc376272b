// Math functions of integers, and of two types, which the standard computes in double. NVRTC has
// only the overloads for float and double. The empty pack lets any other template be preferred.
#pragma once

namespace __cubinet_types {
template <class _Tp, bool = __is_class(_Tp) || __is_union(_Tp)> struct _RealOf { typedef double __type; };
template <class _Tp> struct _RealOf<_Tp, true> {};
template <> struct _RealOf<float, false> { typedef float __type; };
template <class _Ap, class _Bp>
using _Widest = decltype(typename _RealOf<_Ap>::__type() + typename _RealOf<_Bp>::__type());
}  // namespace __cubinet_types

#define CUBINET_UNARY(name) \
  template <class _Ap, class... _None, class = char[sizeof...(_None) == 0]> \
  __device__ typename __cubinet_types::_RealOf<_Ap>::__type name(_Ap __a, _None...) { \
    return ::name(static_cast<double>(__a)); \
  }
#define CUBINET_BINARY(name) \
  template <class _Ap, class _Bp, class... _None, class = char[sizeof...(_None) == 0]> \
  __device__ __cubinet_types::_Widest<_Ap, _Bp> name(_Ap __a, _Bp __b, _None...) { \
    typedef __cubinet_types::_Widest<_Ap, _Bp> _Real; \
    return ::name(static_cast<_Real>(__a), static_cast<_Real>(__b)); \
  }

inline namespace __cubinet {
CUBINET_UNARY(acos) CUBINET_UNARY(acosh) CUBINET_UNARY(asin) CUBINET_UNARY(asinh)
CUBINET_UNARY(atan) CUBINET_UNARY(atanh) CUBINET_UNARY(cbrt) CUBINET_UNARY(ceil) CUBINET_UNARY(cos)
CUBINET_UNARY(cosh) CUBINET_UNARY(erf) CUBINET_UNARY(erfc) CUBINET_UNARY(exp) CUBINET_UNARY(exp2)
CUBINET_UNARY(expm1) CUBINET_UNARY(fabs) CUBINET_UNARY(floor) CUBINET_UNARY(lgamma)
CUBINET_UNARY(log) CUBINET_UNARY(log10) CUBINET_UNARY(log1p) CUBINET_UNARY(log2) CUBINET_UNARY(logb)
CUBINET_UNARY(nearbyint) CUBINET_UNARY(rint) CUBINET_UNARY(round) CUBINET_UNARY(sin)
CUBINET_UNARY(sinh) CUBINET_UNARY(sqrt) CUBINET_UNARY(tan) CUBINET_UNARY(tanh) CUBINET_UNARY(tgamma)
CUBINET_UNARY(trunc)
CUBINET_BINARY(atan2) CUBINET_BINARY(copysign) CUBINET_BINARY(fdim) CUBINET_BINARY(fmax)
CUBINET_BINARY(fmin) CUBINET_BINARY(fmod) CUBINET_BINARY(hypot) CUBINET_BINARY(nextafter)
CUBINET_BINARY(remainder) CUBINET_BINARY(pow)

template <class _Ap, class _Bp, class _Cp, class... _None, class = char[sizeof...(_None) == 0]>
__device__ __cubinet_types::_Widest<__cubinet_types::_Widest<_Ap, _Bp>, _Cp> fma(_Ap __a, _Bp __b, _Cp __c, _None...) {
  typedef __cubinet_types::_Widest<__cubinet_types::_Widest<_Ap, _Bp>, _Cp> _Real;
  return ::fma(static_cast<_Real>(__a), static_cast<_Real>(__b), static_cast<_Real>(__c));
}

// For std::pow, which must not see NVRTC's overload for a float and an int.
template <class = void> __device__ float pow(float __a, float __b) { return ::powf(__a, __b); }
template <class = void> __device__ double pow(double __a, double __b) { return ::pow(__a, __b); }
}  // namespace __cubinet

#undef CUBINET_BINARY
#undef CUBINET_UNARY
