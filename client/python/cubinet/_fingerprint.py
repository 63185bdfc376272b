"""Describes a callable and all that it holds, in the same words in every process.

An object's `repr` may leave out anything, so its fields and its class are described instead.
"""

import enum
import functools
import hashlib
import inspect
import math
import os
import sys
import threading
import types
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any

from cubinet import _python_code
from cubinet._errors import InputError
from cubinet._python_code import DSL, home_of, is_library, package_of

# Their repr says all.
_ATOMS = (type(None), type(...), bool, int, float, complex, str, bytes, range)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
# A framework's array may lie on a GPU, and is read only if it is no larger.
_MOST_ELEMENTS = 65536
# What Python itself puts into a class.
_DESCRIPTORS = (types.MemberDescriptorType, types.GetSetDescriptorType)


def _is_compiled_kernel(value: object) -> bool:
    return package_of(type(value).__module__) == "tvm_ffi" and callable(value)


def _is_of_dsl(value: object) -> bool:
    is_plain_function = inspect.isfunction(value) and not hasattr(value, "__wrapped__")
    return is_plain_function and package_of(home_of(value)) == DSL


def _fields(value: Any) -> dict[str, object]:
    slots = {
        name: getattr(value, name)
        for base in type(value).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if inspect.ismemberdescriptor(member) and hasattr(value, name)
    }
    return dict(sorted((dict(getattr(value, "__dict__", {})) | slots).items()))


def _has_own_pickling(kind: type) -> bool:
    names = ["__reduce__", "__reduce_ex__", "__getstate__"]
    return any(getattr(kind, name, None) is not getattr(object, name, None) for name in names)


class _Walk:
    def __init__(self, own_package: str) -> None:
        self._own_package = own_package
        self._containers: list[int] = []
        # By id, the number of each object that has been described. Holding it keeps the id its own.
        self._seen: dict[int, tuple[int, object]] = {}
        # Whether what Python cannot see is refused, or only named.
        self._is_strict = True
        # Globals are described last, so that a long chain of calls does not nest.
        self._globals: deque[tuple[dict[str, Any], str]] = deque()
        self._modules: dict[str, types.ModuleType] = {}
        self._attributes: set[str] = set()
        # Other people's packages that were met. Their code is not followed.
        self._packages: set[str] = set()
        # If the user's code reads the environment, any of these texts may name a variable.
        self._texts: set[str] = set()
        self._reads_environment = False

    def _is_own(self, module: object) -> bool:
        """Whether it is the user's code, whose globals are followed."""
        if is_library(module):
            return False
        if package_of(module) == self._own_package or not _python_code.is_installed(module):
            return True
        self._packages.add(package_of(module))
        return False

    def of(self, value: Any) -> object:
        if type(value) is str:
            self._texts.add(value)
        if type(value) in _ATOMS:
            return repr(value)
        if id(value) in self._containers:
            return "cycle", self._containers.index(id(value))
        self._containers.append(id(value))
        described = self._container(value)
        self._containers.pop()
        if described:
            return described
        if id(value) in self._seen:
            return "again", self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        return self._data(value) or self._callable(value) or self._object(value)

    def leniently(self, value: Any) -> object:
        was_strict, self._is_strict = self._is_strict, False
        described = self.of(value)
        self._is_strict = was_strict
        return described

    def globals_read(self) -> Iterator[object]:
        """Those that the user's functions read, and the functions among them in turn."""
        done: set[tuple[int, str]] = set()
        while True:
            # Such as `config.TILE`.
            for module in self._modules.values():
                names = sorted(self._attributes & vars(module).keys())
                self._globals += [(vars(module), name) for name in names]
            count = len(done)
            while self._globals:
                namespace, name = self._globals.popleft()
                if (id(namespace), name) not in done and not name.startswith("__"):
                    done.add((id(namespace), name))
                    yield namespace.get("__name__"), name, self.leniently(namespace[name])
            if len(done) == count:
                return

    def surroundings(self) -> object:
        """The versions of the packages, and the environment variables, that the walk has met."""
        versions = [(name, _python_code.version_of(name)) for name in sorted(self._packages)]
        named = self._texts & os.environ.keys() if self._reads_environment else set()
        return versions, [(name, os.environ[name]) for name in sorted(named)]

    def _container(self, value: Any) -> object:
        if type(value) in (dict, types.MappingProxyType):
            # A cache of compiled kernels is no part of the next one.
            items = [item for item in value.items() if not _is_compiled_kernel(item[1])]
            return "dict", [(self.of(name), self.of(each)) for name, each in items]
        if type(value) in (list, tuple):
            return type(value).__name__, [self.of(each) for each in value]
        if type(value) in (set, frozenset):
            return "set", [self.of(each) for each in sorted(value, key=repr)]
        return None

    def _data(self, value: Any) -> object:
        if isinstance(value, enum.Enum):
            return self.of(type(value)), value.name, self.of(value.value)
        if isinstance(value, _LOCKS):
            return "lock"
        if value is os.environ:
            return "environment"
        if inspect.ismodule(value):
            if self._is_own(value.__name__):
                self._modules[value.__name__] = value
            return "module", value.__name__
        if hasattr(type(value), "__dlpack__") and hasattr(type(value), "tolist"):
            return self._array(value)
        return None

    def _array(self, array: Any) -> object:
        form = str(array.dtype), tuple(array.shape)
        is_numpy = type(array) is getattr(sys.modules.get("numpy"), "ndarray", None)
        if is_numpy and not array.dtype.hasobject:
            return form, hashlib.sha256(array.tobytes()).hexdigest()
        if math.prod(array.shape) <= _MOST_ELEMENTS:
            return form, self.of(array.tolist())
        return self._opaque(f"a {type(array).__name__} of {form[0]} with the shape {form[1]}")

    def _callable(self, value: Any) -> object:
        if isinstance(value, functools.partial | functools.partialmethod):
            return "partial", self.of([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return "method", self.of([value.__func__, value.__self__])
        if isinstance(value, property):
            return "property", self.of([value.fget, value.fset])
        if isinstance(value, functools.cached_property):
            return "property", self.of(value.func)
        if isinstance(value, types.GenericAlias):
            return "generic", self.of([value.__origin__, value.__args__])
        if inspect.isclass(value):
            return repr(value), [self._members(base) for base in value.__mro__]
        if isinstance(value, types.CodeType):
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_flags
            names = value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars
            handlers = getattr(value, "co_exceptiontable", b"")
            return value.co_code, handlers, arguments, names, self.of(value.co_consts)
        if is_library(home_of(value)) and hasattr(value, "__wrapped__"):
            inner = value.__wrapped__
            if package_of(home_of(value)) == DSL and inspect.isfunction(inner):
                by_text = inner.__name__ != "<lambda>"
                return self._function(inner, by_text), self._public_attributes(value)
            return self.of(inner)
        if inspect.isfunction(value):
            return self._function(value, by_text=False), self._public_attributes(value)
        if inspect.isbuiltin(value) and isinstance(value.__self__, types.ModuleType | type):
            return value.__self__.__name__, value.__name__
        return None

    def _public_attributes(self, function: Any) -> object:
        """Without the DSL's own state and methods, which change as it compiles."""
        held = getattr(function, "__dict__", {})
        public = {name: each for name, each in held.items() if not name.startswith("_")}
        return self.leniently({name: each for name, each in public.items() if not _is_of_dsl(each)})

    def _function(self, function: types.FunctionType, by_text: bool) -> object:
        text, line, code = "", function.__code__.co_firstlineno, function.__code__
        if by_text:
            text, line, code = _python_code.as_written(function)
        if self._is_own(home_of(function)):
            global_names, attributes = _python_code.names_read(code)
            namespace = function.__globals__
            self._globals += [(namespace, name) for name in sorted(global_names & namespace.keys())]
            self._attributes |= attributes
            self._texts |= _python_code.texts_in(code)
            self._reads_environment |= not {"environ", "getenv"}.isdisjoint(
                global_names | attributes
            )
        cells = []
        for cell in function.__closure__ or ():
            try:
                cells.append([cell.cell_contents])
            except ValueError:
                cells.append([])
        place = function.__module__, function.__qualname__, line
        body = hashlib.sha256(text.encode()).hexdigest() if text else self.of(code)
        held = [cells, function.__defaults__, function.__kwdefaults__]
        # An annotation gives a parameter its type, and may have been computed.
        annotations = function.__annotations__ if by_text else {}
        return place, body, self.of(held), self.leniently(annotations)

    def _members(self, kind: type) -> object:
        """The methods and attributes that the class itself defines."""
        is_made_by_dsl = package_of(kind.__module__) == DSL and _python_code.is_made_at_run_time(
            kind
        )
        if is_library(kind.__module__) and not is_made_by_dsl:
            return kind.__qualname__
        describe = self.of if self._is_own(kind.__module__) else self.leniently
        found: list[object] = [self.leniently(vars(kind).get("__annotations__"))]
        for name, member in list(vars(kind).items()):
            inner = inspect.unwrap(member) if is_library(home_of(member)) else member
            if inspect.isfunction(inner):
                # Those that a dataclass generates have no file, and follow from its fields.
                is_generated = inner.__code__.co_filename == "<string>" and name.startswith("__")
                found += [] if is_generated else [(name, describe(member))]
            elif not _is_bookkeeping(name, member):
                found.append((name, describe(member)))
        return found

    def _object(self, value: Any) -> object:
        kind = type(value)
        if callable(value) and not inspect.isfunction(inspect.unwrap(kind.__call__)):
            return self._opaque(repr(value))
        # Pickling shows the state that lies outside the fields, such as a list's items.
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:
            reduced = None
        if reduced is None or kind is object:
            text = repr(value)
            is_told = is_library(kind.__module__) and " at 0x" not in text
            return text if is_told else self._opaque(text)
        if isinstance(reduced, str):
            return kind.__module__, reduced
        # The last three may be left out.
        arguments, state, items, pairs = [*reduced, None, None, None][1:5]
        parts = [kind, arguments, list(items or ()), list(pairs or ())]
        if _has_own_pickling(kind):
            parts.append(state)
        # A library knows best what its objects are: a logger's fields lead to all other loggers.
        if not (_has_own_pickling(kind) and is_library(kind.__module__)):
            parts.append(_fields(value))
        return self.of(parts)

    def _opaque(self, text: str) -> object:
        if self._is_strict:
            raise InputError(
                f"the function holds {text}, which cannot be part of a key; "
                "use a Python function or plain data in its place"
            )
        return "opaque", text.partition(" at 0x")[0]


def _is_bookkeeping(name: str, member: object) -> bool:
    """Whether Python put it into the class, as it does for slots, enums and abstract classes."""
    if isinstance(member, functools.partialmethod | property):
        return False
    is_special = name.startswith("_") and name.endswith("_")
    return is_special or name == "_abc_impl" or isinstance(member, _DESCRIPTORS)


def fingerprint(value: Any, beside: Mapping[str, object] | None = None, package: str = "") -> str:
    """Covers code, constants, defaults, closures, fields, classes, and the globals that code reads.

    Globals are followed through all code that is not installed, and through `package`. `value` is
    refused if it holds state that Python cannot see; such a thing in a global, or in the further
    values `beside` it, is only named.
    """
    walk = _Walk(package)
    try:
        parts = [walk.of(value), walk.leniently(beside), list(walk.globals_read())]
        return repr([*parts, walk.surroundings()])
    except RecursionError:
        raise InputError("the function's fields or closure are nested too deeply") from None
