"""Has PyTorch use PYTORCH_NVCC also in a build without Ninja, where it would pass it by."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any


def hook_cpp_extension(module: Any, execute: Callable[[], None]) -> None:
    execute()
    stand_in = os.environ.get("PYTORCH_NVCC", "")
    is_ours = os.path.basename(os.path.realpath(stand_in)) == "cubinet"
    # The stand-in would run the user's own PYTORCH_NVCC, which such a build does not.
    if not is_ours or "_CUBINET_REPLACED_torch_nvcc" in os.environ:
        return
    plain: Callable[..., str] = module._join_cuda_home

    def join_cuda_home(*parts: str) -> str:
        path = plain(*parts)
        return stand_in if parts == ("bin", "nvcc") else path

    module._join_cuda_home = join_cuda_home
