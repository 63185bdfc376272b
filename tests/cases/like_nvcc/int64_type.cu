#include <cstdint>
__global__ void iota(int64_t* out) { out[threadIdx.x] = threadIdx.x; }
