"""Input that real libraries and front ends produce."""

import re
import subprocess
from importlib.metadata import distribution

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget

from harness import CASES, toolchain_file

CUTLASS = distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")


def test_cute_gemm_uploads_its_headers_once(new_server, new_cli):
    server = new_server()
    cli = new_cli(server)
    source = cli.write("gemm.cu", (CASES / "cute_gemm.cu").read_text())
    assert "HMMA" in cli.text(source, "sass", "-I", CUTLASS)
    uploads = server.stats()["uploads"]
    assert uploads > 500

    second = new_cli(server).compile(source, "-I", CUTLASS, target="sm_90a")
    assert (second["cache"], second["kernels"][0]["name"]) == ("miss", "cute_gemm")
    assert server.stats()["uploads"] == uploads


@triton.jit
def softmax_of_product(a, b, out, size: tl.constexpr):
    at = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    powers = tl.exp(tl.dot(tl.load(a + at), tl.load(b + at)))
    tl.store(out + at, powers / tl.sum(powers, axis=1)[:, None])


@pytest.fixture(params=[(80, "sm_80"), (90, "sm_90a"), (100, "sm_100a")], ids=lambda p: p[1])
def from_triton(request, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "triton"))
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp32", "size": "constexpr"}
    source = triton.compiler.ASTSource(softmax_of_product, signature, {"size": 64})
    return triton.compile(source, target=GPUTarget("cuda", request.param[0], 32)), request.param[1]


def instructions(cubin):
    listing = subprocess.check_output(
        [toolchain_file("bin/nvdisasm"), "-c", "-hex", cubin], text=True
    )
    return re.findall(r"/\* 0x[0-9a-f]{16} \*/", listing)


def test_tritons_ptx_gives_ptxas_own_machine_code(cli, from_triton):
    kernel, target = from_triton
    ptx = cli.write("k.ptx", kernel.asm["ptx"])
    result = cli.compile(ptx, "--lineinfo", target=target)
    assert result["kernels"][0]["required_block"] == [128, 1, 1]
    direct = cli.folder / "direct.cubin"
    command = [toolchain_file("bin/ptxas"), "-lineinfo", f"--gpu-name={target}", ptx, "-o", direct]
    ours = instructions(cli.folder / "k.cubin")
    assert len(ours) > 500
    # For sm_100a, ptxas alone gives one of two register choices at random.
    for _ in range(40):
        subprocess.run(command, check=True)
        if instructions(direct) == ours:
            break
    assert instructions(direct) == ours


@pytest.mark.parametrize("from_triton", [(100, "sm_100a")], indirect=True)
@pytest.mark.parametrize("command", ["compile", "link"])
def test_ptxas_gives_the_same_code_every_time(new_server, new_cli, from_triton, command):
    kernel, target = from_triton
    digests = set()
    for _ in range(6):
        cli = new_cli(new_server())
        ptx = cli.write("k.ptx", kernel.asm["ptx"])
        digests.add(cli.json(command, ptx, "-t", target, "-o", "k.cubin")["digest"])
    assert len(digests) == 1


def test_tritons_llvm_ir(cli, from_triton):
    kernel, target = from_triton
    sass = cli.text(cli.write("k.llir", kernel.asm["llir"]), "sass", "--lineinfo", target=target)
    assert re.search("HMMA|HGMMA|UTCHMMA", sass)
