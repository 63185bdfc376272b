"""The rows that time compiling."""

import itertools
import re
import statistics
import sys
from pathlib import Path

from workbench import CUBINET, ROOT, Command, Row, Workbench, cutlass_headers, require

SAXPY = ROOT / "examples" / "saxpy.cu"
RMS_NORM = ROOT / "examples" / "rms_norm.cu"
CUTE_GEMM = ROOT / "tests" / "cases" / "cute_gemm.cu"
SOFTPLUS = ROOT / "examples" / "softplus.mlir"
MLIR_OPT = "/usr/lib/llvm-22/bin/mlir-opt"
TARGET = "sm_90a"
VARIANTS = list(
    itertools.product(
        ["float", "__half", "__nv_bfloat16"], [128, 256, 512, 1024], [1024, 2048, 4096, 8192]
    )
)


def nvcc_command(bench: Workbench, source: str | Path, output: str) -> Command:
    return [bench.nvcc, "-cubin", f"-arch={TARGET}", source, "-o", output]


def variant_name(number: int) -> str:
    return "rms_norm<{}, {}, {}>".format(*VARIANTS[number])


def instance_of(number: int) -> str:
    dtype, name = VARIANTS[number][0], variant_name(number)
    return f"template __global__ void {name}(const {dtype}*, const {dtype}*, {dtype}*);\n"


def write_variant(bench: Workbench, number: int) -> str:
    """We name an instance. nvcc has no such option, so this source for it has the instance."""
    (bench.folder / f"v{number}.cu").write_text(RMS_NORM.read_text() + instance_of(number))
    return f"v{number}.cu"


def variant_commands(bench: Workbench, number: int) -> tuple[Command, Command]:
    ours: Command = [CUBINET, "compile", RMS_NORM, "-t", TARGET, "--name", variant_name(number)]
    theirs = nvcc_command(bench, write_variant(bench, number), f"peer{number}.cubin")
    return [*ours, "-o", f"ours{number}.cubin"], theirs


def misses(bench: Workbench, row: Row, *options: str) -> Row:
    rounds = 21
    with bench.cold_cache("cache"):
        for number in range(rounds):
            # Another file with other code each time, so that no stage hits.
            source = f"k{number}.cu"
            (bench.folder / source).write_text(
                SAXPY.read_text().replace("i < n", f"i < n - {number}")
            )
            row.ours.append(
                bench.time([CUBINET, "compile", source, "-t", TARGET, "-ok.cubin", *options])
            )
            row.theirs.append(bench.time(nvcc_command(bench, source, "peer.cubin")))
            counts = [
                bench.ask("inspect", file)["kernels"][0]["instructions"]["sass"]
                for file in ["k.cubin", "peer.cubin"]
            ]
            require(counts[0] == counts[1], "the instructions differ")
        require(bench.ask("stats")["ptxas_runs"] == rounds, "a stage hit")
        bench.require_same_kernels("k.cubin", "peer.cubin")
    row.notes = f"the first, which starts the server: {row.ours[0] * 1000:.0f} ms"
    return row


def small_miss(bench: Workbench) -> Row:
    return misses(bench, Row("`saxpy.cu`, a miss", "nvcc", [], [], mark=5))


def small_miss_through_nvcc(bench: Workbench) -> Row:
    row = Row("The same through nvcc's front end", "nvcc", [], [], mark=2)
    return misses(bench, row, "--frontend=nvcc")


def cute_miss(bench: Workbench) -> Row:
    row = Row("A CuTe GEMM, a miss", "nvcc", [], [], mark=1)
    include = f"-I{cutlass_headers()}"
    for number in range(3):
        with bench.cold_cache(f"cache{number}"):
            row.ours.append(bench.time([CUBINET, "compile", CUTE_GEMM, "-t", TARGET, include]))
        row.theirs.append(
            bench.time([*nvcc_command(bench, CUTE_GEMM, "peer.cubin"), include, "-w"])
        )
    bench.require_same_kernels("cute_gemm.cubin", "peer.cubin")
    row.notes = "from an empty cache and no server"
    return row


def stand_in_miss(bench: Workbench) -> Row:
    row = Row("Triton's PTX, a miss, through the stand-in", "ptxas", [], [])
    ptx = bench.run([sys.executable, ROOT / "bench" / "triton_programs.py", "ptx"])
    ptxas = bench.nvcc.with_name("ptxas")
    bench.env["CUBINET_PTXAS"] = str(ptxas)
    words = ["-lineinfo", f"--gpu-name={TARGET}", "k.ptx", "-o"]
    rounds = 21
    with bench.cold_cache("cache"):
        for number in range(rounds):
            (bench.folder / "k.ptx").write_text(ptx.replace("softmax", f"softmax{number}"))
            row.ours.append(bench.time([CUBINET, "ptxas", *words, "ours.cubin"]))
            row.theirs.append(bench.time([ptxas, *words, "peer.cubin"]))
        require(bench.ask("stats")["ptxas_runs"] == rounds, "the service did not run each")
    bench.require_same_kernels("ours.cubin", "peer.cubin")
    ours, theirs = statistics.median(row.ours), statistics.median(row.theirs)
    row.mark = theirs / (theirs + 0.020)
    row.notes = f"{(ours - theirs) * 1000:+.0f} ms; the mark is +20 ms"
    return row


def mlir_miss(bench: Workbench) -> Row:
    row = Row("`softplus.mlir`, a miss", "`mlir-opt`", [], [], mark=1.3)
    bench.env["CUDA_HOME"] = str(bench.nvcc.parents[1])
    pipeline = (
        f"--gpu-lower-to-nvvm-pipeline=cubin-chip={TARGET} cubin-features=+ptx80 "
        "cubin-format=bin opt-level=3"
    )
    rounds = 21
    with bench.cold_cache("cache"):
        for number in range(rounds):
            (bench.folder / "k.mlir").write_text(
                SOFTPLUS.read_text().replace("@softplus", f"@softplus{number}")
            )
            row.ours.append(bench.time([CUBINET, "compile", "k.mlir", "-t", TARGET]))
            row.theirs.append(bench.time([MLIR_OPT, pipeline, "k.mlir", "-o", "peer.mlir"]))
        require(bench.ask("stats")["ptxas_runs"] == rounds, "a stage hit")
    escaped = re.findall(r'"(\\7FELF[^"]*)"', (bench.folder / "peer.mlir").read_text())[0].encode()
    cubin = re.sub(
        rb"\\(\\|..)", lambda m: m[1] if m[1] == b"\\" else bytes([int(m[1], 16)]), escaped
    )
    (bench.folder / "peer.cubin").write_bytes(cubin)
    bench.require_same_kernels("k.cubin", "peer.cubin")
    return row
