"""Makes the server the remote cache of torch.compile: for its graphs, autograd and autotuning.

PyTorch's settings for those caches stay unset. They end up in the code that Inductor generates, and
a later run without Cubinet would then look for Redis.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from . import sharing

# Triton's own key has these, but Inductor's keys, whose values hold Triton's code, do not.
TRITON_VARIABLES = ("TRITON_", "LLVM_", "MLIR_", "NVPTX_", "DISABLE_", "PTXAS_")
# The namespaces of PyTorch's own operators.
OWN_OPERATORS = {"aten", "higher_order", "inductor", "mkl", "mkldnn", "onednn", "prims", "profiler"}
OWN_OPERATORS |= {"c10d_functional", "fsdp", "quantized", "quantized_decomposed", "rngprims"}
OWN_OPERATORS |= {"_c10d_functional", "_c10d_functional_autograd", "_dtensor", "symm_mem"}

# The keys of graphs that must not be shared.
private_keys: set[str] = set()


def is_supported() -> bool:
    return sharing.is_supported("PyTorch", sys.modules["torch"].__version__)


def code_settings() -> list[tuple[str, str]]:
    """The variables that may change Triton's code. A tool counts by its content."""
    settings = []
    for name, value in sorted(os.environ.items()):
        if name.startswith("TRITON_PTXAS") and name.endswith("_PATH"):
            # Inductor sets this for its own ptxas, at some point of the first compile.
            if not value.startswith(os.path.dirname(sys.modules["torch"].__file__ or "")):
                settings.append((name, sharing.digest_of_tool(value)))
        elif name == "TRITON_LIBDEVICE_PATH":
            settings.append((name, sharing.digest_of_tool(value)))
        elif name.startswith(TRITON_VARIABLES) and not name.endswith(("_DIR", "_HOME", "_MANAGER")):
            settings.append((name, value))
    return settings


@functools.cache
def machine() -> str:
    """Values are pickles, and graphs for the CPU are written for its vector instructions."""
    torch = sys.modules["torch"]
    capability = torch.backends.cpu.get_cpu_capability()
    facts = [torch.__version__, sys.implementation.cache_tag, os.uname().machine, capability]
    return sharing.digest_of(*facts)


def calls_custom_operator(graph: Any) -> bool:
    # Dynamo may have wrapped it.
    parts = getattr(graph, "gm", graph).modules()
    code = "".join(getattr(part, "code", "") for part in parts)
    return not OWN_OPERATORS.issuperset(re.findall(r"torch\.ops\.(\w+)\.", code))


def watch_keys(module: Any, key_function: str) -> None:
    """PyTorch's keys have only the name of a custom operator, while its values hold that one's
    gradient and shapes. An edit of those would reach no machine, so such a graph is not shared."""
    if not is_supported():
        return
    plain = getattr(module, key_function)

    def key_of(*given: Any, **named: Any) -> Any:
        key, explanation = plain(*given, **named)
        if not given or calls_custom_operator(given[0]):
            private_keys.add(key)
        return key, explanation

    setattr(module, key_function, key_of)


def is_shared(key: str) -> bool:
    """For a key of the remote cache, which has the graph's between colons."""
    return private_keys.isdisjoint(key.split(":"))


def hook_code_cache(module: Any, execute: Callable[[], None]) -> None:
    execute()
    watch_keys(module, "compiled_fx_graph_hash")


def hook_remote_cache(module: Any, execute: Callable[[], None]) -> None:
    execute()
    if not is_supported():
        return

    class Backend(module.RemoteCacheBackend):
        def entry(self, key: str) -> str:
            return f"inductor/1/{machine()}/{sharing.digest_of(code_settings())}/{key}"

        def _get(self, key: str) -> bytes | None:
            return sharing.get("inductor", self.entry(key)) if is_shared(key) else None

        def _put(self, key: str, data: bytes) -> None:
            if is_shared(key):
                sharing.put(self.entry(key), data)

    def backend_unless_set(config: str, setting: str) -> Callable[[], Any]:
        def choose() -> Any:
            is_users = getattr(sys.modules[config], setting)
            return module.RedisRemoteCacheBackend("") if is_users else Backend()

        return choose

    for cache, config, setting in [
        (module.RemoteFxGraphCache, "torch._inductor.config", "fx_graph_remote_cache"),
        (module.RemoteAutotuneCache, "torch._inductor.config", "autotune_remote_cache"),
        (module.RemoteAOTAutogradCache, "torch._functorch.config", "enable_remote_autograd_cache"),
    ]:
        cache.backend_override_cls = backend_unless_set(config, setting)


def turn_on(module: Any, predicate: str, is_wanted: Callable[..., bool]) -> None:
    """`is_wanted` says that the user has left the remote cache unset, and the local one on."""
    if not is_supported():
        return
    plain = getattr(module, predicate)

    def should_use(*given: Any) -> bool:
        if sys.modules["torch._inductor.config"].force_disable_caches:
            return bool(plain(*given))
        return is_wanted(*given) or plain(*given)

    setattr(module, predicate, should_use)


def hook_graph_cache(module: Any, execute: Callable[[], None]) -> None:
    execute()

    def is_wanted() -> bool:
        return module.config.fx_graph_remote_cache is None and module.config.fx_graph_cache

    turn_on(module, "should_use_remote_fx_graph_cache", is_wanted)


def hook_autograd_cache(module: Any, execute: Callable[[], None]) -> None:
    execute()
    watch_keys(module, "autograd_cache_key")

    def is_wanted() -> bool:
        config = module.config
        return config.enable_remote_autograd_cache is None and config.enable_autograd_cache

    turn_on(module, "should_use_remote_autograd_cache", is_wanted)


def hook_autotune_cache(module: Any, execute: Callable[[], None]) -> None:
    execute()

    def is_wanted(kernel: dict[str, Any]) -> bool:
        is_unset = kernel.get("autotune_remote_cache") is None
        return is_unset and kernel.get("autotune_local_cache", True)

    turn_on(module, "_should_use_remote_autotune_cache", is_wanted)
