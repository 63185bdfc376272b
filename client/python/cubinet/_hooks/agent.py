"""Asks the agent, a `cubinet` process that serves this one, as client/agent/agent.h says."""

from __future__ import annotations

import os
import socket
import struct
import subprocess
import threading

# The folder of `cubinet exec`'s links, above that on PYTHONPATH.
LINKS = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
# The `cubinet` package names its own.
program = os.path.join(LINKS, "cubinet")

_SIZE = struct.Struct("<Q")


class AgentError(Exception):
    """The agent, or the server behind it, could not answer."""


def _join(fields: list[bytes]) -> bytes:
    return b"".join(_SIZE.pack(len(field)) + field for field in fields)


def _settings() -> dict[str, str]:
    return {name: os.environ[name] for name in os.environ if name.startswith("CUBINET_")}


class _Connection:
    def __init__(self) -> None:
        self.settings = _settings()
        self.socket, theirs = socket.socketpair()
        # The program may have set a default timeout, and a compile can take minutes.
        self.socket.setblocking(True)
        theirs.setblocking(True)
        with theirs:
            # It ends at once, and its child goes on.
            subprocess.run(
                [program, "--agent"], stdin=theirs.fileno(), stdout=subprocess.DEVNULL, check=True
            )

    def __del__(self) -> None:
        self.socket.close()

    def receive(self, size: int) -> bytearray:
        received = bytearray(size)
        rest = memoryview(received)
        while rest:
            count = self.socket.recv_into(rest)
            if count == 0:
                raise ConnectionError("the agent has gone")
            rest = rest[count:]
        return received

    def receive_field(self) -> bytes:
        (size,) = _SIZE.unpack(self.receive(_SIZE.size))
        return bytes(self.receive(size))

    def ask(self, fields: list[bytes]) -> tuple[bytes, bytes]:
        self.socket.sendall(_join([_join(fields)]), socket.MSG_NOSIGNAL)
        # The size of the whole answer, which always has two fields.
        self.receive(_SIZE.size)
        return self.receive_field(), self.receive_field()


_lock = threading.Lock()
_connection: _Connection | None = None


def _leave_to_parent() -> None:
    global _lock, _connection
    _lock, _connection = threading.Lock(), None


os.register_at_fork(after_in_child=_leave_to_parent)


def ask(*question: str | bytes) -> bytes | None:
    """None for "none"."""
    global _connection
    fields = [os.fsencode(field) for field in question]
    with _lock:
        # It is kept only after a whole answer, so an interrupt leaves none half read.
        connection, _connection = _connection, None
        try:
            if connection is None or connection.settings != _settings():
                connection = _Connection()
            verdict, value = connection.ask(fields)
        except (OSError, subprocess.CalledProcessError) as error:
            raise AgentError(f"cannot run {program}: {error}") from error
        _connection = connection
    if verdict == b"error":
        raise AgentError(value.decode(errors="replace"))
    return value if verdict == b"ok" else None


def ask_text(*question: str) -> str | None:
    answer = ask(*question)
    return None if answer is None else os.fsdecode(answer)
