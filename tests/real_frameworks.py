"""The oldest and the newest supported release of each framework, under `cubinet exec`, with no GPU.

It installs 10 GB, so it has a command of its own: ./dev test tests/real_frameworks.py
"""

import json
import shutil
import subprocess
import sys

import pytest

from harness import BIN, EXAMPLES, ROOT

pytestmark = pytest.mark.timeout(1800)

TRITON = """
import hashlib, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def double(x):
    at = x + tl.arange(0, 128)
    tl.store(at, 2 * tl.load(at))

for capability in (80, 90):
    source = triton.compiler.ASTSource(double, {"x": "*fp32"})
    kernel = triton.compile(source, target=GPUTarget("cuda", capability, 32))
    print(hashlib.sha256(kernel.asm["cubin"]).hexdigest())
"""
TORCH = """
import torch
from torch.cuda._utils import _nvrtc_compile

torch.manual_seed(1)
x = torch.randn(8, 8, requires_grad=True)
torch.compile(lambda x: (x.sin() * 2).sum())(x).backward()
print(float(x.grad.sum()))
print(_nvrtc_compile('extern "C" __global__ void k() {}', "k", "90"))
"""
JAX = """
import jax
print(jax.jit(lambda x: jax.numpy.tanh(x) * x)(0.5))
"""
CUPY = """
import hashlib, cupy
from cupy.cuda import compiler

source = '#include <cupy/carray.cuh>\\n#include <cupy/complex.cuh>\\n'
source += 'template <int N> __global__ void k(float* p) { *p = N; }'
# It would ask the driver which GPU this is.
compiler._get_arch_for_options_for_nvrtc = lambda arch: ("-arch=sm_90", "cubin")
options = cupy._core.core.assemble_cupy_compiler_options(())
code, names = compiler.compile_using_nvrtc(source, options, "90", name_expressions=["k<2>"])
print(hashlib.sha256(code).hexdigest(), names, cupy.cuda.get_cuda_path())
"""
CUTILE = """
import hashlib, io
import cuda.tile as ct
from cuda.tile.compilation import CallingConvention, KernelSignature, ScalarConstraint
from cuda.tile.compilation import export_kernel

@ct.kernel
def kernel(a):
    ct.printf("%f", a)

signature = KernelSignature([ScalarConstraint(ct.float32)], CallingConvention.cutile_python_v1())
cubin = io.BytesIO()
export_kernel(kernel, [signature], cubin, gpu_code="sm_100", output_format="cubin")
print(hashlib.sha256(cubin.getvalue()).hexdigest())
"""
CUDA_13 = "cuda-toolkit[nvrtc,cudart,cccl]==13.0.*"
# What to install, a program, and the tools that the log must show.
RELEASES = {
    "triton-oldest": (["triton==3.4.0"], TRITON, {"triton"}),
    "triton-newest": (["triton==3.9.0"], TRITON, {"triton"}),
    "torch-oldest": (["torch==2.8.0", "numpy"], TORCH, {"inductor", "nvrtc"}),
    "torch-newest": (["torch==2.16.0", "numpy"], TORCH, {"inductor", "nvrtc"}),
    "jax-oldest": (["jax==0.6.0"], JAX, {"jax"}),
    "jax-newest": (["jax==0.12.2"], JAX, {"jax"}),
    "cupy-oldest": (["cupy-cuda13x==13.6.0", CUDA_13], CUPY, {"nvrtc"}),
    "cupy-newest": (["cupy-cuda13x==14.2.0", CUDA_13], CUPY, {"nvrtc"}),
    "cutile-oldest": (["cuda-tile[tileiras]==1.3.0"], CUTILE, {"cutile"}),
    "cutile-newest": (["cuda-tile[tileiras]==1.9.0"], CUTILE, {"cutile"}),
}


def python_with(name):
    """A Python that has that release, and not Cubinet's package."""
    folder = ROOT / "build" / "frameworks" / name
    if not (folder / "complete").exists():
        base = ROOT / "build" / "python3.12"
        if not base.exists():
            create = ["micromamba", "create", "-qy", "-c", "conda-forge", "-p", base]
            subprocess.run([*create, "python=3.12", "pip"], check=True)
        # The example below needs the Python that Cubinet's own package was built for.
        python = sys.executable if name.startswith("triton") else base / "bin" / "python"
        subprocess.run([python, "-m", "venv", folder], check=True)
        install = [folder / "bin" / "pip", "install", "-q", "--no-compile", "--no-cache-dir"]
        subprocess.run([*install, *RELEASES[name][0]], check=True)
        (folder / "complete").touch()
    return folder / "bin" / "python"


@pytest.mark.parametrize("name", RELEASES)
def test_a_second_machine_compiles_nothing(new_cli, tmp_path, name):
    _, program, tools = RELEASES[name]
    python, home = python_with(name), tmp_path / "home"
    env = {"HOME": home, "TORCHINDUCTOR_CACHE_DIR": home / "inductor", "CUBINET_LOG": home / "log"}
    env |= {"CUBINET_TOOLCHAIN_DIR": home, "TRITON_DISABLE_LINE_INFO": 1, "CUBINET_STRICT": 1}
    cli = new_cli(**{variable: str(value) for variable, value in env.items()})
    cli.write("program.py", program)

    def run(*prefix):
        shutil.rmtree(home, ignore_errors=True)
        shutil.rmtree(cli.cache / "client", ignore_errors=True)
        home.mkdir()
        command = [*prefix, python, "program.py"]
        return subprocess.check_output(command, cwd=cli.folder, env=cli.env, text=True)

    alone = run()
    for expected in ["miss", "hit"]:
        assert run(BIN / "cubinet", "exec", "--") == alone
        calls = [json.loads(line) for line in (home / "log").read_text().splitlines()]
        seen = {(call["tool"], call["outcome"]) for call in calls if call["outcome"] != "passed"}
        assert seen >= {(tool, expected) for tool in tools}
    assert seen == {(tool, "hit") for tool in tools}


@pytest.mark.parametrize("name", ["triton-oldest", "triton-newest"])
def test_the_example_of_a_triton_bundle(new_cli, name):
    cli = new_cli(TRITON_CACHE_DIR="triton")
    example = EXAMPLES / "frameworks" / "triton_bundle.py"
    cli.launch(python_with(name), example, "k.bundle", PYTHONPATH=str(BIN.parent / "python"))
    cli.run("check", "k.bundle", "--device=10.0")


GRADIENT = """
import os, torch

@torch.library.custom_op("my::same", mutates_args=())
def same(x: torch.Tensor) -> torch.Tensor:
    return x.clone()

same.register_fake(torch.empty_like)
same.register_autograd(lambda _, gradient: gradient * int(os.environ["FACTOR"]))
x = torch.ones(1, requires_grad=True)
torch.compile(lambda x: same(x))(x).backward()
print(int(x.grad))
"""


@pytest.mark.parametrize("name", ["torch-oldest", "torch-newest"])
def test_a_custom_operators_new_gradient_is_used(cli, name):
    command = ["exec", "--", python_with(name), cli.write("program.py", GRADIENT)]
    for factor in "23":
        env = {"FACTOR": factor, "TORCHINDUCTOR_CACHE_DIR": str(cli.folder / factor)}
        assert cli.run(*command, **env).stdout == f"{factor}\n"


def test_jax_dumps_on_each_run(cli):
    for folder in ["first", "second"]:
        flags = f"--xla_dump_to={folder}"
        cli.run("exec", "--", python_with("jax-newest"), "-c", JAX, XLA_FLAGS=flags)
    assert len(list(cli.folder.glob("first/*"))) == len(list(cli.folder.glob("second/*"))) > 0


def test_jax_cannot_overrule_strict(cli):
    env = {"CUBINET_SERVER": "unix:/nonexistent/socket", "CUBINET_STRICT": "1"}
    cli.run("exec", "--", python_with("jax-newest"), "-c", JAX, status=3, **env)
