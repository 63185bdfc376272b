"""The Python package, with a fake driver. tests/gpu has it with real arrays."""

import re
import shutil
import struct
import sys

import pytest

from harness import BIN, EXAMPLES, ROOT, repository_copy, toolchain_folder

START = f"""
import ctypes, dataclasses, os, typing
import numpy, pytest
import cubinet
SAXPY = {str(EXAMPLES / "saxpy.cu")!r}
class Array:
    __cuda_array_interface__ = dict(data=(0x1000, False), shape=(4,), typestr="<f4", version=3)
"""


@pytest.fixture
def run(cli):
    cli.use_fake_driver()
    return lambda *lines: cli.python(START + "\n".join(lines), path=[ROOT / "tests"])


def test_compile_and_launch(cli, run):
    printed = run(
        "artifact = cubinet.compile(SAXPY)",
        "artifact['saxpy'].launch((2, 3), 64, numpy.int64(-5), 2, Array(), None)",
        "print(artifact.digest, cubinet.compile(SAXPY, ['9.0']).hit)",
    )
    assert printed.split() == [cli.compile(EXAMPLES / "saxpy.cu", target="90")["digest"], "True"]
    values = [struct.pack(*item).hex() for item in [("i", -5), ("f", 2), ("Q", 0x1000), ("Q", 0)]]
    assert cli.driver_log()[1] == ["launch", "saxpy", "2,3,1", "64,1,1", "0", *values]


def test_structs_are_laid_out_as_in_c(cli, run):
    run(
        "class Inner(typing.NamedTuple): flag: bool; scale: numpy.float64",
        "@dataclasses.dataclass",
        "class Outer: small: ctypes.c_int16; data: object; inner: Inner; n: int",
        "text = 'struct Inner { bool flag; double scale; };'",
        "text += 'struct Outer { short small; float* data; Inner inner; int n; };'",
        "text += '__global__ void k(Outer) {}'",
        "k = cubinet.compile('k.cu', text=text)['k']",
        "k.launch(1, 1, Outer(-2, Array(), Inner(True, 0.5), 7))",
        "with pytest.raises(cubinet.InputError, match='field small: 70000 does not fit'):",
        "    k.launch(1, 1, Outer(70000, None, Inner(True, 0.5), 7))",
    )
    assert cli.driver_log()[1][5] == struct.pack("hQ?di4x", -2, 0x1000, True, 0.5, 7).hex()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("k.launch(1, 1, 1)", "InputError", "takes 4 arguments"),
        ("k.launch(1, 1, 2**40, 1, None, None)", "InputError", "argument 0: .* does not fit"),
        ("k.launch(1, 1, 1.5, 1, None, None)", "InputError", "saxpy"),
        ("k.launch(1, 1, 1, 1, numpy.zeros(4), None)", "InputError", "argument 2: .* not on a GPU"),
        ("k.launch(1, 1, 1, 1, 'x', None)", "InputError", "a str cannot be passed"),
        ("k.launch(1, 1, 1, 1e40, None, None)", "InputError", "does not fit a float"),
        ("half.launch(1, 1, 1)", "InputError", "NumPy scalar"),
        ("k.launch(1, 1, 1, 1, None, None, programmatic=True)", "InputError", "set without_wait"),
        ("k.launch(-1, 1, 1, 1, None, None)", "InputError", "grid is a whole number"),
        ("k.launch(1, 2048, 1, 1, None, None)", "InputError", "1024"),
        ("cubinet.compile(SAXPY)['other']", "NotFoundError", "other"),
        ("cubinet.compile('k.cu', text='oops')", "InputError", "^k.cu:1:"),
        ("cubinet.Bundle(b'no bundle')", "Error", "bundle"),
    ],
)
def test_errors_say_what_to_fix(run, call, error, words):
    run(
        "k = cubinet.compile(SAXPY)['saxpy']",
        "text = '#include <cuda_fp16.h>\\n__global__ void h(__half) {}'",
        "half = cubinet.compile('k.cu', text=text)['h']",
        f"with pytest.raises(cubinet.{error}, match={words!r}): {call}",
    )


def test_a_field_has_the_type_of_its_annotation(cli, run):
    run(
        "text = 'struct S { float a; int b; }; __global__ void k(S) {}'",
        "k = cubinet.compile('k.cu', text=text)['k']",
        "class S(typing.NamedTuple): a: float | None; b: numpy.int32",
        "class Vague(typing.NamedTuple): a: int | float; b: int",
        "k.launch(1, 1, S(1, 2))",
        "for wrong in [S(1, 2.7), S(None, 2), Vague(1, 2)]:",
        "    with pytest.raises(cubinet.InputError, match='field'): k.launch(1, 1, wrong)",
    )
    assert cli.driver_log()[1][5] == struct.pack("fi", 1, 2).hex()


def test_a_field_refuses_what_it_would_cut_off(run):
    run(
        "k = cubinet.compile('k.cu', text='struct S { int a; }; __global__ void k(S) {}')['k']",
        "def launch(kind, value): k.launch(1, 1, typing.NamedTuple('S', [('a', kind)])(value))",
        "wide = numpy.int64(2**32 + 7)",
        "for kind, value in [",
        "    (int, wide), (numpy.int32, wide), (ctypes.c_uint32, numpy.int8(-1)), (bool, 0.5),",
        "    (float, 1e40), (numpy.float32, 1e40), (float, numpy.float64(1e40)),",
        "    (numpy.float16, 70000), (ctypes.c_int16 * 2, [1, wide]),",
        "    (ctypes.c_float * 1, [1e40]),",
        "]:",
        "    with pytest.raises(cubinet.InputError, match='field a'): launch(kind, value)",
        "for kind, value in [",
        "    (int, numpy.int64(7)), (float, float('inf')), (float, 0), (numpy.float32, 0.1),",
        "    (ctypes.c_char * 4, b'ab'), (ctypes.c_int16 * 2, [*numpy.arange(2)]),",
        "]:",
        "    launch(kind, value)",
    )


def test_a_plain_number_needs_a_parameter_with_a_type(cli, run):
    run(
        "text = 'extern \"C\" __global__ void k(int, float, double, bool) {}'",
        "text += 'struct F { float a; }; __global__ void s(float2, F) {}'",
        "artifact = cubinet.compile('k.cu', text=text)",
        "plain = cubinet.Bundle(artifact.content)['k']",
        "typed = [numpy.int32(5), numpy.float32(2), numpy.float64(3), True]",
        "plain.launch(1, 1, *typed)",
        "artifact['k'].launch(1, 1, 5, 2, 3, True)",
        "for index, number in [(0, 5.0), (0, 5), (1, 2), (2, 3), (3, 1)]:",
        "    with pytest.raises(cubinet.InputError, match=f'argument {index}: .*numpy.int32'):",
        "        plain.launch(1, 1, *typed[:index], number, *typed[index + 1 :])",
        "for wrong in [(1.0, bytes(4)), (bytes(8), 1), (bytes(8), 1.0)]:",
        "    with pytest.raises(cubinet.InputError, match='struct.*NumPy scalar'):",
        "        artifact['s'].launch(1, 1, *wrong)",
    )
    values = [struct.pack(*item).hex() for item in [("i", 5), ("f", 2), ("d", 3), ("?", True)]]
    assert [line[5:] for line in cli.driver_log()[1:]] == [values] * 2


def test_without_wait_allows_a_programmatic_launch(run):
    run(
        "k = cubinet.compile(SAXPY)['saxpy']",
        "k.launch(1, 1, 1, 1, None, None, programmatic=True, without_wait=True)",
    )


# A tensor on device 1, and a map of that.
MAPS = """
from mock_arrays import Tensor, current_streams, last_stream, new_stream
tensor_map = cubinet.tensor_map(Tensor(numpy.zeros((64, 64), "f4"), device=1), (8, 8))
class Holder(typing.NamedTuple): n: int; map: object
text = '''#include <cuda.h>
struct Holder { int n; CUtensorMap map; }; struct Loose { char bytes[128]; };
__global__ void bare(const __grid_constant__ CUtensorMap) {}
__global__ void held(const __grid_constant__ Holder) {}
__global__ void loose(Loose) {}'''
"""


def test_a_tensor_map_brings_its_device_and_stream(cli, run):
    cli.env["FAKE_CUDA_DEVICES"] = "90,100"
    run(
        MAPS + "artifact = cubinet.compile('k.cu', '90,100', text=text)",
        "current_streams['torch', 1] = stream = new_stream(device=1)",
        "artifact['bare'].launch(1, 1, tensor_map)",
        "assert last_stream() == stream",
        "artifact['held'].launch(1, 1, Holder(1, tensor_map))",
        "assert last_stream() == stream",
    )
    # The second load is that of the code for device 1.
    assert [line[0] for line in cli.driver_log()] == ["load", "load", "launch", "launch"]


@pytest.mark.parametrize(
    "declaration",
    # The second is aligned as in CUDA 12.9.
    ["#include <cuda.h>", "typedef struct alignas(64) CUtensorMap_st { long a[16]; } CUtensorMap;"],
)
def test_a_tensor_map_is_aligned_as_its_kernel_needs(cli, run, declaration):
    cli.env["FAKE_CUDA_DEVICES"] = "90,90"
    run(
        MAPS.replace("#include <cuda.h>", declaration),
        "artifact = cubinet.compile('k.cu', text=text)",
        "for code in [artifact, cubinet.Bundle(artifact.content)]:",
        "    code['held'].launch(1, 1, Holder(1, tensor_map))",
        "with pytest.raises(cubinet.InputError, match='__grid_constant__'):",
        "    artifact['loose'].launch(1, 1, tensor_map)",
    )


def test_a_tensor_map_ignores_only_strides_that_mean_nothing(cli, run):
    cli.env["FAKE_CUDA_DEVICES"] = "90,90"
    run(
        "from mock_arrays import Dlpack, Tensor",
        "from numpy.lib.stride_tricks import as_strided",
        "host = numpy.zeros(256, 'f2')",
        "for make in [Dlpack, lambda view: Tensor(view, device=1)]:",
        "    cubinet.tensor_map(make(as_strided(host, (1, 128), (2, 2))), (1, 64))",
        "    cubinet.tensor_map(make(as_strided(host, (2, 1, 128), (256, 6, 2))), (1, 1, 64))",
        "    for shape, strides in [((128,), (0,)), ((2, 128), (0, 0)), ((2, 128), (256, 0))]:",
        "        with pytest.raises(cubinet.InputError, match='strides above 0'):",
        "            cubinet.tensor_map(make(as_strided(host, shape, strides)), shape)",
    )


def test_the_grid_of_a_kernel_with_a_block_size_counts_clusters(cli, run):
    run(
        "text = '__global__ void __block_size__((64, 1, 1), (2, 1, 1)) k() {}'",
        "for emit in ['cubin', 'ptx']:",
        "    artifact = cubinet.compile('k.cu', text=text, emit=emit)",
        "    assert artifact.kernels[0]['grid_counts_clusters']",
        "    for code in [artifact, cubinet.Bundle(artifact.content, allow_ptx=True)]:",
        "        assert code['k'].grid_counts_clusters",
        "        code['k'].launch(3, None)",
    )
    shapes = [line[2:4] for line in cli.driver_log() if line[0] == "launch"]
    assert shapes == [["3,1,1", "64,1,1"]] * 4


def test_discover_takes_the_values_of_a_manifest(cli, run):
    tags = "causal = true, n = 3, a = 0.0001, b = 1e5, c = 2.0, d = 0.125, e = 1234.5e20"
    cli.write("k.cu", "__global__ void k() {}")
    cli.build(f'[[kernel]]\nid = "k"\nsource = "k.cu"\ntargets = ["sm_80"]\ntags = {{ {tags} }}')
    run(
        "bundle = cubinet.Bundle('k.bundle')",
        f"assert bundle.discover(device='8.0', {tags.replace('true', 'True')})",
        "assert bundle.discover('8.0', causal=numpy.True_)",
        "assert not bundle.discover('8.0', causal=False) and not bundle.discover(device='9.0')",
    )


def test_build_and_discover(run):
    printed = run(
        f"bundle = cubinet.build({str(EXAMPLES / 'kernels.toml')!r}, 'k.bundle', flags='-t90a')",
        "print(*sorted(c.id for c in bundle.discover(op='rms_norm', dtype='float')))",
        "assert bundle.discover('8.0') == [] and bundle['saxpy'].target == 'sm_90a'",
    )
    assert printed.split() == ["rms_norm_float_128", "rms_norm_float_256"]


def test_it_works_after_a_fork(run):
    run(
        "cubinet.put_entry('before', b'1')",
        "if os.fork() == 0:",
        "    good = cubinet.get_entry('before') == b'1' and cubinet.compile(SAXPY, '80').content",
        "    os._exit(0 if good else 1)",
        "assert os.wait()[1] == 0 and cubinet.get_entry('never put') is None",
    )


@pytest.mark.parametrize("order", [1, -1])
def test_it_imports_beside_grpc_and_protobuf(cli, order):
    names = ["cubinet", "grpc", "google.protobuf.descriptor_pb2", "triton"][::order]
    cli.python(f"import {', '.join(names)}; cubinet.compile('{EXAMPLES}/saxpy.cu', '80')")
    (extension,) = (BIN.parent / "python" / "cubinet").glob("_native.*.so")
    assert cli.launch("nm", "-Dj", "--defined-only", extension).split() == ["PyInit__native"]
    assert "grpc" not in cli.launch("ldd", extension)


@pytest.mark.timeout(1500)
@pytest.mark.long
def test_a_wheel_from_a_git_url_compiles_a_kernel(tmp_path, cli, new_cli):
    user = new_cli(CUBINET_TOOLCHAIN_DIR=str(toolchain_folder("cuda-13.0").parent))
    url = "git+" + repository_copy(tmp_path / "repository")
    pip = [sys.executable, "-m", "pip"]
    # With the compiler and flags of the checkout's build, ccache has the objects.
    werror = re.search("CUBINET_WERROR.*", (BIN.parent / "CMakeCache.txt").read_text())[0]
    same_flags = {
        "CMAKE_ARGS": f"-D{werror}",
        "CMAKE_BUILD_PARALLEL_LEVEL": "2",
        "CXX": shutil.which("c++"),
    }
    user.launch(*pip, "wheel", "--no-build-isolation", "--no-index", url, **same_flags)
    user.launch(*pip, "install", "--no-index", "--target", "site", *user.folder.glob("*.whl"))
    script = START + "print(cubinet.__file__, cubinet.compile(SAXPY, '80').digest)"
    place, digest = user.python(script, path=[user.folder / "site"]).split()
    assert place.startswith(str(user.folder))
    assert digest == cli.compile(EXAMPLES / "saxpy.cu")["digest"]
    user.launch("site/cubinet/bin/cubinet", "stop")
