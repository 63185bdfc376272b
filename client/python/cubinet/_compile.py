import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from cubinet import _native, _program
from cubinet._bundle import Bundle
from cubinet._errors import DeviceError, InputError

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Artifact:
    """Compiled code. `artifact[name]` loads one of its kernels."""

    content: bytes = field(repr=False)
    digest: str
    key: str
    hit: bool
    kernels: list[dict[str, Any]] = field(repr=False)
    """Each kernel for each target, as `cubinet compile --json` describes it."""
    warnings: list[dict[str, Any]]
    _packed: bytes = field(repr=False)

    @cached_property
    def _bundle(self) -> Bundle:
        return Bundle(self._packed or self.content, allow_ptx=True)

    def __getitem__(self, name: str) -> _native.Kernel:
        return self._bundle[name]


def with_flag(name: str, values: StrPath | Iterable[StrPath] | None) -> list[str]:
    if isinstance(values, str | os.PathLike):
        values = [values]
    return [word for value in values or [] for word in (name, os.fspath(value))]


def words_of(flags: Iterable[str]) -> list[str]:
    if isinstance(flags, Mapping):
        raise TypeError("`flags` are words of the command line, such as ['--fast-math']")
    return [flags] if isinstance(flags, str) else list(flags)


def _this_gpu() -> str:
    try:
        return f"sm_{_native.current_capability()}"
    except DeviceError as error:
        raise DeviceError(f"give `targets`, such as 'sm_90a', since {error}") from None


def compile(
    source: StrPath,
    targets: str | Iterable[str] | None = None,
    *,
    text: str | bytes | None = None,
    names: str | Iterable[str] = (),
    include: StrPath | Iterable[StrPath] = (),
    defines: Mapping[str, object] | None = None,
    emit: str | None = None,
    flags: Iterable[str] = (),
) -> Artifact:
    """Compiles a file, by default for the current GPU.

    With `text`, that is compiled, and `source` only names it, as in "kernel.cu". `names` are
    templates to instantiate. `flags` are any further words of `cubinet compile`.
    """
    if text is None and "\n" in os.fspath(source):
        raise InputError("`source` is a path; pass code as compile('kernel.cu', text=CODE)")
    macros = [
        f"{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in (defines or {}).items()
    ]
    with tempfile.TemporaryDirectory(prefix="cubinet-") as folder:
        code, bundle = Path(folder, "code"), Path(folder, "bundle")
        beside = [] if text is None else with_flag("-I", os.path.dirname(source) or None)
        if text is not None:
            source = Path(folder, "source", Path(source).name)
            source.parent.mkdir()
            source.write_bytes(text.encode() if isinstance(text, str) else text)
        words = [
            *with_flag("-t", _this_gpu() if targets is None else targets),
            *with_flag("--name", names),
            *beside,
            *with_flag("-I", include),
            *with_flag("-D", macros),
            *with_flag("--emit", emit),
            *with_flag("--bundle", bundle if emit in (None, "cubin", "fatbin", "ptx") else None),
            *words_of(flags),
        ]
        try:
            result = json.loads(_program.run("compile", "--json", "-o", code, *words, "--", source))
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/source/", "")) from None
        return Artifact(
            code.read_bytes(),
            result["digest"],
            result["key"],
            result["cache"] == "hit",
            result["kernels"],
            result["warnings"],
            bundle.read_bytes() if bundle.exists() else b"",
        )


def build(manifest: StrPath, output: StrPath, *, flags: Iterable[str] = ()) -> Bundle:
    """Compiles a manifest into the file `output`. `flags` go to `cubinet build`."""
    _program.run("build", "-o", output, *words_of(flags), "--", manifest)
    return Bundle(output)
