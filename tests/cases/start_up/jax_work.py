import time

import jax
import jax.numpy as jnp
import numpy

x = jax.device_put(numpy.ones((256, 256), "f4"))
start = time.perf_counter()


def loss(w):
    h = x
    for i in range(4):
        h = jax.nn.softmax(jax.nn.gelu(h @ w) / (i + 1)) + jnp.cumsum(h, 1) / 256
    return (h**2).mean()


result = float(jax.jit(jax.grad(loss))(x).sum())
print(time.perf_counter() - start, result)
