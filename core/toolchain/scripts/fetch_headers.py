"""Unpacks the headers of NVIDIA's library wheels, without downloading their libraries.

    fetch_headers.py FOLDER LIST_FILE NAME==VERSION:SHA256...

The headers go below FOLDER, where pip would put them, and their paths into LIST_FILE. A wheel's
hash cannot be checked on a part of it, so the caller must check the headers' content.
"""

from __future__ import annotations

import io
import re
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import user_pip

# No part of the path starts with a dot, so that it stays below the folder.
HEADER = re.compile(r"nvidia/\w+/include(/\w[\w.+-]*)+", re.ASCII)
# The largest of NVIDIA's wheels has 3 MB of headers.
MAX_HEADER_BYTES = 256 << 20
READ_AHEAD_BYTES = 256 << 10


class Wheel(NamedTuple):
    name: str
    version: str
    sha256: str


class NoRangesError(Exception):
    """The index cannot give a part of the wheel."""


class RemoteFile(io.RawIOBase):
    """A file behind a URL, read by HTTP range requests."""

    def __init__(self, session: Any, url: str) -> None:
        self.session = session
        self.url = url
        self.position = 0
        with self.request(0, 0) as response:
            self.size = int(response.headers["Content-Range"].rpartition("/")[2])

    def request(self, first: int, last: int) -> Any:
        # pip's cache would answer with the whole file, if it has that.
        headers = {
            "Range": f"bytes={first}-{last}",
            "Accept-Encoding": "identity",
            "Cache-Control": "no-cache",
        }
        response = self.session.get(self.url, headers=headers, stream=True)
        if response.status_code != 206:
            response.close()
            raise NoRangesError(f"the index answers a range request with {response.status_code}")
        return response

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = {io.SEEK_SET: 0, io.SEEK_CUR: self.position, io.SEEK_END: self.size}[whence]
        self.position = max(start + offset, 0)
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.position + len(buffer), self.size)
        if end <= self.position:
            return 0
        with self.request(self.position, end - 1) as response:
            content = response.content
        buffer[: len(content)] = content
        self.position += len(content)
        return len(content)


class Index:
    """The package indexes of the user's pip configuration, with its proxies and credentials."""

    def __init__(self) -> None:
        self.session: Any = None
        self.finder: Any = None

    def connect(self) -> None:
        # pip has no public way to find a file without downloading it.
        from pip._internal.commands import create_command

        command: Any = create_command("download")
        options, _ = command.parse_args([])
        self.session = command._build_session(options)
        self.finder = command._build_package_finder(options=options, session=self.session)

    def find(self, wheel: Wheel) -> Any:
        """pip's link to the wheel."""
        try:
            if self.finder is None:
                self.connect()
            links = [candidate.link for candidate in self.finder.find_all_candidates(wheel.name)]
        except (AttributeError, ImportError, TypeError) as error:
            raise NoRangesError(f"this release of pip cannot be asked for it: {error}") from error
        for link in links:
            is_release = link.is_wheel and link.filename.split("-")[1] == wheel.version
            # Not every index gives hashes.
            if is_release and (link.hash_name != "sha256" or link.hash == wheel.sha256):
                return link
        raise NoRangesError("no index lists it")

    def open(self, wheel: Wheel) -> IO[bytes]:
        link = self.find(wheel)
        if link.is_file:
            return Path(link.file_path).open("rb")
        remote = RemoteFile(self.session, link.url_without_fragment)
        return io.BufferedReader(remote, READ_AHEAD_BYTES)


@contextmanager
def download_whole(wheel: Wheel, folder: Path) -> Iterator[IO[bytes]]:
    # Beside the toolchain, as /tmp may be too small.
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        requirements = Path(scratch, "requirements.txt")
        requirements.write_text(f"{wheel.name}=={wheel.version} --hash=sha256:{wheel.sha256}\n")
        pip = [sys.executable, "-m", "pip", "download"]
        options = ["--no-deps", "--only-binary=:all:", "--require-hashes", "--dest", scratch]
        subprocess.run([*pip, *options, "--requirement", requirements], check=True)
        with next(Path(scratch).glob("*.whl")).open("rb") as file:
            yield file


def unpack_headers(file: IO[bytes], folder: Path) -> list[str]:
    with zipfile.ZipFile(file) as archive:
        headers = [
            member
            for member in archive.infolist()
            if HEADER.fullmatch(member.filename) and not member.filename.endswith(".py")
        ]
        if not headers:
            raise ValueError("it has no headers")
        if sum(member.file_size for member in headers) > MAX_HEADER_BYTES:
            raise ValueError(f"it has more than {MAX_HEADER_BYTES >> 20} MiB of headers")
        # In the order of the file, so that one request serves several.
        for member in sorted(headers, key=lambda member: member.header_offset):
            archive.extract(member, folder)
    return [member.filename for member in headers]


def fetch(index: Index, wheel: Wheel, folder: Path) -> list[str]:
    print(f"Fetching the headers of {wheel.name} {wheel.version}", flush=True)
    try:
        with index.open(wheel) as file:
            return unpack_headers(file, folder)
    except NoRangesError as reason:
        print(f"  It takes the whole wheel, as {reason}", flush=True)
    with download_whole(wheel, folder) as file:
        return unpack_headers(file, folder)


def main(folder: str, list_file: str, *pins: str) -> None:
    user_pip.prepare()
    index = Index()
    paths = []
    for pin in pins:
        wheel = Wheel(*re.split("==|:", pin))
        try:
            paths += fetch(index, wheel, Path(folder))
        except subprocess.CalledProcessError:
            sys.exit(f"pip could not download {wheel.name} {wheel.version}")
        except (OSError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            sys.exit(f"cannot read {wheel.name} {wheel.version}: {error}")
    Path(list_file).write_text("".join(f"{path}\n" for path in paths))


if __name__ == "__main__":
    main(*sys.argv[1:])
