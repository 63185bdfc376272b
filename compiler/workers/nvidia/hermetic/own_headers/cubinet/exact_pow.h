// NVRTC's pow has overloads for an int exponent that multiply, so pow(2.0, -1030) is 0. This puts
// the C++ standard's pow in their place.
__device__ inline float __cubinet_pow(float __base, float __exponent) {
  return ::powf(__base, __exponent);
}
template <class _Base, class _Exponent>
__device__ auto __cubinet_pow(_Base __base, _Exponent __exponent)
    -> decltype(static_cast<double>(__base) + static_cast<double>(__exponent)) {
  return ::pow(static_cast<double>(__base), static_cast<double>(__exponent));
}
#define pow __cubinet_pow
