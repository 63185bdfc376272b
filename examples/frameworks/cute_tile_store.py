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
    target.store((source.load().to(cutlass.Float32) * factor).to(cutlass.BFloat16))


@cute.jit
def scale(x: cute.Tensor, y: cute.Tensor, factor: cutlass.Float32) -> None:
    tile_store(x, y, factor).launch(grid=(1, 1, 1), block=(32, 1, 1))


if __name__ == "__main__":
    x, y = (
        cute.runtime.make_fake_compact_tensor(
            cutlass.BFloat16, (8, 256), stride_order=(1, 0), assumed_align=16
        )
        for _ in range(2)
    )
    print(
        cubinet.cute.compile(scale, x, y, cutlass.Float32(2), key="bf16 8x256", target=sys.argv[1])
    )
