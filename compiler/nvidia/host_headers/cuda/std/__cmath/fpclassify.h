// libcu++ makes macros of these five, and CUTLASS, if it comes later, cannot declare its own.
#pragma once

#ifdef FP_NAN
#include_next <cuda/std/__cmath/fpclassify.h>
#else
#include_next <cuda/std/__cmath/fpclassify.h>
inline namespace __cubinet {
constexpr int __fp_classes[] = {FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL};
#undef FP_NAN
#undef FP_INFINITE
#undef FP_ZERO
#undef FP_SUBNORMAL
#undef FP_NORMAL
constexpr int FP_NAN = __fp_classes[0];
constexpr int FP_INFINITE = __fp_classes[1];
constexpr int FP_ZERO = __fp_classes[2];
constexpr int FP_SUBNORMAL = __fp_classes[3];
constexpr int FP_NORMAL = __fp_classes[4];
}  // namespace __cubinet
#endif
