"""Triton's cache folder, with the server behind it."""

from __future__ import annotations

import io
import os
import platform
import sys
import zipfile
from pathlib import Path

import triton
from triton.runtime.cache import FileCacheManager

from . import sharing


class CacheManager(FileCacheManager):
    """The files of each kernel are one opaque entry, and so is each launcher."""

    def __init__(self, key: str, override: bool = False, dump: bool = False) -> None:
        super().__init__(key, override, dump)
        # Triton files what these two make under the key of an ordinary compile.
        unusual = triton.knobs.compilation.override or triton.knobs.compilation.store_binary_only
        self._shared = not (override or dump or unusual)

    def _kernel_entry(self, filename: str) -> str:
        return f"triton/1/{self.key}/{filename}"

    def _launcher_entry(self, filename: str) -> str | None:
        """A launcher is host code, and Triton's key for it has little but its source."""
        if not self._shared or not filename.endswith(".so") or triton.knobs.build.impl:
            return None
        facts = [triton.__version__, sys.version, platform.libc_ver(), os.environ.get("CC")]
        return f"triton-launcher/1/{self.key}/{sharing.digest_of(*facts)}/{filename}"

    def get_file(self, filename: str) -> str | None:
        path: str | None = super().get_file(filename)
        entry = None if path else self._launcher_entry(filename)
        content = sharing.get("triton", entry) if entry else None
        return super().put(content, filename) if content else path

    def put(self, data: str | bytes, filename: str, binary: bool = True) -> str:
        path: str = super().put(data, filename, binary)
        entry = self._launcher_entry(filename)
        if entry and isinstance(data, bytes):
            sharing.put(entry, data)
        return path

    def get_group(self, filename: str) -> dict[str, str] | None:
        group: dict[str, str] | None = super().get_group(filename)
        if group or not self._shared:
            return group
        content = sharing.get("triton", self._kernel_entry(filename))
        if not content:
            return group
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                files = {name: archive.read(name) for name in archive.namelist()}
        except zipfile.BadZipFile:
            return None
        if filename not in files or any(Path(name).name != name for name in files):
            return None
        group = {name: FileCacheManager.put(self, data, name) for name, data in files.items()}
        super().put_group(filename, group)
        return group

    def put_group(self, filename: str, group: dict[str, str]) -> str:
        path: str = super().put_group(filename, group)
        if self._shared:
            content = io.BytesIO()
            with zipfile.ZipFile(content, "w") as archive:
                for name, file in group.items():
                    archive.writestr(zipfile.ZipInfo(name), Path(file).read_bytes())
            sharing.put(self._kernel_entry(filename), content.getvalue())
        return path
