"""The rows that time `cubinet build` when nothing has changed."""

import shutil
import statistics

from compile_rows import TARGET
from workbench import BUILD, CUBINET, Command, Row, Workbench, require

SOURCE = """#include "epsilon.h"
extern "C" __global__ void scale(int n, const float* x, float* y) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += STRIDE) y[i] = x[i] * kEpsilon;
}
"""
LARGE, SMALL = 10_000, 1_000
CCACHE_HITS = 200
# Filling it takes minutes, so it outlives a run.
FILLED = BUILD / "bench-cache"


def write_manifest(bench: Workbench, count: int) -> Command:
    (bench.folder / f"{count}.toml").write_text(
        f'targets = "{TARGET}"\n[[kernel]]\nid = "scale_{{n}}"\nsource = "scale.cu"\n'
        f'defines = {{ STRIDE = "{{n}}" }}\nmatrix = {{ n = {list(range(1, count + 1))} }}\n'
    )
    return [CUBINET, "build", f"{count}.toml"]


def rebuilds(bench: Workbench) -> list[Row]:
    (bench.folder / "scale.cu").write_text(SOURCE)
    (bench.folder / "epsilon.h").write_text("constexpr float kEpsilon = 1e-6f;\n")
    large, small = (write_manifest(bench, count) for count in (LARGE, SMALL))
    ccache = bench.warm_ccache("scale.cu", "-DSTRIDE=1")
    work = f"A rebuild of {LARGE:,} entries, for each"
    cold = Row(f"{work}: empty client cache", "a ccache hit", [], [], mark=10)
    warm = Row(f"{work}: warm client cache", "a ccache hit", [], [], mark=50)
    scaling = Row(
        f"{LARGE:,} entries, empty client cache", f"{SMALL:,} entries", [], [], mark=1 / 12
    )

    def from_server(command: Command) -> float:
        shutil.rmtree(FILLED / "client", ignore_errors=True)
        return bench.time(command)

    with bench.cold_cache(str(FILLED)):
        bench.run(large)
        first = (bench.folder / f"{LARGE}.bundle").read_bytes()
        compiles = bench.ask("stats")["compiles"]
        for _ in range(5):
            scaling.theirs.append(from_server(small))
            scaling.ours.append(from_server(large))
            cold.ours.append(scaling.ours[-1] / LARGE)
            warm.ours.append(bench.time(large) / LARGE)
            cold.theirs.append(bench.time(*[ccache] * CCACHE_HITS) / CCACHE_HITS)
            require((bench.folder / f"{LARGE}.bundle").read_bytes() == first, "the bundle changed")
        shutil.rmtree(FILLED / "client")
        peak = bench.peak_bytes(large)
        require(bench.ask("stats")["compiles"] == compiles, "Cubinet missed")
    bench.require_ccache_hits(5 * CCACHE_HITS)
    warm.theirs = cold.theirs
    times = statistics.median(scaling.ours) / statistics.median(scaling.theirs)
    scaling.notes = f"{times:.1f} times as long; the client's peak is {peak / 1e6:.0f} MB"
    return [cold, warm, scaling]
