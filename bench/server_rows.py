"""The rows that time the server itself."""

import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from compile_rows import SAXPY, TARGET
from workbench import BIN, CUBINET, Command, Row, Workbench, require

# Its cubin has 64 KiB that do not compress.
SOURCE = """struct Noise {
  unsigned long long words[8192 - 460];
  constexpr Noise() : words{1} {
    for (int i = 1; i < 8192 - 460; ++i) words[i] = words[i - 1] * 6364136223846793005 + 1;
  }
};
__device__ Noise noise;
__global__ void k() {}"""
# Keeps a compiler busy for some seconds.
SLOW = """template <long I, int D>
constexpr int kTree = kTree<2 * I, D - 1> + kTree<2 * I + 1, D - 1>;
template <long I> constexpr int kTree<I, 0> = 1;
__global__ void k(int* out) { *out = kTree<SEED, 16>; }"""
ROUNDS = 7


@contextmanager
def running(bench: Workbench, command: Command) -> Iterator[None]:
    with subprocess.Popen(
        command, cwd=bench.folder, env=bench.env, stderr=subprocess.DEVNULL
    ) as process:
        try:
            yield
        finally:
            process.terminate()


def socket(bench: Workbench, name: str) -> str:
    return f"unix:{Path(bench.folder, name)}"


def calls(bench: Workbench, address: str, clients: int, count: int, pause: int = 0) -> Any:
    numbers = map(str, [clients, count, pause])
    return json.loads(bench.run([BIN / "time_calls", address, SOURCE, *numbers]))


def hits(bench: Workbench) -> list[Row]:
    peer = "a bare gRPC server on RocksDB"
    median = Row("A hit over gRPC, 64 KiB: p50", peer, [], [], mark=0.65)
    rate = Row("The same from 8 clients: time for each", peer, [], [], mark=1 / 2)
    busy = Row("A hit's p99 while every worker compiles", "when idle", [], [], mark=1 / 5)
    ours, theirs = socket(bench, "ours"), socket(bench, "theirs")
    server: Command = [
        BIN / "cubinetd",
        "--data-dir=data",
        f"--listen={ours}",
        f"--jobs={bench.jobs}",
        "--job-nice=19",
    ]
    bench.env |= {"CUBINET_SERVER": ours, "CUBINET_CACHE_DIR": str(bench.folder / "client")}
    (bench.folder / "slow.cu").write_text(SLOW)

    def p99() -> float:
        return float(statistics.quantiles(calls(bench, ours, 1, 2000, 1000)["calls"], n=100)[-1])

    with running(bench, server):
        size = calls(bench, ours, 1, 1)["bytes"]
        require(abs(size - 65536) < 1024, f"the cubin has {size} bytes")
        with running(bench, [BIN / "bare_server", "bare", theirs, str(size)]):
            for _ in range(ROUNDS):
                for address, medians, rates in [
                    (ours, median.ours, rate.ours),
                    (theirs, median.theirs, rate.theirs),
                ]:
                    medians.append(statistics.median(calls(bench, address, 1, 2000)["calls"]))
                    rates.append(calls(bench, address, 8, 4000)["seconds"] / 4000)
        require(bench.ask("stats")["compiles"] == 1, "Cubinet missed")
        for number in range(3):
            busy.theirs.append(p99())
            seeds = list(range(100 * number + 1, 100 * number + 100))
            (bench.folder / "slow.toml").write_text(
                f'targets = "{TARGET}"\n[[kernel]]\nid = "k{{n}}"\nsource = "slow.cu"\n'
                f'defines = {{ SEED = "{{n}}" }}\nmatrix = {{ n = {seeds} }}\n'
            )
            with running(bench, [CUBINET, "build", "slow.toml"]):
                time.sleep(1)
                busy.ours.append(p99())
                require(bench.ask("stats")["jobs_running"] == bench.jobs, "a worker was idle")
            time.sleep(1)
    rate.notes = f"{1 / statistics.median(rate.ours):,.0f} a second"
    busy.notes = "with `--job-nice 19`, as in `deploy/`"
    return [median, rate, busy]


def start(bench: Workbench) -> Row:
    row = Row("Starting the per-user server, to the first hit", "the mark", [], [0.5], mark=1)
    command: Command = [CUBINET, "compile", SAXPY, "-t", TARGET]
    with bench.cold_cache("cache"):
        bench.run(command)
        for _ in range(ROUNDS):
            bench.run([CUBINET, "stop"])
            shutil.rmtree(bench.folder / "cache" / "client")
            row.ours.append(bench.time(command))
            require(bench.ask("stats")["hits_from_store"] == 1, "it was no hit on the server")
    return row
