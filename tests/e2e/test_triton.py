"""Real Triton, as far as it goes without a GPU."""

import itertools
import sys

import pytest

from harness import BIN, EXAMPLES, toolchain_file

MANAGER = {"TRITON_CACHE_MANAGER": "cubinet.triton:CacheManager"}
# Prints the digest of each cubin, and whether Triton's own cache had it.
PROGRAM = """
import hashlib, triton, triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def double(x):
    at = x + tl.arange(0, 128)
    tl.store(at, 2 * tl.load(at))

triton.knobs.compilation.listener = lambda cache_hit, **_: print("hit" if cache_hit else "miss")
for capability in (90, 100):
    source = triton.compiler.ASTSource(double, {"x": "*fp32"})
    kernel = triton.compile(source, target=GPUTarget("cuda", capability, 32))
    print(hashlib.sha256(kernel.asm["cubin"]).hexdigest())
"""


@pytest.fixture
def machine(tmp_path, new_cli):
    """Runs PROGRAM with empty local caches."""
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)
    numbers = itertools.count()

    def run(server, *prefix, **env):
        cli = new_cli(server, TRITON_CACHE_DIR=str(tmp_path / f"triton{next(numbers)}"), **env)
        words = cli.launch(*prefix, sys.executable, program, PYTHONPATH=str(BIN.parent / "python"))
        return cli, words.split()

    return run


EXEC = [BIN / "cubinet", "exec", "--"]
# Line info holds the time of the source, which we keep out.
PLAIN = {"TRITON_DISABLE_LINE_INFO": "1"}


def test_under_exec_a_second_machine_compiles_nothing(tmp_path, machine):
    _, alone = machine(None, **PLAIN)
    # The per-user server has no toolchain.
    env = {"CUBINET_TOOLCHAIN_DIR": str(tmp_path), "CUBINET_CACHE_DIR": str(tmp_path / "cache")}
    for outcome in ["miss", "hit"]:
        cli, served = machine(None, *EXEC, **PLAIN, **env, CUBINET_STRICT="1")
        assert (served[::2], served[1::2]) == ([outcome] * 2, alone[1::2])
        assert cli.json("stats")["stand_in_served"] == cli.json("stats")["compiles"] == 2


def test_the_users_own_ptxas_and_cache_manager_stay(new_server, machine):
    server = new_server()
    own = PLAIN | {"TRITON_CACHE_MANAGER": "triton.runtime.cache:FileCacheManager"}
    for name in ["PTXAS", "PTXAS_BLACKWELL"]:
        own[f"TRITON_{name}_PATH"] = str(toolchain_file("bin/ptxas"))
    _, alone = machine(server, **own)
    assert alone != machine(server, **PLAIN)[1]
    for _ in range(2):
        assert machine(server, *EXEC, **own, CUBINET_STRICT="1")[1] == alone
    assert (server.stats()["entry_puts"], server.stats()["compiles"]) == (0, 2)


def test_no_variable_exchanges_tritons_ptxas(new_server, machine):
    others = {"CUBINET_TOOLCHAIN": "cuda-13.5", "CUBINET_PTXAS": str(toolchain_file("bin/ptxas"))}
    server = new_server()
    assert machine(server, *EXEC, **PLAIN, **others)[1][:2] == machine(server, **PLAIN)[1][:2]


def test_the_cache_may_be_cleared_while_triton_runs(cli):
    script = """
import os, shutil, triton
triton.knobs.nvidia.ptxas
shutil.rmtree(os.environ["CUBINET_CACHE_DIR"])
assert os.path.exists(triton.knobs.nvidia.ptxas.path)"""
    cli.launch(*EXEC, sys.executable, "-c", script)


def test_a_launcher_is_shared(new_server, new_cli):
    server = new_server()
    script = """
import triton.runtime.build
source = '''#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "launcher"};
PyMODINIT_FUNC PyInit_launcher(void) { return PyModule_Create(&module); }'''
print(triton.runtime.build.compile_module_from_src(source, "launcher").__name__)"""
    for outcome in ["miss", "hit"]:
        cli = new_cli(server, TRITON_CACHE_DIR="triton", CUBINET_LOG="log")
        assert cli.launch(*EXEC, sys.executable, "-c", script) == "launcher\n"
        assert cli.read("log").count(f'"{outcome}"'.encode()) == 1
        assert server.stats()["entry_puts"] == 1


def test_an_image_filled_from_a_record_needs_no_server(tmp_path, new_server, new_cli, machine):
    server = new_server()
    machine(server, *EXEC, CUBINET_RECORD=str(tmp_path / "record"))
    image = new_cli(server)
    image.run("prefetch", tmp_path / "record")
    server.stop()
    _, words = machine(server, *EXEC, CUBINET_CACHE_DIR=str(image.cache), CUBINET_STRICT="1")
    assert words[::2] == ["hit"] * 2


def test_with_the_cache_manager_a_second_machine_compiles_nothing(new_server, machine):
    server = new_server()
    machine(server, **MANAGER, TRITON_KERNEL_OVERRIDE="1", TRITON_OVERRIDE_DIR="overrides")
    assert server.stats()["entry_puts"] == 0
    first, second = (machine(server, **MANAGER)[1] for _ in range(2))
    assert (first[::2], second[::2]) == (["miss"] * 2, ["hit"] * 2)
    assert first[1::2] == second[1::2]
    server.stop()
    during_outage = machine(server, **MANAGER)[1]
    assert during_outage.count("miss") == 2
    assert first[1] in during_outage


def test_a_bundle_launches_without_triton(cli):
    cli.python(EXAMPLES / "frameworks" / "triton_bundle.py", "k.bundle", TRITON_CACHE_DIR="cache")
    assert len(cli.json("check", "k.bundle", "--device", "10.0")["kernels"]) == 2
    cli.use_fake_driver()
    cli.python("""
        import sys, pytest, cubinet
        with pytest.raises(cubinet.InputError, match="argument 0: 4100 is no multiple of 16"):
            cubinet.Bundle("k.bundle")["softmax_1024"].launch(5, None, 4100, 8192, 1000)
        cubinet.Bundle("k.bundle")["softmax_1024"].launch(5, None, 4096, 8192, 1000)
        assert "triton" not in sys.modules""")
    _, name, grid, block, shared, *arguments = cli.driver_log()[1]
    assert (name, grid, block, len(arguments)) == ("softmax", "5,1,1", "256,1,1", 3)
    assert int(shared) > 0


def test_a_variant_that_a_bundle_cannot_hold_is_refused(cli):
    script = """
        import pytest, cubinet.triton
        from triton_bundle import softmax

        usual = {"rows": "*fp32", "out": "*fp32", "columns": "i32", "width": "constexpr"}
        for types, options, words in [
            ({}, {"launch_cooperative_grid": True}, "cooperative=True"),
            ({}, {"num_warp": 8}, "no option num_warp"),
            ({}, {"num_warps": 3}, "power of 2"),
            ({"out": "*float32"}, {}, "float32"),
            ({"extra": "i32"}, {}, "extra"),
        ]:
            variant = cubinet.triton.Variant("k", softmax, usual | types, {"width": 64}, options)
            with pytest.raises(cubinet.InputError, match=words):
                cubinet.triton.build([variant], "90", "k.bundle")"""
    cli.python(script, path=[EXAMPLES / "frameworks"], TRITON_CACHE_DIR="cache")


def test_only_scratch_pointers_are_dropped_however_many_a_release_adds(cli):
    script = """
        import re, pytest, cubinet.triton

        def kept(count, uses_global):
            # Of a kernel with two pointers of its own.
            listed = ",".join(f"\\n.param .u64 .ptr .align 1 k_param_{n}" for n in range(count))
            ptx = f".visible .entry k({listed}\\n) {{ ld.param.b64 %rd1, [k_param_1]; }}"
            ptx = cubinet.triton._without_unused_scratch(ptx, 2, uses_global)
            return "".join(re.findall("k_param_(.)", ptx))

        # Triton 3.4 adds one, and 3.6 two.
        for count in [3, 4]:
            assert (kept(count, False), kept(count, True)) == ("011", "0121")
        for count in [2, 5]:
            with pytest.raises(cubinet.InputError, match="2 arguments"):
                kept(count, False)"""
    cli.python(script)
