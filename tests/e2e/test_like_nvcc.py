"""With default flags a source means what it means to nvcc."""

import re
from importlib.metadata import distribution

import pytest

from harness import CASES, store_kernel
from real_nvcc import assert_like_nvcc, machine_code, run_nvcc

FRONT_ENDS = ["nvrtc", "nvcc"]
LIKE_NVCC = CASES / "like_nvcc"
ASSERTS = "__global__ void k(int* p) { assert(*p > 0); }"
SIGNATURES = """
struct Pair { int a, b; };
extern "C" __global__ void __launch_bounds__(32) plain(const float* __restrict__ x, const float* y,
                                                       Pair pair, unsigned n) {}
#define KERNEL(name) extern "C" __global__ void name(double* x) {}
KERNEL(from_macro)
#if 0
extern "C" __global__ void hidden(int) {}
#endif
"""


@pytest.mark.parametrize(
    "name",
    [
        "dependent_launch",
        "gnu_extension",
        "header_gap",
        "host_code",
        "host_macro",
        "implicit_header",
        "int64_type",
        "math_overload",
        "pop_macro",
        "shared_address",
    ],
)
def test_it_has_nvccs_symbols_and_machine_code(cli, name):
    assert assert_like_nvcc(cli, LIKE_NVCC / f"{name}.cu")["frontend"] == "nvcc"


@pytest.mark.parametrize(
    ("name", "text"),
    [("host_macro", ", 1111;"), ("pop_macro", ", 70016;"), ("int64_type", ".entry _Z4iotaPl(")],
)
def test_it_has_the_right_value(cli, name, text):
    assert text in cli.text(LIKE_NVCC / f"{name}.cu", "ptx")


@pytest.mark.parametrize("target", ["80", "100a"])
def test_a_named_instance_is_nvccs_explicit_one(cli, target):
    name = "rms_norm<__half, 128, 512>"
    result = cli.compile(CASES / "rms_norm.cu", "--name", name, target=target)
    assert [kernel["name"] for kernel in result["kernels"]] == [name]
    instance = f"template __global__ void {name}(const __half*, const __half*, __half*);"
    cli.write("k.cu", (CASES / "rms_norm.cu").read_text() + instance)
    run_nvcc(cli, "-cubin", f"-arch=sm_{target}", "k.cu")
    assert machine_code(cli, result["output"]) == machine_code(cli, "k.cubin")


def test_the_list_of_architectures_is_the_fatbins(cli):
    text = "constexpr int list[] = {__CUDA_ARCH_LIST__};\nstatic_assert(list[1] == 900);\n"
    assert cli.compile(cli.write("k.cu", text + store_kernel(1)), target="90,80")["kernels"]


def test_a_cuh_is_a_source(cli):
    source = cli.write("k.CUH", "#pragma once\ntemplate <int N> __global__ void k(size_t, uint) {}")
    result = cli.compile(source, "--name=k<1>", "--Werror")
    assert [kernel["name"] for kernel in result["kernels"]] == ["k<1>"]


def test_a_file_with_host_code_alone_gives_empty_code(cli):
    result = cli.compile(cli.write("k.cu", '#include <cstdio>\nint main() { puts(""); }'))
    assert result["kernels"] == []
    assert "no kernel" in result["warnings"][0]["message"]


@pytest.mark.parametrize("options", [[], ["--frontend=nvcc"], ["--frontend=nvrtc", "--debug"]])
def test_extern_c_kernels_have_their_parameters_types(cli, options):
    result = cli.compile(cli.write("k.cu", SIGNATURES), *options)
    types = {
        each["name"]: [param["type"] for param in each["params"]] for each in result["kernels"]
    }
    assert types == {
        "plain": ["float const*", "float const*", "Pair", "unsigned int"],
        "from_macro": ["double*"],
    }
    assert b"__cubinet" not in cli.read(result["output"])


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize("target", ["90", "80,90+PTX"])
def test_each_name_of_one_instance_is_listed(cli, front_end, target):
    text = "using Sample = short; template <class T> __global__ void fill(T* p) { *p = 1; }"
    names = ["fill<Sample>", "fill<short>"]
    options = [*(f"--name={name}" for name in names), "--frontend", front_end, "--bundle=k.bundle"]
    result = cli.compile(cli.write("k.cu", text), *options, target=target)
    assert {kernel["name"] for kernel in result["kernels"]} == set(names)
    assert {kernel["id"] for kernel in cli.json("list", "k.bundle")["kernels"]} == set(names)


def test_ptx_that_ptxas_refuses_is_not_handed_out(cli):
    source = cli.write("k.cu", '__global__ void k() { asm volatile("wgmma.fence.sync.aligned;"); }')
    assert cli.compile(source, target="90a+PTX")["kernels"]
    for target, emit in [("90a,compute_90", "fatbin"), ("compute_80", "fatbin"), ("90", "ptx")]:
        assert "wgmma.fence" in cli.refuse(source, "--emit", emit, target=target)


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_code_for_linking_depends_on_the_headers_that_were_read(cli, front_end):
    def compile_with(read, unread):
        cli.write("read.h", f"constexpr int kValue = {read};")
        cli.write("unread.h", f"constexpr int kOther = {unread};")
        return cli.compile("k.cu", "--relocatable", "--emit=ptx", "--frontend", front_end)

    includes = '#include "read.h"\n#if 0\n#include "unread.h"\n#endif\n'
    cli.write("k.cu", includes + "namespace { __global__ void k(int* p) { *p = kValue; } }")
    first = compile_with(read=1, unread=1)
    assert compile_with(read=1, unread=2)["cache"] == "hit"
    # Or the two could not be linked together.
    assert compile_with(read=2, unread=1)["kernels"][0]["symbol"] != first["kernels"][0]["symbol"]


@pytest.mark.parametrize("clash", ["", "__constant__ float gamma;"])
@pytest.mark.parametrize(
    ("start", "options", "asserts"),
    [
        ("#include <cassert>", [], True),
        ("#define NDEBUG\n#include <cassert>", [], False),
        ("#undef NDEBUG\n#include <assert.h>", ["-DNDEBUG"], True),
        ("#include <assert.h>\n#define NDEBUG\n#include <assert.h>", [], False),
    ],
)
def test_assert_heeds_ndebug_at_each_include(cli, clash, start, options, asserts):
    """With the clash, NVRTC compiles it with a substitute for the header."""
    ptx = cli.text(cli.write("k.cu", f"{start}\n{clash}\n{ASSERTS}"), "ptx", *options)
    assert ("__assertfail" in ptx) == asserts


@pytest.mark.parametrize(
    ("options", "value"),
    [("-UV -DV=111", "111"), ("-DV=111 -UV", "222"), ("-DV=111 -U V -D V=333", "333")],
)
def test_the_later_of_define_and_undefine_wins(cli, options, value):
    source = cli.write("k.cu", "#ifndef V\n#define V 222\n#endif\n" + store_kernel("V"))
    assert re.findall(r", (\d{3});", cli.text(source, "ptx", "--Werror", *options.split())) == [
        value
    ]


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_pragma_once_knows_a_header_by_all_its_names(cli, front_end):
    text = "\ufeff// A comment.\r\n#pragma once\r\n+ __LINE__ * 100"
    cli.write("real/o.h", text)
    (cli.folder / "inc").mkdir()
    (cli.folder / "inc" / "proj").symlink_to("../real")
    source = cli.write(
        "k.cu", 'const int n = 0\n#include <proj/o.h>\n#include "real/o.h"\n;' + store_kernel("n")
    )
    options = ["-Iinc", "--frontend", front_end]
    assert ", 300;" in cli.text(source, "ptx", *options)
    (cli.folder / "inc" / "proj").unlink()
    cli.write("inc/proj/o.h", text)
    assert ", 600;" in cli.text(source, "ptx", *options)


def test_nvccs_names_for_options_lead_to_ours(cli):
    source = cli.write("k.cu", store_kernel(1))
    assert "nearest is --nvcc-option" in cli.refuse(source, "--expt-relaxed-constexpr", status=2)
    assert "nearest is -I" in cli.refuse(source, "-isystem", ".", status=2)
    cli.write("k.toml", '[[kernel]]\nid = "k"\nsource = "k.cu"\noptions = { ftz = true }')
    assert "'flush_to_zero'" in cli.run("build", "k.toml", "-t80", status=1).stderr


@pytest.mark.parametrize("order", [1, -1])
def test_cub_and_cutlass_come_in_any_order(cli, order):
    headers = ["#include <cub/block/block_reduce.cuh>\n", "#include <cutlass/numeric_types.h>\n"]
    text = "".join(headers[::order]) + store_kernel("cuda::std::fpclassify(*out * 1.f) == FP_ZERO")
    include = distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
    assert cli.compile(cli.write("k.cu", text), "-I", include)["warnings"] == []
