"""An operation whose kernels were compiled when the wheel was built."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

_HERE = Path(__file__).parent


def _check(error: bytes | None) -> None:
    if error is not None:
        raise RuntimeError(error.decode())


def _fetch_code() -> None:
    """Leaves this GPU's code in the client cache, where the runtime in libops.so finds it."""
    # Only the wheel with an index needs this package.
    import cubinet

    mirror = os.environ.get("CUBINET_MIRROR") or (_HERE / "mirror.txt").read_text()
    cubinet.Bundle(_HERE / "kernels.bundle", mirror=mirror, trust=[_HERE / "release.pub"])["scale"]


@cache
def _library() -> ctypes.CDLL:
    if (_HERE / "mirror.txt").exists():
        _fetch_code()
    library = ctypes.CDLL(str(_HERE / "libops.so"))
    library.Load.restype = library.Scale.restype = ctypes.c_char_p
    _check(library.Load(bytes(_HERE / "kernels.bundle"), (_HERE / "release.pub").read_bytes()))
    return library


def scale(values: Sequence[float], factor: float) -> list[float]:
    groups = (len(values) + 3) // 4
    padded = (ctypes.c_float * (4 * groups))(*values)
    _check(_library().Scale(padded, groups, ctypes.c_float(factor)))
    return list(padded)[: len(values)]
