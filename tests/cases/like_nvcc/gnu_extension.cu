__global__ void seed(float* p) { p[0] = -__builtin_inff(); p[1] = __FLT_MAX__; }
