"""Checks the format and lint of all C++ and Python. Run it through `./dev lint [--fix]`."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CLANG_TIDY = "clang-tidy-22"
# Outside the checkout, so that a fresh clone finds the verdicts of earlier runs.
VERDICTS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "cubinet-lint"
# Device code, written for NVRTC's tests and users rather than to our style.
NOT_OURS_TO_FORMAT = (
    "tests/cases/",
    "compiler/workers/nvidia/hermetic/nvrtc_headers/",
    "compiler/workers/nvidia/hermetic/own_headers/",
)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def cpp_files() -> list[str]:
    listed = output_of("git", "ls-files", "-zco", "--exclude-standard", "*.cc", "*.h", "*.c")
    return [
        name
        for name in listed.split("\0")
        if name and not name.startswith(NOT_OURS_TO_FORMAT) and (ROOT / name).exists()
    ]


@cache
def digest_of(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def dependencies_by_source() -> dict[Path, list[Path]]:
    """Every file that each source read when it was last built; the source itself comes first."""
    result = {}
    for block in output_of("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        paths = [Path(os.path.normpath(BUILD / line.strip())) for line in block.splitlines()[1:]]
        if paths:
            result[paths[0]] = paths
    return result


def tidy(source: Path, command: str, dependencies: list[Path], tool: str) -> bool:
    key = hashlib.sha256((tool + command.replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", *dependencies]:
        key.update(digest_of(path))
    verdict = VERDICTS / key.hexdigest()
    if verdict.exists():
        return True
    flags = ["--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]
    done = subprocess.run(
        [CLANG_TIDY, "-p", BUILD, *flags, source], capture_output=True, text=True, check=False
    )
    print(f"clang-tidy {source.relative_to(ROOT)}", flush=True)
    if done.returncode != 0:
        print(done.stdout + done.stderr, flush=True)
        return False
    verdict.touch()
    return True


def tidy_all(files: list[str]) -> bool:
    VERDICTS.mkdir(parents=True, exist_ok=True)
    database = json.loads((BUILD / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in database}
    dependencies = dependencies_by_source()
    tool = output_of(CLANG_TIDY, "--version")
    sources = [ROOT / name for name in files if not name.endswith(".h")]
    if unbuilt := [str(source) for source in sources if source not in dependencies]:
        print("not part of the build:", *unbuilt)
        return False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [pool.submit(tidy, s, commands[s], dependencies[s], tool) for s in sources]
    return all(run.result() for run in runs)


def main() -> int:
    fix = sys.argv[1:] == ["--fix"]
    files = cpp_files()
    module = [sys.executable, "-m"]
    commands = [
        ["clang-format-22", *(["-i"] if fix else ["--dry-run", "--Werror"]), *files],
        [*module, "ruff", "format", *([] if fix else ["--check"])],
        [*module, "ruff", "check", *(["--fix"] if fix else [])],
        [*module, "mypy"],
        [sys.executable, "tools/layers.py"],
    ]
    passed = [subprocess.call(command, cwd=ROOT) == 0 for command in commands]
    if not fix:
        passed.append(tidy_all(files))
    print("lint passed" if all(passed) else "lint FAILED")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
