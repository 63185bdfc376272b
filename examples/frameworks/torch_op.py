"""A PyTorch custom op that works under torch.compile and in CUDA graphs."""

from pathlib import Path

import torch

import cubinet

# A release would ship a bundle: cubinet.Bundle("kernels.bundle")["saxpy"].
KERNEL = cubinet.compile(Path(__file__).parents[1] / "saxpy.cu")["saxpy"]


@torch.library.custom_op("example::saxpy", mutates_args=(), device_types="cuda")
def saxpy(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if x.shape != y.shape or not x.dtype == y.dtype == torch.float32:
        raise ValueError("x and y must be float32, and of one shape")
    result = y.clone(memory_format=torch.contiguous_format)
    KERNEL.launch((x.numel() + 255) // 256, 256, x.numel(), a, x.contiguous(), result)
    return result


@saxpy.register_fake
def _(a: float, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return torch.empty_like(y, memory_format=torch.contiguous_format)


def model(x: torch.Tensor) -> torch.Tensor:
    return saxpy(3.0, x.sin(), x).relu()


if __name__ == "__main__":
    # This mode replays a CUDA graph from the third call on.
    compiled = torch.compile(model, fullgraph=True, mode="reduce-overhead")
    for _round in range(5):
        x = torch.randn(1000, device="cuda")
        torch.testing.assert_close(compiled(x), (3 * x.sin() + x).relu())
    print("the compiled model agrees")
