"""Arrays of each kind that a launch takes, over NumPy's memory, for scripts on the fake driver.

Importing this installs its stand-ins for PyTorch and CuPy. tests/gpu has the real ones.
"""

import ctypes
import sys
import types
from collections import defaultdict

cuda = ctypes.CDLL("libcuda.so.1")
# By framework and device.
current_streams = defaultdict(int)


def new_stream(device=0):
    previous, primary, stream = (ctypes.c_void_p() for _ in range(3))
    cuda.cuCtxGetCurrent(ctypes.byref(previous))
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(primary), device)
    cuda.cuCtxSetCurrent(primary)
    cuda.cuStreamCreate(ctypes.byref(stream), 1)
    cuda.cuCtxSetCurrent(previous)
    return stream.value


def last_stream():
    """Of the last launch."""
    stream = ctypes.c_void_p()
    cuda.cuFakeLastStream(ctypes.byref(stream))
    return stream.value or 0


class Tensor:
    """PyTorch's."""

    is_cuda = True

    def __init__(self, host, device=0, conjugated=False, negated=False):
        self.host, self.shape, self.dtype = host, host.shape, f"torch.{host.dtype.name}"
        self.get_device = lambda: device
        self.is_conj = lambda: conjugated
        self.is_neg = lambda: negated
        self.data_ptr = lambda: host.ctypes.data
        self.element_size = lambda: host.itemsize
        self.is_contiguous = lambda: host.flags.c_contiguous
        self.stride = lambda: tuple(stride // host.itemsize for stride in host.strides)

    def __dlpack__(self, stream):
        raise BufferError("PyTorch exports a tensor only while its device is current")


class CupyArray:
    def __init__(self, host):
        self.host, self.shape, self.strides, self.dtype = host, host.shape, host.strides, host.dtype
        self.data = types.SimpleNamespace(ptr=host.ctypes.data, device_id=0)
        self._c_contiguous = host.flags.c_contiguous


class Dlpack:
    """As JAX's."""

    def __init__(self, host):
        self.host = host
        self.told_streams = []

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream):
        assert stream > 0, "JAX takes any number for a stream's handle"
        self.told_streams.append(stream)
        return self.host.__dlpack__()


class Interface:
    """As Numba's."""

    def __init__(self, host, stream=None):
        self.host = host
        self.__cuda_array_interface__ = host.__array_interface__ | {"stream": stream}


PRODUCERS = [Tensor, CupyArray, Dlpack, Interface]

sys.modules["torch"] = types.SimpleNamespace(
    Tensor=Tensor,
    _C=types.SimpleNamespace(
        _cuda_getCurrentRawStream=lambda device: current_streams["torch", device]
    ),
)
sys.modules["cupy"] = types.SimpleNamespace(
    ndarray=CupyArray,
    cuda=types.SimpleNamespace(
        get_current_stream=lambda device: types.SimpleNamespace(ptr=current_streams["cupy", device])
    ),
)
