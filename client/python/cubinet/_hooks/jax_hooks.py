"""Puts the server behind JAX's compilation cache, whether or not that has a folder."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from . import sharing

# By default JAX keeps nothing that took under a second, and a program has hundreds of those.
THRESHOLD = "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"


def is_supported() -> bool:
    return sharing.is_supported("JAX", sys.modules["jax.version"].__version__)


def hook_config(_: Any, execute: Callable[[], None]) -> None:
    if THRESHOLD in os.environ or not is_supported():
        execute()
        return
    os.environ[THRESHOLD] = "0"
    try:
        execute()
    finally:
        del os.environ[THRESHOLD]


def facts_beyond_key(platform: str) -> str:
    """What decides an executable, and JAX's key leaves out."""
    if platform == "cpu":
        return sharing.digest_of(os.uname().machine, sharing.processor_features())
    libraries = sys.modules["jax._src.lib"]
    named = re.findall(r"--xla_gpu_cuda_data_dir=(\S+)", os.environ.get("XLA_FLAGS", ""))
    folder = named[-1].strip("'\"") if named else libraries.cuda_path or "/usr/local/cuda"
    files = ["bin/ptxas", "nvvm/libdevice/libdevice.10.bc"]
    digests = [sharing.digest_of_tool(os.path.join(folder, file)) for file in files]
    return sharing.digest_of(os.uname().machine, digests, library_versions())


@functools.cache
def library_versions() -> list[int]:
    """An executable names the algorithms that cuBLAS and cuDNN are to use, by number."""
    versions = []
    for name in ["cublas_get_version", "cudnn_get_version"]:
        # Either may be missing.
        with contextlib.suppress(AttributeError, RuntimeError):
            versions.append(getattr(sys.modules["jax._src.lib"].cuda_versions, name)())
    return versions


class Cache:
    """As JAX's CacheInterface. `own` is the user's cache, or None."""

    def __init__(self, own: Any, platform: str) -> None:
        self.own = own
        self.prefix = f"jax/1/{facts_beyond_key(platform)}/"

    def get(self, key: str) -> bytes | None:
        content: bytes | None = self.own.get(key) if self.own is not None else None
        if content is None:
            content = sharing.get("jax", self.prefix + key)
            if content is not None and self.own is not None:
                self.own.put(key, content)
        return content

    def put(self, key: str, content: bytes) -> None:
        if self.own is not None:
            self.own.put(key, content)
        sharing.put(self.prefix + key, content)


def hook_compilation_cache(module: Any, execute: Callable[[], None]) -> None:
    execute()
    if not is_supported():
        return
    plain = module._get_cache

    def get_cache(backend: Any) -> Any:
        own = plain(backend)
        checks = getattr(module.config, "compilation_cache_check_contents", None)
        if not module.config.enable_compilation_cache.value or getattr(checks, "value", False):
            return own
        # A hit would dump nothing.
        if "--xla_dump" in os.environ.get("XLA_FLAGS", ""):
            return own
        # They autotune together, so one that hit while another missed would leave it waiting.
        if any(device.process_index != backend.process_index() for device in backend.devices()):
            sharing.warn("JAX is not cached", "the program runs as several processes")
            return own
        return Cache(own, backend.platform)

    module._get_cache = get_cache
