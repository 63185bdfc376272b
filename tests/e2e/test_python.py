"""The Python package, with a fake driver. tests/gpu has it with real arrays."""

import shutil
import struct
import sys

import pytest

from harness import BIN, EXAMPLES, repository_copy, toolchain_folder

START = f"""
import ctypes, dataclasses, os, typing
import numpy, pytest
import cubinet
SAXPY = {str(EXAMPLES / "saxpy.cu")!r}
class Array:
    __cuda_array_interface__ = {{"data": (0x1000, False), "version": 3}}
"""


@pytest.fixture
def run(cli):
    cli.use_fake_driver()
    return lambda *lines: cli.python(START + "\n".join(lines))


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
def test_a_wheel_from_a_git_url_compiles_a_kernel(tmp_path, cli, new_cli):
    user = new_cli(CUBINET_TOOLCHAIN_DIR=str(toolchain_folder("cuda-13.0").parent))
    url = "git+" + repository_copy(tmp_path / "repository")
    pip = [sys.executable, "-m", "pip"]
    # With the compiler and flags of the checkout's build, ccache has the objects.
    same_flags = {
        "CMAKE_ARGS": "-DCUBINET_WERROR=ON",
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
