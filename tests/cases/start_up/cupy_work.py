import time

import cupy as cp
import cupyx.scipy.ndimage as nd
import cupyx.scipy.special as sp

cp.cuda.Device().synchronize()
start = time.perf_counter()
for dtype in ("f4", "f8"):
    x = cp.arange(1, 65537, dtype=dtype).reshape(256, 256) / 65536
    arrays = [x.sum(0), x.argmax(1), x.var(), cp.cumsum(x), cp.where(x > 0.5, x, -x)]
    arrays += [cp.tanh(x) ** 2, x[x > 0.3], cp.clip(x, 0.1, 0.9), nd.gaussian_filter(x, 2)]
    arrays += [nd.median_filter(x, 3), nd.zoom(x, 1.5), sp.gammaln(x), sp.erf(x)]
    arrays += [cp.histogram(x, 16)[0]]
result = sum(float(array.sum()) for array in arrays)
print(time.perf_counter() - start, result)
