"""Runs `cubinet`, which keeps gRPC out of this process, and so lets it fork."""

import os
import subprocess
import sys
from pathlib import Path

from cubinet._errors import InputError, ServiceError
from cubinet._hooks import agent


def find_program() -> Path:
    """A build from source has it in the package, and the portable wheel among the scripts."""
    package = Path(__file__).parent
    # The second is where `pip install --target` puts scripts.
    for folder in [package / "bin", package.parent / "bin"]:
        if (folder / "cubinet").exists():
            return folder / "cubinet"
    from importlib import metadata

    for distribution in metadata.distributions(name="cubinet", path=[str(package.parent)]):
        for file in distribution.files or []:
            if file.name == "cubinet":
                return Path(file.locate()).resolve()
    return package / "bin" / "cubinet"


PROGRAM = find_program()
agent.program = str(PROGRAM)


def call(*words: str | os.PathLike[str], stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    """Raises unless it ends with status 0, or with 1, which callers read as they need."""
    done = subprocess.run([PROGRAM, *words], input=stdin, capture_output=True, check=False)
    if done.returncode not in (0, 1):
        raise (InputError if done.returncode == 2 else ServiceError)(complaint(done))
    return done


def run(*words: str | os.PathLike[str], stdin: bytes = b"") -> bytes:
    done = call(*words, stdin=stdin)
    if done.returncode != 0:
        raise InputError(complaint(done))
    return done.stdout


def complaint(done: subprocess.CompletedProcess[bytes]) -> str:
    text = done.stderr.decode(errors="replace").strip().removeprefix("cubinet: ")
    return text or f"{PROGRAM} ended with status {done.returncode}"


def main() -> None:
    os.execv(PROGRAM, [os.fspath(PROGRAM), *sys.argv[1:]])
