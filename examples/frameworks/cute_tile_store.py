"""Each thread scales an 8x8 bf16 tile, in CuTe DSL. It needs no GPU to compile.

CUTE_DSL_KEEP=ptx python cute_tile_store.py sm_103a      leaves its PTX here, for `cubinet compile`
"""

import sys

import cutlass
import cutlass.cute as cute

import cubinet.cute


@cute.kernel
def tile_store(x: cute.Tensor, y: cute.Tensor, factor: cutlass.Float32) -> None:
    thread, _, _ = cute.arch.thread_idx()
    source = cute.local_tile(x, (8, 8), (0, thread))
    target = cute.local_tile(y, (8, 8), (0, thread))
    rows = cute.make_layout((8, 8), stride=(8, 1))
    before = cute.make_rmem_tensor(rows, cutlass.BFloat16)
    after = cute.make_rmem_tensor(rows, cutlass.BFloat16)
    cute.autovec_copy(source, before)
    for row in cutlass.range_constexpr(8):
        scaled = before[row, None].load().to(cutlass.Float32) * factor
        after[row, None].store(scaled.to(cutlass.BFloat16))
    cute.autovec_copy(after, target)


@cute.jit
def scale(x: cute.Tensor, y: cute.Tensor, factor: cutlass.Float32) -> None:
    tile_store(x, y, factor).launch(grid=(1, 1, 1), block=(32, 1, 1))


if __name__ == "__main__":
    shape = cute.sym_int(), cute.sym_int(divisibility=8)
    x, y = (
        cute.runtime.make_fake_compact_tensor(
            cutlass.BFloat16, shape, stride_order=(1, 0), assumed_align=16
        )
        for _ in range(2)
    )
    print(
        cubinet.cute.compile(scale, x, y, cutlass.Float32(2), key="bf16 rows", target=sys.argv[1])
    )
