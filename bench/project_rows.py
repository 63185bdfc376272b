"""The rows that build a real project from cold, and then edit one of its kernels."""

import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from launcher_rows import TARGETS, run, use_sccache
from real_builds import Compile, ggml_cuda, torch_cluster
from workbench import CUBINET, Row, Workbench, require, seconds_of

Launcher = Sequence[str | Path]
# Seconds, by the name of who built.
Times = dict[str, float]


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


def against_fastest(work: str, rounds: Sequence[Times], mark: float) -> Row:
    peers = {name: [times[name] for times in rounds] for name in rounds[0]}
    ours = peers.pop("Cubinet")
    fastest, other = sorted(peers, key=lambda name: median(peers[name]))
    notes = f"{other}: {median(peers[other]):.3g} s"
    return Row(work, fastest, ours, peers[fastest], notes, mark=mark)


def one_round(bench: Workbench, compiles: list[Compile], edit: Edit) -> tuple[Times, Times]:
    """The times from cold, and those after the edit."""
    sccache = use_sccache(bench, ["tree"])
    bench.env["CUBINET_STRICT"] = "1"
    try:
        cold = {"sccache": build(bench, sccache, compiles), "nvcc": build(bench, [], compiles)}
        keep_objects(compiles)
        with bench.cold_cache("cache"):
            cold["Cubinet"] = build(bench, [CUBINET], compiles)
            require_same_code(bench, compiles)
            edited = [edit.apply(compiles)]
            warm = {"Cubinet": build(bench, [CUBINET], edited)}
            keep_objects(edited)
        warm["sccache"] = build(bench, sccache, edited)
        # All that ccache could have stored is of no use after an edit.
        warm["ccache"] = build(bench, ["ccache"], edited)
        require_same_code(bench, edited)
    finally:
        subprocess.run([*sccache, "--stop-server"], env=bench.env, capture_output=True, check=False)
    return cold, warm


def cold_and_edited(
    bench: Workbench,
    work: str,
    unpack: Callable[[Path], list[Compile]],
    edit: Edit,
    *,
    rounds: int,
    mark: float,
) -> list[Row]:
    samples = []
    for _ in range(rounds):
        folder = bench.folder / "round"
        folder.mkdir()
        fresh = Workbench(folder, bench.nvcc, bench.jobs)
        samples.append(one_round(fresh, unpack(folder / "tree"), edit))
        shutil.rmtree(folder)
    cold, warm = zip(*samples, strict=True)
    return [
        against_fastest(f"{work}, cold", cold, mark),
        against_fastest(f"Then one kernel edited in `{edit.stem}.cu`", warm, mark=2),
    ]


def ggml(bench: Workbench) -> list[Row]:
    return cold_and_edited(
        bench,
        "The first 20 files of ggml-cuda, 2 targets",
        lambda tree: ggml_cuda(tree, bench.nvcc, TARGETS)[:20],
        Edit("acc", "    dst[i] = val;", "    val *= 2;"),
        rounds=3,
        mark=1.4,
    )


def torch(bench: Workbench) -> list[Row]:
    return cold_and_edited(
        bench,
        "6 files of torch-cluster, 1 target",
        lambda tree: torch_cluster(tree, bench.nvcc)[:6],
        Edit("grid_cuda", "    out[thread_idx] = c;", "    c *= 2;"),
        rounds=1,
        mark=1.5,
    )
