"""Times a hit of the portable programs on other systems, beside one of the development build.

`./dev release` runs it, and it fails if one takes over 1.2 times as long.
"""

import importlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 300
LIMIT = 1.2


def enter(root: str) -> None:
    """Entering once keeps that cost out of the times."""
    os.chroot(root)


def time_compile(program: str, folder: str, toolchains: str, *words: str) -> float:
    env = {"CUBINET_CACHE_DIR": f"{folder}/cache", "CUBINET_TOOLCHAIN_DIR": toolchains}
    start = time.perf_counter()
    subprocess.run([program, *words], cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> int:
    # It belongs to the tests, which have no types.
    systems = importlib.import_module("systems")
    toolchains = str(systems.pinned_toolchains())
    words = ["compile", "saxpy.cu", "-tsm_90a"]
    worst = 0.0
    for glibc, name in systems.SYSTEMS.items():
        with TemporaryDirectory() as scratch:
            for side in ["ours", "theirs"]:
                Path(scratch, side).mkdir()
                shutil.copy(ROOT / "examples" / "saxpy.cu", Path(scratch, side))
            programs = systems.unpack_tarball(Path(scratch, "programs"))
            system = systems.System(name, {"/job": scratch, "/toolchains": toolchains})
            development = [str(ROOT / "build/bin/cubinet"), f"{scratch}/ours", toolchains]
            portable = [f"/job/{programs.name}/bin/cubinet", "/job/theirs", "/toolchains"]
            root = f"/proc/{system.pid}/root"
            with (
                ProcessPoolExecutor(1, initializer=enter, initargs=("/",)) as here,
                ProcessPoolExecutor(1, initializer=enter, initargs=(root,)) as there,
            ):
                sides = [(here, development), (there, portable)]
                times = [
                    [pool.submit(time_compile, *where, *words).result() for pool, where in sides]
                    for _ in range(ROUNDS)
                ]
                for pool, where in sides:
                    pool.submit(time_compile, *where, "stop").result()
            system.close()
        ours, theirs = (statistics.median(column) for column in zip(*times, strict=True))
        print(f"glibc {glibc}: {theirs * 1e3:.2f} ms, {theirs / ours:.2f}x the development build")
        worst = max(worst, theirs / ours)
    return 0 if worst <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
