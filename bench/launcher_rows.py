"""The rows that put Cubinet, ccache and sccache in front of nvcc, on ggml-cuda's own commands."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import mean

from real_builds import Compile, ggml_cuda, tool
from workbench import BIN, CUBINET, Row, Workbench, require, seconds_of

FILES = ["acc", "clamp", "concat", "im2col", "norm", "pad", "quantize", "wkv"]
TARGETS = "80-real;90-real"
ROUNDS = 3


def tree(bench: Workbench, name: str) -> list[Compile]:
    compiles = ggml_cuda(bench.folder / name, bench.nvcc, TARGETS)
    return [each for each in compiles if each.source.stem in FILES]


def run(bench: Workbench, launcher: Sequence[str | Path], each: Compile) -> float:
    """Gives its CPU time."""
    each.output.unlink(missing_ok=True)
    command = [*launcher, bench.nvcc, *each.words]
    process = subprocess.Popen(command, cwd=each.folder, env=bench.env, stderr=subprocess.DEVNULL)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    require(process.returncode == 0 and each.output.exists(), f"{each.output} was not made")
    return usage.ru_utime + usage.ru_stime


def cpu_of(pid: int) -> float:
    """Of a running process, with all below it that run or have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_of, children))


def build_cpu(bench: Workbench, launcher: Sequence[str | Path], compiles: list[Compile]) -> float:
    return sum(run(bench, launcher, each) for each in compiles)


def each_in_turn(
    bench: Workbench, launcher: Sequence[str | Path], compiles: list[Compile]
) -> float:
    """The mean time of one."""
    return mean(seconds_of(partial(run, bench, launcher, each)) for each in compiles)


@contextmanager
def shared_server(bench: Workbench, name: str) -> Iterator[int]:
    """An empty one that has been given the tools. Gives its process id."""
    address = f"unix:{bench.folder / name}.sock"
    command = [BIN / "cubinetd", "--data-dir", bench.folder / name, "--listen", address]
    server = subprocess.Popen([*map(str, command), "--jobs=1"], stderr=subprocess.DEVNULL)
    try:
        while not (bench.folder / f"{name}.sock").exists():
            require(server.poll() is None, "the server did not start")
            time.sleep(0.05)
        bench.env |= {"CUBINET_SERVER": address, "CUBINET_STRICT": "1"}
        bench.env["CUBINET_CACHE_DIR"] = str(bench.folder / f"{name}-client")
        bench.run([CUBINET, "toolchain", "push", bench.nvcc])
        yield server.pid
    finally:
        server.terminate()
        server.wait()


def cold(bench: Workbench) -> list[Row]:
    """Both sides run at once, one step at a time, since a shared core's speed comes and goes."""
    compiles, peers = tree(bench, "ours"), tree(bench, "peer")
    work = f"{len(compiles)} files of ggml-cuda, cold"
    both = Row(f"{work}: CPU time of client and server", "nvcc", [], [], mark=1 / 1.05)
    client = Row(f"{work}: the client's CPU time", "nvcc", [], both.theirs, mark=5)
    for number in range(ROUNDS):
        with shared_server(bench, f"server{number}") as server, ThreadPoolExecutor() as pool:
            before = cpu_of(server)
            theirs = pool.submit(build_cpu, bench, [], peers)
            client.ours.append(build_cpu(bench, [CUBINET], compiles))
            both.ours.append(client.ours[-1] + cpu_of(server) - before)
            both.theirs.append(theirs.result())
            require(bench.ask("stats")["as_runs"] == len(compiles), "the server did not compile")
    return [both, client]


def use_sccache(bench: Workbench, trees: list[str]) -> list[Path]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        bench.env["SCCACHE_SERVER_PORT"] = str(probe.getsockname()[1])
    bench.env["SCCACHE_DIR"] = str(bench.folder / "sccache")
    bench.env["SCCACHE_BASEDIRS"] = ":".join(str(bench.folder / name) for name in trees)
    return [tool("sccache")]


def hits(bench: Workbench) -> list[Row]:
    names = [f"tree{number}" for number in range(ROUNDS + 1)]
    first, *others = (tree(bench, name) for name in names)
    bench.env |= {"CUBINET_BASE_DIR": str(bench.folder), "CCACHE_BASEDIR": str(bench.folder)}
    bench.env["CCACHE_INODECACHE"] = "1"
    bench.env["CUBINET_LOG"] = str(bench.folder / "log")
    sccache = use_sccache(bench, names)
    warm = Row("A file of ggml-cuda: a hit, warm client", "ccache", [], [], mark=1)
    moved = Row("The same on a new machine, in another folder", "sccache", [], [], mark=15)
    in_place = Row("The same, if sccache may keep its folder", "sccache", moved.ours, [])
    try:
        with shared_server(bench, "server"):
            launchers: list[Sequence[str | Path]] = [[CUBINET], ["ccache"], sccache]
            for launcher in launchers:
                build_cpu(bench, launcher, first)
            for _ in range(11):
                warm.ours.append(each_in_turn(bench, [CUBINET], first))
                warm.theirs.append(each_in_turn(bench, ["ccache"], first))
            bench.require_ccache_hits(11 * len(first))
            for number, other in enumerate(others):
                bench.env["CUBINET_CACHE_DIR"] = str(bench.folder / f"machine{number}")
                moved.ours.append(each_in_turn(bench, [CUBINET], other))
                moved.theirs.append(each_in_turn(bench, sccache, other))
                in_place.theirs.append(each_in_turn(bench, sccache, first))
    finally:
        subprocess.run([*sccache, "--stop-server"], env=bench.env, capture_output=True, check=False)
    calls = (bench.folder / "log").read_text().splitlines()[len(first) :]
    require({json.loads(call)["outcome"] for call in calls} == {"hit"}, "Cubinet missed")
    return [warm, moved, in_place]
