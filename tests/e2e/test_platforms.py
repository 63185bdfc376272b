"""The runtime as others link it: exported kernels, aarch64 under qemu, and manylinux."""

import hashlib
import os
import re
import shutil
import struct
import subprocess

import pytest

from harness import BIN, CASES, ROOT, build_tvm_ffi_module, store_kernel

BUILD = BIN.parent
ARM = "aarch64-linux-gnu"
# With 64 KiB pages, as on Grace.
QEMU = ["qemu-aarch64", "-p", "65536", "-L", f"/usr/{ARM}"]

MANIFEST = f"""targets = ["sm_80", "sm_90a"]
[[kernel]]
id = "saxpy"
source = "{CASES / "saxpy.cu"}"
[[kernel]]
id = 'odd */ "name"??/'
source = "pair.cu"
"""
PAIR = "struct Pair { char a; short b; }; __global__ void pair(Pair p, double d) {}"
PROGRAM = r"""
#include <stdio.h>
#include "ops.h"
int main(void) {
  const cubinet_launch_config config = cubinet_launch_config_1d(3, 64);
  const unsigned char pair[4] = {1, 2, 3, 4};
  if (ops_saxpy(&config, -5, 1.5f, (void*)0x1000, NULL)) return 1;
  if (ops_odd_name(&config, pair, 4, 2.0)) return 1;
  if (ops_odd_name(&config, pair, 3, 2.0)) puts(cubinet_last_error());
}
"""
PROJECT = """cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(ops REQUIRED)
add_executable(app app.c)
target_compile_options(app PRIVATE -std=c99 -Wall -Wextra -pedantic -Werror)
target_link_libraries(app PRIVATE ops::kernels)
"""

pytestmark = pytest.mark.timeout(1500)


def cross_built(platform):
    subprocess.run([ROOT / "dev", "cross", platform], check=True)
    return BUILD / platform / "install"


@pytest.fixture(scope="module")
def aarch64():
    return cross_built("aarch64")


@pytest.fixture(scope="module")
def manylinux():
    if not shutil.which("micromamba") and not os.environ.get("CI"):
        pytest.skip("the manylinux compiler needs micromamba")
    return cross_built("manylinux")


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("install")
    subprocess.run(
        ["cmake", "--install", BUILD, "--component", "runtime", "--prefix", prefix], check=True
    )
    return prefix


def check_exported_program(cli, runtime, host, *cmake_options, runner=()):
    cli.write("pair.cu", PAIR)
    cli.build(MANIFEST, "--host", host, "-o", "ops.bundle")
    cli.run("export", "ops.bundle", "--host", host, "-o", "my ops")
    cli.write("app.c", PROGRAM)
    cli.write("CMakeLists.txt", PROJECT)
    prefixes = f"-DCMAKE_PREFIX_PATH={cli.folder / 'my ops'};{runtime}"
    cli.launch("cmake", "-GNinja", "-Bout", prefixes, *cmake_options, LD_LIBRARY_PATH="")
    cli.launch("ninja", "-Cout", LD_LIBRARY_PATH="")
    assert "has 4 bytes, and its argument has 3" in cli.launch(*runner, "out/app")

    cli.run("unpack", "ops.bundle")
    digests = [
        hashlib.sha256(cli.read(f"{n}.sm_90a.cubin")).hexdigest() for n in ["saxpy", "odd_name"]
    ]
    saxpy = [struct.pack(*item).hex() for item in [("i", -5), ("f", 1.5), ("Q", 0x1000), ("Q", 0)]]
    assert cli.driver_log() == [
        ["load", digests[0]],
        ["launch", "saxpy", "3,1,1", "64,1,1", "0", *saxpy],
        ["load", digests[1]],
        ["launch", "_Z4pair4Paird", "3,1,1", "64,1,1", "0", "01020304", struct.pack("d", 2).hex()],
    ]


def test_an_exported_program(cli, native):
    cli.use_fake_driver()
    check_exported_program(cli, native, "x86_64-linux-gnu")


def build_with_signature(cli, signature, target="sm_90"):
    kernel = 'extern "C" __global__ void k(float** t, float* p, long n, int2 s) { t[n] = p; }'
    cli.write("k.cu", kernel)
    tags = f'tags = {{ signature = "{signature}" }}'
    cli.build(f'[[kernel]]\nid = "k"\nsource = "k.cu"\ntargets = ["{target}"]\n{tags}')


@pytest.mark.parametrize("target", ["sm_90", "sm_100a"])
def test_a_signature_decides_the_types_of_a_launcher(cli, target):
    build_with_signature(cli, "*,*fp32,i64,_", target)
    cli.run("export", "k.bundle", "-o", "out")
    assert b"arg0, const void* arg1, int64_t arg2, const void* arg3, " in cli.read("out/k.h")


@pytest.mark.parametrize("signature", ["*,*", "*,*,i32,_", "*,*,fp64,_", "*,*,long,_"])
def test_a_signature_must_fit_its_kernel(cli, signature):
    build_with_signature(cli, signature)
    assert "parameter" in cli.run("export", "k.bundle", "-o", "out", status=1).stderr


@pytest.mark.parametrize("name", ["math", "cuda", "m"])
def test_an_export_hides_no_file_of_the_system(cli, name):
    cli.write("pair.cu", PAIR)
    cli.build(MANIFEST, "-o", f"{name}.bundle")
    written = cli.run("export", f"{name}.bundle", "-o", "out").stdout.split()
    assert {f"out/kernels_{name}.h", f"out/libkernels_{name}.a"} <= set(written)
    refused = cli.run("export", f"{name}.bundle", "-o", "out", "--name", name, status=2)
    assert "system header" in refused.stderr


@pytest.mark.long
def test_an_exported_program_for_aarch64(cli, aarch64):
    cli.use_fake_driver(aarch64.parent / "fake_cuda")
    options = ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_C_COMPILER={ARM}-gcc"]
    check_exported_program(cli, aarch64, ARM, *options, runner=QEMU)


@pytest.mark.long
def test_a_tvm_ffi_module_links_for_aarch64(cli, aarch64):
    cli.write("pair.cu", PAIR)
    cli.build(MANIFEST, "--host", ARM, "-o", "ops.bundle")
    build_tvm_ffi_module(cli, ARM, aarch64 / "lib")
    symbols = cli.launch("readelf", "-hW", "--dyn-syms", "ops.so")
    assert all(word in symbols for word in ["AArch64", "__tvm_ffi_saxpy", "__tvm_ffi_odd_name"])
    assert "UND cubinet" not in symbols


@pytest.mark.long
def test_the_aarch64_cli_uses_an_x86_server_and_makes_the_same_files(
    cli, new_cli, shared_server, aarch64
):
    arm = new_cli(shared_server)
    for each in [cli, arm]:
        each.write("pair.cu", PAIR)
        each.write("k.toml", MANIFEST)
    cli.run("build", "k.toml", "--host", ARM)
    cli.run("export", "k.bundle", "--host", ARM, "-o", "out")
    command = [*QEMU, aarch64 / "bin" / "cubinet"]
    assert "0 compiled, 4 cached" in arm.launch(*command, "build", "k.toml")
    arm.launch(*command, "export", "k.bundle", "-o", "out")
    for name in ["k.bundle", "out/libk.a", "out/k.h"]:
        assert arm.read(name) == cli.read(name)


def test_export_refuses_cuda_code_for_the_other_host(cli):
    source = cli.write("pair.cu", PAIR)
    for built, exported in [([], ["--host", ARM]), (["--host", ARM], [])]:
        cli.build(MANIFEST, *built)
        cli.compile(source, "--bundle=one.bundle", *built)
        for bundle in ["k.bundle", "one.bundle"]:
            refusal = cli.run("export", bundle, "-o", "out", *exported, status=1).stderr
            assert "is CUDA C++ that was built for" in refusal
            assert not (cli.folder / "out").exists()
    cli.compile(CASES / "no_triple.ll", "--bundle=any.bundle")
    cli.run("export", "any.bundle", "--host", ARM, "-o", "out")


def test_plain_char_follows_the_host(cli):
    cli.write("k.cu", "#include <climits>\n" + store_kernel("char(-1) + CHAR_MAX"))
    assert "126;" in cli.text("k.cu", "ptx")
    assert "510;" in cli.text("k.cu", "ptx", "--host", ARM)


def test_what_nvrtc_cannot_honour_gets_a_warning(cli):
    cli.write("k.cu", store_kernel("wchar_t(-1) < 0"))
    assert cli.compile("k.cu", "--host", ARM)["frontend"] == "nvcc"
    [warning] = cli.compile("k.cu", "--host", ARM, "--frontend=nvrtc")["warnings"]
    assert "cannot honour" in warning["message"]


def test_other_inputs_are_the_same_for_all_hosts(cli):
    source = CASES / "no_triple.ll"
    assert cli.compile(source, "--host", ARM)["key"] == cli.compile(source)["key"]


@pytest.mark.parametrize(
    "platform",
    [
        "native",
        pytest.param("aarch64", marks=pytest.mark.long),
        pytest.param("manylinux", marks=pytest.mark.long),
    ],
)
def test_the_runtime_is_small_and_keeps_to_itself(request, platform):
    folder = request.getfixturevalue(platform) / "lib"
    shared = folder / "libcubinet_runtime.so"
    assert shared.stat().st_size < 2_000_000
    needed = re.findall(
        r"NEEDED.*\[(?:lib)?(.*?)\.so",
        subprocess.check_output(["readelf", "-d", shared], text=True),
    )
    system = {"c", "m", "dl", "pthread", "gcc_s", "stdc++", "ld-linux-x86-64", "ld-linux-aarch64"}
    assert {"c"} <= set(needed) <= system
    header = (ROOT / "client/runtime/include/cubinet/runtime_c.h").read_text()
    declared = set(re.findall(r"^CUBINET_API [^(]*?(\w+)\(", header, re.MULTILINE))
    for listing in [["-D", shared], ["-g", folder / "libcubinet_runtime.a"]]:
        symbols = subprocess.check_output(["nm", "--defined-only", "-j", *listing], text=True)
        assert set(symbols.split()) == declared


@pytest.mark.long
def test_the_manylinux_runtime_needs_nothing_newer_than_its_policy(cli, manylinux):
    shared = manylinux / "lib" / "libcubinet_runtime.so"
    newest = {"GLIBC": (2, 28), "GLIBCXX": (3, 4, 24), "CXXABI": (1, 3, 11), "GCC": (7, 0, 0)}
    versions = re.findall(r"Name: (\w+)_([\d.]+)", cli.launch("readelf", "-V", shared))
    assert versions
    assert [(name, v) for name, v in versions if tuple(map(int, v.split("."))) > newest[name]] == []
    cli.use_fake_driver()
    cli.run("build", ROOT / "examples" / "kernels.toml")
    cli.launch(manylinux.parent / "bin" / "launch_from_bundle", LD_PRELOAD=str(shared))
    assert cli.driver_log()[1][:2] == ["launch", "saxpy"]
