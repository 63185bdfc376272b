"""What comes out: stages, metadata, fatbins, options and linking."""

import re
import subprocess

import pytest

from harness import CASES, store_kernel, toolchain_file

RESOURCES = """
struct Large { char bytes[5000]; };
extern "C" __global__ void __launch_bounds__(128) k(char c, double d, Large large, int* p) {
  __shared__ int tile[100];
  tile[p[0]] = c;
  __syncthreads();
  p[1] = tile[p[2]] + d + large.bytes[0];
}
"""
SPILLS = """
extern "C" __global__ void k(float* p) {
  float v[64];
  _Pragma("unroll") for (int i = 0; i < 64; ++i) v[i] = ((volatile float*)p)[i];
  _Pragma("unroll") for (int i = 0; i < 64; ++i) ((volatile float*)p)[i] = v[63 - i];
}
"""
MATH = 'extern "C" __global__ void k(float* p) { *p = sqrtf(p[1]) / p[2] + p[3] * p[4]; }'
MATH_MLIR = """
gpu.module @m { gpu.func @k(%x: memref<f32>, %y: f32) kernel {
  %v = memref.load %x[] : memref<f32>
  %s = math.sqrt %v : f32
  %d = arith.divf %s, %y : f32
  memref.store %d, %x[] : memref<f32>
  gpu.return
} }
"""


def as_a_cubin_says(report):
    """It has the places of parameters, and not their types."""
    only_inspected = dict.fromkeys(["instructions", "member", "module"])
    return [
        kernel | only_inspected | {"params": [(p["offset"], p["size"]) for p in kernel["params"]]}
        for kernel in report["kernels"]
    ]


@pytest.mark.parametrize(
    ("case", "stages"),
    [
        ("softplus.mlir", ["mlir", "ll", "ptx", "cubin"]),
        ("dialects.mlir", ["mlir", "ll", "ptx", "cubin"]),
        ("no_triple.ll", ["ll", "ptx", "cubin"]),
        ("saxpy.cu", ["ptx", "cubin"]),
    ],
)
def test_each_stage_is_valid_input(cli, case, stages):
    current = CASES / case
    for stage in stages:
        cli.compile(current, "-o", f"step.{stage}")
        current = f"step.{stage}"
    assert cli.text(current, "sass") == cli.text(CASES / case, "sass")


@pytest.mark.parametrize("toolchain", ["cuda-12.9", "cuda-13.0", "cuda-13.5"])
def test_kernel_metadata(cli, new_cli, toolchain):
    cli.write("k.cu", RESOURCES)
    # That toolchain has no nvcc.
    flags = ["--frontend=nvrtc"] if toolchain == "cuda-12.9" else []
    result = cli.compile("k.cu", "--toolchain", toolchain, *flags, target="80 90a 100f 120")
    params = [(0, 1), (8, 8), (16, 5000), (5016, 8)]
    for kernel in result["kernels"]:
        assert [(p["offset"], p["size"]) for p in kernel["params"]] == params
        assert (kernel["static_shared_bytes"], kernel["max_threads"]) == (400, 128)
        assert kernel["spill_bytes"] == 0
    # The file says the same to a machine that never compiled it.
    foreign = new_cli().json("inspect", cli.folder / "k.fatbin")
    assert as_a_cubin_says(foreign) == as_a_cubin_says(result)
    assert foreign["toolchain"]["version"] == result["toolchain"]["version"]
    from_ptx = cli.compile("k.cu", "--emit", "ptx")["kernels"][0]
    assert (from_ptx["params"], from_ptx["max_threads"]) == (result["kernels"][0]["params"], 128)


def test_registers_and_spills_are_what_ptxas_reports(cli):
    cli.write("k.cu", SPILLS)
    kernel = cli.compile("k.cu", "--max-registers", "32")["kernels"][0]
    cli.compile("k.cu", "-o", "k.ptx")
    command = [toolchain_file("bin/ptxas"), "-v", "-arch=sm_80", "-maxrregcount=32", "k.ptx"]
    log = subprocess.run(command, cwd=cli.folder, capture_output=True, text=True, check=True).stderr
    assert kernel["registers"] == int(re.search(r"Used (\d+) registers", log)[1]) == 32
    assert kernel["spill_bytes"] == int(re.search(r"(\d+) bytes spill stores", log)[1]) > 0
    (inspected,) = cli.json("inspect", "k.cubin")["kernels"]
    assert {field: inspected[field] for field in kernel} == kernel


def test_fatbin_with_ptx_and_compression(cli, new_cli):
    plain = cli.compile(CASES / "saxpy.cu", target="8.0;9.0a+PTX compute_120")
    packed = cli.compile(CASES / "saxpy.cu", "--compress", target="8.0;9.0a+PTX compute_120")
    assert packed["size"] < plain["size"] / 2
    found = new_cli().json("inspect", cli.folder / "saxpy.fatbin")
    assert found["targets"] == ["sm_80", "sm_90a", "compute_90a", "compute_120"]
    assert as_a_cubin_says(found) == as_a_cubin_says(packed)


def test_sass_is_nvdisasms(cli):
    cli.compile(CASES / "saxpy.cu")
    command = [toolchain_file("bin/nvdisasm"), "--print-code", cli.folder / "saxpy.cubin"]
    assert cli.text(CASES / "saxpy.cu", "sass") == subprocess.check_output(command, text=True)


def test_a_users_unused_variables_stay(cli):
    declarations = """
    __device__ int counter;
    __constant__ float table[4];
    static __device__ int hidden;
    template <int N> __device__ int templated = N;
    template __device__ int templated<3>;
    """
    ptx = cli.text(cli.write("k.cu", declarations + store_kernel(1)), "ptx")
    kept = re.findall(r"^\.(?:global|const) .*", ptx, re.M)
    assert len(kept) == 4, kept


@pytest.mark.parametrize(
    ("arguments", "present", "absent"),
    [
        ([], ["sqrt.rn.f32", "div.rn.f32"], [".ftz"]),
        (["--fast-math"], ["sqrt.approx.ftz", "div.approx.ftz"], []),
        (["--fast-math", "--prec-div", "--ftz=false"], ["sqrt.approx.f32", "div.rn.f32"], [".ftz"]),
        (["--ftz"], ["sqrt.rn.ftz", "div.rn.ftz"], []),
        (["--prec-div=false", "--prec-sqrt=false"], ["sqrt.approx.f32", "div.full.f32"], []),
        (["--lineinfo"], [".loc"], [", debug"]),
        (["--debug"], [".loc", ", debug"], []),
    ],
)
@pytest.mark.parametrize(("name", "text"), [("k.cu", MATH), ("k.mlir", MATH_MLIR)])
def test_options_reach_the_code(cli, name, text, arguments, present, absent):
    ptx = cli.text(cli.write(name, text), "ptx", *arguments)
    assert [word for word in present if word not in ptx] == []
    assert [word for word in absent if word in ptx] == []
    assert cli.compile(name, *arguments)["warnings"] == []


def test_fma_can_be_forbidden(cli):
    cli.write("k.cu", "__global__ void k(float* p) { *p = p[1] * p[2] + p[3]; }")
    assert "FFMA" in cli.text("k.cu", "sass")
    assert "FFMA" not in cli.text("k.cu", "sass", "--fmad=false")


def test_ptxas_tuning(cli):
    assert "STRONG.GPU" in cli.text(CASES / "saxpy.cu", "sass", "--ptxas-option=-dlcm=cg")
    assert "STRONG.GPU" not in cli.text(CASES / "saxpy.cu", "sass")


def test_standard_and_macros(cli):
    cli.write("k.cu", "static_assert(__cplusplus == WANT && F(2) == 3);\n" + store_kernel("A"))
    macros = ["-DA=1, 2", "-DF(x)=x + 1", "-D", "WANT = 202002L"]
    cli.compile("k.cu", "--std", "C++20", *macros)
    assert "static assertion failed" in cli.refuse("k.cu", *macros)
    assert '"A" is undefined' in cli.refuse("k.cu", "--std=20", *macros, "-UA")


def test_warning_control(cli):
    cli.write("k.cu", "__global__ void k() { int unused; }")
    first, again = cli.compile("k.cu"), cli.compile("k.cu")
    assert [(w["file"], w["line"]) for w in first["warnings"]] == [("k.cu", 1)]
    assert (again["cache"], again["warnings"]) == ("hit", first["warnings"])
    assert cli.compile("k.cu", "-w")["warnings"] == []
    assert cli.compile("k.cu", "--diag-suppress", "550,177")["warnings"] == []
    assert "k.cu:1: error" in cli.refuse("k.cu", "--Werror")
    assert "k.cu:1: error" in cli.refuse("k.cu", "--diag-error=177")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["saxpy.cu"], "no target"),
        (["saxpy.cu", "-t", "hopper9"], "'hopper9' is no target"),
        (["saxpy.cu", "-t80", "--time=x"], "--time"),
        (["saxpy.cu", "-t80", "--ptxas-option=--output-file=x"], "not allowed"),
        (["saxpy.cu", "-t80,90", "-o", "k.cubin"], "only a fatbin"),
        (["saxpy.cu", "-t80", "--emit", "llvm"], "cannot give llvm"),
        (["saxpy.cu", "-t80", "-DA=1\n#include </etc/passwd>"], "line break"),
        (["saxpy.cu", "-t80", "-o", "saxpy.cu", "--emit", "ptx"], "would replace the input"),
        (["saxpy.cu", "-t80", "--server", "nowhere"], "HOST:PORT"),
        (["k.ptx", "-t80", "-DA", "--fast-math"], "--fast-math, -D cannot apply to ptx"),
        (["k.txt", "-t80"], "-x"),
    ],
)
def test_wrong_usage(cli, arguments, words):
    cli.write("saxpy.cu", (CASES / "saxpy.cu").read_text())
    assert words in cli.run("compile", *arguments, status=2).stderr


@pytest.mark.parametrize(
    "kinds",
    [
        ("ltoir", "ltoir"),
        ("cubin", "cubin"),
        ("ptx", "ltoir"),
        ("cubin", "ptx"),
        ("fatbin", "fatbin"),
    ],
)
def test_link(cli, kinds):
    # Two files of one name, each with a private symbol of one name.
    private = "namespace { __device__ int calls; }\n"
    cli.write(
        "a/k.cu", private + "__device__ int f(); __global__ void k(int* p) { *p = f() + ++calls; }"
    )
    cli.write("b/k.cu", private + "__device__ int f() { return ++calls; }")
    objects = [f"a/k.{kinds[0]}", f"b/k.{kinds[1]}"]
    for folder, output in zip("ab", objects, strict=True):
        cli.compile(f"{folder}/k.cu", "--relocatable", "-o", output)

    result = cli.json("link", *objects, "-t", "sm_80", "-o", "k.cubin")
    assert [(k["name"], k["spill_bytes"]) for k in result["kernels"]] == [("k", 0)]
    assert result["warnings"] == []
    assert ("CALL" in cli.text("k.cubin", "sass")) == (kinds != ("ltoir", "ltoir"))
    assert "_Z1fv" in cli.run("link", objects[0], "-t80", status=1).stderr
    twice = cli.run("link", objects[0], *objects, "-t80", status=1).stderr
    assert re.search("Multiple definition|multiply defined", twice)


def test_link_refuses_what_is_not_relocatable(cli):
    cli.compile(CASES / "saxpy.cu")
    assert "--relocatable" in cli.run("link", "saxpy.cubin", "-t80", status=1).stderr


def test_inspect_refuses_other_files(cli):
    cli.compile(CASES / "saxpy.cu")
    cli.write("half.cubin", cli.read("saxpy.cubin")[:1000])
    assert "damaged cubin" in cli.run("inspect", "half.cubin", status=1).stderr
    assert "not a cubin" in cli.run("inspect", CASES / "saxpy.cu", status=1).stderr


def test_an_option_for_a_stage_that_is_not_reached_gets_a_warning(cli):
    options = [CASES / "saxpy.cu", "--max-registers=32"]
    assert cli.compile(*options)["warnings"] == []
    [warning] = cli.compile(*options, "--emit=ptx")["warnings"]
    assert warning["message"] == "--max-registers has no effect on this output"
