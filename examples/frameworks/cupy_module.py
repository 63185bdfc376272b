"""CuPy loads what Cubinet compiled, and so never starts NVRTC for it."""

from pathlib import Path

import cupy

import cubinet

artifact = cubinet.compile(Path(__file__).parents[1] / "saxpy.cu")
module = cupy.cuda.Module()
module.load(artifact.content)
saxpy = module.get_function("saxpy")

x = cupy.asarray([1, 2, 3, 4], dtype=cupy.float32)
saxpy((1,), (4,), (cupy.int32(4), cupy.float32(10), x, x))
print(*x.get())
