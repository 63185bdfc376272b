"""`cubinet ptxas` and `cubinet nvcc`, beside the tools that they replace."""

import os
import subprocess

import pytest

from beside_nvcc import NVCC
from harness import BIN, CASES, toolchain_file

REAL = {tool: toolchain_file(f"bin/{tool}") for tool in ["ptxas", "nvcc"]}
DOWN = {"CUBINET_SERVER": "unix:/nonexistent/socket"}
DEEP_GEMM = [
    "-std=c++20",
    "--gpu-architecture=sm_90a",
    "--ptxas-options=--register-usage-level=10",
    "--compiler-options=-fPIC,-O3,-fconcepts,-Wno-deprecated-declarations,-Wno-abi",
    "--diag-suppress=39,161,174,177,186,940",
    "--expt-relaxed-constexpr",
    "--expt-extended-lambda",
    "-O3",
]


@pytest.fixture
def cli(cli):
    cli.env |= {f"CUBINET_{tool.upper()}": str(path) for tool, path in REAL.items()}
    for tool in REAL:
        (cli.folder / tool).symlink_to(BIN / "cubinet")
    cli.write("k.cu", (CASES / "with_host_code.cu").read_text())
    cli.write("k.ptx", cli.text(CASES / "saxpy.cu", "ptx"))
    return cli


def outcome(cli, program, *arguments, **env):
    """Its exit status, what it printed, and the file `out`."""
    (cli.folder / "out").unlink(missing_ok=True)
    done = subprocess.run(
        [program, *arguments], cwd=cli.folder, env=cli.env | env, capture_output=True, check=False
    )
    said = [
        line for line in (done.stdout + done.stderr).splitlines() if b"Compile time" not in line
    ]
    return done.returncode, said, cli.read("out") if (cli.folder / "out").exists() else None


def counted(cli):
    stats = cli.json("stats")
    return {k.removeprefix("stand_in_"): n for k, n in stats.items() if "stand_in_" in k and n}


def check_same(cli, tool, *arguments, **env):
    real = outcome(cli, REAL[tool], *arguments)
    for _ in ["miss", "hit"]:
        assert outcome(cli, f"./{tool}", *arguments, **env) == real
    return real


@pytest.mark.parametrize(
    "arguments",
    [
        "-lineinfo -v --gpu-name=sm_90a k.ptx -o out",
        "k.ptx -o out -arch=sm_80 --warn-on-spills -O3",
        "-arch sm_89 -O0 --fmad false -c --output-file out k.ptx",
    ],
)
def test_ptxas(cli, arguments):
    assert check_same(cli, "ptxas", *arguments.split())[2].startswith(b"\x7fELF")
    assert counted(cli) == {"served": 2}


def test_ptxas_warns_and_refuses_in_its_own_words(cli):
    _, said, _ = check_same(cli, "ptxas", "-arch=sm_90", "-maxrregcount=8", "k.ptx", "-o", "out")
    assert b"warning" in said[0]
    cli.write("my bad.ptx", cli.read("k.ptx").replace(b"ret;", b"oops;"))
    assert check_same(cli, "ptxas", "-arch=sm_90", "my bad.ptx", "-o", "out")[0] == 255
    assert counted(cli) == {"served": 4}


def test_nvcc_takes_deep_gemms_command_line(cli):
    cli.run("toolchain", "push", NVCC)
    cli.write("k.cu", "#include <vector>\n__global__ void k(float* p) { int unused; *p /= 3; }")
    assert check_same(cli, "nvcc", "k.cu", "-cubin", *DEEP_GEMM, "-o", "out")[0] == 0
    assert counted(cli) == {"served": 2}


@pytest.mark.parametrize("tool", REAL)
def test_the_banner_needs_no_server(cli, tool):
    assert b"V13.0.88" in check_same(cli, tool, "--version", **DOWN)[1][3]
    named = cli.run(tool, "--version", CUBINET_TOOLCHAIN="cuda-13.5", **DOWN).stdout
    assert "V13.5.37" in named


def test_what_the_service_cannot_do_runs_locally_and_is_counted(cli):
    assemble = ["-arch=sm_90", "k.ptx", "-o", "out"]
    check_same(cli, "nvcc", "--list-gpu-code")
    check_same(cli, "ptxas", "--version", "-arch=sm_90")
    check_same(cli, "ptxas", *assemble, **DOWN)
    assert (
        "unavailable"
        in cli.run(
            "ptxas", *assemble, status=3, CUBINET_STRICT="1", CUBINET_CACHE_DIR="other", **DOWN
        ).stderr
    )
    other = cli.write("other/ptxas", REAL["ptxas"].read_bytes() + b"no toolchain has this one")
    other.chmod(0o755)
    check_same(cli, "ptxas", *assemble, CUBINET_PTXAS=str(other))
    assert counted(cli) == {
        "passed": 2,
        "local_mode": 2,
        "local_no_server": 2,
        "local_no_toolchain": 2,
    }
    assert "cubinet toolchain add" in cli.run("stats").stdout


def test_it_asks_for_the_toolchain_of_the_tool_on_path(cli):
    newer = toolchain_file("bin/ptxas", "cuda-13.5")
    assemble = ["-arch=sm_90", "k.ptx", "-o", "out"]
    del cli.env["CUBINET_PTXAS"]
    cli.env["PATH"] = os.pathsep.join([str(cli.folder), str(newer.parent), cli.env["PATH"]])
    assert outcome(cli, "./ptxas", *assemble) == outcome(cli, newer, *assemble)
    named = outcome(cli, "./ptxas", *assemble, CUBINET_TOOLCHAIN="cuda-13.0")
    assert named == outcome(cli, REAL["ptxas"], *assemble) != outcome(cli, newer, *assemble)
    assert counted(cli) == {"served": 2}


def test_exec_makes_the_toolchain_folder_absolute(cli):
    shown = cli.run("exec", "--", "printenv", "CUBINET_TOOLCHAIN_DIR", CUBINET_TOOLCHAIN_DIR="t")
    assert shown.stdout == f"{cli.folder}/t\n"


def test_exec_sets_the_variables_and_passes_the_status_on(cli):
    cli.run("toolchain", "push", NVCC)
    script = '"$DG_JIT_NVCC_COMPILER" -cubin -arch=sm_90 k.cu; exit 7'
    cli.run("exec", "--", "sh", "-c", script, status=7)
    assert counted(cli) == {"served": 1}


def test_an_option_of_a_later_ptxas_is_served_too(cli):
    assemble = ["-arch=sm_90", "k.ptx", "-o", "out"]
    for options in [["--regAllocOptLevel=2"], ["--maxntid", "64"], ["--no-such-option"]]:
        check_same(cli, "ptxas", *options, *assemble)
    assert counted(cli) == {"served": 4, "local_mode": 2}
