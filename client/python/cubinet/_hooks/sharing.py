"""What the frameworks' caches have in common: entries, and saying when they cannot be used."""

from __future__ import annotations

import functools
import hashlib
import os
import re
import sys

from . import agent

# The oldest and the newest release of each. tests/real_frameworks.py runs both.
SUPPORTED = {
    "Triton": ((3, 4), (3, 9)),
    "PyTorch": ((2, 8), (2, 16)),
    "JAX": ((0, 6), (0, 12)),
    "cuTile": ((1, 3), (1, 9)),
}

STRICT_REFUSED = 3

_NO_SERVER = "kernels are not shared through the server"
_said: set[str] = set()


def warn(topic: str, reason: object) -> None:
    """Once for each topic. It is no Python warning, since a program may make those errors."""
    if topic not in _said and sys.stderr is not None:
        _said.add(topic)
        print(f"cubinet: warning: {topic}: {reason}", file=sys.stderr)


def go_without(topic: str, reason: object) -> None:
    """The framework will compile for itself what Cubinet might have had."""
    if os.environ.get("CUBINET_STRICT") == "1":
        said = f"cubinet: error: CUBINET_STRICT forbids a local run, and {topic}: {reason}"
        print(said, file=sys.stderr)
        # JAX would turn an Exception into a warning, and compile.
        raise SystemExit(STRICT_REFUSED)
    warn(topic, reason)


def is_supported(framework: str, version: str) -> bool:
    """Another release may keep other things in its keys, so its results are not shared."""
    oldest, newest = SUPPORTED[framework]
    if oldest <= tuple(map(int, re.findall(r"\d+", version)[:2])) <= newest:
        return True
    known = " to ".join(".".join(map(str, each)) for each in (oldest, newest))
    go_without(f"{framework} {version} is not cached", f"this Cubinet knows {framework} {known}")
    return False


def digest_of(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


@functools.cache
def digest_of_tool(path: str) -> str:
    try:
        return agent.ask_text("digest", path) or ""
    except agent.AgentError:
        # No entry can be reached either.
        return ""


def processor_features() -> str:
    """For host code that was made for the very processor."""
    with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), "")


def get(framework: str, key: str) -> bytes | None:
    try:
        return agent.ask("get", os.environ.get("CUBINET_NAMESPACE", ""), key, framework)
    except agent.AgentError as error:
        go_without(_NO_SERVER, error)
        return None


def put(key: str, content: bytes) -> None:
    try:
        agent.ask("put", os.environ.get("CUBINET_NAMESPACE", ""), key, content)
    except agent.AgentError as error:
        warn(_NO_SERVER, error)
