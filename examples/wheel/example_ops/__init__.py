"""An operation whose kernels were compiled when the wheel was built."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cache
from pathlib import Path

_HERE = Path(__file__).parent


def _check(error: bytes | None) -> None:
    if error is not None:
        raise RuntimeError(error.decode())


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_HERE / "libops.so"))
    library.Load.restype = library.Scale.restype = ctypes.c_char_p
    _check(library.Load(bytes(_HERE / "kernels.bundle"), (_HERE / "release.pub").read_bytes()))
    return library


def scale(values: Sequence[float], factor: float) -> list[float]:
    groups = (len(values) + 3) // 4
    padded = (ctypes.c_float * (4 * groups))(*values)
    _check(_library().Scale(padded, groups, ctypes.c_float(factor)))
    return list(padded)[: len(values)]
