"""Compiles CUDA kernels ahead of time, through a cache, and launches them."""

from pkgutil import extend_path as _extend_path

from cubinet._arrays import reinterpret
from cubinet._bundle import Bundle, Candidate
from cubinet._compile import Artifact, build, compile
from cubinet._entries import get_entry, put_entry
from cubinet._errors import DeviceError, Error, InputError, NotFoundError, ServiceError
from cubinet._native import Kernel
from cubinet._native import version as _version
from cubinet._tensor_map import tensor_map

__version__ = _version()
# Lets `cubinet.v1`, which users generate from the proto files, lie elsewhere.
__path__ = _extend_path(__path__, __name__)
__all__ = [
    "Artifact",
    "Bundle",
    "Candidate",
    "DeviceError",
    "Error",
    "InputError",
    "Kernel",
    "NotFoundError",
    "ServiceError",
    "build",
    "compile",
    "get_entry",
    "put_entry",
    "reinterpret",
    "tensor_map",
]
