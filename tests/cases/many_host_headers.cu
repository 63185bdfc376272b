#include <assert.h>
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_runtime.h>
#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <algorithm>
#include <array>
#include <cub/cub.cuh>
#include <functional>
#include <iostream>
#include <limits>
#include <tuple>
#include <vector>

struct Padded {
  int small;
  double large;
};
static_assert(offsetof(Padded, large) == 8);
static_assert(FLT_MAX == std::numeric_limits<float>::max());
static_assert(FLT_MIN == std::numeric_limits<float>::min());
static_assert(FLT_EPSILON == std::numeric_limits<float>::epsilon());
static_assert(DBL_MAX == std::numeric_limits<double>::max());
static_assert(DBL_EPSILON == std::numeric_limits<double>::epsilon());

__global__ void mix(float* p, int n, CUtensorMap) {
  std::array<int, 2> table{1, 2};
  auto [x, y] = std::make_tuple(1, 2);
  p[0] = std::sqrt(p[1]) + std::sqrt(n) + std::min(p[2], p[3]) + table[n] + x + y + M_PI + INT_MAX;
  std::swap(p[std::size_t{1}], p[std::isnan(p[4])]);
}
