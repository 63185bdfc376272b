"""Puts the server behind cuTile's disk cache."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any

from . import sharing


def hook_compile(module: Any, execute: Callable[[], None]) -> None:
    execute()
    if not sharing.is_supported("cuTile", sys.modules["cuda.tile._version"].__version__):
        return
    plain_lookup, plain_store = module.cache_lookup, module.cache_store

    def entry(key: str) -> str:
        # cuTile's key has the compiler's release, the target, the flags and the bytecode. The cubin
        # also holds code for the host.
        return f"cutile/1/{os.uname().machine}/{key}"

    def lookup(folder: str, key: str) -> bytes | None:
        cubin: bytes | None = plain_lookup(folder, key)
        if cubin is None:
            cubin = sharing.get("cutile", entry(key))
            if cubin is not None:
                plain_store(folder, key, cubin)
        return cubin

    def store(folder: str, key: str, cubin: bytes, *more: Any) -> None:
        plain_store(folder, key, cubin, *more)
        sharing.put(entry(key), cubin)

    module.cache_lookup, module.cache_store = lookup, store
