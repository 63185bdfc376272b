import time

import torch
import torch._inductor.compile_fx

torch.manual_seed(1)
model = torch.nn.TransformerEncoderLayer(256, 4, dropout=0, batch_first=True).cuda()
x = torch.randn(8, 64, 256, device="cuda")
start = time.perf_counter()
y = torch.compile(model)(x)
y.square().sum().backward()
result = round(float(y.detach().abs().sum()))
print(time.perf_counter() - start, result)
