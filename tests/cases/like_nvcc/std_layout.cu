#include <tuple>
extern "C" __global__ void first_of(const std::tuple<int, float>* pairs, int* out) {
  *out = std::get<0>(*pairs);
}
