"""What each parameter of a kernel takes, by its C++ type or its word of the tag `signature`."""

import re
from collections.abc import Sequence

from cubinet import _types
from cubinet._arrays import Array
from cubinet._errors import InputError

# The values of cubinet_kind.
BYTES, INTEGER, FLOAT, POINTER = range(4)

_POINTER_BYTES = 8
_LONGEST_DESCRIPTION = 200
_REINTERPRET = "if the kernel should get its bytes as they are, pass cubinet.reinterpret(...)"


class Parameter:
    """arguments.cc reads these fields too."""

    def __init__(self, size: int, alignment: int, kind: int) -> None:
        """One of whose type nothing more is known."""
        self.size, self.alignment, self.kind = size, alignment, kind
        noun = ["a value", "an integer", "a float", "a pointer"][kind]
        # Completes "the parameter is ...".
        self.description = f"{noun} of {size} bytes"
        # The parameter itself, or what it points to. None if it may be anything.
        self.element: _types.Element | None = None
        # Whether it takes an array and None. PTX declares some pointers as integers.
        self.takes_address = size == _POINTER_BYTES and kind != FLOAT
        # The integers that it takes. Without a type, those of either sign that fit its bits.
        bits = 8 * min(max(size, 1), 8)
        self.lowest = 0 if kind == POINTER else -(2 ** (bits - 1))
        self.highest = 2**bits - 1
        # What its address or its value must be a multiple of.
        self.multiple = 1
        # The dtype objects of PyTorch and CuPy that have passed, so that the next launch need not
        # look at their names. The value says whether such an array may be lazily conjugated.
        self.accepted_dtypes: dict[object, bool] = {}

    def _set_pointer(self, element: _types.Element | None) -> None:
        self.kind, self.takes_address, self.lowest = POINTER, True, 0
        self.element = element or self.element
        self.multiple = max(self.multiple, element.alignment if element else 1)

    def _set_value(self, element: _types.Element) -> None:
        self.element, self.takes_address = element, False
        dtype = element.dtypes[0]
        if dtype == "bool":
            self.lowest, self.highest = 0, 1
        elif dtype.startswith("uint"):
            self.lowest = 0
        elif dtype.startswith("int"):
            self.highest = -self.lowest - 1

    def take_cpp_type(self, name: str) -> None:
        is_long = len(name) > _LONGEST_DESCRIPTION
        self.description = f"`{name[:_LONGEST_DESCRIPTION]}...`" if is_long else f"`{name}`"
        pointee = _types.pointee_of(name)
        if pointee is not None and self.size == _POINTER_BYTES:
            self._set_pointer(_types.element_pointed_to(pointee))
            return
        element = _types.element_of(name)
        if element and element.size == self.size:
            self._set_value(element)

    def take_signature(self, word: str) -> None:
        """From one such as "*fp16:16" or "i32". A word that does not fit changes nothing."""
        parts = re.fullmatch(r"(\*?)(\w*)(?::(1|2|4|8|16|32|64|128|256))?", word)
        if not parts:
            return
        element = _types.OF_SIGNATURE.get(parts[2])
        if parts[1] and self.size == _POINTER_BYTES and self.kind != FLOAT:
            self._set_pointer(element)
        elif not parts[1] and element and element.size == self.size:
            if self.element is None:
                self._set_value(element)
        else:
            return
        self.multiple = max(self.multiple, int(parts[3] or 1))
        if element or parts[3]:
            self.description = f"`{word}`"

    def check_dtype(self, dtype: str, size: int) -> None:
        """Of an array's elements, or of a NumPy number."""
        element = self.element
        if element is None or dtype in element.dtypes or not dtype:
            return
        # A struct of the right size, as in CuPy's arrays of float3.
        if dtype.startswith("void") and size == element.size:
            return
        raise InputError(
            f"its dtype is {dtype}, and the parameter is {self.description}, which takes "
            f"{' or '.join(element.dtypes)}. Convert it; or, {_REINTERPRET}"
        )

    def check_array(self, array: Array) -> None:
        if not self.takes_address:
            may_be_address = self.size == _POINTER_BYTES and self.kind == INTEGER
            remedy = "; if it holds an address, pass cubinet.reinterpret(...)"
            raise InputError(
                f"it is an array, and the parameter is {self.description}"
                + (remedy if may_be_address else "")
            )
        self.check_dtype(array.dtype, array.element_bytes)

    def check_alignment(self, array: Array) -> None:
        if array.address % self.multiple != 0 and not array.is_empty():
            raise InputError(
                f"its address is {array.address:#x}, and {self.description} needs a multiple of "
                f"{self.multiple}; pass a copy, or a slice that starts at such an address"
            )


def parameters_of(
    declared: Sequence[tuple[int, int, int, bytes]], signature: bytes
) -> list[Parameter]:
    """`declared` has each one's size, alignment, kind and C++ type, which may be empty."""
    words = re.findall(r"[^, ]+", signature.decode(errors="replace"))
    parameters = []
    for index, (size, alignment, kind, cpp_type) in enumerate(declared):
        parameter = Parameter(size, alignment, kind)
        if cpp_type:
            parameter.take_cpp_type(cpp_type.decode(errors="replace"))
        if len(words) == len(declared):
            parameter.take_signature(words[index])
        parameters.append(parameter)
    return parameters
