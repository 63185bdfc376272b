"""Describes a callable and all that it holds, in the same words in every process."""

import dataclasses
import enum
import functools
import inspect
import linecache
import sys
import types
from typing import Any

from cubinet._errors import InputError

_DSL = "cutlass"


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_library(module: object) -> bool:
    """Python's classes and wrappers hold no kernel code, and the DSL's version is in the key."""
    return _package(module) == _DSL or _package(module) in sys.stdlib_module_names


def _home(value: Any) -> object:
    """The module with its code. A wrapper's `__module__` is that of what it wraps."""
    is_function = inspect.isfunction(value)
    return value.__globals__.get("__name__") if is_function else type(value).__module__


class _Walk:
    def __init__(self) -> None:
        self._path: list[int] = []

    def of(self, value: Any) -> object:
        if id(value) in self._path:
            return "cycle", self._path.index(id(value))
        self._path.append(id(value))
        described = self._data(value) or self._callable(value) or self._object(value)
        self._path.pop()
        return described

    def _data(self, value: Any) -> object:
        if isinstance(value, dict):
            return "dict", [(self.of(name), self.of(each)) for name, each in value.items()]
        if isinstance(value, list | tuple):
            return type(value).__name__, [self.of(each) for each in value]
        if isinstance(value, set | frozenset):
            return "set", sorted(repr(self.of(each)) for each in value)
        if isinstance(value, enum.Enum):
            return repr(type(value)), value.name, self.of(value.value)
        if inspect.ismodule(value):
            return "module", value.__name__
        if type(value) is getattr(sys.modules.get("numpy"), "ndarray", None):
            # Its repr rounds, and leaves out the middle.
            return str(value.dtype), self.of(value.tolist())
        return None

    def _callable(self, value: Any) -> object:
        if isinstance(value, functools.partial | functools.partialmethod):
            return "partial", self.of([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return "method", self.of([value.__func__, value.__self__])
        if inspect.isclass(value):
            return repr(value), self._methods(value)
        if isinstance(value, types.CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
            handlers = getattr(value, "co_exceptiontable", b"")
            return value.co_code, handlers, arguments, names, self.of(value.co_consts)
        if _is_library(_home(value)) and hasattr(value, "__wrapped__"):
            inner = value.__wrapped__
            if _package(_home(value)) == _DSL and inspect.isfunction(inner):
                return self._function(inner, by_text=inner.__name__ != "<lambda>")
            return self.of(inner)
        if inspect.isfunction(value):
            return self._function(value, by_text=False)
        if inspect.isbuiltin(value) and inspect.ismodule(value.__self__):
            return value.__self__.__name__, value.__name__
        return None

    def _function(self, function: types.FunctionType, by_text: bool) -> object:
        code = function.__code__
        # At its first call, the DSL replaces the bytecode of a function that it decorates, and its
        # first line moves from the decorator to the `def`.
        text = linecache.getlines(code.co_filename, function.__globals__) if by_text else []
        line = code.co_firstlineno
        while line < len(text) and not text[line - 1].lstrip().startswith("def "):
            line += 1
        cells = []
        for cell in function.__closure__ or ():
            try:
                cells.append([cell.cell_contents])
            except ValueError:
                cells.append([])
        place = function.__module__, function.__qualname__, line
        held = [cells, function.__defaults__, function.__kwdefaults__]
        return place, text or self.of(code), self.of(held)

    def _methods(self, kind: type) -> object:
        found = []
        for base in kind.__mro__:
            for name, member in () if _is_library(base.__module__) else vars(base).items():
                if isinstance(member, property | functools.cached_property):
                    member = member.fget if isinstance(member, property) else member.func
                inner = inspect.unwrap(member) if _is_library(_home(member)) else member
                # Those that a dataclass generates have no file, and follow from its fields.
                if inspect.isfunction(inner) and inner.__code__.co_filename != "<string>":
                    found.append((name, self.of(member)))
        return found

    def _object(self, value: Any) -> object:
        kind = type(value)
        if not (callable(value) or dataclasses.is_dataclass(value) or " at 0x" in repr(value)):
            return repr(value)
        slots = {
            name: getattr(value, name)
            for base in kind.__mro__
            if "__slots__" in vars(base)
            for name, member in vars(base).items()
            if inspect.ismemberdescriptor(member) and hasattr(value, name)
        }
        if callable(value):
            is_open = inspect.isfunction(inspect.unwrap(kind.__call__))
        else:
            is_open = hasattr(value, "__dict__") or hasattr(kind, "__slots__")
        if not is_open:
            raise InputError(
                f"the function holds {value!r}, which cannot be part of a key; "
                "use a Python function or plain data in its place"
            )
        return self.of(kind), self.of(
            dict(sorted((getattr(value, "__dict__", {}) | slots).items()))
        )


def fingerprint(value: Any) -> str:
    """Covers code, constants, defaults, closures and fields, and no globals."""
    try:
        return repr(_Walk().of(value))
    except RecursionError:
        raise InputError("the function's fields or closure are nested too deeply") from None
