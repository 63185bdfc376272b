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

    code: bytes = field(repr=False)
    digest: str
    key: str
    hit: bool
    kernels: list[dict[str, Any]] = field(repr=False)
    """Each kernel for each target, as `cubinet compile --json` describes it."""
    warnings: list[dict[str, Any]]
    _packed: bytes = field(repr=False)

    @cached_property
    def _bundle(self) -> Bundle:
        return Bundle(self._packed or self.code, allow_ptx=True)

    def __getitem__(self, name: str) -> _native.Kernel:
        return self._bundle[name]


def flags(name: str, values: StrPath | Iterable[StrPath] | None) -> list[str]:
    many = [values] if isinstance(values, str | os.PathLike) else values or []
    return [word for value in many for word in (name, os.fspath(value))]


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
    options: Iterable[str] = (),
) -> Artifact:
    """Compiles a file, by default for the current GPU.

    With `text`, that is compiled, and `source` only names it, as in "kernel.cu". `names` are
    templates to instantiate. `options` are any further words of `cubinet compile`.
    """
    if text is None and "\n" in os.fspath(source):
        raise InputError("`source` is a path; pass code as compile('kernel.cu', text=CODE)")
    macros = [
        f"{name}={int(value) if isinstance(value, bool) else value}"
        for name, value in (defines or {}).items()
    ]
    with tempfile.TemporaryDirectory(prefix="cubinet-") as folder:
        code, bundle = Path(folder, "code"), Path(folder, "bundle")
        beside = [] if text is None else flags("-I", os.path.dirname(source) or None)
        if text is not None:
            source = Path(folder, "source", Path(source).name)
            source.parent.mkdir()
            source.write_bytes(text.encode() if isinstance(text, str) else text)
        words = [
            *flags("-t", _this_gpu() if targets is None else targets),
            *flags("--name", names),
            *beside,
            *flags("-I", include),
            *flags("-D", macros),
            *flags("--emit", emit),
            *flags("--bundle", bundle if emit in (None, "cubin", "fatbin", "ptx") else None),
            *([options] if isinstance(options, str) else options),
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


def build(manifest: StrPath, output: StrPath, *, options: Iterable[str] = ()) -> Bundle:
    """Compiles a manifest into the file `output`. `options` go to `cubinet build`."""
    _program.run(
        "build", "-o", output, *([options] if isinstance(options, str) else options), "--", manifest
    )
    return Bundle(output)
