#include <math.h>
extern "C" __global__ void tiny(double* out) { *out = pow(2.0, -1030); }
