"""What a Python launch checks and waits for, with mock arrays and a fake driver."""

import struct
from textwrap import dedent

import pytest

from harness import ROOT

START = """
import ctypes, gc, time, typing, weakref
import ml_dtypes, numpy, pytest
import cubinet
from mock_arrays import *

def kernels(types, prefix=""):
    "For each type, a kernel with that one parameter."
    text = "#include <cuda_bf16.h>\\n#include <cuda_fp8.h>\\n"
    text += "struct Point { float x, y; }; struct Span { float* data; }; enum Mode { kA };"
    text += "namespace thrust { template <class T> struct complex { T re, im; }; }"
    text += "typedef float (*Rows)[4];"
    text += "".join(f"{prefix} __global__ void k{i}({t}) {{}}" for i, t in enumerate(types))
    artifact = cubinet.compile("k.cu", text=text)
    return {kind: artifact[f"k{i}"] for i, kind in enumerate(types)}

def refused(words, kernel, *arguments, **options):
    with pytest.raises(cubinet.InputError, match=words):
        kernel.launch(1, 1, *arguments, **options)

def zeros(dtype="f4", count=64):
    "At an address that is a multiple of 64."
    raw = numpy.zeros(16 * count + 64, "u1")
    return raw[-raw.ctypes.data % 64 :][: 16 * count].view(dtype)[:count]
"""


@pytest.fixture
def run(cli):
    cli.use_fake_driver()
    return lambda script: cli.python(START + dedent(script), path=[ROOT / "tests"])


def launches(cli):
    """The arguments of each."""
    return [line[5:] for line in cli.driver_log() if line[0] == "launch"]


def test_an_array_needs_the_dtype_that_its_parameter_points_to(run):
    run("""
        usual = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64"
        usual = [*usual.split(), "complex64", "complex128"]
        narrow = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]
        takes = {
            "float*": "float32", "const volatile float* __restrict__": "float32",
            "const float&": "float32", "Rows": "float32", "double*": "float64",
            "int*": "int32", "unsigned*": "uint32", "long*": "int64", "long long*": "int64",
            "size_t*": "uint64", "short*": "int16", "bool*": "bool",
            "signed char*": "int8 bool", "unsigned char*": "uint8 bool",
            "__half*": "float16", "__half2*": "float16", "__nv_bfloat16*": "bfloat16",
            "__nv_bfloat162*": "bfloat16", "__nv_fp8_e4m3*": "float8_e4m3fn",
            "__nv_fp8x4_e5m2*": "float8_e5m2", "const float4*": "float32", "uint3*": "uint32",
            "float2*": "float32 complex64", "thrust::complex<double>*": "complex128",
            "const float* const*": "int64 uint64",
        }
        takes |= dict.fromkeys(["void*", "const char*", "Point*"], " ".join(usual + narrow))
        for kind, kernel in kernels(takes).items():
            for make in PRODUCERS:
                # NumPy exports the narrow floats by neither protocol.
                dtypes = usual + narrow if make in (Tensor, CupyArray) else usual
                # The second time, what has passed is read by the extension alone.
                for dtype in dtypes * 2:
                    array = make(zeros(dtype))
                    if dtype in takes[kind].split():
                        kernel.launch(1, 1, array)
                    else:
                        refused(f"argument 0: its dtype is {dtype}, and", kernel, array)
                kernel.launch(1, 1, cubinet.reinterpret(make(zeros("int16"))))""")


def test_each_kind_of_kernel_has_its_types(cli, run):
    cli.write("t.cu", "template <class T> __global__ void k(const T* x, unsigned n) {}")
    cli.build('[[kernel]]\nid = "k"\nsource = "t.cu"\nname = "k<float>"\ntargets = ["sm_90"]')
    assert "float const*, unsigned int" in cli.run("inspect", "k.bundle").stdout
    run("""
        text = "__global__ void k(const float* x, unsigned n) {}"
        mangled, plain = (cubinet.compile("k.cu", text=a + text) for a in ["", 'extern "C" '])
        assert [p["type"] for p in plain.kernels[0]["params"]] == ["float const*", "unsigned int"]
        for code in [mangled, plain, cubinet.Bundle(mangled.content), cubinet.Bundle("k.bundle")]:
            assert code["k"].parameter_types == ["float const*", "unsigned int"]
            refused("argument 0: .*float16.*float const", code["k"], Tensor(zeros("f2")), 1)
            refused("argument 1: -1 does not fit `unsigned int`", code["k"], None, -1)""")


def test_tags_give_types_and_allow_strides(cli, run):
    cli.write("k.cu", "__global__ void k(void* x, int n) {}")
    kernel = '[[kernel]]\nid = "{}"\nsource = "k.cu"\ntargets = ["sm_90"]\ntags = {{ {} }}\n'
    tags = {"typed": 'signature = "*fp16:16,i32:16"', "any": 'strided = true, signature = "v2"'}
    cli.build("".join(kernel.format(*item) for item in tags.items()))
    run("""
        bundle, half = cubinet.Bundle("k.bundle"), zeros("f2")
        bundle["typed"].launch(1, 1, Tensor(half), -32)
        refused("float32, and the parameter is `.fp16:16`", bundle["typed"], Tensor(zeros()), 32)
        refused("needs a multiple of 16", bundle["typed"], Tensor(half[1:]), 32)
        refused("33 is no multiple of 16", bundle["typed"], Tensor(half), 33)
        refused("not contiguous", bundle["typed"], Tensor(half[::2]), 32)
        bundle["any"].launch(1, 1, Tensor(half[::2]), 33)""")
    assert len(launches(cli)) == 2


def test_an_array_must_be_contiguous_unless_the_kernel_takes_strides(run):
    run("""
        from numpy.lib.stride_tricks import as_strided
        class Span(typing.NamedTuple): data: object
        k = kernels(["float*", "Span", "float4*", "float2*"])
        x = zeros()
        channels_last = x.reshape(1, 4, 4, 4).transpose(0, 3, 1, 2)
        wrong = [x[::2], x[::-1], x.reshape(8, 8).T, x.reshape(8, 8)[:, :4], channels_last]
        wrong.append(as_strided(x, (4,), (0,)))
        right = [x[3:], x[:0:2], x[0, ...], as_strided(x, (1, 8, 1), (12, 4, 400))]
        for make in PRODUCERS:
            for kernel, wrap in [
                (k["float*"], make),
                (k["float*"], lambda view: cubinet.reinterpret(make(view))),
                (k["Span"], lambda view: Span(make(view))),
            ]:
                for view in right:
                    kernel.launch(1, 1, wrap(view))
                for view in wrong:
                    refused("argument 0: .*not contiguous.*strided=True", kernel, wrap(view))
                    kernel.launch(1, 1, wrap(view), strided=True)
            k["float4*"].launch(1, 1, make(x[4:]))
            refused("needs a multiple of 16", k["float4*"], make(x[1:]))
            refused("its dtype", k["float*"], make(zeros("f2")[::2]), strided=True)

        k["float2*"].launch(1, 1, Tensor(zeros("c8")))
        refused("resolve_conj", k["float2*"], Tensor(zeros("c8"), conjugated=True))
        refused("resolve_neg", k["float*"], Tensor(x[::2], negated=True), strided=True)
        k["float*"].launch(1, 1, Tensor(x))
        refused("resolve_neg", k["float*"], Tensor(x, negated=True))
        conjugated = cubinet.reinterpret(Tensor(zeros("c8"), conjugated=True))
        refused("resolve_conj", k["float*"], conjugated)
        refused("its dtype is >f4", k["float*"], Interface(zeros(">f4")))
        k["float4*"].launch(1, 1, CupyArray(zeros("f4,f4,f4,f4")))
        refused("its dtype is void64", k["float4*"], CupyArray(zeros("f4,f4")))""")


def test_a_number_must_fit_its_type(cli, run):
    run("""
        limits = {"bool": (0, 1), "Mode": (-(2**31), 2**32 - 1), "void*": (0, 2**64 - 1)}
        for name, bits in [("char", 8), ("short", 16), ("int", 32), ("long", 64)]:
            limits[f"signed {name}"] = -(2 ** (bits - 1)), 2 ** (bits - 1) - 1
            limits[f"unsigned {name}"] = 0, 2**bits - 1
        for kind, kernel in kernels(limits).items():
            low, high = limits[kind]
            for number in [low, high]:
                kernel.launch(1, 1, number)
            for number in [low - 1, high + 1, 10**30, -(10**30)]:
                refused(f"argument 0: {number} does not fit .* {low} to {high}", kernel, number)
            for number in [1.0, numpy.float32(1), ctypes.c_float(1)]:
                refused("argument 0: it is a float", kernel, number)""")
    sent = [bytes.fromhex(arguments[0]) for arguments in launches(cli)]
    assert sent[-4:] == [struct.pack("q", n) for n in [-(2**63), 2**63 - 1, 0, -1]]


def test_numpy_and_ctypes_numbers_and_arrays_in_the_wrong_place(cli, run):
    run("""
        k = kernels(["unsigned", "short", "size_t", "float", "__half", "__nv_bfloat16", "float2"])
        for minus_one in [numpy.int32(-1), numpy.int64(-1), ctypes.c_int(-1)]:
            refused("-1 does not fit `unsigned int`", k["unsigned"], minus_one)
        refused("its dtype is float16", k["short"], numpy.float16(1))
        refused("its dtype is float16", k["__nv_bfloat16"], numpy.float16(1))
        refused("its dtype is int16", k["__half"], numpy.int16(1))
        refused("its dtype is float64", k["float2"], numpy.float64(1))
        refused("an integer of ctypes", k["float"], ctypes.c_int(1))
        refused("does not fit a float", k["float"], 10**400)
        refused("None is a null pointer", k["size_t"], None)
        for make in PRODUCERS:
            for kind in ["unsigned", "size_t", "float", "float2"]:
                refused("argument 0: it is an array", k[kind], make(zeros()))

        k["unsigned"].launch(1, 1, cubinet.reinterpret(numpy.int32(-1)))
        k["unsigned"].launch(1, 1, numpy.int64(7))
        k["float"].launch(1, 1, numpy.int8(2))
        k["__half"].launch(1, 1, numpy.float16(1))
        k["__nv_bfloat16"].launch(1, 1, ml_dtypes.bfloat16(1))
        k["float2"].launch(1, 1, numpy.complex64(2j))
        k["size_t"].launch(1, 1, cubinet.reinterpret(Tensor(zeros())))""")
    expected = ["ffffffff", "07000000", "00000040", "003c", "803f", "0000000000000040"]
    assert [arguments[0] for arguments in launches(cli)][:-1] == expected


def test_a_launch_is_ordered_against_the_stream_of_each_array(run):
    run("""
        k = cubinet.compile("k.cu", text="__global__ void k(float*, float*) {}")["k"]
        a, b, c, captured = (new_stream() for _ in range(4))
        cuda.cuStreamBeginCapture_v2(ctypes.c_void_p(captured), 0)
        current_streams["torch", 0], current_streams["cupy", 0] = a, b
        x = zeros()

        def check(first, second, stream, before, after, /, **options):
            "That stream waits for `before`, runs the kernel, and is waited for by `after`."
            expected = [f"wait {stream} {each}" for each in before] + ["launch"]
            expected += [f"wait {each} {stream}" for each in after]
            for _ in range(2):
                open("driver", "w").close()
                k.launch(1, 1, first, second, **options)
                lines = open("driver").read().splitlines()
                seen = ["launch" if "launch" in line else line for line in lines]
                assert (last_stream(), seen) == (stream, expected)

        check(Tensor(x), Tensor(x), a, [], [])
        check(Tensor(x), Tensor(x), a, [], [], stream=a)
        check(Tensor(x), CupyArray(x), a, [b], [b])
        check(CupyArray(x), Tensor(x), b, [a], [a])
        check(Tensor(x), CupyArray(x), c, [a, b], [], stream=c)
        check(Interface(x, b), Interface(x, c), b, [c], [c])
        check(Interface(x, b), Interface(x, b), c, [b], [], stream=c)
        check(Interface(x, c), Tensor(x), a, [c], [c])
        check(Interface(x), Interface(x, 1), 0, [], [], stream=0)
        check(Tensor(x), Interface(x, b), captured, [], [], stream=captured)
        shared = Dlpack(x)
        check(shared, Interface(x, c), c, [], [])
        check(shared, None, 0, [], [])
        assert shared.told_streams == [c, c, 1, 1]""")


def test_the_address_of_an_array_gives_its_device(cli, run):
    cli.env |= {"FAKE_CUDA_DEVICES": "90,100", "FAKE_CUDA_MEMORY_DEVICE": "1"}
    run("""
        text = "__global__ void k(float*, float*) {}"
        k = cubinet.compile("k.cu", "90,100", text=text)["k"]
        k.launch(1, 1, Interface(zeros()), None)
        refused("argument 1: it is on device 1", k, Tensor(zeros()), Interface(zeros()))""")
    # The second load is that of the code for device 1.
    assert [line[0] for line in cli.driver_log()] == ["load", "load", "launch"]


def test_an_array_lives_until_its_kernel_has_ended(run):
    run("""
        from harness import wait_until
        class Span(typing.NamedTuple): data: object
        k = kernels(["float*", "Span"])

        def launched(kind, make, wrap=lambda array: array, **options):
            array = make(zeros())
            k[kind].launch(1, 1, wrap(array), **options)
            return weakref.ref(array)

        cuda.cuFakeSetBusy(1)
        # PyTorch reuses memory in the order of its current stream.
        assert [launched("float*", Tensor)() for _ in range(2)] == [None, None]
        kept = [launched("float*", Dlpack), launched("float*", Interface)]
        kept += [launched("Span", Dlpack, Span), launched("float*", Tensor, stream=new_stream())]
        time.sleep(0.05)
        gc.collect()
        assert all(each() is not None for each in kept)
        cuda.cuFakeSetBusy(0)
        wait_until(lambda: all(each() is None for each in kept))

        # A kernel that never ends does not keep the process from ending.
        cuda.cuFakeSetBusy(1)
        launched("float*", Dlpack)""")
