"""Gives Triton our cache manager, and a stand-in for whichever ptxas it chooses."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from . import agent, sharing


@functools.cache
def stand_in_for(path: str) -> str:
    # Triton also takes a name on PATH, which runs as it is.
    if not os.path.basename(path).startswith("ptxas") or not os.path.isfile(path):
        return path
    try:
        return agent.ask_text("ptxas", agent.LINKS, os.path.abspath(path)) or path
    except agent.AgentError as error:
        sharing.go_without("ptxas runs locally", error)
        return path


def hook_triton(triton: Any, execute: Callable[[], None]) -> None:
    execute()
    # A project may well have a module of this name, for NVIDIA's inference server.
    if not hasattr(triton, "__version__") or not sharing.is_supported("Triton", triton.__version__):
        return
    from .triton_cache import CacheManager

    # Only the default changes, so a manager that the user names at any time wins.
    knob = vars(type(triton.knobs.cache))["manager_class"]
    users_manager = knob.get
    knob.get = lambda: users_manager() or CacheManager

    tool = triton.knobs.NvidiaTool
    plain = tool.from_path

    def from_path(path: str) -> Any:
        # The stand-in lies in Cubinet's cache, which may be cleared while the program runs.
        stand_in = stand_in_for(path)
        return plain(stand_in if os.path.exists(stand_in) else path)

    tool.from_path = staticmethod(from_path)
