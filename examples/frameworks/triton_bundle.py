"""Puts a Triton kernel into a bundle, with no GPU:  python triton_bundle.py OUTPUT"""

import sys

import triton
import triton.language as tl

import cubinet.triton


@triton.jit
def softmax(rows: tl.tensor, out: tl.tensor, columns: tl.tensor, width: tl.constexpr) -> None:
    at = tl.program_id(0) * columns + tl.arange(0, width)
    inside = tl.arange(0, width) < columns
    values = tl.load(rows + at, mask=inside, other=-float("inf"))
    powers = tl.exp(values - tl.max(values))
    tl.store(out + at, powers / tl.sum(powers), mask=inside)


if __name__ == "__main__":
    signature = {"rows": "*fp32:16", "out": "*fp32:16", "columns": "i32"}
    variants = [
        cubinet.triton.Variant(
            f"softmax_{width}",
            softmax,
            signature,
            {"width": width},
            {"num_warps": 8},
            {"op": "softmax"},
        )
        for width in (1024, 4096)
    ]
    cubinet.triton.build(variants, ["sm_80", "sm_90a", "sm_100a"], sys.argv[1])
