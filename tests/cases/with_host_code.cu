// A file as nvcc users write it: kernels, the host code that launches them, and host libraries.
#include <cuda_fp16.h>

#include <map>
#include <string>
#include <vector>

namespace {
__device__ float Twice(float x) { return 2 * x; }
}  // namespace

template <typename T>
__global__ void scale(T* values, int64_t count) {
  if (threadIdx.x < count) values[threadIdx.x] = Twice(values[threadIdx.x]) / 3;
}

extern "C" __global__ void widen(int* out, char letter) { *out = letter; }

std::map<std::string, std::vector<float*>> buffers;

void ScaleAll(const std::string& name) {
  for (float* buffer : buffers[name]) scale<<<1, 32>>>(buffer, 32);
}
