"""The frameworks on a real GPU. They need PyTorch, Triton, CuPy, JAX and tvm-ffi for CUDA 13."""

import dataclasses
import json
import shutil
import sys

import numpy as np
import pytest

import cubinet
from harness import BIN, CASES, EXAMPLES, ROOT, build_tvm_ffi_module
from on_gpu import needs_gpu

pytestmark = needs_gpu

FRAMEWORKS = EXAMPLES / "frameworks"
PROGRAMS = {
    "flashinfer": """
import flashinfer, torch
x = torch.linspace(1, 2, 256, device="cuda")
result = flashinfer.packbits(x > 1.5).cpu().numpy()
assert result.tolist() == [0] * 16 + [255] * 16
""",
    "cupy": """
import cupy
x = cupy.arange(1000, dtype="f4")
result = (cupy.tanh(x / 500).cumsum() + x.var()).get()
""",
    "jiterator": """
import torch
result = torch.special.i1(torch.linspace(1, 2, 100, device="cuda")).cpu().numpy()
""",
    "cupy, then torch": """
import cupy
x = cupy.arange(100, dtype="f4") / 100
import torch
result = torch.special.i0e(torch.as_tensor(x, device="cuda")).cpu().numpy()
""",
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
def test_under_exec_a_second_machine_compiles_nothing(tmp_path, new_cli, framework):
    home = tmp_path / "home"
    folders = {
        "HOME": home,
        "TORCHINDUCTOR_CACHE_DIR": home / "inductor",
        "CUBINET_LOG": home / "log",
    }
    # The per-user server has no toolchain.
    folders["CUBINET_TOOLCHAIN_DIR"] = home
    cli = new_cli(**{name: str(folder) for name, folder in folders.items()})
    cli.env |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "CUBINET_STRICT": "1"}
    cli.write("program.py", PROGRAMS[framework] + "open('result', 'wb').write(result.tobytes())")
    results = set()
    for prefix in [[], *[[BIN / "cubinet", "exec", "--"]] * 2]:
        for folder in [home, cli.cache / "client"]:
            shutil.rmtree(folder, ignore_errors=True)
        home.mkdir()
        cli.launch(*prefix, sys.executable, "program.py")
        results.add(cli.read("result"))
    assert len(results) == 1
    calls = [json.loads(line) for line in (home / "log").read_text().splitlines()]
    assert {call["outcome"] for call in calls} - {"passed"} == {"hit"}, calls


def test_a_tile_ir_matmul_from_a_bundle(cli):
    import torch

    # This machine's CUDA may be too old to have tileiras, so ./dev gpu-tests brings the bundle.
    path = ROOT / "build" / "gpu-tests" / "tile.bundle"
    if not path.exists():
        path = cli.folder / "tile.bundle"
        cli.compile(CASES / "tile_matmul.tileirbc", "--bundle", path, target="sm_90")
    torch.manual_seed(1)
    a, b = (torch.randn(*shape, device="cuda").half() for shape in [(384, 320), (320, 256)])
    c = torch.empty(384, 256, device="cuda").half()
    arguments = [value for x in (a, b, c) for value in (x, *np.int32([*x.shape, *x.stride()]))]
    cubinet.Bundle(path)["tile_matmul"].launch((3, 2), None, *arguments)
    torch.testing.assert_close(c, a @ b, atol=0.05, rtol=0.01)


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
