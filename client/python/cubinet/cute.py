"""For CuTe DSL: compiles a function once for all machines that share a server."""

import functools
import hashlib
import importlib.metadata
import inspect
import os
import platform
import sys
import tempfile
from pathlib import Path
from typing import Any

import cutlass
import cutlass.cute as cute

from cubinet import _entries
from cubinet._errors import InputError
from cubinet._fingerprint import fingerprint

__all__ = ["compile"]


def _key(function: Any, key: str, options: str) -> str:
    state = fingerprint(function)
    while isinstance(function, functools.partial):
        function = function.func
    defined = inspect.unwrap(function if inspect.isroutine(function) else type(function).__call__)
    settings = sorted(
        item
        for item in os.environ.items()
        if item[0].startswith("CUTE_DSL_") and "_DIR" not in item[0]
    )
    parts = [
        inspect.getsource(sys.modules[defined.__module__]),
        state,
        key,
        options,
        settings,
        cutlass.__version__,
        importlib.metadata.version("apache-tvm-ffi"),
        platform.machine(),
    ]
    return "cute/1/" + hashlib.sha256(repr(parts).encode()).hexdigest()


def compile(
    function: Any,
    *arguments: object,
    key: str,
    target: str,
    options: str = "",
    namespace: str | None = None,
) -> Any:
    """As `cute.compile` with tvm-ffi, through an opaque entry that holds the exported object.

    The entry is found by the text of the function's module, its fields or closure with the code of
    the functions among them, the target, the options and the versions. `key` must say all else that
    decides the code: the arguments' types, shapes and constants, globals that change, and the
    version of what the module imports. A callable whose state Python cannot see is refused.
    """
    if not key:
        raise InputError("`key` must name the arguments' types, shapes and constants")
    options = f"--gpu-arch {target} --enable-tvm-ffi {options}".strip()
    entry = _key(function, key, options)
    name = "kernel_" + entry[-32:]
    with tempfile.TemporaryDirectory(prefix="cubinet-") as folder:
        path = Path(folder, "kernel.o")
        if content := _entries.try_get(entry, namespace):
            path.write_bytes(content)
        else:
            cute.compile(function, *arguments, options=options).export_to_c(
                str(path), function_name=name
            )
            _entries.try_put(entry, path.read_bytes(), namespace)
        module = cute.runtime.load_module(str(path), enable_tvm_ffi=True)
        # Its code lives only as long as the module does.
        _modules.append(module)
        return getattr(module, name)


_modules: list[object] = []
