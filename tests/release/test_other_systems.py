"""The tarball's programs on older and newer systems than the one that built them."""

import json
import shutil

import pytest

from beside_nvcc import KERNEL, NVCC, masked
from harness import CASES, EXAMPLES
from systems import MANYLINUX, SYSTEMS, System

pytestmark = pytest.mark.timeout(1200)

CUBINET = "/cubinet/bin/cubinet"
INSTANCE = "--name=rms_norm<float, 128, 1024>"
COMPILES = [
    ["saxpy.cu", "--frontend=nvrtc"],
    ["saxpy.cu", "--frontend=nvcc"],
    ["saxpy.cu", "--frontend=nvcc", "--host=aarch64"],
    ["rms_norm.cu", "--frontend=nvrtc", INSTANCE],
    ["rms_norm.cu", "--frontend=nvcc", INSTANCE, "--lineinfo"],
    ["private_names.cu"],
    ["softplus.mlir"],
]


@pytest.fixture(params=SYSTEMS)
def there(request, installed, toolchains, new_cli, development_server):
    """A function that runs a command on that system, in the folder of its `cli`."""
    cli = new_cli(development_server)
    cli.folder.chmod(0o777)
    mounts = {"/cubinet": installed, "/job": cli.folder, "/toolchains": toolchains}
    mounts |= {"/cuda": NVCC.parents[1], "/gcc": MANYLINUX}
    system = System(SYSTEMS[request.param], mounts)
    variables = ["PATH=/usr/bin:/bin", "HOME=/tmp", "XDG_CONFIG_HOME=/job"]
    variables += ["CUBINET_TOOLCHAIN_DIR=/toolchains", "CUBINET_STRICT=1"]

    def run(*command):
        prefix = system.prefix("/job")
        return cli.launch("env", "-i", *variables, *prefix, *command)

    run.cli = cli
    run.glibc = request.param
    yield run
    run(CUBINET, "stop")
    system.close()


@pytest.mark.parametrize("sandbox", ["landlock", "namespaces"])
def test_the_programs_give_the_development_builds_bytes(there, sandbox):
    for source in [*EXAMPLES.glob("*.cu"), EXAMPLES / "softplus.mlir", CASES / "private_names.cu"]:
        shutil.copy(source, there.cli.folder)
    there.cli.write("cubinet/cubinetd.toml", f'sandbox = "{sandbox}"')
    for words in COMPILES:
        expected = there.cli.compile(*words, "-o", "expected.cubin", target="sm_90a")
        got = json.loads(there(CUBINET, "compile", *words, "-tsm_90a", "-o", "got.cubin", "--json"))
        assert there.cli.read("got.cubin") == there.cli.read("expected.cubin"), words
        # The two builds have LLVM in different forms, and so differ in its part of the key.
        assert got["key"] == expected["key"] or words == ["softplus.mlir"]
    assert json.loads(there(CUBINET, "stats", "--json"))["sandbox"] == sandbox


def test_it_serves_that_systems_nvcc(there):
    there.cli.write("k.cu", "#include <vector>\n" + KERNEL)
    command = ["/cuda/bin/nvcc", "-c", "k.cu", "-arch=sm_90"]
    if there.glibc == "2.28":
        command += ["-ccbin", "/gcc/bin/x86_64-conda-linux-gnu-g++"]
    there(*command, "-o", "theirs.o")
    there(CUBINET, *command, "-o", "ours.o")
    assert masked(there.cli.read("ours.o")) == masked(there.cli.read("theirs.o"))
    assert json.loads(there(CUBINET, "stats", "--json"))["cicc_runs"] == 1
