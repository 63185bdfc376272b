"""What every row of the benchmark needs: programs, a clock, and a check of what was made."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
BIN = Path(os.environ.get("CUBINET_TEST_BIN", BUILD / "bin"))
CUBINET = BIN / "cubinet"

Command = Sequence[str | Path]


@dataclass
class Row:
    work: str
    peer: str
    ours: list[float]
    theirs: list[float]
    notes: str = ""
    unit: str = "s"
    mark: float | None = None
    """The least ratio that we aim for."""

    @property
    def ratio(self) -> float:
        return statistics.median(self.theirs) / statistics.median(self.ours)

    @property
    def ratio_text(self) -> str:
        return f"{self.ratio:.3g}x" if self.ratio < 100 else f"{self.ratio:,.0f}x"

    @property
    def missed(self) -> bool:
        return self.mark is not None and self.ratio < self.mark

    def as_markdown(self) -> str:
        ours, theirs = statistics.median(self.ours), statistics.median(self.theirs)
        cells = [
            self.work,
            with_unit(ours, self.unit),
            f"{self.peer}: {with_unit(theirs, self.unit)}",
            self.ratio_text,
            "" if self.mark is None else f"{self.mark:.3g}x" + ", **missed**" * self.missed,
            self.notes,
        ]
        return f"| {' | '.join(cells)} |"


def with_unit(value: float, unit: str) -> str:
    scales = [("M", 1e6), ("k", 1e3), ("", 1.0), ("m", 1e-3)]
    prefix, scale = next((pair for pair in scales if value >= pair[1]), ("u", 1e-6))
    return f"{value / scale:.3g} {prefix}{unit}"


def cutlass_headers() -> Path:
    return Path(str(distribution("nvidia-cutlass").locate_file("cutlass_library/source/include")))


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def require(condition: bool, what: str) -> None:
    if not condition:
        raise SystemExit(f"the benchmark is void: {what}")


class Workbench:
    """A scratch folder in which Cubinet and ccache start with empty caches."""

    def __init__(self, folder: Path, nvcc: Path, jobs: int) -> None:
        self.folder = folder
        self.nvcc = nvcc
        self.jobs = jobs
        self.env = {k: v for k, v in os.environ.items() if k != "CUBINET_SERVER"}
        self.env |= {"CCACHE_DIR": str(folder / "ccache"), "XDG_CONFIG_HOME": str(folder)}
        self.env["PYTHONPATH"] = str(BIN.parent / "python")
        (folder / "cubinet").mkdir()
        (folder / "cubinet" / "cubinetd.toml").write_text(f"jobs = {jobs}\n")

    def run(self, command: Command) -> str:
        return subprocess.check_output(command, cwd=self.folder, env=self.env, text=True)

    def time(self, *commands: Command) -> float:
        if len(commands) == 1:
            return seconds_of(lambda: self.run(commands[0]))
        with ThreadPoolExecutor(self.jobs) as pool:
            return seconds_of(lambda: list(pool.map(self.run, commands)))

    def time_remaking(self, command: Command, output: str) -> float:
        """Of a command that must write again what `output` holds now."""
        before = (self.folder / output).read_bytes()
        (self.folder / output).unlink()
        seconds = self.time(command)
        require((self.folder / output).read_bytes() == before, f"{output} changed")
        return seconds

    def peak_bytes(self, command: Command) -> int:
        process = subprocess.Popen(command, cwd=self.folder, env=self.env)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        require(process.returncode == 0, "a command failed")
        return usage.ru_maxrss * 1024

    def warm_ccache(self, source: str, *options: str) -> Command:
        """A command that will hit. ccache passes -cubin straight to nvcc, so it makes an object."""
        self.env["CCACHE_SLOPPINESS"] = "include_file_ctime,include_file_mtime"
        command: Command = [
            "ccache",
            self.nvcc,
            "-c",
            "-arch=sm_90a",
            *options,
            source,
            "-o",
            "peer.o",
        ]
        self.run(command)
        return command

    def require_ccache_hits(self, count: int) -> None:
        counts = self.run(["ccache", "--print-stats"])
        require(f"direct_cache_hit\t{count}\n" in counts, "ccache missed")

    def ask(self, *arguments: str | Path) -> Any:
        return json.loads(self.run([CUBINET, *arguments, "--json"]))

    @contextmanager
    def cold_cache(self, name: str) -> Iterator[None]:
        """An empty cache, whose per-user server is stopped afterwards."""
        self.env["CUBINET_CACHE_DIR"] = str(self.folder / name)
        try:
            yield
        finally:
            self.run([CUBINET, "stop"])

    def kernels_of(self, file: str) -> list[tuple[str, str, list[tuple[int, int]]]]:
        return [
            (k["symbol"], k["target"], [(p["offset"], p["size"]) for p in k["params"]])
            for k in self.ask("inspect", file, "--sass=false")["kernels"]
        ]

    def require_same_kernels(self, ours: str, theirs: str) -> None:
        require(
            self.kernels_of(ours) == self.kernels_of(theirs) != [],
            f"{ours} and {theirs} differ in kernels",
        )
