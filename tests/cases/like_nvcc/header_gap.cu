#include <math.h>
__global__ void lowest(float_t* p) { p[threadIdx.x] = -MAXFLOAT; }
