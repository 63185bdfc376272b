#include <cuda.h>

struct Holder { int n; CUtensorMap map; };
__global__ void hold_map(const __grid_constant__ Holder holder) {}
