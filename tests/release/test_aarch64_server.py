"""The aarch64 wheel under qemu-system, with a real kernel and the sandbox on."""

import json
import shutil
import sys

import pytest

from beside_nvcc import KERNEL, NVCC, masked
from fleet import free_ports, make_certificate
from guest import ROOT_FOLDER, Guest
from harness import CASES, EXAMPLES, Cli, wait_until
from systems import package

pytestmark = pytest.mark.timeout(3600)

INSTANCE = "--name=rms_norm<float, 128, 1024>"
NVCC_WHEELS = ["nvidia-cuda-nvcc==13.0.88", "nvidia-nvvm==13.0.88", "nvidia-cuda-crt==13.0.88"]
NVCC_WHEELS += ["nvidia-cuda-runtime==13.0.96", "nvidia-cuda-cccl==13.0.85"]
CHARS = 'extern "C" __global__ void k(char* c, wchar_t* w, long* o) { o[0] = *c; o[1] = *w; }\n'


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    """With a server, and with an x86-64 client of that as its `cli`."""
    cli = Cli(tmp_path_factory.mktemp("guest"))
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--upgrade"]
    pip += ["--platform=manylinux_2_28_aarch64", "--platform=manylinux2014_aarch64", "--target"]
    cli.launch(*pip, ROOT_FOLDER / "opt" / "cubinet", package(".whl", "aarch64"))
    if not (ROOT_FOLDER / "opt" / "nvcc").exists():
        cli.launch(*pip, ROOT_FOLDER / "opt" / "nvcc", *NVCC_WHEELS)
    make_certificate(cli.folder)
    token = cli.run("token", "x86", "--role=admin", "--access=access.toml").stdout.strip()
    [port] = free_ports(1)
    cli.env |= {"CUBINET_SERVER": f"https://127.0.0.1:{port}", "CUBINET_TOKEN": token}
    cli.env["CUBINET_TLS_CA"] = str(cli.folder / "ca.crt")

    guest = Guest(cli.folder, port)
    guest.cli = cli
    try:
        compilers = "--host-compiler gcc-15.2 --host-compiler x86_64-linux-gnu-g++"
        guest.run(f"cubinet toolchain add cuda-13.0 {compilers}")
        access = "--tls-cert tls.crt --tls-key tls.key --access access.toml"
        guest.run(f"cubinetd --data-dir /tmp/data --listen 0.0.0.0:7455 {access} 2>log &")
        wait_until(lambda: "sandbox:" in guest.run("cat log; sleep 1"), seconds=900)
        yield guest
    finally:
        guest.close()


def test_the_machine_is_like_grace_and_the_sandbox_is_on(guest):
    assert guest.run("getconf PAGESIZE") == "65536"
    assert guest.cli.json("stats")["sandbox"] == "landlock"


@pytest.mark.parametrize("host", ["x86_64", "aarch64"])
@pytest.mark.parametrize("frontend", ["nvrtc", "nvcc"])
@pytest.mark.parametrize(
    "words", [[EXAMPLES / "saxpy.cu"], [EXAMPLES / "rms_norm.cu", INSTANCE], ["chars.cu"]]
)
def test_cuda_gives_the_x86_servers_code(guest, new_cli, development_server, words, frontend, host):
    clients = [guest.cli, new_cli(development_server)]
    for cli in clients:
        cli.write("chars.cu", CHARS)
        cli.compile(*words, "--frontend", frontend, "--host", host, "-o", "k.cubin", target="90a")
    assert clients[0].read("k.cubin") == clients[1].read("k.cubin")


@pytest.mark.parametrize(
    "source", [EXAMPLES / "softplus.mlir", EXAMPLES / "tma_gemm.mlir", CASES / "no_triple.ll"]
)
def test_llvm_gives_the_x86_servers_code(guest, cli, source):
    digests = {each.compile(source, target="90a")["digest"] for each in [guest.cli, cli]}
    assert len(digests) == 1


def test_one_lock_file_serves_both_kinds_of_server(guest, cli):
    for each in [cli, guest.cli]:
        shutil.copy(EXAMPLES / "saxpy.cu", each.folder)
        each.build('targets = ["sm_90"]\n[[kernel]]\nid = "k"\nsource = "saxpy.cu"', "--lock")
    assert guest.cli.read("k.lock") == cli.read("k.lock")
    guest.cli.run("build", "k.toml", "--locked")


def test_it_runs_an_aarch64_clients_own_nvcc(guest):
    guest.cli.write("k.cu", KERNEL)
    nvcc = "/opt/nvcc/nvidia/cu13/bin/nvcc -c k.cu -arch=sm_90"
    guest.run(f"{nvcc} -o theirs.o && CUBINET_STRICT=1 cubinet {nvcc} -o ours.o")
    assert masked(guest.cli.read("ours.o")) == masked(guest.cli.read("theirs.o"))
    guest.run("cubinet stats --json >stats.json")
    assert json.loads(guest.cli.read("stats.json"))["cicc_runs"] == 1


def test_an_x86_clients_nvcc_runs_locally_and_says_why(guest):
    guest.cli.write("k.cu", KERNEL)
    guest.cli.run("toolchain", "push", NVCC)
    refusal = guest.cli.run(NVCC, "-c", "k.cu", status=3, CUBINET_STRICT="1").stderr
    assert "the server runs on aarch64" in refusal
    guest.cli.run(NVCC, "-c", "k.cu", "-o", "local.o")
    assert guest.cli.read("local.o").startswith(b"\x7fELF")


def test_the_python_package(guest):
    shutil.copy(EXAMPLES / "saxpy.cu", guest.cli.folder)
    script = "import cubinet; print(cubinet.compile('saxpy.cu', targets='sm_90'))"
    assert "Artifact(" in guest.run(f'PYTHONPATH=/opt/cubinet python3 -c "{script}"')
