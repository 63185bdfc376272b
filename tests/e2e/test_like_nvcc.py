"""A source means the same to NVRTC, with our headers, as it does to nvcc."""

import re
from importlib.metadata import distribution

import pytest

from harness import store_kernel

FRONT_ENDS = ["nvrtc", "nvcc"]
ASSERTS = "__global__ void k(int* p) { assert(*p > 0); }"
# Each static_assert holds under nvcc.
FACTS = """
#include <stdint.h>
#include <algorithm>
#include <cmath>
#include <cuda_fp16.h>
#include <type_traits>
#include <cuda/std/cmath>
#define SAME(call, T) static_assert(std::is_same<decltype(call), T>::value, #call)
#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ || __SIZEOF_POINTER__ != 8
#error another machine
#endif
#if defined(__USE_FAST_MATH__) || defined(__CUDA_FTZ)
#error fast math
#endif
static_assert(sizeof(int_fast16_t) + sizeof(std::uint_fast32_t) + sizeof(ssize_t) == 24, "");
static_assert(INT_FAST16_MAX == INT64_MAX, "");
static_assert(__builtin_clz(5) == 29 && __builtin_clzll(5) == 61 && __builtin_ctzl(40) == 3, "");
static_assert(__builtin_popcount(~1u) == 31 && __builtin_ffs(0) == 0, "");

__global__ void k(float* p, float x, int i, uint64_t u, size_t n, int64_t s, __half h) {
  SAME(std::pow(x, i), double);
  SAME(std::pow(x, x), float);
  SAME(std::atan2(x, i), double);
  SAME(std::fmax(x, x), float);
  SAME(sqrt(i) + 0.f, double);
  SAME(sqrt(x) + fmod(x, x) + std::exp(x), float);
  SAME(atan2(x, i), double);
  p[3] = 1 / sqrt(i) + pow(2, i) + log2(n) + std::ceil(i) + fmin(x, 1.0) + hypot(i, i);
  SAME(std::fma(x, x, i), double);
  p[0] = min(u, n) + max(s, 0L) + __builtin_clz(i) + __builtin_popcountll(u);
  p[1] = std::pow(x, i) + std::fmod(x, 2) + std::fma(x, x, i) + std::pow(h, x);
  constexpr int kLeast = std::min({3, 1, 2}) + std::max({3, 7, 2});
  static_assert(kLeast + std::min(uint64_t{2}, size_t{3}) == 10, "");
  using namespace std;
  p[2] = pow(x, i) + pow(i, i) + sqrt(i) + fmax(x, 0.0) + atan2(x, i) + min(u, n) + max(i, 1);
}
"""


@pytest.mark.parametrize(
    "options",
    [
        ["--frontend=nvcc", "--nvcc-option=--expt-relaxed-constexpr"],
        *([f"--toolchain=cuda-{release}"] for release in ["12.9", "13.0", "13.5"]),
    ],
)
def test_types_macros_and_builtins(cli, options):
    assert cli.compile(cli.write("k.cu", FACTS), *options)["warnings"] == []


@pytest.mark.parametrize("front_end", FRONT_ENDS)
@pytest.mark.parametrize(
    ("start", "options", "asserts"),
    [
        ("#include <cassert>", [], True),
        ("#define NDEBUG\n#include <cassert>", [], False),
        ("#undef NDEBUG\n#include <assert.h>", ["-DNDEBUG"], True),
        ("#include <assert.h>\n#define NDEBUG\n#include <assert.h>", [], False),
    ],
)
def test_assert_heeds_ndebug_at_each_include(cli, front_end, start, options, asserts):
    ptx = cli.text(
        cli.write("k.cu", f"{start}\n{ASSERTS}"), "ptx", "--frontend", front_end, *options
    )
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


@pytest.mark.parametrize(
    "text", ["typedef unsigned long uint64_t;\n" + store_kernel(1), store_kernel("__COUNTER__")]
)
def test_what_only_nvcc_takes_is_refused_with_the_remedy(cli, text):
    assert "--frontend nvcc" in cli.refuse(cli.write("k.cu", text))
    assert cli.compile("k.cu", "--frontend=nvcc")["kernels"]


def test_nvccs_names_for_options_lead_to_ours(cli):
    source = cli.write("k.cu", store_kernel(1))
    assert "nearest is --nvcc-option" in cli.refuse(source, "--expt-relaxed-constexpr", status=2)
    assert "nearest is -I" in cli.refuse(source, "-isystem", ".", status=2)
    cli.write("k.toml", '[[kernel]]\nid = "k"\nsource = "k.cu"\noptions = { ftz = true }')
    assert "'flush_to_zero'" in cli.run("build", "k.toml", "-t80", status=1).stderr


@pytest.mark.parametrize("standard", ["11", "14", "20"])
def test_a_sources_own_overloads_are_preferred_to_ours(cli, standard):
    text = """#include <algorithm>
        #include <cmath>
        template <class T> __device__ int sqrt(T) { return 100; }
        template <class A, class B> __device__ int hypot(A, B) { return 20; }
        __device__ int __builtin_clz(unsigned) { return 3; }
        """ + store_kernel("sqrt(4) + hypot(1, 2) + __builtin_clz(1)")
    assert ", 123;" in cli.text(cli.write("k.cu", text), "ptx", "--std", standard, "--Werror")


@pytest.mark.parametrize("order", [1, -1])
def test_cub_and_cutlass_come_in_any_order(cli, order):
    headers = ["#include <cub/block/block_reduce.cuh>\n", "#include <cutlass/numeric_types.h>\n"]
    text = "".join(headers[::order]) + store_kernel("cuda::std::fpclassify(*out * 1.f) == FP_ZERO")
    include = distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
    assert cli.compile(cli.write("k.cu", text), "-I", include)["warnings"] == []


def test_macros_with_everyday_names_leave_our_headers_alone(cli):
    names = ["A", "B", "C", "N", "K", "M", "Real", "None", "c", "low", "high"]
    includes = "".join(f"#include <{name}>\n" for name in ["algorithm", "cmath", "cassert"])
    source = cli.write("k.cu", includes + store_kernel("sqrt(N) + __builtin_clz(K)"))
    assert cli.compile(source, *(f"-D{name}=4" for name in names))["kernels"]
