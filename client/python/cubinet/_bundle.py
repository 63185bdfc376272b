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
    """The kernels of a bundle, cubin, fatbin, PTX or release. Opening one needs no GPU."""

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | None = None,
        *,
        release: str | None = None,
        mirror: str | Iterable[str] | None = None,
        trust: Iterable[str | os.PathLike[str]] | None = None,
        allow_ptx: bool = False,
    ) -> None:
        """`source` is a path or the content. One of the key files in `trust` must sign it.

        In its place, `release` names one on a mirror or on the server. `mirror` is a URL or a list
        of them, by default CUBINET_MIRROR. A mirror also supplies the code that an index lacks.
        """
        if (source is None) == (release is None):
            raise InputError("give a bundle's path or content, or else a release")
        mirrors = mirror if isinstance(mirror, str) else ",".join(mirror or [])
        mirrors = mirrors or os.environ.get("CUBINET_MIRROR", "")
        self._loader = Loader(allow_ptx, mirrors if mirrors or release is not None else None)
        self._kernels: dict[str, Kernel] = {}
        if trust is not None:
            files = [trust] if isinstance(trust, str | bytes | os.PathLike) else list(trust)
            # The system's error would quote it, and it may be a private key.
            if any("-----BEGIN" in str(file) for file in files):
                raise InputError("`trust` takes the paths of key files, not their text")
            self._loader.trust(
                "\n".join(Path(os.fsdecode(file)).read_text("utf-8-sig") for file in files)
            )
        if release is not None:
            self._loader.add_release(release)
        elif isinstance(source, bytes):
            self._loader.add_bytes(source)
        elif source is not None:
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
