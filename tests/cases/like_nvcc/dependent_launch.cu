#include <cuda_runtime.h>
__global__ void consume(const float* in, float* out) {
  cudaGridDependencySynchronize();
  out[threadIdx.x] = in[threadIdx.x] + 1.f;
}
