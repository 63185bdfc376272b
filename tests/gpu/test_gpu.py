"""Launches on a real GPU, from source through a running cubinetd."""

import ctypes
import subprocess

import pytest

from harness import BIN, CASES, ROOT


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


pytestmark = pytest.mark.skipif(not has_gpu(), reason="needs an NVIDIA GPU and its driver")


def test_launches(cli):
    env = cli.env | {"CUBINET_TEST_CASES": str(CASES)}
    output = subprocess.run(
        [BIN / "launch_test"], env=env, capture_output=True, text=True, check=False
    )
    print(output.stdout)
    assert output.returncode == 0
    assert "SKIPPED" not in output.stdout


def test_the_example(cli):
    command = [BIN / "compile_and_launch", ROOT / "examples" / "saxpy.cu"]
    assert subprocess.check_output(command, env=cli.env, text=True).split() == [
        "11",
        "22",
        "33",
        "44",
    ]
