"""`--frontend nvcc`, beside the real nvcc."""

import re

import pytest

from harness import CASES
from real_nvcc import assert_like_nvcc

SOURCE = CASES / "with_host_code.cu"
NVCC = ["--frontend", "nvcc"]
LAUNCHES = "__global__ void k() {}\n__host__ void run() { k<<<1, 1>>>(); }"
ARM = "aarch64-linux-gnu"


def test_nvrtc_suggests_it(cli):
    assert "nvcc's front end" in cli.refuse(cli.write("k.cu", LAUNCHES), "--frontend=nvrtc")


@pytest.mark.parametrize("toolchain", ["cuda-13.0", "cuda-13.5"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([], []),
        (["--fast-math", "--std=c++20"], ["--use_fast_math", "-std=c++20"]),
        (["--host", ARM], ["-ccbin", f"{ARM}-g++"]),
    ],
)
def test_it_gives_nvccs_instructions(cli, toolchain, ours, theirs):
    result = assert_like_nvcc(cli, SOURCE, [*NVCC, *ours], theirs, toolchain=toolchain)
    assert [kernel["name"] for kernel in result["kernels"]] == ["scale<float>", "widen"]


def test_the_host_compiler_is_part_of_the_toolchain(cli):
    results = [cli.compile(SOURCE, *NVCC, "--host", host) for host in ["x86_64-linux-gnu", ARM]]
    plain = cli.compile(CASES / "saxpy.cu")
    assert len({result["toolchain"]["digest"] for result in [*results, plain]}) == 3
    assert "ld.param.s8" in cli.text(SOURCE, "ptx", *NVCC, "--host", "x86_64-linux-gnu")
    assert "ld.param.u8" in cli.text(SOURCE, "ptx", *NVCC, "--host", ARM)


def test_it_is_repeatable_from_any_folder(new_server, new_cli):
    digests = set()
    for folder in ["a", "other é folder"]:
        cli = new_cli(new_server())
        source = cli.write(f"{folder}/k.cu", (CASES / "private_names.cu").read_text())
        digests.add(cli.compile(source, *NVCC, "--lineinfo", "--relocatable")["digest"])
    assert len(digests) == 1


def test_names_headers_and_errors(cli):
    result = cli.compile(SOURCE, *NVCC, "--name", "scale<double>")
    assert "scale<double>" in [kernel["name"] for kernel in result["kernels"]]
    cli.write("include/value.h", "\ufeff#pragma once\r\n\r\nconstexpr int kValue = missing;\r\n")
    source = cli.write("k.cu", "#include <value.h>\n__global__ void k(int* p) { *p = kValue; }")
    assert re.search(r"value.h:3:.*error.*missing", cli.refuse(source, *NVCC, "-Iinclude"))
    assert re.search(r"k.cu:1:.*value.h", cli.refuse(source, *NVCC))
    assert "not allowed" in cli.refuse(SOURCE, *NVCC, "--nvcc-option=--run", status=2)
    assert "nvcc" in cli.refuse(SOURCE, *NVCC, "--toolchain", "cuda-12.9")


def test_it_cannot_read_the_servers_files(cli, tmp_path):
    (tmp_path / "secret.h").write_text("#error it was read")
    text = f'#define PATH "{tmp_path}/secret.h"\n#include PATH\n__global__ void k() {{}}'
    assert "it was read" not in cli.refuse(cli.write("k.cu", text), *NVCC)


def test_two_options_whose_order_matters_to_cicc(cli):
    both = ["--restrict", "--extra-device-vectorization"]
    for options in [both, both[:1], both[1:]]:
        assert_like_nvcc(cli, CASES / "saxpy.cu", options, options)
