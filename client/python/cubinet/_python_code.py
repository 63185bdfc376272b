"""Where a Python function comes from, and which names it reads."""

import dis
import importlib.metadata
import inspect
import linecache
import sys
import types
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import PurePath
from typing import Any

DSL = "cutlass"


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


def is_library(module: object) -> bool:
    """Python's classes and wrappers hold no kernel code, and the DSL's version is in the key."""
    return package_of(module) == DSL or package_of(module) in sys.stdlib_module_names


def is_installed(module: object) -> bool:
    """Whether a package manager put it there."""
    file = getattr(sys.modules.get(str(module)), "__file__", None) or ""
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts)


@cache
def version_of(package: str) -> str:
    """Of an installed package that has been imported."""
    stated = getattr(sys.modules.get(package), "__version__", None)
    if stated is not None:
        return str(stated)
    # This reads the records of all installed packages, so it is the last resort.
    distributions = importlib.metadata.packages_distributions().get(package, [])
    return " ".join(importlib.metadata.version(name) for name in sorted(distributions))


def home_of(value: Any) -> object:
    """The module with its code. A wrapper's `__module__` is that of what it wraps."""
    is_function = inspect.isfunction(value)
    return value.__globals__.get("__name__") if is_function else type(value).__module__


def is_made_at_run_time(kind: type) -> bool:
    """Whether the class is not what its name stands for in its module."""
    found: object = sys.modules.get(kind.__module__)
    for name in kind.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is not kind


def _with_inner_code(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _with_inner_code(constant)


def _line_of_def(lines: list[str], line: int) -> int:
    """From that of a function's first decorator."""
    while line < len(lines) and not lines[line - 1].lstrip().startswith("def "):
        line += 1
    return line


@lru_cache(maxsize=64)
def _compile_module(text: str) -> types.CodeType:
    return compile(text, "<module>", "exec", dont_inherit=True)


def as_written(function: types.FunctionType) -> tuple[str, int, types.CodeType]:
    """The text of its file, the line of its `def`, and the code that this text gives.

    At its first call, the DSL replaces the bytecode of a function that it decorates, and its first
    line moves from the decorator to the `def`. These three stay the same. The text may be empty.
    """
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    line = _line_of_def(lines, code.co_firstlineno)
    text = "".join(lines)
    try:
        module = _compile_module(text)
    except SyntaxError:
        # The file has been edited since it was imported, or is a notebook's cell.
        return text, line, code
    for each in _with_inner_code(module):
        if each.co_name == code.co_name and _line_of_def(lines, each.co_firstlineno) == line:
            return text, line, each
    return text, line, code


def texts_in(code: types.CodeType) -> set[str]:
    """The strings that stand in it, or in a function inside it."""
    constants = (constant for each in _with_inner_code(code) for constant in each.co_consts)
    return {constant for constant in constants if isinstance(constant, str)}


def names_read(code: types.CodeType) -> tuple[set[str], set[str]]:
    """The globals that it or a function inside it reads, and the attributes."""
    global_names, attributes = set(), set()
    for each in _with_inner_code(code):
        for instruction in dis.get_instructions(each):
            if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                global_names.add(instruction.argval)
            elif instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                attributes.add(instruction.argval)
    return global_names, attributes
