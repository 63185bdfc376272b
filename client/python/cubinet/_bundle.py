import math
import os
from collections.abc import Iterable
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

from cubinet._errors import InputError
from cubinet._native import Kernel, Loader


class Candidate(NamedTuple):
    id: str
    tags: dict[str, str]


def tag_text(value: object) -> str:
    """As a manifest stores that value."""
    if isinstance(value, float) and math.isfinite(value):
        # std::to_chars: the shorter form, and the fixed one where they tie.
        digits = Decimal(repr(float(value))).normalize()
        mantissa, exponent = f"{digits:e}".split("e")
        fixed = f"{value:.0f}" if value.is_integer() else f"{digits:f}"
        text = min(fixed, f"{mantissa}e{int(exponent):+03}", key=len)
        return text if "." in text or "e" in text else text + ".0"
    text = str(value)
    # NumPy's bool is no bool.
    return text.lower() if text in ("True", "False") and not isinstance(value, str) else text


class Bundle:
    """The kernels of a bundle, cubin, fatbin or PTX. Opening one needs no GPU and no server."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes,
        *,
        trust: Iterable[str | os.PathLike[str]] | None = None,
        allow_ptx: bool = False,
    ) -> None:
        """`source` is a path or the content. One of the key files in `trust` must sign it."""
        self._loader = Loader(allow_ptx)
        self._kernels: dict[str, Kernel] = {}
        if trust is not None:
            files = [trust] if isinstance(trust, str | os.PathLike) else trust
            self._loader.trust("\n".join(Path(file).read_text("utf-8-sig") for file in files))
        if isinstance(source, bytes):
            self._loader.add_bytes(source)
        else:
            self._loader.add_file(os.fsencode(source))

    def __getitem__(self, id: str) -> Kernel:
        """Verifies its code for the current GPU, and loads it."""
        if id not in self._kernels:
            self._kernels[id] = self._loader.get(id)
        return self._kernels[id]

    # Python would otherwise iterate by asking for 0, 1, 2.
    __iter__ = None

    def discover(self, /, device: str | None = None, **tags: object) -> list[Candidate]:
        """The kernels with these tags for the current GPU, or one like "9.0"; the best first."""
        # The extension takes 0 for the current GPU.
        digits = "0"
        if device is not None:
            digits = str(device).lower().removeprefix("sm_").replace(".", "").rstrip("af")
        if not digits.isdecimal() or len(digits) > 3:
            raise InputError(f"{device!r} is no compute capability; write one such as '9.0'")
        found = self._loader.discover(
            {name: tag_text(value) for name, value in tags.items()}, int(digits)
        )
        return [Candidate(id, own) for id, own, rejection in found if not rejection]
