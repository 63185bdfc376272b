"""After an edit, steps start on the module id and the stubs of the command's last run."""

import contextlib
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from beside_nvcc import NVCC, assert_same_code
from harness import slow_source, stop_step, wait_until

COMMAND = ["-c", "k.cu", "-arch=sm_90"]
# cudafe++ and cicc take long enough on it to be caught.
SLOW = slow_source(12).replace("void k", "void slow")


def source(first="first", parameter="int", number=1, host_only=""):
    return (
        f"int {first}() {{ return {number}; }}\n"
        f"namespace {{ __global__ void k({parameter}* p) {{ *p = {number}; }} }}\n"
        "void launch() { k<<<1, 1>>>(nullptr); }\n"
        f"{SLOW}#ifndef __CUDA_ARCH__\n{host_only}\n#endif\n"
    )


@pytest.fixture
def warm(new_build, new_server):
    """A build whose server has idle cores, and has compiled the source once."""
    server = new_server("--jobs", "4", "--paused-memory", "0")
    build = new_build(server)
    build.run("toolchain", "push", NVCC)
    build.write("k.cu", source())
    build.run(NVCC, *COMMAND)
    assert server.stats()["guesses"] == 0
    return build, server


def compile_with_both_guesses(build, server):
    """cudafe++ is held until cicc has started, and cicc until the host's compiler has."""
    process = build.start(NVCC, *COMMAND)
    # Either may come first.
    with ThreadPoolExecutor() as pool:
        cudafe, cicc = pool.map(stop_step, [server] * 2, ["--gen_module_id_file", "compute_90"])
    os.kill(cudafe, signal.SIGCONT)
    wait_until(lambda: server.stats()["guesses"] == 2)
    # On a wrong module id it has been killed.
    with contextlib.suppress(ProcessLookupError):
        os.kill(cicc, signal.SIGCONT)
    errors = process.communicate()[1]
    return process.returncode, errors


@pytest.mark.parametrize(
    ("edit", "right"), [({"number": 2}, 2), ({"parameter": "long"}, 1), ({"first": "other"}, 0)]
)
def test_a_guess_changes_no_result(warm, edit, right):
    build, server = warm
    build.write("k.cu", source(**edit))
    assert compile_with_both_guesses(build, server)[0] == 0
    made = (build.folder / "k.o").read_bytes()
    assert_same_code(made, build.leaves(NVCC, *COMMAND).files["k.o"], build.home)
    assert {"cicc", "cc1plus"} <= set(build.ran())
    stats = server.stats()
    assert stats["cicc_runs"] == 2
    assert stats["guesses_right"] == right


def test_a_right_guess_that_fails_is_not_run_again(warm):
    build, server = warm
    refused_by_gcc = '__attribute__((error("not for GCC"))) void bad(); void f() { bad(); }'
    build.write("k.cu", source(number=2, host_only=refused_by_gcc))
    status, errors = compile_with_both_guesses(build, server)
    assert status == 1, errors
    assert "not for GCC" in errors
    # Each compile has two preprocessors and the host's compiler.
    assert server.stats()["cc1plus_runs"] == 6
    assert server.stats()["guesses_right"] == 2
