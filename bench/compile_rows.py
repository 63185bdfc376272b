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


def write_variant(bench: Workbench, number: int) -> str:
    """We name an instance. nvcc has no such option, so this source for it has the instance."""
    dtype, name = VARIANTS[number][0], variant_name(number)
    instance = f"template __global__ void {name}(const {dtype}*, const {dtype}*, {dtype}*);\n"
    (bench.folder / f"v{number}.cu").write_text(RMS_NORM.read_text() + instance)
    return f"v{number}.cu"


def variant_commands(bench: Workbench, number: int) -> tuple[Command, Command]:
    ours: Command = [CUBINET, "compile", RMS_NORM, "-t", TARGET, "--name", variant_name(number)]
    theirs = nvcc_command(bench, write_variant(bench, number), f"peer{number}.cubin")
    return [*ours, "-o", f"ours{number}.cubin"], theirs


def small_miss(bench: Workbench) -> Row:
    row = Row("`saxpy.cu`, a miss", "nvcc", [], [], mark=5)
    rounds = 21
    with bench.cold_cache("cache"):
        for number in range(rounds):
            # Other code each time, so that no stage hits.
            (bench.folder / "k.cu").write_text(
                SAXPY.read_text().replace("i < n", f"i < n - {number}")
            )
            row.ours.append(bench.time([CUBINET, "compile", "k.cu", "-t", TARGET]))
            row.theirs.append(bench.time(nvcc_command(bench, "k.cu", "peer.cubin")))
            counts = [
                bench.ask("inspect", file)["kernels"][0]["instructions"]["sass"]
                for file in ["k.cubin", "peer.cubin"]
            ]
            require(counts[0] == counts[1], "the instructions differ")
        require(bench.ask("stats")["ptxas_runs"] == rounds, "a stage hit")
        bench.require_same_kernels("k.cubin", "peer.cubin")
    row.notes = f"the first, which starts the server: {row.ours[0] * 1000:.0f} ms"
    return row


def against_nvcc(bench: Workbench, row: Row, entry: str, flags: list[list[str]]) -> Row:
    """Builds a manifest's entry with the matrix of VARIANTS, and nvcc a fatbin for each `flags`."""
    dtypes, threads, widths = (list(dict.fromkeys(axis)) for axis in zip(*VARIANTS, strict=True))
    (bench.folder / "k.toml").write_text(
        f'[[kernel]]\nid = "{{t}}_{{n}}_{{w}}"\n{entry}\n'
        f"matrix = {{ t = {dtypes}, n = {threads}, w = {widths} }}\n"
    )
    targets = [f"-gencode=arch=compute_{name},code=sm_{name}" for name in ["80", "90a"]]
    theirs: list[Command] = [
        [bench.nvcc, "-fatbin", *targets, *own, "-o", f"peer{number}.fatbin"]
        for number, own in enumerate(flags)
    ]
    # Ours runs before each half of nvcc's work, which is long enough to need no repeat.
    row.theirs.append(0)
    for number, half in enumerate([theirs[::2], theirs[1::2]]):
        with bench.cold_cache(f"cache{number}"):
            row.ours.append(bench.time([CUBINET, "build", "k.toml", "-t", f"sm_80,{TARGET}"]))
            require(bench.ask("stats")["ptxas_runs"] == 2 * len(VARIANTS), "a variant hit")
        row.theirs[0] += bench.time(*half)
    bench.run([CUBINET, "unpack", "k.bundle"])
    for number, variant in enumerate(VARIANTS):
        name = "{}_{}_{}".format(*variant)
        found = [
            bench.kernels_of(file.name)
            for file in sorted(bench.folder.glob(f"*{name.strip('_')}.*.cubin"))
        ]
        require(
            [k for each in found for k in each] == bench.kernels_of(f"peer{number}.fatbin"),
            f"{name} differs",
        )
    return row


def variants(bench: Workbench) -> Row:
    row = Row(
        f"{len(VARIANTS)} variants of `rms_norm.cu` for 2 targets, cold", "nvcc", [], [], mark=5
    )
    sources = [[write_variant(bench, number)] for number in range(len(VARIANTS))]
    entry = f'source = "{RMS_NORM}"\nname = "rms_norm<{{t}}, {{n}}, {{w}}>"'
    return against_nvcc(bench, row, entry, sources)


def variants_by_macros(bench: Workbench) -> Row:
    row = Row("The same variants, chosen by `-D`", "nvcc", [], [], mark=1)
    instance = (
        "template __global__ void rms_norm<ELEM, THREADS, WIDTH>"
        "(const ELEM*, const ELEM*, ELEM*);\n"
    )
    (bench.folder / "k.cu").write_text(RMS_NORM.read_text() + instance)
    entry = 'source = "k.cu"\ndefines = { ELEM = "{t}", THREADS = "{n}", WIDTH = "{w}" }'
    flags = [["k.cu", f"-DELEM={t}", f"-DTHREADS={n}", f"-DWIDTH={w}"] for t, n, w in VARIANTS]
    return against_nvcc(bench, row, entry, flags)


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
