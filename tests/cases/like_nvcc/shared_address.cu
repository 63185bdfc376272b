extern "C" __global__ void fold(const float* in, float* out) {
  extern __shared__ float part[];
  part[threadIdx.x] = in[threadIdx.x];
  for (unsigned step = blockDim.x / 2; step; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) part[threadIdx.x] += part[threadIdx.x + step];
  }
  if (!threadIdx.x) *out = part[0];
}
