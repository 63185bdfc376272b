"""Turns the arguments that kernel.cc cannot read into bytes, and finds frameworks' streams."""

import ctypes
import dataclasses
import math
import operator
import struct
import sys
import types
import typing
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from cubinet import _native
from cubinet._errors import InputError

_NONE, _TORCH, _CUPY = range(3)
# DLPack's numbers for memory that a GPU can reach: its own, pinned and managed.
_CUDA, _PINNED, _MANAGED = 2, 3, 13
_LEGACY_STREAM = 1
# Of a CUtensorMap in CUDA 12, and from CUDA 13 on.
_OLD_MAP_ALIGNMENT, _MAP_ALIGNMENT = 64, 128
_CTYPES = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union, ctypes.Array)
_PLAIN = {bool: ctypes.c_bool, int: ctypes.c_int32, float: ctypes.c_float}

CURRENT_STREAMS: dict[int, Callable[[int], int]] = {}


def _cupy_stream(device: int) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)


class _Frameworks(dict[type, int]):
    """By an argument's type. No framework is imported here: whoever has an array has done that."""

    def __missing__(self, kind: type) -> int:
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        self[kind] = _NONE
        if torch and issubclass(kind, torch.Tensor):
            # What Triton and Inductor call; the public way takes longer than a launch.
            raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
            CURRENT_STREAMS[_TORCH] = raw or (lambda d: torch.cuda.current_stream(d).cuda_stream)
            self[kind] = _TORCH
        elif cupy and issubclass(kind, cupy.ndarray):
            CURRENT_STREAMS[_CUPY] = _cupy_stream
            self[kind] = _CUPY
        return self[kind]


FRAMEWORKS = _Frameworks()


def stream_handle(stream: Any) -> int | None:
    if stream is None:
        return None
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    try:
        return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    except (TypeError, ValueError):
        raise InputError(f"{stream!r} is no CUDA stream") from None


def _without_none(hint: Any) -> Any:
    kinds = [kind for kind in typing.get_args(hint) if kind is not type(None)]
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return kinds[0] if is_union and len(kinds) == 1 else hint


@cache
def _field_types(kind: type) -> dict[str, Any] | None:
    """None unless it is a dataclass or a named tuple."""
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
    elif issubclass(kind, tuple) and hasattr(kind, "_fields"):
        names = list(kind._fields)
    else:
        return None
    try:
        hints = typing.get_type_hints(kind)
    except NameError as error:
        raise InputError(f"the types of {kind.__name__}'s fields are unknown: {error}") from None
    return {name: _without_none(hints.get(name)) for name in names}


def _is_numpy_scalar(kind: object) -> bool:
    return (
        isinstance(kind, type)
        and "numpy" in sys.modules
        and issubclass(kind, sys.modules["numpy"].generic)
    )


def _number(value: Any, kind: Any) -> Any:
    """`value` as an object of the ctypes or NumPy type `kind`."""
    if isinstance(value, kind):
        return value
    if issubclass(kind, ctypes.Array):
        element = kind._type_
        return kind(*(None if each is None else _number(each, element) for each in value))
    if issubclass(kind, ctypes.Structure | ctypes.Union):
        raise InputError(f"{value!r} is no {kind.__name__}")
    # Both libraries wrap, cut off and overflow in silence.
    given = value.item() if _is_numpy_scalar(type(value)) else value
    made = kind(given)
    held = made.item() if _is_numpy_scalar(kind) else made.value
    if kind is ctypes.c_void_p:
        held = held or 0
    if isinstance(held, float):
        fits = math.isfinite(held) or not math.isfinite(given)
    elif isinstance(held, int) and not hasattr(given, "__index__"):
        raise InputError(f"{given!r} is no integer, as {kind.__name__} needs")
    else:
        fits = not isinstance(held, int) or held == operator.index(given)
    if not fits:
        raise InputError(f"{given} does not fit {kind.__name__}")
    return made


class Lowered:
    """A launch's arguments as numbers and bytes, with the device and stream of its arrays."""

    def __init__(self, arguments: Sequence[Any], stream: int | None) -> None:
        self.values: tuple[Any, ...] = ()
        self.device = -1
        self.stream = stream
        # By index, of the arguments that hold a tensor map or need as much.
        self.alignments: dict[int, int] = {}
        self.map_alignment = _MAP_ALIGNMENT
        self._capsules: list[object] = []
        for argument in arguments:
            self._find_stream(argument)

    def _find_stream(self, value: Any) -> None:
        if isinstance(value, _TensorMap):
            value = value.array
        if self.stream is None and (framework := FRAMEWORKS[type(value)]):
            device = value.get_device() if framework == _TORCH else value.data.device_id
            self.stream = CURRENT_STREAMS[framework](device) if device >= 0 else None
        for name in _field_types(value.__class__) or ():
            self._find_stream(getattr(value, name))

    def _note_device(self, device: int) -> None:
        if self.device not in (-1, device):
            raise InputError(
                f"it is on device {device}, and an earlier one on device {self.device}"
            )
        self.device = device

    def _address(self, array: Any) -> int | None:
        if framework := FRAMEWORKS[type(array)]:
            if framework == _TORCH and not array.is_cuda:
                raise InputError("the tensor is not on a GPU; move it with .cuda()")
            self._note_device(array.get_device() if framework == _TORCH else array.data.device_id)
            return int(array.data_ptr() if framework == _TORCH else array.data.ptr)
        if hasattr(array, "__dlpack_device__"):
            place, device = array.__dlpack_device__()
            if place not in (_CUDA, _PINNED, _MANAGED):
                raise InputError(f"the {type(array).__name__} is not on a GPU")
            if place == _CUDA:
                self._note_device(device)
            # Its owner has our stream wait for whatever still writes it.
            wait = {} if place == _PINNED else {"stream": self.stream or _LEGACY_STREAM}
            self._capsules.append(array.__dlpack__(**wait))
            return _native.read_capsule(self._capsules[-1])[0]
        if interface := getattr(array, "__cuda_array_interface__", None):
            if self.stream is None:
                self.stream = interface.get("stream")
            return int(interface["data"][0])
        return None

    def pack(self, value: Any, declared: Any = None) -> tuple[bytes, int]:
        """Its bytes and their alignment, as a C struct would hold it."""
        if (fields := _field_types(value.__class__)) is not None:
            content, widest = b"", 1
            for name, kind in fields.items():
                try:
                    part, alignment = self.pack(getattr(value, name), kind)
                except (InputError, TypeError, ValueError, OverflowError, IndexError) as error:
                    raise InputError(f"field {name}: {error}") from None
                content += bytes(-len(content) % alignment) + part
                widest = max(widest, alignment)
            return content + bytes(-len(content) % widest), widest
        kind = _PLAIN.get(declared, declared)
        if value is None and declared in _PLAIN:
            raise InputError(f"None is no {declared.__name__}")
        if value is None:
            return bytes(8), 8
        if not _is_numpy_scalar(type(value)) and (address := self._address(value)) is not None:
            return struct.pack("Q", address), 8
        if not (_is_numpy_scalar(kind) or (isinstance(kind, type) and issubclass(kind, _CTYPES))):
            if type(value) in _PLAIN and declared is not None:
                raise InputError(f"{declared} does not say how to lay out the number {value}")
            kind = _PLAIN.get(type(value), type(value))
        if issubclass(kind, _CTYPES):
            made = _number(value, kind)
            return bytes(made), ctypes.alignment(made)
        if _is_numpy_scalar(kind):
            number = _number(value, kind)
            return number.tobytes(), number.dtype.alignment
        if isinstance(value, _TensorMap):
            # For its device, and so that the launch waits for whatever still writes it.
            self._address(value.array)
            return bytes(value), self.map_alignment
        if isinstance(value, bytes | bytearray):
            return bytes(value), 1
        raise InputError(
            f"a {type(value).__name__} cannot be passed; pass a number, a GPU array, a dataclass, "
            "a named tuple, a NumPy or ctypes value, or bytes"
        )

    def pack_argument(self, index: int, value: Any, size: int, alignment: int) -> bytes:
        """For a parameter of that size and alignment, which is 0 if it is not known."""
        is_old = 0 < alignment < _MAP_ALIGNMENT
        self.map_alignment = _OLD_MAP_ALIGNMENT if is_old else _MAP_ALIGNMENT
        content, needed = self.pack(value)
        if needed >= _OLD_MAP_ALIGNMENT:
            if alignment == 0 and len(content) != size:
                # In a plain cubin, only a struct's size shows which CUDA laid it out.
                self.map_alignment = _OLD_MAP_ALIGNMENT
                content, needed = self.pack(value)
            self.alignments[index] = needed
        return content


def lower(
    kernel: str,
    arguments: Sequence[Any],
    stream: int | None,
    parameters: Sequence[tuple[int, int, bool]],
) -> Lowered:
    """`parameters` has the size and alignment of each, and whether it is a number or a pointer."""
    lowered = Lowered(arguments, stream)
    for index, value in enumerate(arguments):
        size, alignment, has_type = parameters[index]
        is_numpy = _is_numpy_scalar(type(value))
        # A number takes the type of its parameter. Where that has none, a NumPy one keeps its own.
        if is_numpy and has_type and value.dtype.char in "?bBhHiIlLqQfd":
            value = value.item()
        elif is_numpy or not isinstance(value, int | float):
            try:
                value = lowered.pack_argument(index, value, size, alignment)
            except InputError as error:
                raise InputError(f"kernel {kernel}, argument {index}: {error}") from None
        elif not isinstance(value, bool):
            value = int(value) if isinstance(value, int) else float(value)
        lowered.values += (value,)
    return lowered


class _TensorMap(bytes):
    """Keeps its array alive."""

    array: object
    capsule: object


# CUtensorMapDataType by DLPack's type code and bits. All others move as unsigned integers.
_ELEMENTS = {(2, 16): 6, (2, 32): 7, (2, 64): 8, (4, 16): 9}
_UNSIGNED = {8: 0, 16: 1, 32: 2, 64: 4}


def tensor_map(array: Any, box: Sequence[int], *, swizzle_bytes: int = 0) -> bytes:
    """A CUtensorMap for TMA copies of `box`, whose axes are in the order of the array's."""
    if not hasattr(array, "__dlpack__") or array.__dlpack_device__()[0] not in (_CUDA, _MANAGED):
        raise InputError("a tensor map needs an array on a GPU, with DLPack")
    if FRAMEWORKS[type(array)] == _TORCH:
        array = array.detach()
    capsule = array.__dlpack__(stream=-1)
    address, code, bits, shape, strides = _native.read_capsule(capsule)
    if bits not in _UNSIGNED or min(strides, default=0) < 0:
        raise InputError("a tensor map needs elements of 8 to 64 bits, and no negative stride")
    made = _TensorMap(
        _native.tensor_map(
            address,
            _ELEMENTS.get((code, bits), _UNSIGNED[bits]),
            shape[::-1],
            [stride * bits // 8 for stride in strides[::-1]] or [0] * len(shape),
            list(box)[::-1],
            swizzle_bytes,
        )
    )
    made.array, made.capsule = array, capsule
    return made
