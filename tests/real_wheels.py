"""The launcher serves the compile commands of real packages, and makes nvcc's objects.

It downloads 6 GB, needs a whole CUDA toolkit on PATH and takes most of an hour, so it runs only by
name:

    ./dev test tests/real_wheels.py -n 2
"""

import shutil
from pathlib import Path

import pytest

import real_builds
from beside_nvcc import Build, assert_same_code, steady
from harness import BIN, Cli, Server

pytestmark = pytest.mark.timeout(3600)

NVCC = Path(shutil.which("nvcc") or "nvcc")
GGML = [
    "acc",
    "add-id",
    "arange",
    "argmax",
    "clamp",
    "concat",
    "conv-transpose-1d",
    "conv2d",
    "conv2d-dw",
    "count-equal",
    "cross-entropy-loss",
    "fill",
    "gla",
    "im2col",
    "norm",
    "opt-step-adamw",
    "out-prod",
    "pad",
    "pool2d",
    "quantize",
    "roll",
    "scale",
    "sumrows",
    "tsembd",
    "upscale",
    "wkv",
    "fattn-tile-instance-dkq40-dv40",
    "mmf-instance-ncols_1",
]


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    server = Server(folder / "server", "--job-memory", "16GiB", "--jobs", "1")
    build = Build(folder, server)
    build.run("toolchain", "push", NVCC)
    yield build
    server.stop()


@pytest.fixture(scope="module")
def projects(machine):
    makers = {
        "ggml": lambda tree: real_builds.ggml_cuda(tree, NVCC),
        "ggml for sm_90": lambda tree: real_builds.ggml_cuda(tree, NVCC, "90-real"),
        "causal-conv1d": lambda tree: real_builds.causal_conv1d(tree, NVCC),
        "flashinfer": lambda tree: real_builds.flashinfer(tree, NVCC),
    }
    made = {}

    def project(name):
        if name not in made:
            made[name] = makers[name](machine.home / name.replace(" ", "-"))
        return made[name]

    return project


def compare(machine, each):
    """With a seed, nvcc puts no process id into private symbols, so their lengths are steady."""
    inside = Cli(each.folder)
    inside.env = machine.env | {"PWD": str(each.folder)}
    words = [*each.words, "-frandom-seed=7"]
    depfile = each.folder / each.value_of("-MF" if "-MF" in words else "--dependency-output")
    left = []
    for launcher in [[], [BIN / "cubinet"]]:
        said = steady(inside.launch(*launcher, NVCC, *words))
        left.append((sorted(said), depfile.read_bytes(), each.output.read_bytes()))
        each.output.unlink()
        depfile.unlink()
    theirs, ours = left
    assert ours[:2] == theirs[:2]
    assert_same_code(ours[2], theirs[2], machine.home)


@pytest.mark.parametrize("name", ["ggml", "causal-conv1d", "flashinfer"])
def test_every_command_is_planned_and_accepted(machine, projects, name):
    assert projects(name)
    for each in projects(name):
        inside = Cli(each.folder)
        inside.env = machine.env
        verdict = inside.run("explain", NVCC, *each.words).stdout.splitlines()[0]
        assert verdict.endswith(("would miss", "is cached now"))
    print(
        name,
        len(projects(name)),
        "commands in",
        len({each.shape for each in projects(name)}),
        "shapes",
    )


@pytest.mark.parametrize(
    ("name", "stem"),
    [
        ("causal-conv1d", "causal_conv1d_update"),
        ("ggml", "softcap"),
        *(("ggml for sm_90", stem) for stem in GGML),
    ],
)
def test_an_object_is_nvccs(machine, projects, name, stem):
    (each,) = (each for each in projects(name) if each.source.stem == stem)
    compare(machine, each)


def test_flashinfers_objects_are_nvccs(machine, projects):
    for each in projects("flashinfer"):
        compare(machine, each)
