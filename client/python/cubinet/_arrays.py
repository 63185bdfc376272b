"""Reads the arrays of PyTorch and CuPy, and those with DLPack or `__cuda_array_interface__`."""

import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cubinet import _native
from cubinet._errors import InputError

# What sort of argument a type is. arguments.h has the same numbers.
OTHER, TORCH, CUPY, NUMPY_INTEGER, NUMPY_FLOAT, REINTERPRETED = range(6)
# For TORCH and CUPY, a function that gives a device's current stream.
CURRENT_STREAMS: dict[int, Callable[[int], int]] = {}

_LEGACY_STREAM = 1
# DLPack's numbers for memory that a GPU can reach: its own, pinned and managed.
_CUDA, _PINNED, _MANAGED = 2, 3, 13
# DLPack's type codes: those whose name ends with the number of bits, and the others.
_DLPACK_FAMILIES = {0: "int", 1: "uint", 2: "float", 3: "void", 4: "bfloat", 5: "complex"}
_DLPACK_NAMES = {
    6: "bool",
    7: "float8_e3m4",
    8: "float8_e4m3",
    9: "float8_e4m3b11fnuz",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
_TYPESTR_FAMILIES = {"i": "int", "u": "uint", "f": "float", "c": "complex", "V": "void"}


class Reinterpreted:
    __slots__ = ("value",)

    def __init__(self, value: object) -> None:
        self.value = value


def reinterpret(value: object) -> Reinterpreted:
    """An array or a number for a parameter of another type, which is to get its bytes as they are.

    An array is still checked for its layout, alignment and device, and is waited for.
    """
    return value if isinstance(value, Reinterpreted) else Reinterpreted(value)


def _cupy_stream(device: int) -> int:
    return int(sys.modules["cupy"].cuda.get_current_stream(device).ptr)


class _Sorts(dict[type, int]):
    """By an argument's type. No framework is imported here: whoever has an array has done that."""

    def __missing__(self, kind: type) -> int:
        torch, cupy, numpy = map(sys.modules.get, ["torch", "cupy", "numpy"])
        sort = OTHER
        if torch and issubclass(kind, torch.Tensor):
            # What Triton and Inductor call; the public way takes longer than a launch.
            raw = getattr(torch._C, "_cuda_getCurrentRawStream", None)
            CURRENT_STREAMS[TORCH] = raw or (lambda d: torch.cuda.current_stream(d).cuda_stream)
            sort = TORCH
        elif cupy and issubclass(kind, cupy.ndarray):
            CURRENT_STREAMS[CUPY] = _cupy_stream
            sort = CUPY
        elif numpy and issubclass(kind, numpy.generic):
            letter = numpy.dtype(kind).char
            if letter in "?bBhHiIlLqQ":
                sort = NUMPY_INTEGER
            elif letter in "fd":
                sort = NUMPY_FLOAT
        self[kind] = sort
        return sort


SORTS = _Sorts({Reinterpreted: REINTERPRETED})


def stream_handle(stream: Any) -> int | None:
    if stream is None:
        return None
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    try:
        return int(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))
    except (TypeError, ValueError):
        raise InputError(f"{stream!r} is no CUDA stream") from None


def current_stream(value: Any) -> int | None:
    """That of its framework, for an array of PyTorch or CuPy on a GPU."""
    framework = SORTS[type(value)]
    if framework not in (TORCH, CUPY):
        return None
    device = value.get_device() if framework == TORCH else value.data.device_id
    return CURRENT_STREAMS[framework](device) if device >= 0 else None


def announced_stream(value: Any) -> int | None:
    """The stream that an array without DLPack names in its interface."""
    if hasattr(value, "__dlpack_device__"):
        return None
    stream: int | None = getattr(value, "__cuda_array_interface__", {}).get("stream")
    return stream


class Array(NamedTuple):
    address: int
    dtype: str
    """As NumPy names it: "float32", or "void96" for a struct of 12 bytes. "" if it is not known."""
    element_bytes: int
    shape: Sequence[int]
    strides: Sequence[int]
    """In bytes."""
    device: int
    """-1 for memory that belongs to no one GPU."""
    owner: object
    """The memory is valid while this lives."""

    def is_empty(self) -> bool:
        return 0 in self.shape

    def is_contiguous(self) -> bool:
        """In C's order. The stride of an axis of extent 1 means nothing."""
        wanted = _contiguous_strides(self.shape, self.element_bytes)
        axes = zip(self.shape, self.strides, wanted, strict=True)
        return self.is_empty() or all(extent == 1 or has == want for extent, has, want in axes)


def _contiguous_strides(shape: Sequence[int], element_bytes: int) -> list[int]:
    return [element_bytes * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _read_torch(tensor: Any) -> Array:
    if not tensor.is_cuda:
        raise InputError("the tensor is not on a GPU; move it with .cuda()")
    if tensor.is_conj() or tensor.is_neg():
        raise InputError(
            "PyTorch has yet to conjugate or negate its memory; pass "
            "tensor.resolve_conj().resolve_neg()"
        )
    try:
        address, strides = tensor.data_ptr(), tensor.stride()
    except RuntimeError as error:
        raise InputError(f"it is no dense tensor: {error}") from None
    size = tensor.element_size()
    dtype = str(tensor.dtype).removeprefix("torch.")
    in_bytes = [stride * size for stride in strides]
    return Array(address, dtype, size, tuple(tensor.shape), in_bytes, tensor.get_device(), tensor)


def _read_cupy(array: Any) -> Array:
    dtype = array.dtype.name if array.dtype.isnative else array.dtype.str
    memory = array.data
    size = array.dtype.itemsize
    return Array(memory.ptr, dtype, size, array.shape, array.strides, memory.device_id, array)


def _read_dlpack(array: Any, stream: int | None) -> Array:
    try:
        place, device = array.__dlpack_device__()
        if place not in (_CUDA, _PINNED, _MANAGED):
            raise InputError(f"the {type(array).__name__} is not on a GPU")
        # Its owner has our stream wait for whatever still writes it.
        wait = {} if place == _PINNED else {"stream": stream or _LEGACY_STREAM}
        capsule = array.__dlpack__(**wait)
    except BufferError as error:
        raise InputError(f"the {type(array).__name__} cannot be shared: {error}") from None
    address, code, bits, lanes, shape, steps = _native.read_capsule(capsule)
    if code in _DLPACK_FAMILIES:
        dtype = f"{_DLPACK_FAMILIES[code]}{bits}"
    else:
        dtype = _DLPACK_NAMES.get(code, f"DLPack's type {code}")
    size = math.ceil(bits * lanes / 8)
    strides = [step * size for step in steps] or _contiguous_strides(shape, size)
    device = device if place == _CUDA else -1
    return Array(address, dtype, size, shape, strides, device, (array, capsule))


def _dtype_of_typestr(typestr: str) -> tuple[str, int]:
    """The name and size of one such as "<f4"."""
    order, letter, digits = typestr[:1], typestr[1:2], typestr[2:]
    size = int(digits) if digits.isdecimal() else 1
    if letter == "b":
        return "bool", size
    # A typestr has no letter for it, and this is what its producers write.
    if typestr == "<V2":
        return "bfloat16", size
    if letter not in _TYPESTR_FAMILIES or (order == ">" and size > 1):
        return typestr, size
    return f"{_TYPESTR_FAMILIES[letter]}{8 * size}", size


def _read_interface(array: Any, interface: dict[str, Any]) -> Array:
    if interface.get("mask") is not None:
        raise InputError("it has a mask, which the kernel would not see")
    address = int(interface["data"][0] or 0)
    dtype, size = _dtype_of_typestr(interface.get("typestr", ""))
    shape = interface.get("shape", ())
    strides = interface.get("strides") or _contiguous_strides(shape, size)
    return Array(address, dtype, size, shape, strides, _native.device_of_address(address), array)


def read_array(value: Any, stream: int | None) -> Array | None:
    """None if it is no array. The owner of one with DLPack is told that `stream` will use it."""
    framework = SORTS[type(value)]
    if framework == TORCH:
        return _read_torch(value)
    if framework == CUPY:
        return _read_cupy(value)
    if hasattr(value, "__dlpack_device__"):
        return _read_dlpack(value, stream)
    interface = getattr(value, "__cuda_array_interface__", None)
    if interface:
        return _read_interface(value, interface)
    return None
