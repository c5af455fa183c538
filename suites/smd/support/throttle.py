"""Limits the requests that are at the server at once, and gives a race the server to itself.

SMD keeps two idle connections to PostgreSQL. A third request at once makes it open another, which
costs as much as several requests, and in a race makes one racer late.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue

_PATIENCE = 0.25
"""Seconds after which a request goes anyway, so that one that hangs holds up no other check."""


class Throttle:
    """Has `width` places. With none, it holds nothing up."""

    def __init__(self, width: int) -> None:
        self.width = width
        self._free = SimpleQueue[None]()
        self._turn = threading.Lock()
        for _ in range(width):
            self._free.put(None)

    @contextmanager
    def taking(self, places: int) -> Iterator[None]:
        taken = 0
        try:
            with self._turn, suppress(Empty):
                while taken < min(places, self.width):
                    self._free.get(timeout=_PATIENCE)
                    taken += 1
            yield
        finally:
            for _ in range(taken):
                self._free.put(None)
