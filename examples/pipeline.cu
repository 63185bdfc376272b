// A warp-specialised pipeline for sm_90: one warp fetches tiles with bulk copies, and four sum
// them. Each block reads `tiles` tiles of 1,024 floats, and writes 128 sums.
#include <cubinet/trace.cuh>
#include <cuda/ptx>

namespace ptx = cuda::ptx;

constexpr int kStages = 4;
constexpr int kTile = 1024;
constexpr int kConsumers = 128;

__device__ void Wait(uint64_t* barrier, int round) {
  while (!ptx::mbarrier_try_wait_parity(barrier, round % 2)) {
  }
}

extern "C" __global__ __launch_bounds__(32 + kConsumers) void pipeline(const float* x, float* sums,
                                                                       int tiles) {
  __shared__ alignas(128) float stages[kStages][kTile];
  __shared__ uint64_t full[kStages], empty[kStages];
  if (threadIdx.x < kStages) {
    ptx::mbarrier_init(&full[threadIdx.x], 1);
    ptx::mbarrier_init(&empty[threadIdx.x], int{kConsumers});
    ptx::fence_proxy_async();
  }
  __syncthreads();

  if (threadIdx.x == 0) {
    for (int tile = 0; tile < tiles; ++tile) {
      const int stage = tile % kStages;
      if (tile >= kStages) {
        CUBINET_TRACE_RANGE("wait for room", tile);
        Wait(&empty[stage], tile / kStages - 1);
      }
      CUBINET_TRACE_RANGE("fetch", tile);
      ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared,
                                     &full[stage], sizeof stages[0]);
      ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, stages[stage],
                         x + (size_t{blockIdx.x} * tiles + tile) * kTile, sizeof stages[0],
                         &full[stage]);
    }
  } else if (threadIdx.x >= 32) {
    const int lane = threadIdx.x - 32;
    float sum = 0;
    for (int tile = 0; tile < tiles; ++tile) {
      const int stage = tile % kStages;
      {
        CUBINET_TRACE_RANGE("wait for data", tile);
        Wait(&full[stage], tile / kStages);
      }
      CUBINET_TRACE_RANGE("sum", tile);
      for (int i = lane; i < kTile; i += kConsumers) sum += sinf(stages[stage][i]);
      ptx::mbarrier_arrive(&empty[stage]);
    }
    sums[blockIdx.x * kConsumers + lane] = sum;
    CUBINET_TRACE_MARK("done");
  }
}
