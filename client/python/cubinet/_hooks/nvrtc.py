"""Puts Cubinet's libnvrtc in front of the very one that a program loads.

Nothing here searches for NVRTC. The program does that as it always has, and gets ours at the moment
that it loads its choice.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

RTLD_DI_LINKMAP = 2


def real_path(path: str) -> str:
    """That of the library which ours stands for, or else the same."""
    folder, name = os.path.split(path)
    link = os.path.join(folder, "real")
    if os.path.islink(link) and os.path.islink(os.path.join(folder, "cubinet")):
        return os.path.join(os.readlink(link), name)
    return path


def load_ours(replaced: str, load: Callable[[str], int]) -> int | None:
    from . import agent, sharing

    try:
        return load(agent.ask_text("libnvrtc", agent.LINKS, os.path.abspath(replaced)) or "")
    except (agent.AgentError, OSError) as error:
        sharing.go_without("NVRTC runs locally", error)
        return None


def path_of(ctypes: Any, handle: int) -> str:
    # A link_map starts with an address and the library's path.
    link_map = ctypes.POINTER(ctypes.c_char_p)()
    libdl = ctypes.CDLL("libdl.so.2")
    libdl.dlinfo(ctypes.c_void_p(handle), RTLD_DI_LINKMAP, ctypes.byref(link_map))
    return os.fsdecode(link_map[1])


def hook_ctypes(ctypes: Any, execute: Callable[[], None]) -> None:
    """CuPy, cuda-bindings and cuda-pathfinder all load NVRTC through ctypes."""
    execute()
    plain: Callable[..., int] = ctypes._dlopen

    def dlopen(name: Any, mode: int = os.RTLD_LOCAL) -> int:
        path = os.fsdecode(name or "")
        if not os.path.basename(path).startswith("libnvrtc.so"):
            return plain(name, mode)
        # The first to be loaded answers to the soname, and that should be ours.
        if "/" not in path or mode & os.RTLD_NOLOAD or not os.path.isfile(path):
            probe = plain(name, mode & ~os.RTLD_GLOBAL)
            path = path_of(ctypes, probe)
            __import__("_ctypes").dlclose(probe)
        ours = load_ours(path, lambda library: plain(library, mode & ~os.RTLD_NOLOAD))
        return plain(name, mode) if ours is None else ours

    ctypes._dlopen = dlopen


def hook_pathfinder(module: Any, execute: Callable[[], None]) -> None:
    """CuPy takes CUDA's folder from where this says that NVRTC lies."""
    execute()
    plain = getattr(module, "abs_path_for_dynamic_library", None)
    if plain is not None:
        module.abs_path_for_dynamic_library = lambda *given: real_path(plain(*given))


def hook_torch(torch: Any, execute: Callable[[], None]) -> None:
    """PyTorch's libraries load NVRTC by its soname, so ours must be there before them."""
    user = os.path.join(os.path.dirname(torch.__file__), "lib", "libcaffe2_nvrtc.so")
    if os.path.isfile(user):
        import ctypes

        from . import agent, sharing

        try:
            library = agent.ask_text("needed-nvrtc", user)
        except agent.AgentError as error:
            sharing.go_without("NVRTC runs locally", error)
        else:
            if library is not None:
                try:
                    # One that is loaded already would win over that.
                    ctypes.CDLL(os.path.basename(library), os.RTLD_NOLOAD)
                except OSError:
                    ctypes.CDLL(library)
    execute()
