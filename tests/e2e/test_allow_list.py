"""By default NVRTC runs only where it gives what nvcc gives."""

import re

import pytest

from harness import CASES, ROOT, store_kernel, toolchain_folder
from real_nvcc import assert_like_nvcc, run_nvcc
from system_names import system_names

ALLOWED = CASES / "allowed.cu"
ARM = "aarch64-linux-gnu"


def listed(name):
    lines = (ROOT / "compiler" / "cuda" / "names" / name).read_text().splitlines()
    return {word for line in lines if not line.startswith("#") for word in line.split()}


def test_the_comparison_uses_each_allowed_name():
    assert listed("allowed_names.txt") - set(re.findall(r"\w+", ALLOWED.read_text())) == set()


def test_each_name_that_a_compiler_defines_is_known():
    found = system_names([toolchain_folder(name) for name in ["cuda-13.0", "cuda-13.5"]])
    assert {"pow", "int64_t", "M_PI", "cudaGridDependencySynchronize"} <= found
    assert found - listed("system_names.txt") == set()


@pytest.mark.parametrize(
    ("toolchain", "target", "ours", "theirs"),
    [
        ("cuda-13.0", "90a", [], []),
        ("cuda-13.0", "80", ["--fast-math", "--std=c++20"], ["--use_fast_math", "-std=c++20"]),
        ("cuda-13.0", "100a", ["--lineinfo", "--fmad=false"], ["-lineinfo", "-fmad=false"]),
        ("cuda-13.0", "86", ["--host", ARM, "--ftz"], ["-ccbin", f"{ARM}-g++", "-ftz=true"]),
        (
            "cuda-13.5",
            "90",
            ["--max-registers=32", "--std=c++14"],
            ["-maxrregcount=32", "-std=c++14"],
        ),
        ("cuda-13.5", "120", ["--fast-math"], ["--use_fast_math"]),
    ],
)
def test_all_that_is_allowed_gives_nvccs_machine_code(cli, toolchain, target, ours, theirs):
    result = assert_like_nvcc(cli, ALLOWED, ours, theirs, target, toolchain)
    assert result["frontend"] == "nvrtc", result["frontend_reason"]
    assert result["toolchain"]["name"] == toolchain


def test_it_has_nvccs_symbols(cli):
    def declarations(ptx):
        return sorted(re.findall(r"^\.(?!version|target|address)[^={;]*", ptx, re.MULTILINE))

    run_nvcc(cli, "-ptx", "-arch=sm_80", ALLOWED, "-o", "peer.ptx")
    assert declarations(cli.text(ALLOWED, "ptx")) == declarations(cli.read("peer.ptx").decode())


@pytest.mark.parametrize(
    ("start", "value", "options", "reason"),
    [
        ("\n__shared__ int s;", "s", [], "k.cu:2 uses __shared__"),
        ("#include <cstdint>", "1", [], "k.cu:1 includes <cstdint>"),
        ('#include "h.h"', "1", [], "h.h:2 uses __WORDSIZE"),
        ("#ifdef RAND_MAX\n#endif", "1", [], "k.cu:1 uses RAND_MAX"),
        ("#pragma pack(1)", "1", [], "k.cu:1 uses #pragma pack(1)"),
        ("#define JOIN(a, b) a##b", "JOIN(p, ow)(2.0, 3)", [], "k.cu:1 uses ##"),
        ("__global__ void g() {}\nvoid f() { g<<<1, 1>>>(); }", "1", [], "k.cu:2 uses <<<"),
        ("%:include <cstdint>", "1", [], "k.cu:1 uses %:"),
        ("", "p\\\now(2.0, 3)", [], "k.cu:2 uses pow"),
        ("", "sizeof(1.0L)", [], "k.cu:2 uses 1.0L"),
        ("", "sizeof(L'a')", [], "k.cu:2 uses 'a'"),
        ("__device__ int unused;", "1", [], "k.cu:1 uses __device__ on a variable"),
        ("__device__ int unused(5);", "1", [], "k.cu:1 uses __device__ on a variable"),
        ("const int N = 4; __device__ int unused(N);", "1", [], "k.cu:1 uses __device__ on a"),
        ("const int N = 4; __device__ alignas(N) int v;", "1", [], "k.cu:1 uses __device__ on a"),
        ("", "sizeof(long double)", [], "k.cu:2 uses long"),
        ('namespace n { extern "C" __global__ void j(int*) {} }', "1", [], "NVRTC does not tell"),
        ("namespace { __global__ void j() {} }", "1", [], "it has symbols that are private"),
        ("", "V", ["-DV=pow(2.0,3)"], "the options use pow"),
        ("", "1", ["--debug"], "--debug is set"),
    ],
)
def test_all_else_goes_through_nvcc(cli, start, value, options, reason):
    cli.write("h.h", "#pragma once\n#if __WORDSIZE\n#endif")
    result = cli.compile(cli.write("k.cu", f"{start}\n{store_kernel(value)}").name, *options)
    assert result["frontend"] == "nvcc"
    assert result["frontend_reason"].startswith(reason)
    assert result["toolchain"]["name"] == "cuda-13.0+x86_64-linux-gnu"


def test_explain_gives_the_choice_before_and_after(cli):
    cli.write("only_here.h", "#include <vector>")
    source = cli.write("k.cu", '#include "only_here.h"\n' + store_kernel(1)).name
    said = "front end to try first: nvcc, because only_here.h:1 includes <vector>"
    assert said in cli.run("explain", source, "-t80").stdout
    cli.compile(source)
    explained = cli.json("explain", source, "-t80")
    assert (explained["cache"], explained["frontend"]) == ("hit", "nvcc")


def test_a_toolchain_without_nvcc_refuses_with_the_remedy(cli):
    old = "--toolchain=cuda-12.9"
    assert cli.compile(ALLOWED, old)["frontend"] == "nvrtc"
    source = CASES / "like_nvcc" / "shared_address.cu"
    error = cli.refuse(source, old)
    for part in ["uses __shared__", "cuda-12.9 has no nvcc", "--frontend nvrtc"]:
        assert part in error
    assert cli.compile(source, old, "--frontend=nvrtc")["frontend_reason"] == "it was asked for"
    assert "oops" in cli.refuse(cli.write("k.cu", store_kernel("oops")), old)


def test_a_lock_holds_whichever_front_end_each_target_took(cli):
    private = (
        "#if __CUDA_ARCH__ >= 900\nnamespace { __device__ __noinline__ int f() { return 2; } }"
    )
    cli.write("k.cu", private + "\n#else\n#define f() 1\n#endif\n" + store_kernel("f()"))
    manifest = 'targets = ["sm_80", "sm_90"]\n[[kernel]]\nid = "k"\nsource = "k.cu"\n'
    cli.build(manifest, "--lock")
    cli.build(manifest, "--locked")
    assert "x86_64" not in cli.read("k.lock").decode()
