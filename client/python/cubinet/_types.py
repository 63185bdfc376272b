"""Which dtypes the types of C++ and of a `signature` tag stand for."""

import os
import re
from typing import NamedTuple


class Element(NamedTuple):
    """A number or a short vector of them: a parameter itself, or what it points to."""

    dtypes: tuple[str, ...]
    """Those whose bytes mean the same. The first is its own."""
    size: int
    alignment: int


# Each dtype's size, its names in a signature, and its names in C++ as a demangler writes them.
_NUMBERS = {
    "bool": (1, "i1|u1", "bool"),
    "int8": (1, "i8", "signed char"),
    "uint8": (1, "u8", "unsigned char|char8_t"),
    "int16": (2, "i16", "short"),
    "uint16": (2, "u16", "unsigned short|char16_t"),
    "int32": (4, "i32", "int"),
    "uint32": (4, "u32", "unsigned int|char32_t"),
    "int64": (8, "i64", "long|long long"),
    "uint64": (8, "u64", "unsigned long|unsigned long long"),
    "float16": (2, "fp16", "__half|__half_raw|half|_Float16|cutlass::half_t|c10::Half"),
    "bfloat16": (
        2,
        "bf16",
        "__nv_bfloat16|__nv_bfloat16_raw|__bf16|std::bfloat16_t|cutlass::bfloat16_t|c10::BFloat16",
    ),
    "float32": (4, "fp32", "float|_Float32|cutlass::tfloat32_t"),
    "float64": (8, "fp64", "double|_Float64"),
    "float8_e4m3fn": (1, "fp8e4nv", "__nv_fp8_e4m3|cutlass::float_e4m3_t|c10::Float8_e4m3fn"),
    "float8_e5m2": (1, "fp8e5", "__nv_fp8_e5m2|cutlass::float_e5m2_t|c10::Float8_e5m2"),
    "float8_e8m0fnu": (1, "", "__nv_fp8_e8m0|cutlass::float_ue8m0_t|c10::Float8_e8m0fnu"),
}
# What CUDA's vector types, such as uint4, start with.
_VECTOR_STEMS = {
    "char": "int8",
    "uchar": "uint8",
    "short": "int16",
    "ushort": "uint16",
    "int": "int32",
    "uint": "uint32",
    "long": "int64",
    "ulong": "uint64",
    "longlong": "int64",
    "ulonglong": "uint64",
    "float": "float32",
    "double": "float64",
    "__half": "float16",
    "__nv_bfloat16": "bfloat16",
}
# A pair of these is also a complex number, as in cuComplex.
_COMPLEX = {"float16": "complex32", "float32": "complex64", "float64": "complex128"}
_WIDEST_VECTOR_ALIGNMENT = 16


def _number(dtype: str) -> Element:
    size = _NUMBERS[dtype][0]
    # A bool's byte is 0 or 1, which an 8-bit integer reads as just that.
    return Element((dtype, "bool") if dtype in ("int8", "uint8") else (dtype,), size, size)


def _by_name(column: int) -> dict[str, Element]:
    rows = [(dtype, str(row[column]).split("|")) for dtype, row in _NUMBERS.items()]
    return {name: _number(dtype) for dtype, names in rows for name in names if name}


OF_SIGNATURE = _by_name(1)
_OF_CPP = _by_name(2)
# As a number, a plain char has the sign that the host gives it.
_OF_CPP["char"] = _number("uint8" if os.uname().machine == "aarch64" else "int8")


def _vector(dtype: str, count: int, stated_alignment: str | None = None) -> Element:
    number = _number(dtype)
    size = count * number.size
    alignment = number.size if count == 3 else min(size, _WIDEST_VECTOR_ALIGNMENT)
    as_complex = (_COMPLEX[dtype],) if count == 2 and dtype in _COMPLEX else ()
    return Element(number.dtypes + as_complex, size, int(stated_alignment or alignment))


def element_of(name: str) -> Element | None:
    """None for a struct, an enum, or any other type that says nothing of a dtype."""
    if name in _OF_CPP:
        return _OF_CPP[name]
    vector = re.fullmatch(r"(\w+?)([1-4])(?:_(16|32)a|_raw)?", name)
    if vector and vector[1] in _VECTOR_STEMS:
        return _vector(_VECTOR_STEMS[vector[1]], int(vector[2]), vector[3])
    packed = re.fullmatch(r"__nv_fp8x([24])_(e4m3|e5m2|e8m0)", name)
    if packed:
        return _vector(_OF_CPP[f"__nv_fp8_{packed[2]}"].dtypes[0], int(packed[1]))
    # Thrust, libcu++, CUTLASS, PyTorch and CuPy each have one, and align it in their own way.
    pair = re.fullmatch(r"(?:\w+::)*complex<(float|double)>", name)
    if pair:
        part = _OF_CPP[pair[1]]
        return Element((_COMPLEX[part.dtypes[0]],), 2 * part.size, part.alignment)
    return None


def _without_qualifiers(name: str) -> str:
    return re.sub(r"( const| volatile| restrict)+$", "", name)


def pointee_of(name: str) -> str | None:
    """What a pointer, a reference or a pointer to rows points to; None for any other type."""
    rows = re.fullmatch(r"(.*) \([*&]\) (\[\d+\])+", name)
    if rows:
        return _without_qualifiers(rows[1])
    return _without_qualifiers(name[:-1]) if name.endswith(("*", "&")) else None


def element_pointed_to(pointee: str) -> Element | None:
    """None if any array will do."""
    if pointee.endswith("*"):
        return Element(("uint64", "int64"), 8, 8)
    # C++ lets a char look at the bytes of any object.
    return None if pointee == "char" else element_of(pointee)
