"""Times Cubinet beside its peers, interleaved and with equal parallelism."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import compile_rows
from workbench import BUILD, Row, Workbench

ROWS: dict[str, Callable[[Workbench], Row]] = {
    "miss": compile_rows.small_miss,
    "variants": compile_rows.variants,
    "hit": compile_rows.hit,
}
# The release of the default toolchain.
NVCC_WHEELS = [
    "nvidia-cuda-nvcc==13.0.88",
    "nvidia-nvvm==13.0.88",
    "nvidia-cuda-crt==13.0.88",
    "nvidia-cuda-runtime==13.0.96",
    "nvidia-cuda-cccl==13.0.85",
]


def install_nvcc() -> Path:
    folder = BUILD / "peer-nvcc"
    nvcc = folder / "nvidia" / "cu13" / "bin" / "nvcc"
    if not nvcc.exists():
        shutil.rmtree(folder, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", str(folder)]
        subprocess.run([*pip, *NVCC_WHEELS], check=True)
    return nvcc


def describe_machine(jobs: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{jobs} cores of {model[1] if model else platform.machine()}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"of {', '.join(ROWS)}; by default all")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"there is no row {unknown.pop()}")

    nvcc = install_nvcc()
    machine = describe_machine(arguments.jobs)
    print(f"{machine}\n\n| Work | Cubinet | Peer | Ratio | Notes |\n|---|---|---|---|---|")
    rows = []
    for name in arguments.rows or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(ROWS[name](Workbench(Path(folder), nvcc, arguments.jobs)))
        print(rows[-1].as_markdown(), flush=True)
    report = {"machine": machine, "rows": [asdict(row) for row in rows]}
    arguments.json.write_text(json.dumps(report, indent=2) + "\n")


if __name__ == "__main__":
    main()
