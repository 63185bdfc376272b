"""The frameworks on a real GPU. They need PyTorch, Triton, CuPy, JAX and tvm-ffi for CUDA 13."""

import dataclasses
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import pytest

import cubinet
from harness import BIN, EXAMPLES, build_tvm_ffi_module
from on_gpu import needs_gpu

pytestmark = needs_gpu

FRAMEWORKS = EXAMPLES / "frameworks"
PROGRAMS = {
    "triton": """
import torch, triton, triton.language as tl

@triton.jit
def product(a, b, out, n: tl.constexpr):
    at = tl.arange(0, n)[:, None] * n + tl.arange(0, n)[None, :]
    tl.store(out + at, tl.exp(tl.dot(tl.load(a + at), tl.load(b + at)) / n))

torch.manual_seed(1)
a, b, out = (torch.randn(64, 64, device="cuda").half() for _ in range(3))
product[1,](a, b, out, 64)
result = out.cpu().numpy()
""",
    "inductor": """
import torch
torch.manual_seed(1)
model = torch.compile(lambda x: (x.sin() * 2 + x).relu().tanh())
result = model(torch.randn(32, 500, device="cuda")).cpu().numpy()
""",
    "xla": """
import jax, numpy
x = numpy.linspace(-3, 3, 1000, dtype="f4")
result = numpy.asarray(jax.jit(lambda x: jax.numpy.tanh(x) * x + 1)(x))
""",
}


@pytest.fixture
def cli(cli, monkeypatch):
    """Also for the package in this process."""
    for name in ["CUBINET_SERVER", "CUBINET_CACHE_DIR"]:
        monkeypatch.setenv(name, cli.env[name])
    return cli


@pytest.mark.parametrize("framework", PROGRAMS)
def test_under_exec_a_second_run_compiles_nothing(tmp_path, new_server, new_cli, framework):
    toolchains = {"CUBINET_TOOLCHAIN_DIR": str(tmp_path / "toolchains")}
    if framework == "xla":
        own = Path(str(distribution("jax").locate_file("nvidia/cu13/bin/ptxas")))
        ptxas = own if own.exists() else shutil.which("ptxas")
    else:
        ptxas = distribution("triton").locate_file("triton/backends/nvidia/bin/ptxas")
    new_cli(**toolchains).run("toolchain", "add", ptxas)
    server = new_server(env=toolchains)
    program = tmp_path / "program.py"
    program.write_text(PROGRAMS[framework] + "open('result', 'wb').write(result.tobytes())")
    results, compiles = [], []
    for prefix in [[], *[[BIN / "cubinet", "exec", "--"]] * 2]:
        cli = new_cli(server, XLA_PYTHON_CLIENT_PREALLOCATE="false")
        # One folder, emptied: Inductor's kernels have its path in their line info.
        shutil.rmtree(tmp_path / "caches", ignore_errors=True)
        caches = {
            f"{name}_CACHE_DIR": str(tmp_path / "caches" / name)
            for name in ["TRITON", "TORCHINDUCTOR"]
        }
        cli.launch(*prefix, sys.executable, program, **caches)
        results.append(cli.read("result"))
        compiles.append(server.stats()["compiles"])
    assert results[0] == results[1] == results[2]
    assert compiles[0] < compiles[1] == compiles[2], cli.json("stats")
    stats = cli.json("stats")
    assert stats["stand_in_served"] > 0
    # XLA learns the newest PTX version from a call that is meant to fail.
    local = sum(count for name, count in stats.items() if "stand_in_local" in name)
    assert local <= (framework == "xla"), cli.run("stats").stdout


def test_the_examples(cli):
    assert cli.python(FRAMEWORKS / "cupy_module.py").split() == ["11.0", "22.0", "33.0", "44.0"]
    assert "the compiled model agrees" in cli.python(FRAMEWORKS / "torch_op.py")


def test_a_triton_bundle(cli):
    import torch

    cli.python(FRAMEWORKS / "triton_bundle.py", "k.bundle")
    x = torch.randn(7, 1000, device="cuda")
    y = torch.empty_like(x)
    cubinet.Bundle(cli.folder / "k.bundle")["softmax_1024"].launch(7, None, x, y, 1000)
    torch.testing.assert_close(y, x.softmax(1))


def test_arrays_of_each_framework_and_in_structs(cli, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import cupy
    import jax
    import torch

    @dataclasses.dataclass
    class Term:
        weight: float
        values: object

    text = """struct Term { float weight; const float* values; };
        __global__ void add(Term t, const float* x, float* y) { *y = t.weight * *t.values + *x; }"""
    y = torch.zeros(1, device="cuda")
    term = Term(10, jax.numpy.full(1, 4, np.float32))
    cubinet.compile("k.cu", text=text)["add"].launch(1, 1, term, cupy.full(1, 2, "f4"), y)
    assert y.item() == 42


def test_launches_use_the_current_stream(cli):
    """A graph records only what is launched on its stream."""
    import torch
    import tvm_ffi

    saxpy = cubinet.compile(EXAMPLES / "saxpy.cu")["saxpy"]
    cli.run("build", EXAMPLES / "kernels.toml", "-t90a,100f", "-o", "ops.bundle")
    build_tvm_ffi_module(cli)
    module = tvm_ffi.load_module(str(cli.folder / "ops.so"))
    x, y = torch.ones(4, device="cuda"), torch.zeros(4, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        saxpy.launch(1, 4, 4, 1.0, x, y)
        module.saxpy(1, 4, 4, 10.0, x, y)
    assert y.tolist() == [0] * 4
    graph.replay()
    graph.replay()
    assert y.tolist() == [22] * 4
    with pytest.raises(TypeError, match="must be float32"):
        module.rms_norm_float_128(1, 128, x.half(), x, y)
