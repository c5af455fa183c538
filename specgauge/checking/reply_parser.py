"""Parses one HTTP/1.1 reply from the bytes of a connection, with llhttp."""

import httptools

from specgauge.checking.retry import Broken

_HEADER_LIMIT = 2**16
_FRAMING = (b"content-length", b"transfer-encoding")


class Garbled(Broken):
    """The reply is not what HTTP or JSON allows. That is the target's fault."""


class ReplyParser:
    """Skips interim replies, such as 102. The parser calls the `on_` methods."""

    def __init__(self, *, head_only: bool) -> None:
        """`head_only` is for a HEAD, whose reply describes a body that never comes."""
        self.status = 0
        """0 until all headers have come."""
        self.headers: list[tuple[bytes, bytes]] = []
        self.complete = False
        self.reusable = False
        """Whether the connection can take another request."""
        self._head_only = head_only
        self._header_bytes = 0
        """Received since the last head or part of the body ended. Trailers count too."""
        self._chunks: list[bytes] = []
        self._parser = httptools.HttpResponseParser(self)
        # Common clients take these forms, so they are no reason to blame a server.
        self._parser.set_dangerous_leniencies(
            lenient_chunked_length=True,
            lenient_headers=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def feed(self, data: bytes) -> None:
        """Takes what `recv` returned. Raises Garbled, or ConnectionResetError for a cut reply."""
        if not data:
            if not self.status:
                raise ConnectionResetError("the server disconnected without a reply")
            if any(name.lower() in _FRAMING for name, _ in self.headers):
                raise ConnectionResetError("the server disconnected in the middle of its reply")
            self.complete = True
            return
        self._header_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            if not self.complete:
                raise Garbled(f"the reply is not HTTP: {error.__context__ or error}") from None
            self.reusable = False
        if self._header_bytes > _HEADER_LIMIT:
            raise Garbled(f"the reply's headers are larger than {_HEADER_LIMIT // 2**10} KiB")

    def take_body(self) -> bytes:
        """The part of the body that has come since the last call."""
        chunks, self._chunks = self._chunks, []
        return b"".join(chunks)

    def on_message_begin(self) -> None:
        self.reusable = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        if self.status:
            return
        if (status := self._parser.get_status_code()) < 100:
            raise ValueError(f"the status is {status}")
        if status < 200:
            self.headers.clear()
            return
        self.status = status
        if self._head_only:
            self.on_message_complete()

    def on_body(self, chunk: bytes) -> None:
        self._header_bytes = 0
        if self.complete:
            self.reusable = False
        else:
            self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        if self.status and not self.complete:
            self.complete, self.reusable = True, self._parser.should_keep_alive()
