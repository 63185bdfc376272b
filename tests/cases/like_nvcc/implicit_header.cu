#include <cuda_runtime.h>
__global__ void root(float* p) { p[threadIdx.x] = std::sqrt(p[threadIdx.x]); }
