"""The rows that build a real project from cold, and then edit one of its kernels."""

import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from launcher_rows import TARGETS, run, use_sccache
from real_builds import Compile, ggml_cuda, torch_cluster
from workbench import CUBINET, Row, Workbench, require, seconds_of

Launcher = Sequence[str | Path]


@dataclass
class Edit:
    """It adds a line to a kernel's body, so all below moves."""

    stem: str
    before: str
    added: str

    def apply(self, compiles: list[Compile]) -> Compile:
        (each,) = (each for each in compiles if each.source.stem == self.stem)
        text = each.source.read_text()
        require(text.count(self.before) == 1, f"{each.source} has no place for the edit")
        each.source.write_text(text.replace(self.before, f"{self.added}\n{self.before}"))
        return each


def build(bench: Workbench, launcher: Launcher, compiles: list[Compile]) -> float:
    """As make does it, with one job for each core."""
    with ThreadPoolExecutor(bench.jobs) as pool:
        return seconds_of(lambda: list(pool.map(partial(run, bench, launcher), compiles)))


def keep_objects(compiles: list[Compile]) -> None:
    for each in compiles:
        os.replace(each.output, each.output.with_suffix(".peer.o"))


def require_same_code(bench: Workbench, compiles: list[Compile]) -> None:
    for each in compiles:
        report = bench.ask("diff", each.output.with_suffix(".peer.o"), each.output)
        require(report["kernels"] == [], f"the kernels of {each.output} differ from nvcc's")


def against_fastest(work: str, ours: float, peers: dict[str, float], mark: float) -> Row:
    fastest, other = sorted(peers, key=peers.__getitem__)
    return Row(work, fastest, [ours], [peers[fastest]], f"{other}: {peers[other]:.3g} s", mark=mark)


def cold_and_edited(
    bench: Workbench, work: str, compiles: list[Compile], edit: Edit, mark: float
) -> list[Row]:
    sccache = use_sccache(bench, ["tree"])
    bench.env["CUBINET_STRICT"] = "1"
    try:
        cold = {"sccache": build(bench, sccache, compiles), "nvcc": build(bench, [], compiles)}
        keep_objects(compiles)
        with bench.cold_cache("cache"):
            ours = build(bench, [CUBINET], compiles)
            require_same_code(bench, compiles)
            edited = [edit.apply(compiles)]
            ours_again = build(bench, [CUBINET], edited)
            keep_objects(edited)
        # All that ccache could have stored is of no use after an edit.
        warm = {
            "sccache": build(bench, sccache, edited),
            "ccache": build(bench, ["ccache"], edited),
        }
        require_same_code(bench, edited)
    finally:
        subprocess.run([*sccache, "--stop-server"], env=bench.env, capture_output=True, check=False)
    return [
        against_fastest(f"{work}, cold", ours, cold, mark),
        against_fastest(f"Then one kernel edited in `{edit.stem}.cu`", ours_again, warm, mark=2),
    ]


def ggml(bench: Workbench) -> list[Row]:
    compiles = ggml_cuda(bench.folder / "tree", bench.nvcc, TARGETS)[:20]
    edit = Edit("acc", "    dst[i] = val;", "    val *= 2;")
    return cold_and_edited(bench, "The first 20 files of ggml-cuda, 2 targets", compiles, edit, 1.4)


def torch(bench: Workbench) -> list[Row]:
    compiles = torch_cluster(bench.folder / "tree", bench.nvcc)[:6]
    edit = Edit("grid_cuda", "    out[thread_idx] = c;", "    c *= 2;")
    return cold_and_edited(bench, "6 files of torch-cluster, 1 target", compiles, edit, 1.5)
