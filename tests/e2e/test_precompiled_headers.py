"""A precompiled header changes the time and nothing else."""

import sys

import pytest

from harness import CASES

NVRTC = "--frontend=nvrtc"
# Slow enough to be worth precompiling.
HEAVY = "#include <cub/block/block_reduce.cuh>\n"
PRIVATE = """#pragma once
namespace { __device__ int calls; }
static __device__ __noinline__ int bump(int x) { return x + ++calls + VALUE; }
"""
BODY = "template <int N> __global__ void k(int* p) { int unused; *p = bump(N) + *__FILE__; }\n"
# With PR_SET_THP_DISABLE, a job maps the precompiled header and does not copy it.
NO_HUGE_PAGES = [
    sys.executable,
    "-c",
    "import ctypes, os, sys\n"
    "assert ctypes.CDLL(None).prctl(41, *map(ctypes.c_ulong, [1, 0, 0, 0])) == 0\n"
    "os.execv(sys.argv[1], sys.argv[1:])",
]


@pytest.fixture
def pair(new_server, new_cli):
    """Compiles the same with and without, and checks that all is equal."""
    server = new_server()
    clients = [new_cli(server), new_cli(new_server("--pch-memory", "0"))]

    def compile_both(files, *arguments):
        processes = []
        for cli in clients:
            for name, text in files.items():
                cli.write(name, text)
            source = next(iter(files))
            processes.append(cli.start("compile", source, "-t90a", NVRTC, "--json", *arguments))
        fast, plain = [(*process.communicate(), process.returncode) for process in processes]
        assert fast == plain
        return fast

    return server, compile_both


@pytest.mark.parametrize(
    "arguments", [[], ["--lineinfo"], ["--debug"], ["--toolchain=12.9"], ["--toolchain=13.5"]]
)
def test_variants_are_the_same_with_and_without(pair, arguments):
    server, compile_both = pair
    files = {"k.cu": HEAVY + '#include "p.h"\n' + BODY, "p.h": "#define VALUE 1\n" + PRIVATE}
    for number in range(4):
        _, warnings, status = compile_both(files, "--name", f"k<{number}>", *arguments)
        assert (status, "unused" in warnings) == (0, True)
        # One is made only once reuse is likely.
        assert server.stats()["pch_uses"] == max(0, number - 1)
    assert compile_both(files, "--name", "nope<1>", *arguments)[2] == 1


def test_other_sources_share_it_until_a_header_changes(pair):
    server, compile_both = pair
    source = HEAVY + '#include "p.h"\n' + BODY
    for number in range(4):
        files = {
            f"k{number}.cu": source + "//" * 100000 * number,
            "p.h": "#define VALUE 1\n" + PRIVATE,
        }
        compile_both(files, "--name", "k<1>")
    assert server.stats()["pch_uses"] == 2
    compile_both({"k3.cu": source, "p.h": "#define VALUE 2\n" + PRIVATE}, "--name", "k<1>")
    assert server.stats()["pch_uses"] == 2


def test_a_headers_warning_never_vanishes(pair):
    _, compile_both = pair
    header = "#define VALUE 1\n#warning beware\n" + PRIVATE
    for number in range(4):
        files = {"k.cu": HEAVY + '#include "p.h"\n' + BODY, "p.h": header}
        assert "beware" in compile_both(files, "--name", f"k<{number}>")[1]


def test_memory_is_bounded(new_server, new_cli):
    server = new_server("--pch-memory", "250MiB")
    cli = new_cli(server)
    for target in ["sm_80", "sm_90"]:
        for width in range(1, 4):
            name = f"rms_norm<float, 32, {width}>"
            cli.compile(CASES / "rms_norm.cu", "--name", name, NVRTC, target=target)
    stats = server.stats()
    assert stats["pch_builds"] == 2
    assert 0 < stats["pch_bytes"] <= 250 << 20


def test_a_build_makes_one_early_and_gets_the_same_bytes(new_server, new_cli):
    manifest = f"""targets = "80"
[[kernel]]
id = "k{{n}}"
source = "{CASES / "rms_norm.cu"}"
name = "rms_norm<float, 32, {{n}}>"
options = {{ frontend = "nvrtc" }}
matrix = {{ n = {list(range(1, 8))} }}"""
    bundles = []
    for budget, least_uses, prefix in [("2GiB", 6, []), ("2GiB", 6, NO_HUGE_PAGES), ("0", 0, [])]:
        server = new_server("--pch-memory", budget, "--jobs", "1", prefix=prefix)
        cli = new_cli(server)
        cli.build(manifest)
        assert server.stats()["pch_uses"] >= least_uses
        bundles.append(cli.read("k.bundle"))
    assert len(set(bundles)) == 1
