from collections.abc import Sequence

_Shape = int | tuple[int, ...] | list[int]

class Kernel:
    """Loaded code. It can be launched from any thread, and on any device that it has code for."""

    def launch(
        self,
        grid: _Shape,
        block: _Shape | None,
        *arguments: object,
        stream: object = None,
        strided: bool = False,
        dynamic_shared_bytes: int = 0,
        cluster: _Shape | None = None,
        cooperative: bool = False,
        programmatic: bool = False,
        without_wait: bool = False,
    ) -> None:
        """Checks the launch and starts it, on the arrays' device, without waiting.

        A block of None is the one that the kernel requires, and 0 bytes are what its metadata
        declares. The stream is by default the current one of the first PyTorch or CuPy array's
        framework; the kernel waits for the other arrays' streams. An array must have the dtype that
        its parameter points to, and be contiguous unless `strided` says that the kernel takes its
        strides. docs/reference/python.md says how arguments are passed.
        """

    @property
    def name(self) -> str: ...
    @property
    def target(self) -> str: ...
    @property
    def registers(self) -> int: ...
    @property
    def max_threads(self) -> int: ...
    @property
    def dynamic_shared_bytes(self) -> int: ...
    @property
    def parameter_types(self) -> list[str]:
        """As in C++, such as "float const*"; "" where that is not known."""

    @property
    def grid_counts_clusters(self) -> bool:
        """Whether a launch's grid counts clusters and not blocks, as with __block_size__."""

class Event:
    def has_fired(self) -> bool: ...

class Loader:
    def __init__(self, allow_ptx: bool, mirrors: str | None, /) -> None:
        """With `mirrors`, even if it is empty, it fetches what it lacks."""

    def trust(self, keys: str, /) -> None: ...
    def add_file(self, path: bytes, /) -> None: ...
    def add_bytes(self, content: bytes, /) -> None: ...
    def add_release(self, name: str, /) -> None: ...
    def get(self, id: str, /) -> Kernel: ...
    def discover(
        self, tags: dict[str, str], capability: int, /
    ) -> list[tuple[str, dict[str, str], str]]:
        """Each id, its tags, and why it does not suit. A capability of 0 is the current GPU's."""

def version() -> str: ...
def current_capability() -> int: ...
def device_of_address(address: int, /) -> int:
    """-1 unless that is the memory of one GPU."""

def ignore_captures() -> None:
    """From now on, this thread's calls do not end another thread's graph capture."""

def read_capsule(capsule: object, /) -> tuple[int, int, int, int, list[int], list[int]]:
    """A DLPack tensor's address, type code, bits, lanes, shape and strides, which may be empty."""

def tensor_map(
    device: int,
    address: int,
    element: int,
    shape: Sequence[int],
    strides: Sequence[int],
    box: Sequence[int],
    swizzle_bytes: int,
    /,
) -> bytes: ...
