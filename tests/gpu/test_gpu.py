"""Launches on a real GPU, from source through a running cubinetd."""

import ctypes

import numpy as np
import pytest

from harness import (
    BIN,
    CASES,
    NUMBERED,
    ROOT,
    numbered_kernels,
    run_bundle_example_offline,
    run_launch_tests,
)
from mock_web import StaticSite
from on_gpu import TARGETS, llvm_case, needs_gpu

X = np.linspace(-2, 2, 256, dtype=np.float32)


pytestmark = needs_gpu


def compiled(cli, source, *options):
    return cli.compile(source, *options, target=TARGETS)["output"]


def result_of(cli, code, *arguments, block=256):
    """Of a kernel that reads x.npy and writes y.npy."""
    np.save(cli.folder / "x.npy", X)
    cli.run("run", code, "--block", block, *arguments)
    return np.load(cli.folder / "y.npy")


def check_saxpy(cli, code, *options):
    y = result_of(cli, code, *options, 256, 3, "x.npy", "inout:x.npy=y.npy")
    np.testing.assert_allclose(y, 4 * X, rtol=1e-6)


def test_launch_checks_and_effects(cli):
    run_launch_tests(cli, BIN / "gpu_launch_test")


@pytest.mark.parametrize("options", [[], ["--compress"]])
def test_cuda(cli, options):
    fatbin = compiled(cli, CASES / "saxpy.cu", *options)
    check_saxpy(cli, fatbin)
    # The runtime hands the driver one cubin; other programs hand it the whole file.
    cuda, library, kernel = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), ctypes.c_void_p()
    content = cli.read(fatbin)
    assert cuda.cuLibraryLoadData(ctypes.byref(library), content, None, None, 0, None, None, 0) == 0
    assert cuda.cuLibraryGetKernel(ctypes.byref(kernel), library, b"saxpy") == 0


def test_ptx(cli):
    ptx = cli.write("from_ptx.ptx", cli.text(CASES / "saxpy.cu", "ptx"))
    check_saxpy(cli, compiled(cli, ptx))
    check_saxpy(cli, ptx, "--allow-ptx")


def test_llvm_ir_with_libdevice(cli):
    y = result_of(cli, llvm_case(cli, "no_triple.fatbin"), "inout:x.npy=y.npy")
    np.testing.assert_allclose(y, np.tanh(X), atol=1e-6)


def test_mlir(cli):
    code = llvm_case(cli, "softplus.fatbin")
    y = result_of(cli, code, "memref:x.npy", "memref:out:f32:256=y.npy", 256)
    np.testing.assert_allclose(y, np.log1p(np.exp(X)), atol=1e-6)


def test_a_template_with_cub_and_its_globals_dropped(cli):
    code = compiled(cli, CASES / "rms_norm.cu", "--name", "rms_norm<float, 128, 256>")
    y = result_of(cli, code, "x.npy", "x.npy", "out:f32:256=y.npy", block=128)
    np.testing.assert_allclose(y, X * X / np.sqrt(np.mean(X * X) + 1e-6), atol=1e-5)


def test_linked_code(cli):
    cli.write(
        "a.cu", "float f(float); __global__ void k(float* p) { p += threadIdx.x; *p = f(*p); }"
    )
    cli.write("b.cu", "__device__ float f(float v) { return v + 5; }")
    parts = [cli.compile(name, "--emit=ltoir")["output"] for name in ["a.cu", "b.cu"]]
    cli.run("link", *parts, "-t", "80,90,100,120", "-o", "k.fatbin")
    np.testing.assert_allclose(result_of(cli, "k.fatbin", "inout:x.npy=y.npy"), X + 5)


def test_plain_char_follows_the_host(cli):
    source = cli.write("char.cu", "__global__ void k(int* out, int v) { *out = char(v); }")
    for host, value in [("x86_64-linux-gnu", -1), ("aarch64-linux-gnu", 255)]:
        assert (
            result_of(cli, compiled(cli, source, "--host", host), "out:i32:1=y.npy", 255) == value
        )


def test_the_liberties_of_nvrtc_give_nvccs_results(cli):
    text = """#include <stdint.h>
        #include <cmath>
        #ifdef INTRINSICS  // nvcc has these builtins in constant expressions only.
        #define __builtin_ctzll(x) (__ffsll(x) - 1)
        #define __builtin_popcountl __popcll
        #define __builtin_clzl __clzll
        #endif
        __global__ void k(double* out) {
          const int i = threadIdx.x + 1;
          const uint64_t wide = uint64_t(i) << i % 50;
          const float x = 1.1f;
          const double values[] = {
              1. * __builtin_clz(i), 1. * __builtin_ctzll(wide), 1. * __builtin_popcountl(wide),
              1. * __builtin_clzl(wide), 1. * min(wide, size_t(99)), sqrt(i), std::pow(x, i),
              atan2(x, i)};
          for (int n = 0; n < 8; ++n) out[8 * threadIdx.x + n] = values[n];
        }"""
    source = cli.write("k.cu", text)
    nvcc = ["--frontend=nvcc", "--nvcc-option=--expt-relaxed-constexpr", "-DINTRINSICS"]
    ours, nvccs = (
        result_of(cli, compiled(cli, source, *options), "out:f64:256x8=y.npy")
        for options in [[], nvcc]
    )
    np.testing.assert_array_equal(ours, nvccs)
    assert ours[8, 5] == 3


def test_a_kernel_that_faults_is_an_error(cli):
    code = compiled(cli, CASES / "saxpy.cu")
    error = cli.run("run", code, "--block=1", 1, 1, "null", "null", status=3).stderr
    assert "kernel saxpy failed" in error
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in error


def test_the_examples(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    numbers = ["11", "22", "33", "44"]
    assert cli.launch(BIN / "compile_and_launch", ROOT / "examples" / "saxpy.cu").split() == numbers
    assert run_bundle_example_offline(cli, server) == numbers


def test_a_release_from_a_mirror(cli, new_cli):
    cli.write("k.cu", NUMBERED)
    cli.build(numbered_kernels(8).replace('["sm_90"]', '["sm_80", "sm_90"]'))
    cli.run("keygen", "release")
    cli.run("mirror", "k.bundle", "--name=ops", "--sign=release.key", "-o", "site")
    script = """
        import sys, cubinet, torch
        out = torch.zeros(1, dtype=torch.int32, device="cuda")
        cubinet.Bundle(release="ops", trust=sys.argv[1])["k7"].launch(1, 1, out)
        assert out.item() == 7
    """
    with StaticSite(cli.folder / "site") as site:
        user = new_cli(CUBINET_MIRROR=site.url, no_proxy="*")
        user.python(script, cli.folder / "release.pub")
        assert len(site.asked) == 2
        assert "8 of 8" in user.run("prefetch", "--release=ops", "--device=here").stderr
        assert len(site.asked) == 9
