"""The processes that framework_rows.py times, and the PTX for the stand-in."""

import importlib
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cubinet

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
sys.path.insert(0, str(EXAMPLES / "frameworks"))


def softmax() -> Any:
    return importlib.import_module("triton_bundle").softmax


def ptx() -> str:
    import triton

    signature = {"rows": "*fp32", "out": "*fp32", "columns": "i32", "width": "constexpr"}
    source = triton.compiler.ASTSource(softmax(), signature, {"width": 4096})
    target = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    return str(triton.compile(source, target=target).asm["ptx"])


def first_result(side: str) -> str:
    """Both sides have their imports done and their context up."""
    import torch

    kernel = softmax() if side == "triton" else None
    x = torch.randn(64, 1024, device="cuda")
    y = torch.empty_like(x)
    torch.cuda.synchronize()
    start = time.perf_counter()
    if kernel:
        kernel[64,](x, y, 1024, 1024, num_warps=8)
    else:
        cubinet.Bundle("k.bundle")["softmax_1024"].launch(64, None, x, y, 1024)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    torch.testing.assert_close(y, x.softmax(1))
    return str(seconds)


def launches() -> str:
    import cupy
    import torch

    x, y, triton_y = (
        torch.ones(1, 4, device="cuda"),
        torch.zeros(1, 4, device="cuda"),
        torch.zeros(1, 4, device="cuda"),
    )
    ours = cubinet.compile(EXAMPLES / "saxpy.cu")["saxpy"]
    raw, jit = cupy.RawKernel((EXAMPLES / "saxpy.cu").read_text(), "saxpy"), softmax()
    # CuPy gets its own arrays, and its scalars ready made.
    arguments = cupy.int32(4), cupy.float32(1), cupy.ones(4, "f4"), cupy.zeros(4, "f4")
    sides: dict[str, Callable[[], object]] = {
        "ours": lambda: ours.launch(1, 4, 4, 1.0, x, y),
        "cupy": lambda: raw((1,), (4,), arguments),
        "triton": lambda: jit[1,](x, triton_y, 4, 4),
    }
    times: dict[str, list[float]] = {name: [] for name in sides}
    rounds, count = 301, 200
    for _ in range(rounds):
        for name, launch in sides.items():
            torch.cuda.synchronize()
            start = time.perf_counter()
            for _ in range(count):
                launch()
            times[name].append((time.perf_counter() - start) / count)
    results = y[0, 0].item(), arguments[3][0].item(), triton_y[0, 0].item()
    if results != (rounds * count, rounds * count, 0.25):
        raise SystemExit(f"wrong results: {results}")
    return json.dumps(times)


if __name__ == "__main__":
    programs: dict[str, Callable[..., str]] = {
        "ptx": ptx,
        "first": first_result,
        "launches": launches,
    }
    print(programs[sys.argv[1]](*sys.argv[2:]))
