"""`cubinet export --abi tvm-ffi`, under the real tvm-ffi and a fake driver."""

import struct

import pytest

from harness import EXAMPLES, build_tvm_ffi_module

# Arrays of the host that claim to be on a GPU, which suits the fake driver.
START = """
import ctypes, numpy, pytest, tvm_ffi

def on_gpu(array, device=0):
    capsule = array.__dlpack__()
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    (ctypes.c_int32 * 2).from_address(pointer(capsule, b"dltensor") + 8)[:] = [2, device]
    return tvm_ffi.from_dlpack(capsule)

ops = tvm_ffi.load_module("./ops.so")
host = numpy.zeros(64, "f4")
x = on_gpu(host)
"""
MANIFEST = f"""targets = ["sm_80", "sm_90a"]
[[kernel]]
id = "saxpy"
source = "{EXAMPLES / "saxpy.cu"}"
tags = {{ signature = "i32,fp32,*fp32:16,*fp32" }}
[[kernel]]
id = "wide"
source = "wide.cu"
[[kernel]]
id = "keep"
source = "keep.ptx"
tags = {{ strided = true }}
"""


@pytest.fixture
def cli(cli):
    cli.write("wide.cu", "__global__ void wide(const float4*) {}")
    cli.write("keep.cu", 'extern "C" __global__ void keep(float** t, float* p) { *t = p; }')
    # As PTX, it has no C++ types.
    cli.compile("keep.cu", "-o", "keep.ptx")
    cli.build(MANIFEST, "-o", "ops.bundle")
    build_tvm_ffi_module(cli)
    cli.use_fake_driver()
    return cli


def test_a_call_launches(cli):
    address = cli.python(START + "ops.saxpy((2, 3), 64, -5, 2, x, None); print(host.ctypes.data)")
    values = [("i", -5), ("f", 2), ("Q", int(address)), ("Q", 0)]
    expected = ["saxpy", "2,3,1", "64,1,1", "0", *(struct.pack(*item).hex() for item in values)]
    assert cli.driver_log()[1][1:] == expected


def test_a_pointer_that_looks_like_an_integer_takes_tensors_and_none(cli):
    calls = "for p in [None, x, 7]: ops.keep(1, 1, x, p)\nprint(host.ctypes.data)"
    expected = [struct.pack("Q", value).hex() for value in [0, int(cli.python(START + calls)), 7]]
    assert [line[6] for line in cli.driver_log()[1:]] == expected


def test_strides_that_mean_nothing_or_that_the_kernel_takes_are_allowed(cli):
    calls = """
ops.saxpy(1, 1, 1, 1, on_gpu(host.reshape(8, 8)[::8]), on_gpu(host[:0:2]))
ops.keep(1, 1, on_gpu(host[::2]), None)"""
    cli.python(START + calls)
    assert [line[0] for line in cli.driver_log()].count("launch") == 2


def test_each_failure_raises(cli):
    failures = [
        ("1, 1, 1, 1, on_gpu(host.view('i4')), x", "TypeError", "int32, and must be float32"),
        ("1, 1, 1, 1, host, x", "ValueError", "not on a CUDA device"),
        ("1, 1, 1, 1, x, on_gpu(host, 1)", "ValueError", "on device 1"),
        ("1, 1, 1, 1, on_gpu(host[1:]), x", "ValueError", "not aligned to 16"),
        ("1, 1, 1, 1, x, on_gpu(host[::2])", "ValueError", "argument 5: it is not contiguous"),
        ("1, 1, 1, 1, x, on_gpu(host.reshape(8, 8).T)", "ValueError", "not contiguous"),
        ("1, 1, 2**31, 1, x, x", "ValueError", "does not fit"),
        ("1, 1, 1, 1e40, x, x", "ValueError", "does not fit a float"),
        ("1, 1, 1.5, 1, x, x", "TypeError", "must be an integer"),
        ("1, 1, 1", "TypeError", "4 more"),
        ("'one', 1, 1, 1, x, x", "TypeError", "grid or block"),
        ("1, 2048, 1, 1, x, x", "ValueError", "1024"),
    ]
    lines = [
        f"with pytest.raises({kind}, match={words!r}): ops.saxpy({call})"
        for call, kind, words in failures
    ]
    lines.append("with pytest.raises(ValueError, match='to 16'): ops.wide(1, 1, on_gpu(host[1:]))")
    lines.append("with pytest.raises(TypeError): ops.wide(1, 1, on_gpu(host.view('f2')))")
    cli.python(START + "\n".join(lines))
    assert "launch" not in [line[0] for line in cli.driver_log()]
    no_code = "with pytest.raises(RuntimeError, match='saxpy'): ops.saxpy(1, 1, 1, 1, x, x)"
    cli.python(START + no_code, FAKE_CUDA_DEVICES="120")
