"""Sources that only NVRTC takes compile by default, and with the host's meaning where they can."""

import re

import pytest

from harness import CASES, store_kernel
from real_nvcc import assert_like_nvcc, machine_code, run_nvcc

LIKE_NVCC = CASES / "like_nvcc"
HOST_HEADERS = "".join(
    f"#include <{name}>\n"
    for name in [
        "cassert",
        "cfloat",
        "cinttypes",
        "climits",
        "cmath",
        "cstddef",
        "cstdint",
        "cstdio",
        "cstdlib",
        "cstring",
        "math.h",
        "stdint.h",
        "type_traits",
        "utility",
        "limits",
        "tuple",
        "array",
        "functional",
        "algorithm",
        "iostream",
        "vector",
        "string",
    ]
)
# Each function adds a digit.
WITHOUT_DEVICE = """
#include <cstdint>
#include <tuple>
int plain();
int plain() { return 1; }
extern "C" int linked() { return 20; }
namespace outer::inner {
template <class T, int N = (2 > 1)>
[[nodiscard]] static inline std::enable_if_t<(N > 0), T> generic() { return 300; }
}
struct Value {
  Value() = default;
  explicit Value(int n) : first{n}, second(n) {}
  ~Value() {}
  int operator()() const { return first; }
  operator int() const;
  friend bool operator<(const Value& a, const Value& b) { return a.first < b.first; }
 private:
  int (*unused)(int) = nullptr;
  int first, second;
};
Value::operator int() const { return second; }
auto trailing(int n) -> std::tuple<int, float> { return {n, 0.f}; }
#if __WORDSIZE == 64
extern "C" __global__ void k(int* out) {
  int low = 0, high = 600000;
  std::swap(low, high);
  float unused;
  std::tie(high, unused) = trailing(7000000);
  *out = plain() + linked() + outer::inner::generic<int>() + Value(4000)() + Value(50000) + low +
         high + (Value(2) < Value(1));
}
#endif
"""


def stored(cli, text, *options):
    return re.findall(r", (\d{3,});", cli.text(cli.write("k.cu", text), "ptx", *options))


def test_functions_need_no_device_mark(cli):
    assert stored(cli, WITHOUT_DEVICE, "--Werror") == ["7654321"]
    run_nvcc(cli, "-ptx", "k.cu", status=1)
    assert "NVRTC's liberties" in cli.compile("k.cu")["frontend_reason"]


@pytest.mark.parametrize("options", [[], ["-w"], ["--diag-suppress=20011"], ["--Werror"]])
def test_a_call_that_nvcc_would_drop_with_a_warning_is_made(cli, options):
    text = """#include <cstdint>
        int helper() { return 123; }
        template <class T> __host__ __device__ T both() { return helper(); }
        """
    assert stored(cli, text + store_kernel("both<int>()"), *options) == ["123"]


def test_a_call_that_nvcc_would_drop_in_silence_is_made(cli):
    text = """#include <cuda/std/functional>
        struct Functor { int operator()() const { return 123; } };
        """
    assert stored(cli, text + store_kernel("cuda::std::invoke(Functor())")) == ["123"]


def test_a_call_that_no_gpu_could_make_stays_as_nvcc_has_it(cli):
    text = """#include <cstdlib>
        template <class T> __host__ __device__ T both(T n) { return n > 0 ? n : rand(); }
        """
    result = assert_like_nvcc(cli, cli.write("k.cu", text + store_kernel("both(*out)")))
    assert "[#20011]" in str(result["warnings"])


def test_a_tuple_has_the_hosts_layout(cli):
    # The first member comes second.
    assert re.search(r"add.s64.*, 4;|\+4\]", cli.text(LIKE_NVCC / "std_layout.cu", "ptx"))


@pytest.mark.parametrize("headers", ["", HOST_HEADERS])
def test_a_source_may_define_the_hosts_types(cli, headers):
    own = "typedef long long ssize_t;\nusing int64_t = long long;\ntypedef short uint;\n"
    kernel = "__global__ void k(ssize_t* a, int64_t b, uint c, double* d) { *d = pow(2.0, -1030); }"
    result = cli.compile(cli.write("k.cu", headers + own + kernel))
    assert (result["kernels"][0]["symbol"], result["frontend"]) == ("_Z1kPxxsPd", "nvcc")


CLASH = "__constant__ float gamma;\n"


@pytest.mark.parametrize("toolchain", ["cuda-13.0", "cuda-13.5"])
def test_nvrtc_takes_what_clashes_with_the_hosts_headers(cli, toolchain):
    text = (CASES / "many_host_headers.cu").read_text() + HOST_HEADERS + CLASH
    # NVRTC has no tuple with the host's layout.
    text = text.replace("auto [x, y] = std::make_tuple(1, 2);", "int x = 1, y = 2;")
    text += "static_assert(std::is_same_v<decltype(std::pow(1.f, 2)), double>);"
    result = cli.compile(cli.write("k.cu", text), "--toolchain", toolchain)
    assert (result["frontend"], result["frontend_reason"]) == ("nvrtc", "only NVRTC takes it")
    (note,) = result["warnings"]
    assert "nvcc refuses it: declaration is incompatible" in note["message"]


@pytest.mark.parametrize("name", ["std_layout.cu", "host_macro.cu", "pop_macro.cu"])
def test_but_not_where_it_would_mean_something_else(cli, name):
    assert "gamma" in cli.refuse(cli.write("k.cu", (LIKE_NVCC / name).read_text() + CLASH))


def test_nvrtcs_pow_is_the_standards(cli):
    source = cli.write("k.cu", CLASH + "__global__ void k(double* d) { *d = pow(2.0, -1030); }")
    plain = cli.write("plain.cu", "__global__ void k(double* d) { *d = pow(2.0, -1030.0); }")
    assert cli.compile(source, "-oours.cubin")["frontend"] == "nvrtc"
    cli.compile(plain, "--frontend=nvrtc", "-oplain.cubin")
    assert machine_code(cli, "ours.cubin") == machine_code(cli, "plain.cubin")


def test_nvrtc_does_not_cover_up_an_error(cli):
    text = '#ifdef __NVCC__\n#include "forgotten.h"\n#endif\n' + store_kernel(1)
    assert "forgotten.h" in cli.refuse(cli.write("k.cu", text))


def test_a_slip_is_reported_alone(cli):
    text = "#include <cstdint>\nint helper() { return 1; }\n" + store_kernel("helper() + oops")
    errors = re.findall(r"k.cu:\d+: error: (.*)", cli.refuse(cli.write("k.cu", text)))
    assert errors == ['identifier "oops" is undefined']


def test_nvrtc_by_name_is_the_stock_one(cli):
    stock = "--frontend=nvrtc"
    assert cli.compile(LIKE_NVCC / "prelude_clash.cu", stock)["frontend"] == "nvrtc"
    assert "uint32_t" in cli.refuse(cli.write("k.cu", store_kernel("uint32_t{1}")), stock)
    assert "leave out --frontend nvrtc" in cli.refuse(LIKE_NVCC / "int64_type.cu", stock)


@pytest.mark.parametrize("standard", ["11", "20"])
def test_the_builtins_that_count_bits(cli, standard):
    text = """static_assert(__builtin_clz(1) == 31 && __builtin_clzll(1) == 63, "");
        static_assert(__builtin_ctzl(8) == 3 && __builtin_ffs(8) == 4 && !__builtin_ffsll(0), "");
        static_assert(__builtin_popcount(-1) == 32 && __builtin_ffs(-1) == 1, "");
        __global__ void k(long* x) { *x = __builtin_popcountl(x[1]) + __builtin_ctzll(x[2]); }"""
    assert "popc.b64" in cli.text(cli.write("k.cu", text), "ptx", f"--std={standard}")
