"""What `cubinet exec` adds to a Python, as far as it goes without the frameworks."""

import sys
from pathlib import Path

import pytest

from harness import BIN

EXEC = [BIN / "cubinet", "exec", "--"]


def test_the_environments_own_sitecustomize_still_runs(cli):
    cli.write("site/sitecustomize.py", "print('mine', end=' ')")
    script = "import sitecustomize, sys; print(sitecustomize.__file__, 'socket' in sys.modules)"
    command = [sys.executable, "-c", script]
    env = {"PYTHONPATH": str(cli.folder / "site")}
    assert cli.launch(*EXEC, *EXEC, *command, **env) == cli.launch(*command, **env)


@pytest.mark.parametrize("version", ["3.3.1", "4.0.0"])
def test_another_release_is_refused_by_name(cli, version):
    cli.write("triton/__init__.py", f"__version__ = '{version}'")
    command = [*EXEC, sys.executable, "-W", "error", "-c", "import triton; print('ran')"]
    assert cli.launch(*command).startswith(f"ran\ncubinet: warning: Triton {version} is not cached")
    assert "knows Triton 3.4 to" in cli.launch(*command, status=3, CUBINET_STRICT="yes")


def test_no_frameworks_compiler_is_changed(cli):
    names = ["CUDA_ROOT", "XLA_FLAGS", "TRITON_PTXAS_PATH", "TRITON_CACHE_MANAGER", "LD_PRELOAD"]
    assert cli.launch(*EXEC, "printenv", *names, status=1) == cli.launch(
        "printenv", *names, status=1
    )


def test_a_hook_that_fails_costs_only_its_cache(cli):
    cli.write("triton.py", "print('a client')")
    assert cli.launch(*EXEC, sys.executable, "-c", "import triton") == "a client\n"
    cli.write("jax/_src/config.py", "print('moved')")
    said = cli.launch(*EXEC, sys.executable, "-c", "import jax._src.config")
    assert said.startswith("moved\ncubinet: warning: jax._src.config is not cached")
    cli.write("triton.py", "raise KeyError('its own')")
    assert "its own" in cli.launch(*EXEC, sys.executable, "-c", "import triton", status=1)


def test_without_a_cache_all_runs_share_one_temporary_folder(cli):
    env = {"CUBINET_CACHE_DIR": "/dev/null/cache", "TMPDIR": str(cli.folder)}
    for _ in range(2):
        cli.launch(*EXEC, "true", **env)
    [folder] = cli.folder.glob("cubinet-links-*")
    folder.chmod(0o777)
    assert "not this user's alone" in cli.launch(*EXEC, "true", **env)


def test_mistakes_get_their_remedy(cli):
    assert "CUBINET_LOG: cannot write" in cli.launch(*EXEC, "true", CUBINET_LOG="nowhere/log")
    assert "put -- before" in cli.run("exec", "python", "-c", "1", status=2).stderr


def test_a_pytorch_extension_without_ninja_gets_the_stand_in(cli):
    join = "def _join_cuda_home(*parts): return '/'.join(['/cuda', *parts])"
    cli.write("torch/utils/cpp_extension.py", join)
    script = "from torch.utils.cpp_extension import _join_cuda_home as j\n"
    script += "print(j('bin', 'nvcc'), j('lib'))"
    command = [*EXEC, sys.executable, "-c", script]
    nvcc, libraries = cli.launch(*command).split()
    assert (Path(nvcc).resolve(), libraries) == ((BIN / "cubinet").resolve(), "/cuda/lib")
    assert cli.launch(*command, PYTORCH_NVCC="/other/nvcc").startswith("/cuda/bin/nvcc")
