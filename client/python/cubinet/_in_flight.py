"""Keeps arrays alive while a kernel uses them.

JAX, for one, gives an array's memory to the next computation as soon as the last reference is gone.
"""

import atexit
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Hashable
from functools import cache
from typing import NamedTuple

from cubinet import _native

_POLL_SECONDS = 0.001


class _Launch(NamedTuple):
    end: _native.Event
    arrays: object
    stream: Hashable


class _Keeper:
    """A thread that lets go of each launch's arrays once the launch has ended."""

    def __init__(self) -> None:
        # None ends the thread.
        self.started: queue.SimpleQueue[_Launch | None] = queue.SimpleQueue()
        # By stream, whose launches end in the order in which they started.
        self._running: defaultdict[Hashable, deque[_Launch]] = defaultdict(deque)
        self._thread = threading.Thread(target=self._run, name="cubinet-arrays", daemon=True)
        self._thread.start()
        # Python would otherwise end the thread wherever it is, even in a framework's destructor.
        atexit.register(self._stop)

    def _stop(self) -> None:
        self.started.put(None)
        self._thread.join()

    def _run(self) -> None:
        _native.ignore_captures()
        while self._take_started():
            # The GPU is polled, since a thread that waits in the driver cannot be stopped.
            time.sleep(_POLL_SECONDS)
            self._drop_ended()

    def _take_started(self) -> bool:
        """Waits for a launch if none runs. False if the thread is to end."""
        while not self._running or not self.started.empty():
            launch = self.started.get()
            if launch is None:
                return False
            self._running[launch.stream].append(launch)
        return True

    def _drop_ended(self) -> None:
        for stream, launches in list(self._running.items()):
            while launches and launches[0].end.has_fired():
                launches.popleft()
            if not launches:
                del self._running[stream]


@cache
def _keeper() -> _Keeper:
    return _Keeper()


def keep_until(end: _native.Event, arrays: object, stream: Hashable) -> None:
    """Holds a reference to `arrays` until `end`, an event of that stream, has fired."""
    _keeper().started.put(_Launch(end, arrays, stream))
