"""Runs every command on a source with 1,000 kernels and on one with 10,000.

It prints each one's processor time and peak memory, and fails if either grows over 15 times.
The code stays PTX, since ptxas itself needs many minutes to assemble 10,000 kernels in one file.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from workbench import CUBINET

SIZES = (1_000, 10_000)
MOST_GROWTH = 15
# Below this, a time is mostly that of starting a process.
LEAST_SECONDS = 0.01
COMMANDS = [
    "compile k.ptx -t compute_90 --bundle one.bundle",
    "compile k.ptx -t compute_90 --json --expect ptx:st.global==1 -o again.fatbin",
    "build k.jsonl --lock --junit report.xml --json --depfile k.d",
    "build k.jsonl --locked",
    "explain k.jsonl",
    "list k.bundle --device 9.0 --allow-ptx",
    "check k.bundle --device 9.0 --allow-ptx",
    "check k.fatbin --device 9.0 --allow-ptx",
    "inspect k.bundle",
    "inspect k.fatbin --json",
    "diff k.fatbin one.bundle",
    "diff k.fatbin other.fatbin --html diff.html",
    "merge k.bundle -o merged.bundle",
    "split k.bundle -o parts",
    "unpack k.bundle -o unpacked",
    "export k.bundle -o exported",
    "export k.bundle -o exported --abi tvm-ffi",
    "sign k.bundle --key release.key --release v{size}",
    "verify k.bundle --trust release.pub --rebuild",
    "pin k.bundle --name v{size}",
    "prefetch --release v{size}",
    "prefetch k.bundle",
    "prefetch k.jsonl --device 9.0 --allow-ptx",
]


def ptx_of(count: int, first_value: int) -> str:
    kernels = (
        f""".visible .entry k{number}(.param .u64 out) {{
        .reg .b64 %address;
        ld.param.u64 %address, [out];
        st.global.u32 [%address], {first_value + number};
        ret;
        }}\n"""
        for number in range(count)
    )
    return ".version 8.0\n.target sm_90\n.address_size 64\n" + "".join(kernels)


def seconds_of_children() -> float:
    """`time` would round this to hundredths."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, command: str) -> tuple[float, int]:
    """The client's processor time in seconds, and its peak memory in MiB."""
    # A child of this process would start with its memory as the peak.
    timed = ["/usr/bin/time", "-o", "usage", "-f", "%M", str(CUBINET), *command.split()]
    before = seconds_of_children()
    done = subprocess.run(timed, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{command}: {done.stderr}")
    print(command, file=sys.stderr)
    kibibytes = int((folder / "usage").read_text())
    return max(seconds_of_children() - before, LEAST_SECONDS), kibibytes >> 10


def measure_all(size: int) -> list[tuple[float, int]]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["CUBINET_CACHE_DIR"] = str(folder / "cache")
        (folder / "k.ptx").write_text(ptx_of(size, 1))
        (folder / "other.ptx").write_text(ptx_of(size, 2))
        (folder / "k.jsonl").write_text('{"id": "k", "source": "k.ptx", "targets": ["compute_90"]}')
        for command in ["keygen release", "compile other.ptx -t compute_90"]:
            measure(folder, command)
        figures = [measure(folder, command.format(size=size)) for command in COMMANDS]
        measure(folder, "stop")
        return figures


def main() -> int:
    os.environ.pop("CUBINET_SERVER", None)
    small, large = map(measure_all, SIZES)
    print("| Command | Seconds | Growth | MiB | Growth |\n|---|---|---|---|---|")
    worst = 0.0
    for command, before, after in zip(COMMANDS, small, large, strict=True):
        time, memory = after[0] / before[0], after[1] / before[1]
        print(f"| `{command}` | {after[0]:.2f} | {time:.1f}x | {after[1]} | {memory:.1f}x |")
        worst = max(worst, time, memory)
    return int(worst > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())
