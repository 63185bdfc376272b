"""Calls a hook around the import of each module that has one. Nothing else is loaded until then."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# For each module: our own module, and its function that is given the module and a function that
# runs the module's code.
HOOKS = {
    "ctypes": ("nvrtc", "hook_ctypes"),
    "cuda.pathfinder._dynamic_libs.load_dl_linux": ("nvrtc", "hook_pathfinder"),
    "torch": ("nvrtc", "hook_torch"),
    "torch.utils.cpp_extension": ("torch_extensions", "hook_cpp_extension"),
    "triton": ("triton_hooks", "hook_triton"),
    "torch._inductor.remote_cache": ("inductor", "hook_remote_cache"),
    "torch._inductor.codecache": ("inductor", "hook_code_cache"),
    "torch._inductor.utils": ("inductor", "hook_graph_cache"),
    "torch._inductor.runtime.autotune_cache": ("inductor", "hook_autotune_cache"),
    "torch._functorch._aot_autograd.autograd_cache": ("inductor", "hook_autograd_cache"),
    "jax._src.config": ("jax_hooks", "hook_config"),
    "jax._src.compilation_cache": ("jax_hooks", "hook_compilation_cache"),
    "cuda.tile._compile": ("cutile", "hook_compile"),
}


def run_hook(module: ModuleType, execute: Callable[[], None]) -> None:
    """The module's own code runs once, whatever becomes of the hook."""
    state = "waiting"

    def execute_once() -> None:
        nonlocal state
        state = "running"
        execute()
        state = "done"

    name, function = HOOKS[module.__name__]
    try:
        ours = __import__(f"{__package__}.{name}", fromlist=[function])
        getattr(ours, function)(module, execute_once)
    except Exception as error:
        if state == "running" or os.environ.get("CUBINET_STRICT") == "1":
            raise
        print(f"cubinet: warning: {module.__name__} is not cached: {error!r}", file=sys.stderr)
    if state == "waiting":
        execute()


class Watcher:
    """A finder that finds what the others would, and wraps its loader's exec_module."""

    def __init__(self) -> None:
        # Another finder may delegate in the same way.
        self.searching: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in HOOKS or name in self.searching:
            return None
        self.searching.add(name)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            spec = next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self.searching.remove(name)
        if spec is None or spec.loader is None or isinstance(spec.loader, type):
            return spec
        plain = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            # One loader may serve all modules of an archive.
            if module.__name__ == name:
                run_hook(module, lambda: plain(module))
            else:
                plain(module)

        spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


def watch() -> None:
    sys.meta_path.insert(0, Watcher())
    # A .pth file may have imported it already.
    if "ctypes" in sys.modules:
        run_hook(sys.modules["ctypes"], lambda: None)
