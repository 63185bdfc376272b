"""What a Python launch checks and waits for, with real arrays. It needs PyTorch, CuPy and JAX."""

import gc
import os
import weakref

import numpy as np
import pytest

import cubinet
from harness import wait_until
from on_gpu import needs_gpu

pytestmark = needs_gpu

SOURCE = """
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp8.h>

template <class T> __global__ void twice(const T* x, float* y, unsigned n) {
  if (threadIdx.x < n) y[threadIdx.x] = 2 * float(x[threadIdx.x]);
}
extern "C" __global__ void plain(const float* x, float* y, unsigned n) {
  if (threadIdx.x < n) y[threadIdx.x] = 2 * x[threadIdx.x];
}
__global__ void gather(const float* x, long stride, float* y) {
  y[threadIdx.x] = x[threadIdx.x * stride];
}
__global__ void sum4(const float4* x, float* y) { *y = x->x + x->y + x->z + x->w; }
__global__ void imaginary(const float2* x, float* y) { *y = x->y; }

// Takes 0.2 seconds before it reads, which is far longer than the host needs to get ahead of it.
__global__ void slow_copy(const float* x, float* y) {
  for (int i = 0; i < 200; ++i) __nanosleep(1000000);
  *y = *(const volatile float*)x;
}

// Copies a row of 64 halves.
__global__ void load_row(const __grid_constant__ CUtensorMap map, __half* out) {
  __shared__ alignas(128) __half row[64];
  __shared__ unsigned long long barrier;
  asm volatile(
      "{ .reg .pred done; mbarrier.init.shared.b64 [%1], 1; fence.proxy.async;"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%1], 128;"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%2, {%3, %3}], [%1];"
      "again: mbarrier.try_wait.parity.shared.b64 done, [%1], 0; @!done bra again; }"
      :: "r"(unsigned(__cvta_generic_to_shared(row))),
         "r"(unsigned(__cvta_generic_to_shared(&barrier))), "l"(&map), "r"(0) : "memory");
  for (int i = 0; i < 64; ++i) out[i] = row[i];
}
"""
CPP_TYPES = {
    "float32": "float",
    "float16": "__half",
    "bfloat16": "__nv_bfloat16",
    "float8_e4m3fn": "__nv_fp8_e4m3",
    "int32": "int",
    "uint8": "unsigned char",
    "bool": "bool",
}


@pytest.fixture(scope="module", autouse=True)
def frameworks():
    global cupy, jnp, torch
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import cupy
    import jax.numpy as jnp
    import torch


@pytest.fixture
def module(cli, monkeypatch):
    for name in ["CUBINET_SERVER", "CUBINET_CACHE_DIR"]:
        monkeypatch.setenv(name, cli.env[name])
    names = [f"twice<{name}>" for name in CPP_TYPES.values()]
    return cubinet.compile("k.cu", text=SOURCE, names=names)


class Interface:
    """Shows a CuPy array through `__cuda_array_interface__` alone, as Numba does its own."""

    def __init__(self, array, stream=None):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__ | {"stream": stream}


def zeros(count=1):
    return torch.zeros(count, device="cuda")


def refused(words, kernel, *arguments):
    with pytest.raises(cubinet.InputError, match=words):
        kernel.launch(1, 4, *arguments)


@pytest.mark.parametrize("name", ["twice<float>", "plain"])
def test_everyday_mistakes_are_refused(module, name):
    kernel, y = module[name], zeros(4)
    x, c = torch.arange(8.0, device="cuda"), cupy.arange(8, dtype="f4")
    for right in [x[:4], x.view(2, 4)[::2], c[:4], c.reshape(2, 4)[::2], Interface(c)] * 2:
        kernel.launch(1, 4, right, y.zero_(), 4)
        assert y.tolist() == [0, 2, 4, 6]
    kernel.launch(1, 4, x[:0], cupy.empty(0, "f4"), np.int64(0))
    for wrong in [x.half(), x.long(), c.astype("f8"), Interface(c.astype("i4")), jnp.arange(8)]:
        refused("argument 0: its dtype", kernel, wrong, y, 4)
    channels_last = x.view(1, 2, 2, 2).contiguous(memory_format=torch.channels_last)
    views = [x[::2], x.view(2, 4).t(), x[1:2].expand(4), channels_last]
    for wrong in [*views, c[::2], c[::-1], c.reshape(2, 4).T, Interface(c[::2])]:
        refused("argument 0: it is not contiguous", kernel, wrong, y, 4)
    refused("argument 0: the tensor is not on a GPU", kernel, x.cpu(), y, 4)
    refused("argument 2: -1 does not fit", kernel, x, y, -1)
    assert y.tolist() == [0, 2, 4, 6]


def test_each_dtype_suits_its_own_kernel_alone(module):
    y = zeros(4)
    for dtype in CPP_TYPES:
        arrays = [torch.ones(4, device="cuda").to(getattr(torch, dtype)), jnp.ones(4, dtype)]
        for array in arrays:
            for takes, name in CPP_TYPES.items():
                kernel = module[f"twice<{name}>"]
                if takes == dtype or (takes, dtype) == ("uint8", "bool"):
                    kernel.launch(1, 4, array, y.zero_(), 4)
                    assert y.tolist() == [2] * 4
                else:
                    refused(f"its dtype is {dtype},", kernel, array, y, 4)


def test_strides_vectors_and_reinterpretation(module):
    x, y = torch.arange(16.0, device="cuda"), zeros(4)
    for view in [x[::3], cupy.arange(16, dtype="f4")[::3]] * 2:
        module["gather"].launch(1, 4, view, 3, y.zero_(), strided=True)
        assert y.tolist() == [0, 3, 6, 9]
    module["sum4"].launch(1, 1, x[4:], y)
    assert y[0] == 22
    refused("multiple of 16", module["sum4"], x[1:], y)
    z = torch.tensor([1 + 5j], device="cuda")
    module["imaginary"].launch(1, 1, z, y)
    assert y[0] == 5
    refused("resolve_conj", module["imaginary"], z.conj(), y)
    module["twice<float>"].launch(1, 4, cubinet.reinterpret(x.view(torch.int32)), y, 4)
    assert y.tolist() == [0, 2, 4, 6]


@pytest.mark.parametrize("case", ["cupy", "interface", "named for interface", "named for torch"])
def test_a_launch_waits_for_the_stream_of_each_array(module, case):
    slow_copy, gather = module["slow_copy"], module["gather"]
    seven, x, y = zeros() + 7, zeros(), zeros()
    # Loading a kernel waits for the whole GPU, so that is done first.
    slow_copy.launch(1, 1, x, x)
    gather.launch(1, 1, x, 1, y)
    module["twice<float>"].launch(1, 1, x, y, 0)
    as_cupy = cupy.from_dlpack(x)
    torch.cuda.synchronize()
    writer, reader = cupy.cuda.Stream(non_blocking=True), torch.cuda.Stream()
    slow_copy.launch(1, 1, seven.data_ptr(), x.data_ptr(), stream=writer)
    if case == "named for torch":
        with torch.cuda.stream(torch.cuda.ExternalStream(writer.ptr)):
            gather.launch(1, 1, x, 1, y, stream=reader)
    elif case == "named for interface":
        gather.launch(1, 1, Interface(as_cupy, writer.ptr), 1, y.data_ptr(), stream=reader)
    elif case == "interface":
        with torch.cuda.stream(reader):
            gather.launch(1, 1, Interface(as_cupy, writer.ptr), 1, y)
    else:
        with writer, torch.cuda.stream(reader):
            # PyTorch's tensor is the first array, so the launch goes to `reader`.
            module["twice<float>"].launch(1, 1, y, as_cupy, 0)
            y.copy_(x)
    torch.cuda.synchronize()
    assert y.item() == 7


def test_another_framework_waits_for_the_kernel(module):
    seven, y = zeros() + 7, cupy.zeros(1, "f4")
    torch.cuda.synchronize()
    with cupy.cuda.Stream(non_blocking=True), torch.cuda.stream(torch.cuda.Stream()):
        module["slow_copy"].launch(1, 1, seven, y)
        assert y.item() == 7


def test_a_jax_array_lives_until_the_kernel_has_ended(module):
    slow_copy, y = module["slow_copy"], zeros()
    x = jnp.full(1024, 7, "f4").block_until_ready()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        slow_copy.launch(1, 1, x, y)
    alive = weakref.ref(x)
    del x
    gc.collect()
    # One of these would get its memory.
    later = [jnp.full(1024, 9, "f4").block_until_ready() for _ in range(8)]
    torch.cuda.synchronize()
    assert (y.item(), later[0][0]) == (7, 9)
    wait_until(lambda: alive() is None)


def test_waits_and_kept_arrays_do_not_disturb_a_capture(module):
    slow_copy, gather = module["slow_copy"], module["gather"]
    x, y, other = cupy.full(1, 3, "f4"), zeros(), zeros()
    gather.launch(1, 1, x, 1, other)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    kept = Interface(x)
    slow_copy.launch(1, 1, kept, other, stream=torch.cuda.Stream())
    alive = weakref.ref(kept)
    del kept
    with torch.cuda.stream(stream):
        graph.capture_begin()
        # CuPy's current stream lies outside the capture.
        gather.launch(1, 1, x, 1, y, stream=stream)
        gather.launch(1, 1, Interface(x, 1), 1, y)
        wait_until(lambda: alive() is None)
        graph.capture_end()
    assert y.item() == 0
    graph.replay()
    assert y.item() == 3


def test_tensor_maps_of_each_framework(module):
    row = np.arange(128, dtype="f2").reshape(1, 128)
    odd_stride = torch.from_numpy(row).cuda().as_strided((1, 128), (1, 1))
    for array in [odd_stride, cupy.asarray(row), jnp.asarray(row), Interface(cupy.asarray(row))]:
        out = zeros(64).half()
        module["load_row"].launch(1, 1, cubinet.tensor_map(array, (1, 64)), out)
        assert out.tolist() == list(range(64))
