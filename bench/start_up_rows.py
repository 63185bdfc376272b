"""How much of a program's compiling at start-up does a second machine still pay? It needs a GPU.

Each program runs unchanged, under `cubinet exec` and nothing else. The per-user server starts with
no toolchain. The second machine has that server, and no other cache.
"""

import json
import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workbench import CUBINET, ROOT, Command, Row, Workbench, require

# Each program's title, and the share of its compiling that we aim to remove.
PROGRAMS = {
    "cupy": ("CuPy", 0.95),
    "jiterator": ("PyTorch's jiterator", 0.95),
    "triton": ("Triton", 0.90),
    "inductor": ("`torch.compile`", 0.80),
    "jax": ("JAX", 0.80),
}
FIRST_MACHINE_MARK = 1 / 1.1


class Machine:
    """A home folder, with all of the frameworks' caches below it."""

    def __init__(self, bench: Workbench, name: str) -> None:
        self.program = ROOT / "tests" / "cases" / "start_up" / f"{name}_work.py"
        self.home = bench.folder / name / "home"
        self.cache = bench.folder / name / "cubinet"
        self.log = self.home / "calls.jsonl"
        self.results: list[float] = []
        folders = {
            "HOME": self.home,
            "XDG_CACHE_HOME": self.home / "xdg",
            "TORCHINDUCTOR_CACHE_DIR": self.home / "inductor",
            "PYTORCH_KERNEL_CACHE_PATH": self.home,
            "CUBINET_CACHE_DIR": self.cache,
            "CUBINET_TOOLCHAIN_DIR": self.home / "no-toolchains",
            "CUBINET_LOG": self.log,
        }
        self.env = bench.env | {name: str(path) for name, path in folders.items()}
        self.env["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    def forget(self) -> None:
        for folder in [self.home, self.cache / "client", self.cache / "links"]:
            shutil.rmtree(folder, ignore_errors=True)
        self.home.mkdir(parents=True)

    def run(self, prefix: Command, env: dict[str, str]) -> float:
        command: Command = [*prefix, sys.executable, self.program]
        seconds, result = subprocess.check_output(command, env=self.env | env, text=True).split()[
            -2:
        ]
        self.results.append(float(result))
        return float(seconds)

    def alone(self) -> float:
        # JAX has no cache unless it is given one.
        own_cache = {"JAX_COMPILATION_CACHE_DIR": str(self.home / "jax")}
        return self.run([], own_cache | {"JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"})

    def served(self) -> float:
        self.forget()
        return self.run([CUBINET, "exec", "--"], {})


def outcomes_in(log: Path) -> list[str]:
    calls = [json.loads(line) for line in log.read_text().splitlines()]
    return [call["outcome"] for call in calls if call["outcome"] != "passed"]


def measure(bench: Workbench, name: str) -> list[Row]:
    title, reach = PROGRAMS[name]
    machine = Machine(bench, name)
    for _ in ["to page the libraries in", "to measure"]:
        machine.forget()
        cold = machine.alone()
    warm = machine.alone()
    try:
        first, second = machine.served(), machine.served()
    finally:
        subprocess.run([CUBINET, "stop"], env=machine.env, check=True, capture_output=True)
    # Two cold runs may autotune to other algorithms. The second machine has the first one's.
    results = machine.results
    are_close = math.isclose(min(results), max(results), rel_tol=1e-3)
    require(are_close and results[-1] == results[-2], f"{title} gave {results}")
    outcomes = outcomes_in(machine.log)
    removed = (cold - second) / (cold - warm)
    notes = f"{removed:.0%} removed, of {reach:.0%}; own warm cache {warm:.2f} s; "
    notes += f"{outcomes.count('hit')} of {len(outcomes)} look-ups hit"
    mark = cold / (cold - reach * (cold - warm))
    return [
        Row(f"{title}, second machine", "a cold start", [second], [cold], notes, mark=mark),
        Row(f"{title}, first machine", "a cold start", [first], [cold], mark=FIRST_MACHINE_MARK),
    ]


def second_machine(bench: Workbench) -> list[Row]:
    # Each of them keeps about three cores busy at most.
    with ThreadPoolExecutor(max(1, bench.jobs // 3)) as pool:
        return [
            row for rows in pool.map(lambda name: measure(bench, name), PROGRAMS) for row in rows
        ]
