"""The rows that time compiling."""

import itertools
from pathlib import Path

from workbench import CUBINET, ROOT, Command, Row, Workbench, require

SAXPY = ROOT / "examples" / "saxpy.cu"
RMS_NORM = ROOT / "examples" / "rms_norm.cu"
TARGET = "sm_90a"
VARIANTS = list(
    itertools.product(
        ["float", "__half", "__nv_bfloat16"], [128, 256, 512, 1024], [1024, 2048, 4096, 8192]
    )
)


def nvcc_command(bench: Workbench, source: str | Path, output: str) -> Command:
    return [bench.nvcc, "-cubin", f"-arch={TARGET}", source, "-o", output]


def variant_commands(bench: Workbench, number: int) -> tuple[Command, Command]:
    """Ours names the instance. nvcc has no such option, so its source instantiates it."""
    dtype, threads, width = VARIANTS[number]
    name = f"rms_norm<{dtype}, {threads}, {width}>"
    instance = f"template __global__ void {name}(const {dtype}*, const {dtype}*, {dtype}*);\n"
    (bench.folder / f"v{number}.cu").write_text(RMS_NORM.read_text() + instance)
    ours: Command = [CUBINET, "compile", RMS_NORM, "-t", TARGET, "--name", name]
    theirs = nvcc_command(bench, f"v{number}.cu", f"peer{number}.cubin")
    return [*ours, "-o", f"ours{number}.cubin"], theirs


def small_miss(bench: Workbench) -> Row:
    row = Row("`saxpy.cu`, a miss", "nvcc", [], [])
    rounds = 21
    with bench.cold_cache("cache"):
        for number in range(rounds):
            # Other code each time, so that no stage hits.
            (bench.folder / "k.cu").write_text(
                SAXPY.read_text().replace("i < n", f"i < n - {number}")
            )
            row.ours.append(bench.time([CUBINET, "compile", "k.cu", "-t", TARGET]))
            row.theirs.append(bench.time(nvcc_command(bench, "k.cu", "peer.cubin")))
        require(bench.ask("stats")["ptxas_runs"] == rounds, "a stage hit")
        bench.require_same_kernels("k.cubin", "peer.cubin")
    row.notes = f"the first, which starts the server: {row.ours[0] * 1000:.0f} ms"
    return row


def variants(bench: Workbench) -> Row:
    row = Row(f"{len(VARIANTS)} variants of `rms_norm.cu`, all misses", "nvcc", [], [])
    numbers = range(len(VARIANTS))
    ours, theirs = zip(*(variant_commands(bench, number) for number in numbers), strict=True)
    for attempt in range(3):
        with bench.cold_cache(f"cache{attempt}"):
            row.ours.append(bench.time(*ours))
            require(bench.ask("stats")["compiles"] == len(VARIANTS), "a variant hit")
        row.theirs.append(bench.time(*theirs))
    ratios = []
    for number in numbers:
        files = f"ours{number}.cubin", f"peer{number}.cubin"
        bench.require_same_kernels(*files)
        sizes = [(bench.folder / file).stat().st_size for file in files]
        ratios.append(sizes[0] / sizes[1])
    row.notes = f"cubins are {min(ratios):.0%} to {max(ratios):.0%} of the size of nvcc's"
    return row


def hit(bench: Workbench) -> Row:
    row = Row("`rms_norm.cu`, a hit", "ccache", [], [])
    ours, _ = variant_commands(bench, 0)
    theirs = bench.warm_ccache("v0.cu")
    rounds = 51
    with bench.cold_cache("cache"):
        bench.run(ours)
        for _ in range(rounds):
            row.ours.append(bench.time(ours))
            row.theirs.append(bench.time(theirs))
        require(bench.ask("stats")["compiles"] == 1, "Cubinet missed")
    bench.require_ccache_hits(rounds)
    return row
