"""Unpacks packages of conda-forge into one folder, and runs none of their scripts.

    fetch_conda.py FOLDER SUBDIR/FILE:SHA256...

It follows the user's channel_alias, and the usual variables for proxies.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import sys
import urllib.request
from pathlib import Path

import user_pip

# The conda project's own library. Python cannot unpack zstd before 3.14.
RATTLER = (
    "py-rattler==0.30.0"
    " --hash=sha256:01f325df4a174af9f7ebdc286f2c8dcda71f9719d2c3a96c8d6768aa76714a6d"
    " --hash=sha256:30b3a85d4b722cf4337834ccc6d614484de10ae95cb84e00582531f09147ed0a\n"
)
TIMEOUT_SECONDS = 120


def add_rattler() -> None:
    requirements = user_pip.SCRATCH / "rattler.txt"
    requirements.write_text(RATTLER)
    target = str(user_pip.SCRATCH / "rattler")
    user_pip.prepare()
    user_pip.install(str(requirements), target)
    sys.path.insert(0, target)


def channel_url() -> str:
    from rattler import Channel

    aliases = [os.environ.get("CONDA_CHANNEL_ALIAS"), os.environ.get("MAMBA_CHANNEL_ALIAS")]
    for settings in [os.environ.get("CONDARC", ""), "~/.condarc", "/etc/conda/.condarc"]:
        path = Path(settings).expanduser()
        if path.is_file():
            text = path.read_text(encoding="utf-8-sig")
            aliases += re.findall(r"""^channel_alias:\s*["']?([^\s"']+)""", text, re.MULTILINE)
    for alias in filter(None, aliases):
        return f"{alias.rstrip('/')}/conda-forge"
    return str(Channel("conda-forge").base_url).rstrip("/")


def download(url: str, path: Path, sha256: str) -> None:
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as reply, path.open("wb") as file:
        shutil.copyfileobj(reply, file)
    if hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        raise ValueError("it is not the file that the lock names")


def main(folder: str, *pins: str) -> None:
    add_rattler()
    from rattler.package_streaming import extract

    channel = channel_url()
    for pin in pins:
        name, sha256 = pin.split(":")
        archive = user_pip.SCRATCH / Path(name).name
        print(f"Fetching {archive.name} from conda-forge", flush=True)
        try:
            download(f"{channel}/{name}", archive, sha256)
        except (OSError, ValueError) as error:
            sys.exit(f"cannot download {name}: {error}")
        extract(str(archive), folder)
        archive.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
