"""Opaque entries: bytes that a framework made itself, kept on the server."""

import os
import warnings

from cubinet import _program
from cubinet._hooks import agent


def _options(namespace: str | None) -> list[str]:
    return [f"--namespace={namespace}", "--"] if namespace else ["--"]


def get_entry(key: str, *, namespace: str | None = None) -> bytes | None:
    """Verified; None if there is none. The namespace is by default CUBINET_NAMESPACE's."""
    done = _program.call("entry", "get", *_options(namespace), key)
    return done.stdout if done.returncode == 0 else None


def put_entry(key: str, content: bytes, *, namespace: str | None = None) -> None:
    """Replaces any entry with that key. The server may evict it."""
    _program.run("entry", "put", *_options(namespace), key, "-", stdin=content)


_warned: set[str] = set()


def _warn(what: str, error: Exception) -> None:
    if what not in _warned:
        _warned.add(what)
        warnings.warn(f"cubinet: kernels are not {what}: {error}", RuntimeWarning, stacklevel=3)


def _usual_namespace() -> str:
    return os.environ.get("CUBINET_NAMESPACE", "")


def try_get(key: str, namespace: str | None = None) -> bytes | None:
    """For a cache, to which a failure is only a miss."""
    try:
        return agent.ask("get", namespace or _usual_namespace(), key, key.partition("/")[0])
    except agent.AgentError as error:
        _warn("fetched from the server", error)
        return None


def try_put(key: str, content: bytes, namespace: str | None = None) -> None:
    try:
        agent.ask("put", namespace or _usual_namespace(), key, content)
    except agent.AgentError as error:
        _warn("shared through the server", error)
