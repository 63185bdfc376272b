"""Every target of a toolchain is served, within its limits."""

import re

import pytest

from harness import CASES, EXAMPLES, store_kernel

PTX = ".version 6.3\n.target sm_50\n.address_size 64\n.visible .entry k() { ret; }\n"


@pytest.mark.parametrize("toolchain", ["cuda-12.9", "cuda-13.0", "cuda-13.5"])
def test_each_target_has_its_limits(cli, toolchain):
    listed = {each["name"]: each for each in cli.json("toolchain", "list")["toolchains"]}
    cli.write("k.ptx", PTX)
    for target in {name.rstrip("af") for name in listed[toolchain]["targets"]}:
        options = ["--toolchain", toolchain, "--dynamic-shared", 900000]
        assert f"a block on {target} has at most" in cli.refuse("k.ptx", *options, target=target)


@pytest.mark.parametrize(
    "source", [CASES / "saxpy.cu", CASES / "no_triple.ll", EXAMPLES / "softplus.mlir"]
)
def test_turing(cli, source):
    result = cli.compile(source, target="Turing")
    assert result["targets"] == ["sm_75", "compute_75"]
    assert re.search(r"\.target\s+sm_75", cli.text(source, "sass", target="7.5"))


def test_cuda_12_has_older_generations(cli):
    result = cli.compile(CASES / "saxpy.cu", "--toolchain=12.9", target="Maxwell;Pascal;Volta")
    cubins = [kernel["target"] for kernel in result["kernels"] if kernel["registers"]]
    assert cubins == ["sm_50", "sm_52", "sm_60", "sm_61", "sm_70"]


def test_turing_reserves_no_shared_memory(cli):
    cli.write("k.ptx", PTX)
    cli.compile("k.ptx", "--dynamic-shared", 65536, target="sm_75")
    assert "at most 65536" in cli.refuse("k.ptx", "--dynamic-shared", 65537, target="sm_75")


def test_oversized_shared_memory_is_asked_for(cli):
    cli.write("k.cu", store_kernel(1))
    cli.compile("k.cu", "--toolchain=13.5", "--dynamic-shared", 300000, target="sm_107")
    cli.use_fake_driver()
    cli.env |= {"FAKE_CUDA_DEVICES": "107", "FAKE_CUDA_VERSION": "13050"}
    cli.run("run", "k.cubin", "--block=1", "null")
    assert cli.driver_log()[1][:5] == ["launch", "k", "1,1,1", "1,1,1", "300000"]
