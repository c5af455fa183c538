"""Keep-alive HTTP/1.1 connections to one server, with a deadline for each whole exchange.

It uses sockets and llhttp directly. httpx, httpcore and h11 cost several times as much CPU as the
rest of a request, and a suite sends thousands.
"""

import re
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress

from specgauge.base.address import Address
from specgauge.base.errors import CannotJudge
from specgauge.checking.reply_parser import ReplyParser

_SLICE = 0.25
"""Seconds between two looks at whether the run has been told to stop."""
_LONGEST_IDLE = 2.0
"""Shorter than servers' own limits, so that a request does not cross the server's close."""
_TOKEN = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


class Connection:
    """One connection, used by one request at a time. It raises OSError and Garbled."""

    def __init__(self, line: socket.socket) -> None:
        self.socket = line
        self.reusable = False
        """The last reply was read to its end, and the server keeps the connection open."""
        self.idle_since = 0.0

    def is_usable(self) -> bool:
        """An idle connection has something to read only when the server has closed it."""
        poll = select.poll()
        poll.register(self.socket, select.POLLIN)
        return time.monotonic() - self.idle_since < _LONGEST_IDLE and not poll.poll(0)

    def send(self, head: bytes, body: bytes, hold: Callable[[], object] | None) -> None:
        """`hold` is called before the part that completes the request: its body, or all of it."""
        # A server may answer, and close, before it has read the body. That answer still counts.
        with suppress(BrokenPipeError, ConnectionResetError):
            if hold:
                if body:
                    self.socket.sendall(head)
                    head = b""
                hold()
            self.socket.sendall(head + body)

    def receive(
        self, reply: ReplyParser, deadline: float, stop: Callable[[], object]
    ) -> Iterator[bytes]:
        """Yields once the reply's head has come, then with each further part of the body.

        `stop` is called while it waits.
        """
        while not reply.complete:
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            stop()
            self.socket.settimeout(min(left, _SLICE))
            with suppress(TimeoutError):
                reply.feed(self.socket.recv(2**16))
            if reply.status:
                yield reply.take_body()
        self.reusable = reply.reusable


def request_head(method: str, target: str, headers: Mapping[str, str]) -> bytes:
    """`target` is already escaped. Raises CannotJudge for text that would change the request."""
    for name, value in headers.items():
        if not (_TOKEN.fullmatch(name) and value.isascii() and value.isprintable()):
            raise CannotJudge(f"cannot form the request: the header {name!r} is not plain ASCII")
    if not _TOKEN.fullmatch(method):
        raise CannotJudge(f"cannot form the request: {method!r} is no method")
    fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return f"{method} {target} HTTP/1.1\r\n{fields}\r\n".encode()


class Pool:
    """Lends out connections, and opens one more whenever all are in use."""

    def __init__(self, address: Address, tls: ssl.SSLContext | None) -> None:
        self._address, self._tls = address, tls
        self._idle: deque[Connection] = deque()

    @contextmanager
    def connection(self, seconds: float) -> Iterator[Connection]:
        """`seconds` bounds connecting and each write."""
        connection = self._reuse() or self._open(seconds)
        connection.socket.settimeout(seconds)
        connection.reusable = False
        try:
            yield connection
        finally:
            if connection.reusable:
                connection.idle_since = time.monotonic()
                self._idle.append(connection)
            else:
                connection.socket.close()

    def close(self) -> None:
        while self._idle:
            self._idle.pop().socket.close()

    def _reuse(self) -> Connection | None:
        with suppress(IndexError):
            while not (connection := self._idle.pop()).is_usable():
                connection.socket.close()
            return connection
        return None

    def _open(self, seconds: float) -> Connection:
        line = self._address.connect(timeout=seconds)
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if self._tls:
            line = self._tls.wrap_socket(line, server_hostname=self._address.host)
        return Connection(line)
