import time

import torch
import triton
import triton.language as tl

a, b, out = (torch.ones(128, 128, device="cuda").half() for _ in range(3))
start = time.perf_counter()


@triton.jit
def product(a, b, out, n: tl.constexpr, k: tl.constexpr):
    at = tl.arange(0, n)[:, None] * n + tl.arange(0, n)[None, :]
    tl.store(out + at, tl.exp(tl.dot(tl.load(a + at), tl.load(b + at)) / n / k))


for n in (32, 64, 128):
    for k in (1, 2, 3):
        product[1,](a, b, out, n, k)
result = float(out.float().sum())
print(time.perf_counter() - start, result)
