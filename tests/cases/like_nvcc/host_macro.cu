#include <cstdlib>
extern "C" __global__ void order(int* out) {
#if __BYTE_ORDER == __BIG_ENDIAN
  *out = 2222;
#else
  *out = 1111;
#endif
}
