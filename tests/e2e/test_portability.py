"""Says within a minute whether something new would break `./dev wheel`."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BIN, ROOT

PROGRAMS = ["cubinet", "cubinetd", "cubinet-worker-nvidia", "cubinet-worker-llvm"]
TOOLS = ROOT / "build" / "manylinux-x86_64"
# cmake/portable/portable.cmake links these statically.
STATIC_THERE = {"curl", "fmt", "gcc_s", "LLVM", "MLIR", "rocksdb", "spdlog", "stdc++"}
GLIBC = {"c", "dl", "ld-linux-x86-64", "m", "pthread", "rt"}
# Ours, those that come with CMake targets of their own, and those that depend on the release.
HEADERS_FROM_ELSEWHERE = ("cubinet/", "llvm/", "mlir/", "nanobind/", "toml++/impl/")

pytestmark = pytest.mark.long


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def old_glibc():
    """The names of its functions and variables, and of those that we add."""
    if not shutil.which("micromamba") and not os.environ.get("CI"):
        pytest.skip("the manylinux compiler needs micromamba")
    lock = ["flock", ROOT / "build" / "dev.lock"]
    subprocess.run([*lock, ROOT / "tools" / "manylinux_compiler", "x86_64", TOOLS, "/"], check=True)
    folder = TOOLS / "x86_64-conda-linux-gnu" / "sysroot" / "lib64"
    listing = output_of("nm", "-Dj", "--defined-only", *folder.glob("*-2.28.so"))
    listing += output_of("nm", "-j", "--defined-only", folder / "../usr/lib64/libc_nonshared.a")
    added = (ROOT / "cmake" / "portable" / "newer_glibc.c").read_text()
    return set(re.findall(r"^\w+", listing, re.MULTILINE)) | set(
        re.findall(r"(\w+)(?:\(| =)", added)
    )


def too_new(program, old_glibc):
    used = re.findall(r"^(\w+)@GLIBC_", output_of("nm", "-Duj", program), re.MULTILINE)
    assert used
    # Later headers choose the first for strtol() and its kin, and a later libgcc the second.
    of_this_system = ("__isoc23_", "_dl_find_object")
    return {name for name in used if not name.startswith(of_this_system)} - old_glibc


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_needs_nothing_that_the_portable_build_lacks(old_glibc, name):
    if not (BIN / name).exists() and not os.environ.get("CI"):
        pytest.skip(f"{name} was left out")
    assert too_new(BIN / name, old_glibc) == set()
    needed = re.findall(r"NEEDED.*\[(?:lib)?(.*?)\.so", output_of("readelf", "-d", BIN / name))
    assert set(needed) <= GLIBC | STATIC_THERE


def test_the_check_finds_a_newer_function(old_glibc, cli):
    source = cli.write("new.cc", "#include <unistd.h>\nint main() { closefrom(3); }")
    cli.launch("g++", source)
    assert too_new(cli.folder / "a.out", old_glibc) == {"closefrom"}


def test_the_portable_compiler_has_every_header(old_glibc, cli):
    folders = ["cache", "client", "compiler", "core", "plan", "proto", "server"]
    sources = [f"{ROOT}/{folder}/*.{kind}" for folder in folders for kind in ["cc", "h"]]
    embedded = [":!*/own_headers/*", ":!*/tvm_ffi/*"]
    lines = output_of("git", "-C", ROOT, "grep", "-hE", "^#include <", "--", *sources, *embedded)
    headers = sorted(set(re.findall("<(.*?)>", lines)))
    wanted = [name for name in headers if not name.startswith(HEADERS_FROM_ELSEWHERE)]
    source = cli.write("all.cc", "".join(f"#include <{name}>\n" for name in wanted))
    compiler = TOOLS / "bin" / "x86_64-conda-linux-gnu-g++"
    options = ["-std=c++20", "-DSPDLOG_FMT_EXTERNAL", "-isystem", TOOLS / "dependencies"]
    cli.launch(compiler, *options, "-E", source, "-o", "all.ii")
