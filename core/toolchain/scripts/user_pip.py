"""Runs pip with the user's own index settings, also under uv, whose environments have no pip.

    user_pip.py REQUIREMENTS_FILE TARGET_FOLDER

Other scripts import it.
"""

from __future__ import annotations

import importlib.util
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

# The caller removes this folder afterwards.
SCRATCH = Path(__file__).parent
UV = os.environ.get("UV") or shutil.which("uv")
# The settings that name an index: pip's option, pip's variable, and uv's variables.
INDEX_SETTINGS = [
    ("--index-url", "PIP_INDEX_URL", ["UV_INDEX_URL", "UV_DEFAULT_INDEX"]),
    ("--extra-index-url", "PIP_EXTRA_INDEX_URL", ["UV_EXTRA_INDEX_URL", "UV_INDEX"]),
    ("--find-links", "PIP_FIND_LINKS", ["UV_FIND_LINKS"]),
]


def is_made_by_uv() -> bool:
    settings = Path(sys.prefix, "pyvenv.cfg")
    return settings.is_file() and "\nuv = " in "\n" + settings.read_text()


def ask_uv(uv: str, environment: dict[str, str], *options: str) -> list[str]:
    """uv's indexes, as lines of a requirements file. Only uv knows all places that set them."""
    answer = SCRATCH / "indexes.txt"
    command = [uv, "pip", "compile", "--quiet", "--offline", "--no-header", *options]
    command += ["--emit-index-url", "--emit-find-links", "--python", sys.executable]
    subprocess.run([*command, "-o", str(answer), "-"], input=b"", env=environment, check=True)
    return answer.read_text().splitlines()


def uv_settings() -> list[str]:
    """The same, but only what the user has set: uv's default must not override pip's settings."""
    if UV is None:
        return [
            # UV_INDEX may give each a name, as NAME=URL.
            f"{option} {value.split('=', 1)[1] if '=' in value.split('://')[0] else value}"
            for option, _, variables in INDEX_SETTINGS
            for variable in variables
            for value in os.environ.get(variable, "").split()
        ]
    plain = {name: value for name, value in os.environ.items() if not name.startswith("UV_")}
    defaults = ask_uv(UV, plain, "--no-config")
    return [line for line in ask_uv(UV, dict(os.environ)) if line not in defaults]


def follow_uv() -> None:
    settings = [line.partition(" ") for line in uv_settings()]
    for option, variable, _ in INDEX_SETTINGS:
        values = [value for name, _, value in settings if name == option]
        if values:
            os.environ[variable] = values[-1] if option == "--index-url" else " ".join(values)


def borrow_pip() -> Path:
    """A place from which pip can be imported. The user's environment stays as it is."""
    standard_library = Path(sysconfig.get_path("stdlib"))
    folders = [standard_library / "ensurepip/_bundled", sysconfig.get_config_var("WHEEL_PKG_DIR")]
    for folder in filter(None, folders):
        for wheel in Path(folder).glob("pip-*.whl"):
            return wheel
    if UV is None:
        sys.exit(f"{sys.executable} has no pip, and uv is not on PATH")
    target = SCRATCH / "borrowed"
    command = [UV, "pip", "install", "--quiet", "--python", sys.executable, "--target", str(target)]
    subprocess.run([*command, "pip"], check=True)
    return target


def prepare() -> None:
    """After this, pip can be imported here and in child processes."""
    has_pip = importlib.util.find_spec("pip") is not None
    if is_made_by_uv() or not has_pip:
        follow_uv()
    if not has_pip:
        place = str(borrow_pip())
        sys.path.insert(0, place)
        os.environ["PYTHONPATH"] = place
    # Nothing is installed into any environment.
    os.environ["PIP_REQUIRE_VIRTUALENV"] = "0"
    os.environ["PIP_ROOT_USER_ACTION"] = "ignore"
    os.environ["PIP_DISABLE_PIP_VERSION_CHECK"] = "1"


def install(requirements: str, target: str) -> None:
    """Unpacks the wheels of a requirements file with hashes into the folder `target`."""
    options = ["--no-deps", "--no-compile", "--no-user", "--only-binary=:all:", "--require-hashes"]
    command = [sys.executable, "-m", "pip", "install", *options, "--target", target]
    if subprocess.run([*command, "--requirement", requirements], check=False).returncode != 0:
        sys.exit(1)


if __name__ == "__main__":
    prepare()
    install(*sys.argv[1:])
