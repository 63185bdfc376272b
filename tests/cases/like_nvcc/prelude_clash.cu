typedef long long ssize_t;
extern "C" __global__ void stride(ssize_t* out, ssize_t step) { out[threadIdx.x] = step * threadIdx.x; }
