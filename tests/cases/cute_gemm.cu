// C = A * B^T in half precision on tensor cores. A is M x K, B is N x K, C is M x N, all row-major.
// Launch 128 threads for each 64 x 64 tile of C. Needs -I for the CUTLASS headers.
#include <cute/tensor.hpp>

extern "C" __global__ void __launch_bounds__(128)
    cute_gemm(const cute::half_t* a, const cute::half_t* b, float* c, int m, int n, int k) {
  using namespace cute;
  const auto tile = Shape<_64, _64, _16>{};
  const auto at = make_coord(blockIdx.x, blockIdx.y, _);
  auto rows = [](auto* data, int height, int width) {
    return make_tensor(make_gmem_ptr(data), make_shape(height, width), make_stride(width, _1{}));
  };
  auto tile_a = local_tile(rows(a, m, k), tile, at, Step<_1, X, _1>{});
  auto tile_b = local_tile(rows(b, n, k), tile, at, Step<X, _1, _1>{});
  auto tile_c = local_tile(rows(c, m, n), tile, at, Step<_1, _1, X>{});

  auto mma = make_tiled_mma(SM80_16x8x16_F32F16F16F32_TN{}, Layout<Shape<_2, _2>>{});
  auto mine = mma.get_slice(threadIdx.x);
  auto part_a = mine.partition_fragment_A(tile_a(_, _, 0));
  auto part_b = mine.partition_fragment_B(tile_b(_, _, 0));
  auto sums = mine.partition_fragment_C(tile_c);
  clear(sums);
  for (int step = 0; step < size<2>(tile_a); ++step) {
    copy(mine.partition_A(tile_a(_, _, step)), part_a);
    copy(mine.partition_B(tile_b(_, _, step)), part_b);
    gemm(mma, part_a, part_b, sums);
  }
  copy(sums, mine.partition_C(tile_c));
}
