#include "vectors.h"

extern "C" __global__ void scale(float4* values, unsigned count, float factor) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = values[i] * factor;
}
