"""For cuda.core: a program cache that machines share."""

import hashlib
from typing import Any

from cuda.core.utils import InMemoryProgramCache, ProgramCacheResource

from cubinet import _entries

__all__ = ["ProgramCache"]


class ProgramCache(ProgramCacheResource):
    """Opaque entries behind a local cache, by default one in memory.

    Deleting, clearing and counting are the local cache's; the server evicts by itself.
    """

    def __init__(self, local: Any = None, *, namespace: str | None = None) -> None:
        self._local = InMemoryProgramCache() if local is None else local
        self._namespace = namespace
        self._deleted: set[str] = set()
        self._seen: set[str] = set()

    @staticmethod
    def _entry(key: bytes | str) -> str:
        return (
            "cuda.core/1/"
            + hashlib.sha256(key.encode() if isinstance(key, str) else key).hexdigest()
        )

    def __getitem__(self, key: bytes | str) -> bytes:
        content: bytes | None = self._local.get(key)
        entry = self._entry(key)
        if content is None:
            content = None if entry in self._deleted else _entries.try_get(entry, self._namespace)
            if content is None:
                raise KeyError(key)
            self._local[key] = content
        self._seen.add(entry)
        return content

    def __setitem__(self, key: bytes | str, value: Any) -> None:
        self._local[key] = value
        entry = self._entry(key)
        self._seen.add(entry)
        self._deleted.discard(entry)
        # The local cache has read an ObjectCode, which may only name a file.
        content = self._local.get(key)
        if content is not None:
            _entries.try_put(entry, content, self._namespace)

    def __delitem__(self, key: bytes | str) -> None:
        del self._local[key]
        self._deleted.add(self._entry(key))

    def __len__(self) -> int:
        return len(self._local)

    def clear(self) -> None:
        self._local.clear()
        self._deleted |= self._seen

    def close(self) -> None:
        self._local.close()
