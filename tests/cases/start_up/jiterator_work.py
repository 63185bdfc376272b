import time

import torch

torch.manual_seed(1)
x = torch.rand(1000, device="cuda") + 1
start = time.perf_counter()
names = ["i0e", "i1", "erfcx", "entr", "digamma", "bessel_j0", "airy_ai", "sinc"]
result = sum(float(getattr(torch.special, n)(v).sum()) for v in (x, x.double()) for n in names)
print(time.perf_counter() - start, result)
