// Kernels that report how they were launched.
#include <cooperative_groups.h>

#define KERNEL extern "C" __global__ void
#define READ(special) [] { unsigned v; asm volatile("mov.u32 %0, %%" special ";" : "=r"(v)); return v; }()

__device__ unsigned long long now() {
  unsigned long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

__device__ void pause(unsigned microseconds) {
  for (const auto end = now() + 1000ull * microseconds; now() < end;) {}
}

KERNEL count(unsigned* threads) { atomicAdd(threads, 1); }
KERNEL __launch_bounds__(128) bounded(unsigned* threads) { atomicAdd(threads, 1); }

// Gives the size of its dynamic shared memory, and how many of those bytes keep what it wrote.
KERNEL fill_shared(unsigned* out) {
  extern __shared__ unsigned char bytes[];
  const unsigned size = out[0] = READ("dynamic_smem_size");
  for (unsigned i = threadIdx.x; i < size; i += blockDim.x) bytes[i] = i % 251;
  __syncthreads();
  for (unsigned i = threadIdx.x; i < size; i += blockDim.x) {
    atomicAdd(&out[1], bytes[size - 1 - i] == (size - 1 - i) % 251);
  }
}

// The larger struct leaves no room for a pointer.
template <int kSize> struct Bytes { unsigned char at[kSize]; };
__device__ unsigned char arrived[32764];
template <int kSize> __global__ void take(const __grid_constant__ Bytes<kSize> bytes) {
  for (int i = threadIdx.x; i < kSize; i += blockDim.x) arrived[i] = bytes.at[i];
}

// Gives whether the grid can synchronise, and how many blocks the first saw after it did.
KERNEL meet(unsigned* out) {
  const auto grid = cooperative_groups::this_grid();
  if (!grid.is_valid()) return;
  if (blockIdx.x > 0) pause(200);
  atomicAdd(&out[2], 1);
  grid.sync();
  if (blockIdx.x == 0) out[0] = 1, out[1] = atomicAdd(&out[2], 0);
}

// Keeps the most blocks that shared an SM in state[0]; the rest counts those on each SM.
KERNEL crowd(unsigned* state) {
  unsigned* here = &state[1 + READ("smid")];
  atomicMax(state, atomicAdd(here, 1) + 1);
  pause(500);
  atomicSub(here, 1);
}

KERNEL queue_up(unsigned* started) {
  atomicAdd(started, 1);
  pause(1000);
}
KERNEL copy_next(volatile unsigned* state) { state[1] = state[0]; }

// Writes 1 to state[0] just before its trigger, then keeps in state[2] what reached state[1] while it ran.
KERNEL lead(volatile unsigned* state, unsigned delay) {
  pause(delay);
  state[0] = 1;
  __threadfence();
#if __CUDA_ARCH__ >= 900
  if (delay > 0) asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
  for (const auto end = now() + 200000000; now() < end && state[1] == 0;) {}
  pause(1000);
  state[2] = state[1];
}

KERNEL count_early(unsigned* state) { atomicAdd(&state[1], atomicAdd(state, 0) == 0); }

// Tells the leader what it saw at its start, and copies the leader's last word after waiting.
KERNEL follow(volatile unsigned* state) {
  state[1] = 10 + state[0];
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  state[3] = state[2];
}

#if __CUDA_ARCH__ >= 900
// Each block gives the number of the next one in its cluster, read from that block's shared memory.
__device__ void ask_next(unsigned* out) {
  __shared__ unsigned number;
  const auto cluster = cooperative_groups::this_cluster();
  number = blockIdx.x;
  cluster.sync();
  out[blockIdx.x] = *cluster.map_shared_rank(&number, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
}
KERNEL neighbours(unsigned* out) { ask_next(out); }
KERNEL __cluster_dims__(2) pairs(unsigned* out) { ask_next(out); }
// Its grid counts clusters.
KERNEL __block_size__((1, 1, 1), (2, 1, 1)) whole_pairs(unsigned* out) { ask_next(out); }

// Copies the box of 8 by 4 elements at (x, y).
struct alignas(64) TensorMap { unsigned long long opaque[16]; };
KERNEL load_box(const __grid_constant__ TensorMap map, int x, int y, unsigned* out) {
  __shared__ alignas(128) unsigned box[32];
  __shared__ unsigned long long barrier;
  asm volatile(
      "{ .reg .pred done;\n"
      "mbarrier.init.shared.b64 [%1], 1;\n"
      "fence.proxy.async;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 128;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%2, {%3, %4}], [%1];\n"
      "again: mbarrier.try_wait.parity.shared.b64 done, [%1], 0;\n"
      "@!done bra again; }"
      :: "r"(unsigned(__cvta_generic_to_shared(box))), "r"(unsigned(__cvta_generic_to_shared(&barrier))),
         "l"(&map), "r"(x), "r"(y) : "memory");
  for (int i = 0; i < 32; ++i) out[i] = box[i];
}
#endif
