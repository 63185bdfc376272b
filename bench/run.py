"""Times Cubinet beside its peers, interleaved and with equal parallelism."""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import build_rows
import chart
import compile_rows
import fleet_rows
import framework_rows
import hit_rows
import launcher_rows
import project_rows
import runtime_rows
import server_rows
import start_up_rows
import variant_rows
from workbench import BUILD, Row, Workbench

ROWS: dict[str, Callable[[Workbench], Row | list[Row]]] = {
    "ggml": project_rows.ggml,
    "torch": project_rows.torch,
    "nvcc-cold": launcher_rows.cold,
    "nvcc-hit": launcher_rows.hits,
    "miss": compile_rows.small_miss,
    "nvcc-miss": compile_rows.small_miss_through_nvcc,
    "variants": variant_rows.by_name,
    "macros": variant_rows.by_macros,
    "cute": compile_rows.cute_miss,
    "ptxas": compile_rows.stand_in_miss,
    "mlir": compile_rows.mlir_miss,
    "hit": hit_rows.hits,
    "comment": hit_rows.comment_edit,
    "grpc": server_rows.hits,
    "start": server_rows.start,
    "size": runtime_rows.bundle_size,
    "rebuild": build_rows.rebuilds,
    "fleet": fleet_rows.sample_on_two_nodes,
    "fleet-small": fleet_rows.small_files_on_two_nodes,
    "mirror": fleet_rows.far_mirror,
}
GPU_ROWS: dict[str, Callable[[Workbench], Row | list[Row]]] = {
    "launch": runtime_rows.launch,
    "open": runtime_rows.first_result,
    "python": framework_rows.python_launch,
    "triton": framework_rows.triton_bundle,
    "start-up": start_up_rows.second_machine,
    "cutlass": framework_rows.cutlass,
}
# The release of the default toolchain, which `./dev bench` installs.
NVCC = BUILD / "peer-nvcc" / "nvidia" / "cu13" / "bin" / "nvcc"


def describe_machine(jobs: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return ", ".join([f"{jobs} cores of {model[1] if model else platform.machine()}", *gpus()[:1]])


def gpus() -> list[str]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return done.stdout.splitlines() if done.returncode == 0 else []


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    known = ROWS | GPU_ROWS
    parser.add_argument(
        "rows", nargs="*", help=f"of {', '.join(known)}; by default all that can run"
    )
    parser.add_argument("--nvcc", type=Path, default=NVCC, help="by default one from PyPI")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(known):
        parser.error(f"there is no row {unknown.pop()}")

    machine = describe_machine(arguments.jobs)
    print(
        f"{machine}\n\n| Row | Work | Cubinet | Peer | Ratio | Mark | Notes |\n" + "|---" * 7 + "|"
    )
    rows = []
    for name in arguments.rows or (known if gpus() else ROWS):
        with tempfile.TemporaryDirectory() as folder:
            made = known[name](Workbench(Path(folder), arguments.nvcc, arguments.jobs))
        for row in made if isinstance(made, list) else [made]:
            rows.append(row)
            print(f"| `{name}` {row.as_markdown()}", flush=True)
        # A run is long, so a row that fails must not lose the earlier ones.
        report = {"machine": machine, "rows": [asdict(row) for row in rows]}
        arguments.json.write_text(json.dumps(report, indent=2) + "\n")
        arguments.json.with_suffix(".svg").write_text(chart.as_svg(rows))


if __name__ == "__main__":
    main()
