"""Files of real projects compile to nvcc's machine code, and to the same bytes on every server.

It downloads them from PyPI and takes a quarter of an hour, so it runs only by name:

    ./dev test tests/real_projects.py
"""

import importlib.util
import shutil
from importlib.metadata import distribution
from pathlib import Path

import pytest

from harness import EXAMPLES
from real_builds import ggml_tree, unpacked
from real_nvcc import assert_like_nvcc

pytestmark = pytest.mark.timeout(1800)

GGML = [
    "acc",
    "arange",
    "argmax",
    "argsort",
    "clamp",
    "concat",
    "conv-transpose-1d",
    "count-equal",
    "cross-entropy-loss",
    "cumsum",
    "im2col",
    "mean",
    "norm",
    "out-prod",
    "pad",
    "quantize",
    "scale",
    "sumrows",
    "wkv",
    "template-instances/fattn-tile-instance-dkq40-dv40",
]


@pytest.fixture
def check(new_server, new_cli):
    def check(source, target, shared, nvcc_options):
        ours = [*shared, "--fast-math", *(f"--nvcc-option={option}" for option in nvcc_options)]
        theirs = [*shared, "-use_fast_math", *nvcc_options]
        first, *others = (new_cli(new_server()) for _ in range(3))
        digest = assert_like_nvcc(first, source, ours, theirs, target)["digest"]
        assert [cli.compile(source, *ours, target=target)["digest"] for cli in others] == [
            digest
        ] * 2

    return check


@pytest.mark.parametrize("name", GGML)
def test_ggml_cuda(check, name):
    ggml = ggml_tree() / "ggml"
    includes = [f"-I{ggml / 'include'}", f"-I{ggml / 'src'}"]
    source = ggml / "src" / "ggml-cuda" / f"{name}.cu"
    check(source, "80", [*includes, "-DNDEBUG", "-DGGML_CUDA_USE_GRAPHS"], ["-extended-lambda"])


@pytest.mark.parametrize("name", ["page", "cascade", "quantization"])
def test_flashinfer(check, name):
    data = unpacked("flashinfer-python", "0.7.8") / "flashinfer" / "data"
    own = [
        "cccl/cub",
        "cccl/libcudacxx/include",
        "cccl/thrust",
        "include",
        "csrc",
        "cutlass/include",
    ]
    tvm_ffi = Path(importlib.util.find_spec("tvm_ffi").origin).with_name("include")
    includes = [f"-I{folder}" for folder in [*(data / name for name in own), tvm_ffi]]
    options = ["--expt-relaxed-constexpr", "-static-global-template-stub=false"]
    macros = ["-DNDEBUG", "-DFLASHINFER_ENABLE_F16", "-DFLASHINFER_ENABLE_BF16"]
    check(data / "csrc" / f"{name}.cu", "90a", [*includes, *macros], options)


def test_the_cutlass_examples_keep_their_rules(new_server, new_cli):
    # With the default memory for a job: the kernel for sm_120a needs more than the tests' 4 GiB.
    cli = new_cli(new_server("--job-memory", "16GiB"))
    shutil.copytree(EXAMPLES / "cutlass", cli.folder, dirs_exist_ok=True)
    cutlass = distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")
    (cli.folder / "include").symlink_to(cutlass)
    cli.run("build", "kernels.toml")
    for device, count in [("9.0", 5), ("10.0", 1), ("12.0", 1)]:
        assert len(cli.json("list", "kernels.bundle", "--device", device)["kernels"]) == count
