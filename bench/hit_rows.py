"""The rows that time the command line against ccache."""

from compile_rows import CUTE_GEMM, RMS_NORM, TARGET, variant_commands
from workbench import CUBINET, Command, Row, Workbench, cutlass_headers, require


def hits(bench: Workbench) -> list[Row]:
    include = f"-I{cutlass_headers()}"
    cub = variant_commands(bench, 0)[0], bench.warm_ccache("v0.cu")
    cute: Command = [CUBINET, "compile", CUTE_GEMM, "-t", TARGET, include, "-o", "ours0.cubin"]
    cutlass = cute, bench.warm_ccache(str(CUTE_GEMM), include, "-w")
    marks = {"CUB": 2, "CUTLASS": 4}
    rows, rounds = [], 51
    with bench.cold_cache("cache"):
        for name, (ours, theirs) in {"CUB": cub, "CUTLASS": cutlass}.items():
            rows.append(Row(f"A hit, with {name}'s headers", "ccache", [], [], mark=marks[name]))
            bench.time(ours, theirs)
            for _ in range(rounds):
                rows[-1].ours.append(bench.time_remaking(ours, "ours0.cubin"))
                rows[-1].theirs.append(bench.time_remaking(theirs, "peer.o"))
        require(bench.ask("stats")["compiles"] == len(rows), "Cubinet missed")
    bench.require_ccache_hits(len(rows) * (rounds + 1))
    return rows


def comment_edit(bench: Workbench) -> Row:
    row = Row("A comment edited in a shared header", "ccache", [], [], mark=1)
    header = bench.folder / "shared.h"
    header.write_text("// Edit 0\n" + RMS_NORM.read_text())
    (bench.folder / "k.cu").write_text(
        '#include "shared.h"\n'
        "template __global__ void rms_norm<float, 128, 1024>(const float*, const float*, float*);\n"
    )
    ours: Command = [CUBINET, "compile", "k.cu", "-t", TARGET, "-o", "ours0.cubin"]
    theirs = bench.warm_ccache("k.cu")
    rounds = 7
    with bench.cold_cache("cache"):
        bench.run(ours)
        for number in range(1, rounds + 1):
            header.write_text(f"// Edit {number}\n" + RMS_NORM.read_text())
            row.ours.append(bench.time_remaking(ours, "ours0.cubin"))
            row.theirs.append(bench.time_remaking(theirs, "peer.o"))
        require(bench.ask("stats")["compiles"] == 1, "a compiler ran again")
    require(
        f"preprocessed_cache_hit\t{rounds}\n" in bench.run(["ccache", "--print-stats"]),
        "ccache missed",
    )
    row.notes = "no compiler runs"
    return row
