"""Each kind of input compiles, or is refused with its place and cause."""

import subprocess

import pytest

from harness import CASES, store_kernel

TARGETS = ["sm_80", "sm_90a", "sm_100a", "sm_103a"]
TOOLCHAINS = ["cuda-12.9", "cuda-13.0", "cuda-13.5"]


@pytest.mark.parametrize(
    ("case", "arguments", "kernels"),
    [
        ("saxpy.cu", [], ["saxpy"]),
        ("host_headers.cu", [], ["row_max"]),
        ("private_names.cu", [], ["take_ticket<1>"]),
        ("rms_norm.cu", ["--name", "rms_norm<__half, 128, 64>"], ["rms_norm<__half, 128, 64>"]),
        ("computed_include/kernel.cu", ["-I", CASES / "computed_include/include"], ["store_value"]),
        ("no_triple.ll", [], ["squash"]),
        ("softplus.mlir", [], ["softplus"]),
        ("tile_store.mlir", [], ["tile_store"]),
        ("tile_store_scalar.mlir", [], ["tile_store"]),
        ("fp8_saturate.mlir", [], ["to_fp8"]),
        ("branch_smem.mlir", [], ["either"]),
        ("launch_twice.mlir", [], ["main_kernel", "main_kernel_0"]),
        ("dialects.mlir", [], ["loops", "tensor_cores", "vectors"]),
    ],
)
def test_case_compiles_for_every_generation(cli, case, arguments, kernels):
    result = cli.compile(CASES / case, *arguments, target=",".join(TARGETS))
    found = [(kernel["target"], kernel["name"]) for kernel in result["kernels"]]
    assert found == [(target, name) for target in TARGETS for name in kernels]
    assert all(kernel["registers"] > 0 for kernel in result["kernels"])
    assert [w for w in result["warnings"] if w["severity"] != "note"] == []


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("foreign_dialect.mlir", [":6:", "'cute_nvgpu.convert'", "dialect 'cute_nvgpu'"]),
    ],
)
def test_case_is_refused_at_its_line(cli, case, words, target):
    first = cli.refuse(CASES / case, target=target).splitlines()[0]
    assert all(word in first for word in [case, *words]), first


@pytest.mark.parametrize("toolchain", ["cuda-13.0", "cuda-13.5"])
def test_host_headers_work_without_warnings(cli, toolchain):
    result = cli.compile(CASES / "many_host_headers.cu", "--toolchain", toolchain, target="sm_90")
    assert (result["frontend"], result["warnings"]) == ("nvcc", [])


def test_what_nvcc_declares_without_includes(cli):
    body = "__global__ void k(float* p, int64_t n, uint m) { *p = -INFINITY * M_PI + INT_MAX; }"
    assert len(cli.compile(cli.write("k.cu", body))["kernels"]) == 1


@pytest.mark.parametrize(
    ("case", "tool", "binary"),
    [
        ("no_triple.ll", ["llvm-as-22"], "k.bc"),
        ("softplus.mlir", ["mlir-opt-22", "--emit-bytecode"], "k.mlirbc"),
    ],
)
def test_binary_ir_gives_what_its_text_gives(cli, case, tool, binary):
    subprocess.run([*tool, CASES / case, "-o", cli.folder / binary], check=True)
    assert cli.compile(binary)["digest"] == cli.compile(CASES / case)["digest"]


SAVED_AS = {
    "bom": lambda text: b"\xef\xbb\xbf" + text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf16": lambda text: text.encode("utf-16"),
    "trailing_nul": lambda text: text.encode() + b"\0",
    "no_last_newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("how", SAVED_AS)
@pytest.mark.parametrize("case", ["saxpy.cu", "saxpy.ptx", "no_triple.ll", "softplus.mlir"])
def test_a_file_as_people_save_it(cli, case, how):
    text = cli.text(CASES / "saxpy.cu", "ptx") if "ptx" in case else (CASES / case).read_text()
    clean = cli.compile(cli.write(case, text))
    saved = cli.compile(cli.write(f"déjà vu/{case.upper()}", SAVED_AS[how](text)))
    assert saved["digest"] == clean["digest"]


def test_headers_as_people_save_them(cli):
    cli.write("mes en-têtes/valeur é.h", SAVED_AS["utf16"]("#define V \\\r\n 7\r\n"))
    cli.write("k.cu", SAVED_AS["bom"]('#include "valeur é.h"\r\n' + store_kernel("V")))
    assert "7;" in cli.text("k.cu", "ptx", "-I", "mes en-têtes", "--lineinfo")


def test_ptx_comments_need_not_be_ascii(cli):
    ptx = cli.text(CASES / "saxpy.cu", "ptx").encode()
    clean = cli.compile(cli.write("clean.ptx", ptx))
    assert cli.compile(cli.write("k.ptx", b"// \xe9\xff\n" + ptx))["digest"] == clean["digest"]


def test_nul_inside_a_source_is_refused(cli):
    assert "k.cu:2: error: a NUL byte" in cli.refuse(cli.write("k.cu", store_kernel(1) + "\0oops"))


def test_ptx_for_an_old_target(cli):
    ptx = ".version 6.0\n.target sm_30\n.address_size 64\n.visible .entry k() { ret; }\n"
    assert cli.compile(cli.write("k.ptx", ptx), target="sm_90a")["kernels"][0]["target"] == "sm_90a"


def test_ptx_newer_than_the_toolchain(cli):
    ptx = "// new\n.version 9.2\n.target sm_80\n.address_size 64\n.visible .entry k() { ret; }\n"
    error = cli.refuse(cli.write("k.ptx", ptx))
    assert all(word in error for word in ["k.ptx:2", "9.2", "9.0", "CUDA 13.2", "--toolchain"])
    cli.compile("k.ptx", "--toolchain", "cuda-13.5")


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [
        ("k.cu", "\n\n__global__ void k() { nope(); }", "k.cu:3: error: "),
        ("k.ptx", ".version 8.0\n.target sm_80\n.entry k() {\n nope;\n}", "k.ptx:4: error: "),
        ("k.ll", "define void @k() {\n  nope\n}", "k.ll:2:3: error: "),
        ("k.ll", 'target triple = "x86_64-linux-gnu"', "k.ll: error: this IR is for x86_64"),
        ("k.mlir", "module {\n  nope.op\n}", "k.mlir:2:3: error: "),
        ("k.ltoir", "nonsense", "k.ltoir: "),
    ],
)
def test_errors_have_file_and_line(cli, name, text, place):
    cli.write(name, text)
    assert place in cli.refuse(name)


def test_an_error_in_a_header_names_its_local_path(cli, tmp_path):
    header = tmp_path / "elsewhere" / "bad.h"
    header.parent.mkdir()
    header.write_text("\n#error broken\n")
    cli.write("k.cu", "#include <bad.h>\n")
    assert f"{header}:2:2: error: " in cli.refuse("k.cu", "-I", header.parent)


@pytest.mark.parametrize(
    ("name", "text", "hint"),
    [
        ("k.cu", "template <class T> __global__ void k(T*) {}", "--name"),
        ("k.cu", "", "__global__"),
        ("k.ll", "define void @f() { ret void }", "ptx_kernel"),
        ("k.mlir", "module {}", "gpu.launch"),
    ],
)
def test_a_source_without_a_kernel_says_why(cli, name, text, hint):
    error = cli.refuse(cli.write(name, text))
    assert "no kernel" in error
    assert hint in error


def test_a_mebibyte_of_diagnostics_stays_readable(cli):
    lines = [f'#warning "{number} {"x" * 500}"' for number in range(3000)]
    error = cli.refuse(cli.write("k.cu", "\n".join([*lines, "#error the real problem"])))
    assert "k.cu:3001:2: error" in error
    assert "more diagnostics are not shown" in error
    assert len(error) < 1 << 20


def test_architecture_macros_follow_the_suffix(cli):
    cli.write("k.cu", "#ifndef __CUDA_ARCH_FEAT_SM90_ALL\n#error plain\n#endif\n" + store_kernel(1))
    cli.compile("k.cu", target="sm_90a")
    assert "k.cu:2" in cli.refuse("k.cu", target="sm_90")


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_every_target_of_a_toolchain(cli, toolchain):
    listed = {entry["name"]: entry for entry in cli.json("toolchain", "list")["toolchains"]}
    targets = listed[toolchain]["targets"]
    assert {"sm_75", "sm_80", "sm_87", "sm_89", "sm_100f", "sm_103a", "sm_120", "sm_121"} <= set(
        targets
    )
    result = cli.compile(CASES / "saxpy.cu", "--toolchain", toolchain, target=" ".join(targets))
    assert [kernel["target"] for kernel in result["kernels"]] == targets


@pytest.mark.parametrize("target", ["sm_70", "sm_90f", "sm_101", "sm_200"])
def test_a_target_that_the_toolchain_lacks(cli, target):
    assert f"has no target {target}" in cli.refuse(CASES / "saxpy.cu", target=target)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("k.cu", "#include <nope.h>", "folders given with -I"),
        ("k.cu", "int f(); __global__ void k(int* p) { *p = f(); }", "--relocatable"),
        ("k.cu", "__global__\u00a0void k() {}", "no-break space"),
        ("k.ptx", ".version 8.0\n.target sm_90\n.entry k() { ret; }", "sm_90 is newer than sm_80"),
    ],
)
def test_a_common_mistake_gets_advice(cli, name, text, advice):
    assert advice in cli.refuse(cli.write(name, text))


@pytest.mark.parametrize("flag", ["--fmad", "--ftz", "--fast-math", "--max-registers", "--timeout"])
@pytest.mark.parametrize("value", ["flase", "x", "99999999999999999999999z"])
def test_a_mistyped_value_is_refused_by_name(cli, flag, value):
    assert flag in cli.refuse("k.cu", f"{flag}={value}", status=2)


def test_a_mistyped_word_gets_the_nearest(cli):
    assert "nearest is --target" in cli.refuse("k.cu", "-arch=sm_80", status=2)
    assert "nearest is --fast-math" in cli.refuse("k.cu", "--fastmath", status=2)
    assert "nearest is --lineinfo" in cli.refuse("k.cu", "-lineinfo", status=2)
    assert "nearest is compile" in cli.run("compil", "k.cu", status=2).stderr
