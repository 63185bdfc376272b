"""Checks the arguments that arguments.cc leaves alone, and turns them into bytes."""

import ctypes
import dataclasses
import math
import operator
import struct
import sys
import types
import typing
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from cubinet import _arrays
from cubinet._arrays import SORTS, Array, Reinterpreted
from cubinet._errors import InputError
from cubinet._parameters import BYTES, FLOAT, Parameter
from cubinet._tensor_map import TensorMap

# Of a CUtensorMap in CUDA 12, and from CUDA 13 on.
_OLD_MAP_ALIGNMENT, _MAP_ALIGNMENT = 64, 128
_CTYPES = (ctypes._SimpleCData, ctypes.Structure, ctypes.Union, ctypes.Array)
_PLAIN = {bool: ctypes.c_bool, int: ctypes.c_int32, float: ctypes.c_float}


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


def _leaves(values: Iterable[Any]) -> Iterator[Any]:
    """The values with structs, tensor maps and wrappers opened, which brings out all arrays."""
    for value in values:
        if isinstance(value, Reinterpreted):
            yield from _leaves([value.value])
        elif isinstance(value, TensorMap):
            yield value.array
        else:
            fields = _field_types(value.__class__)
            if fields is not None:
                yield from _leaves(getattr(value, name) for name in fields)
            elif type(value) not in _PLAIN:
                yield value


def _typed_number(value: Any, parameter: Parameter) -> int | float | None:
    """What a NumPy or ctypes number is worth, if it is to take the type of its parameter."""
    if parameter.kind == BYTES:
        return None
    if SORTS[type(value)] in (_arrays.NUMPY_INTEGER, _arrays.NUMPY_FLOAT):
        number: int | float = value.item()
        return number
    if not isinstance(value, ctypes._SimpleCData) or not isinstance(value.value, int | float):
        return None
    # ctypes states a type, so an integer is not converted: its bits may have been meant.
    if parameter.kind == FLOAT and not isinstance(value.value, float):
        raise InputError(
            f"it is an integer of ctypes, and the parameter is {parameter.description}"
        )
    return value.value


class Lowered:
    """A launch's arguments as numbers and bytes, with the device and streams of its arrays."""

    def __init__(self, arguments: Sequence[Any], stream: int | None, strided: bool) -> None:
        self.values: tuple[Any, ...] = ()
        self.device = -1
        leaves = list(_leaves(arguments))
        found = [*map(_arrays.current_stream, leaves), *map(_arrays.announced_stream, leaves)]
        # Those of the arrays. DLPack names none: its producers are told the launch's.
        self.streams = [each for each in found if each is not None]
        # The launch's.
        self.stream = self.streams[0] if stream is None and self.streams else stream
        # Whether an array's owner would free it without waiting for the launch's stream.
        self.needs_keeping = False
        # By index, of the arguments that hold a tensor map or need as much.
        self.alignments: dict[int, int] = {}
        self.map_alignment = _MAP_ALIGNMENT
        self._strided = strided
        self._arrays: list[Array] = []

    def _use_array(self, value: Any) -> Array | None:
        """None if it is no array."""
        array = _arrays.read_array(value, self.stream)
        if array is None:
            return None
        if array.device >= 0 and self.device not in (-1, array.device):
            raise InputError(
                f"it is on device {array.device}, and an earlier one on device {self.device}"
            )
        self.device = max(self.device, array.device)
        self.needs_keeping |= SORTS[type(value)] == _arrays.OTHER
        self._arrays.append(array)
        return array

    def _address(self, array: Array) -> bytes:
        if not self._strided and not array.is_contiguous():
            raise InputError(
                f"it is not contiguous: its shape is {tuple(array.shape)}, and its strides are "
                f"{tuple(array.strides)} bytes. Pass a contiguous copy; or, if the kernel takes "
                "the strides, launch with strided=True"
            )
        return struct.pack("Q", array.address)

    def pack(self, value: Any, declared: Any = None) -> tuple[bytes, int]:
        """Its bytes and their alignment, as a C struct would hold it."""
        if isinstance(value, Reinterpreted):
            return self.pack(value.value)
        fields = _field_types(value.__class__)
        if fields is not None:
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
        array = None if _is_numpy_scalar(type(value)) else self._use_array(value)
        if array is not None:
            return self._address(array), 8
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
        if isinstance(value, TensorMap):
            # For its device, and so that the launch waits for whatever still writes it.
            self._use_array(value.array)
            return bytes(value), self.map_alignment
        if isinstance(value, bytes | bytearray):
            return bytes(value), 1
        raise InputError(
            f"a {type(value).__name__} cannot be passed; pass a number, a GPU array, a dataclass, "
            "a named tuple, a NumPy or ctypes value, or bytes"
        )

    def _pack_argument(self, index: int, value: Any, parameter: Parameter) -> bytes:
        # The alignment is 0 if it is not known.
        size, alignment = parameter.size, parameter.alignment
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

    def _array_argument(self, value: Any, parameter: Parameter) -> bytes | None:
        """Its address; None if it is no array."""
        is_reinterpreted = isinstance(value, Reinterpreted)
        array = self._use_array(value.value if is_reinterpreted else value)
        if array is None:
            return None
        if not is_reinterpreted:
            parameter.check_array(array)
        address = self._address(array)
        parameter.check_alignment(array)
        framework = SORTS[type(value)]
        if framework in (_arrays.TORCH, _arrays.CUPY):
            # This lets arguments.cc take the next array of this dtype by itself. The value says
            # whether it must still ask if the tensor is conjugated.
            is_complex = array.dtype.startswith("complex")
            parameter.accepted_dtypes[value.dtype] = framework == _arrays.TORCH and is_complex
        return address

    def lower_argument(self, index: int, value: Any, parameter: Parameter) -> object:
        """A plain number, None or bytes, which arguments.cc then reads and checks."""
        if value is None or type(value) in _PLAIN:
            return value
        number = _typed_number(value, parameter)
        if number is not None:
            return number
        if _is_numpy_scalar(type(value)):
            parameter.check_dtype(value.dtype.name, value.dtype.itemsize)
        elif isinstance(value, int | float):
            return int(value) if isinstance(value, int) else float(value)
        else:
            address = self._array_argument(value, parameter)
            if address is not None:
                return address
        return self._pack_argument(index, value, parameter)


def lower(
    kernel: str,
    parameters: Sequence[Parameter],
    arguments: Sequence[Any],
    stream: int | None,
    strided: bool,
) -> Lowered:
    lowered = Lowered(arguments, stream, strided)
    for index, (value, parameter) in enumerate(zip(arguments, parameters, strict=True)):
        try:
            lowered.values += (lowered.lower_argument(index, value, parameter),)
        except InputError as error:
            raise InputError(f"kernel {kernel}, argument {index}: {error}") from None
    return lowered
