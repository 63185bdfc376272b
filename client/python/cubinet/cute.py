"""For CuTe DSL: compiles a function once for all machines that share a server."""

import functools
import hashlib
import importlib.metadata
import inspect
import os
import platform
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cutlass
import cutlass.cute as cute

from cubinet import _entries
from cubinet._errors import InputError
from cubinet._fingerprint import fingerprint
from cubinet._python_code import home_of, is_library, package_of

__all__ = ["compile"]


def _processor() -> list[str]:
    """The DSL makes an object's host code for this very processor, with all of its extensions."""
    described = Path("/proc/cpuinfo").read_text()
    extensions = re.search(r"^(?:flags|Features)\s*:(.*)", described, re.MULTILINE)
    return [platform.machine(), *sorted(extensions[1].split() if extensions else [])]


def _layout_of(value: Any) -> object:
    """What the DSL reads of a tensor, pointer or stream, which is never its address or content."""
    if type(value) in (tuple, list):
        return [_layout_of(each) for each in value]
    if hasattr(value, "__cache_key__"):
        # For a symbolic size, that key has an id() which no other process shares.
        sizes = [*getattr(value, "shape", ()), *getattr(value, "stride", ())]
        symbols = {id(size): size for size in sizes if isinstance(size, cute.SymInt)}
        return _with_symbols(value.__cache_key__, symbols)
    if hasattr(value, "__dlpack__"):
        # The DSL takes a framework's own tensor as dynamic, but for its strides of 0 and 1.
        strides = value.stride() if hasattr(value, "stride") else ()
        return str(value.dtype), len(value.shape), [min(stride, 2) for stride in strides]
    if type(value).__name__.endswith(("CUstream", "Stream")) and not is_library(home_of(value)):
        return type(value).__name__
    return value


def _with_symbols(key: object, symbols: dict[int, object]) -> object:
    if isinstance(key, tuple):
        return [_with_symbols(each, symbols) for each in key]
    return symbols.get(key, key) if isinstance(key, int) else key


def _compiled_in(function: Any, arguments: Sequence[object]) -> dict[str, object]:
    """Of each argument, what decides the code. Of a number that is passed at run time, its type."""
    signature = inspect.signature(function)
    try:
        given = signature.bind_partial(*arguments).arguments
    except TypeError as error:
        raise InputError(f"the arguments do not fit the function: {error}") from None
    described = {}
    for name, value in given.items():
        annotation = signature.parameters[name].annotation
        is_constant = "Constexpr" in str(annotation)
        if not is_constant and isinstance(value, cutlass.Numeric | float):
            value = type(value)
        elif not is_constant and type(value) is int:
            value = "32 bits" if -(2**31) <= value < 2**31 else "64 bits"
        described[name] = _layout_of(value)
    return described


def _key(function: Any, arguments: Sequence[object], key: str, options: str) -> str:
    inner = function
    while isinstance(inner, functools.partial):
        inner = inner.func
    defined = inspect.unwrap(inner if inspect.isroutine(inner) else type(inner).__call__)
    settings = sorted(
        item
        for item in os.environ.items()
        if item[0].startswith("CUTE_DSL_") and "_DIR" not in item[0]
    )
    parts = [
        inspect.getsource(sys.modules[defined.__module__]),
        fingerprint(function, _compiled_in(function, arguments), package_of(defined.__module__)),
        key,
        options,
        settings,
        cutlass.__version__,
        # One release has compilers for CUDA 12 and 13, and picks one by the machine's driver.
        str(cutlass.CUDA_VERSION),
        importlib.metadata.version("apache-tvm-ffi"),
        _processor(),
    ]
    return "cute/2/" + hashlib.sha256(repr(parts).encode()).hexdigest()


def compile(
    function: Any,
    *arguments: object,
    key: str,
    target: str,
    options: str = "",
    namespace: str | None = None,
) -> Any:
    """As `cute.compile` with tvm-ffi, through an opaque entry that holds the exported object.

    The entry is found by the text of the function's module; its fields, class, closure and the
    globals that it reads, with the code of the functions among them; the arguments' types, layouts
    and constants; the environment variables that it names; the target, the options, the host's
    processor, and the versions of the DSL and of the packages that it uses. `key` must say all else
    that decides the code, such as a file that it reads. A callable whose state Python cannot see is
    refused.
    """
    if not key:
        raise InputError("`key` must not be empty; name the kernel's configuration in it")
    options = f"--gpu-arch {target} --enable-tvm-ffi {options}".strip()
    entry = _key(function, arguments, key, options)
    name = "kernel_" + entry[-32:]
    with tempfile.TemporaryDirectory(prefix="cubinet-") as folder:
        path = Path(folder, "kernel.o")
        content = _entries.try_get(entry, namespace)
        if content:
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
