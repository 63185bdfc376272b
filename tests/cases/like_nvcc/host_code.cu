__global__ void clear(int* p) { p[threadIdx.x] = 0; }
void run_clear(int* p, cudaStream_t stream) { clear<<<1, 64, 0, stream>>>(p); }
