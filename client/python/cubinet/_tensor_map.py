"""Tensor maps, which describe an array to the GPU's TMA unit."""

from collections.abc import Sequence
from typing import Any

from cubinet import _native
from cubinet._arrays import read_array
from cubinet._errors import InputError

# CUtensorMapDataType by dtype. All others move as unsigned integers, by their size.
_ELEMENTS = {"float16": 6, "float32": 7, "float64": 8, "bfloat16": 9}
_UNSIGNED = {1: 0, 2: 1, 4: 2, 8: 4}


class TensorMap(bytes):
    """Keeps its array alive."""

    array: object
    owner: object


def tensor_map(array: Any, box: Sequence[int], *, swizzle_bytes: int = 0) -> bytes:
    """A CUtensorMap for TMA copies of `box`, whose axes are in the order of the array's."""
    read = read_array(array, stream=None)
    if read is None:
        raise InputError(f"a tensor map needs an array on a GPU, not a {type(array).__name__}")
    if read.element_bytes not in _UNSIGNED:
        raise InputError(f"a tensor map needs elements of 8 to 64 bits, not {read.dtype}")
    # No step is taken along an axis of extent 1, so its stride may be anything.
    axes = zip(read.shape, read.strides, strict=True)
    strides = [stride if extent > 1 else read.element_bytes for extent, stride in axes]
    if min(strides, default=1) <= 0:
        raise InputError(
            f"a tensor map needs strides above 0, and the array's are {tuple(read.strides)} bytes; "
            "pass a contiguous copy"
        )
    made = TensorMap(
        _native.tensor_map(
            read.device,
            read.address,
            _ELEMENTS.get(read.dtype, _UNSIGNED[read.element_bytes]),
            list(read.shape)[::-1],
            strides[::-1],
            list(box)[::-1],
            swizzle_bytes,
        )
    )
    made.array, made.owner = array, read.owner
    return made
