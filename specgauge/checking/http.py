"""The HTTP client that suites share: credentials, TLS, limits, the journal, and no redirects."""

import base64
import json
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from typing import Self
from urllib.parse import quote, urlencode

import httpcore
import httpx
from pydantic import JsonValue, model_validator

from specgauge import __version__
from specgauge.base import secrets
from specgauge.base.address import Address
from specgauge.base.errors import BadInput, CannotJudge
from specgauge.base.files import read_text
from specgauge.checking.context import Context
from specgauge.checking.pool import Pool, request_head
from specgauge.checking.reply_parser import Garbled as Garbled
from specgauge.checking.reply_parser import ReplyParser
from specgauge.checking.retry import NoReply as NoReply
from specgauge.checking.retry import Surroundings
from specgauge.checking.transport import Transport, bounded
from specgauge.definition.settings import LocalPath, Secret, Settings
from specgauge.reports.model import Resend
from specgauge.targets.relay import Relay

REPLY_LIMIT = 256 * 2**20
ERROR_LIMIT = 2**20
"""No more is read of an error's body, since only its start goes into a report."""
NO_BODY = object()
UNAVAILABLE = (429, 502, 503, 504)
"""The statuses of a busy server or gateway, which say nothing about the request."""
_CURL = Resend(tool="curl")
_ESCAPED = "%/?&=:@!$'()*+,;[]"
"""The characters that a path which is already escaped may hold, beside the unreserved ones."""
_REDIRECTS = (301, 302, 303, 307, 308)


class HttpSettings(Settings):
    """The target file's keys for a server that speaks HTTP: credentials and TLS."""

    token: Secret | None = None
    username: str = ""
    password: Secret | None = None
    ca_bundle: LocalPath | None = None
    client_cert: LocalPath | None = None
    client_key: LocalPath | None = None

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.address and not self.address.lower().startswith(("http://", "https://")):
            raise ValueError("the address must start with http:// or https://")
        if bool(self.username) != bool(self.password):
            raise ValueError("give username and password together")
        if self.token and self.username:
            raise ValueError("give either a token, or username and password")
        if self.client_key and not self.client_cert:
            raise ValueError("client_key needs client_cert")
        return self


@dataclass(frozen=True)
class Reply:
    """An HTTP reply, read to its end."""

    status: int
    headers: Mapping[str, str]
    body: bytes
    truncated: bool = False
    """It is an error whose body went on beyond ERROR_LIMIT."""

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    @property
    def refused(self) -> bool:
        """The server understood the request and said no. A 5xx is a failed call, not a refusal."""
        return 400 <= self.status < 500 and self.status not in (401, 403, 407, 408, 429)

    @property
    def text(self) -> str:
        """The body as UTF-8, with bad bytes replaced."""
        return self.body.decode(errors="replace")

    def json(self) -> JsonValue:
        """The parsed body. Raises Garbled if it is not one JSON document."""
        if self.truncated:
            raise Garbled(f"the error is larger than {ERROR_LIMIT // 2**20} MiB")
        try:
            document: JsonValue = json.loads(self.body)
        except RecursionError:
            raise Garbled("the body is nested too deeply") from None
        except ValueError as error:
            raise Garbled(f"the body is not one JSON document ({error})") from None
        return document

    def __str__(self) -> str:
        return f"{self.status} {secrets.excerpt(self.text, 300)}".strip()


class Http:
    """An HTTP client for one target, safe to share between threads.

    It writes each exchange to the check's journal. Making it reads secrets, or raises BadInput.
    """

    def __init__(self, settings: HttpSettings) -> None:
        try:
            self.url = httpx.URL(settings.address)
        except httpx.InvalidURL as error:
            raise BadInput(f"'{settings.address}' is not a URL: {error}") from error
        self.base_path = self.url.raw_path.decode().rstrip("/")
        """The address's own path, under which a proxy serves the target."""
        self._address = Address.parse(settings.address)
        self._headers = {
            "Host": self.url.netloc.decode(),
            "User-Agent": f"specgauge/{__version__}",
            **_authorization(settings),
        }
        self._tls = _tls(settings) if self.url.scheme == "https" else None
        self._pool = Pool(self._address, self._tls)

    def connection(self) -> httpx.BaseTransport:
        """A separate pool of connections, to pass to `send` as `over`. Close it after use."""
        return Transport(self._tls)

    def close(self) -> None:
        """Closes the shared connections."""
        self._pool.close()

    def send(
        self,
        context: Context,
        method: str,
        path: str,
        *,
        query: Mapping[str, str | list[str]] | None = None,
        body: object = NO_BODY,
        timeout: float | None = None,
        private: bool = False,
        headers: Mapping[str, str] | None = None,
        over: httpx.BaseTransport | None = None,
        via: Relay | None = None,
        hold: Callable[[], object] | None = None,
        turn: AbstractContextManager[object] | None = None,
    ) -> Reply:
        """One request, never repeated or redirected. Raises NoReply or Garbled.

        `path` is already escaped, and starts at the server's root. `body` is sent as JSON, or as
        it is if bytes. A `private` reply holds others' records, and stays out of the journal.
        `via` sends it through a relay.
        `hold` is called once connected, just before the request is completed, to line up a race.
        `turn` is entered for just the exchange. The journal leaves out the wait for it.
        """
        context.raise_if_stopped()
        content = body if isinstance(body, bytes) else b""
        if body is not NO_BODY and not isinstance(body, bytes):
            content = json.dumps(body).encode()
        target = quote(path, safe=_ESCAPED) + (f"?{urlencode(query, doseq=True)}" if query else "")
        seconds = timeout or context.timeout
        fields = {**self._headers, **({"Content-Type": "application/json"} if content else {})}
        if content or method in ("POST", "PUT", "PATCH"):
            fields["Content-Length"] = str(len(content))
        fields.update(headers or {})
        # Even an interrupted run waits for a write, or it could land after clean-up.
        stop = context.raise_if_stopped if method == "GET" else lambda: None
        journal, sent = context.journal, content.decode(errors="replace")
        head, in_turn = request_head(method, target, fields), ExitStack()
        if turn:
            in_turn.enter_context(turn)
        with journal.resendable(_CURL), journal.call(f"{method} {target}", sent) as exchange:
            try:
                with in_turn, self._explaining(seconds):
                    if over or via:
                        url = self.url.copy_with(raw_path=target.encode())
                        if via:
                            url = url.copy_with(host=via.address.host, port=via.address.port)
                        request = httpx.Request(
                            method, url, headers=fields, content=content or None
                        )
                        with bounded(seconds, stop):
                            reply = self._send_over(over, request, seconds)
                    else:
                        reply = self._send_pooled(head, content, seconds, stop, hold)
            except (NoReply, Garbled) as error:
                exchange.got = str(error)
                raise
            exchange.status = str(reply.status)
            exchange.got = f"({len(reply.body)} bytes, not kept)" if private else reply.text
        return reply

    def lose_reply(
        self, context: Context, method: str, path: str, *, warm: str, body: object = NO_BODY
    ) -> bool:
        """Sends a request, and cuts the connection when the reply starts. True if that worked.

        A GET of the harmless path `warm` goes first, to get the TLS handshake out of the way.
        """
        with Relay(self._address, None, context.journal) as relay, self.connection() as over:
            self.send(context, "GET", warm, private=True, over=over, via=relay)
            connections = len(relay.attempts)
            relay.cut_on_reply()
            try:
                self.send(context, method, path, body=body, over=over, via=relay)
            except NoReply:
                cut_handshake = self._tls is not None and len(relay.attempts) > connections
                return relay.lost > 0 and not cut_handshake
        return False

    def _send_pooled(
        self,
        head: bytes,
        content: bytes,
        seconds: float,
        stop: Callable[[], object],
        hold: Callable[[], object] | None,
    ) -> Reply:
        deadline = time.monotonic() + seconds
        with self._pool.connection(seconds) as connection:
            connection.send(head, content, hold)
            reply = ReplyParser(head_only=head.startswith(b"HEAD "))
            chunks = connection.receive(reply, deadline, stop)
            first = next(chunks)
            return _read(reply.status, httpx.Headers(reply.headers), chain([first], chunks))

    def _send_over(
        self, over: httpx.BaseTransport | None, request: httpx.Request, seconds: float
    ) -> Reply:
        timeouts = httpx.Timeout(seconds).as_dict()
        request.extensions = {"timeout": timeouts, "sni_hostname": self.url.host}
        with (
            nullcontext(over) if over else self.connection() as transport,
            closing(transport.handle_request(request)) as response,
        ):
            return _read(response.status_code, response.headers, response.iter_raw())

    @contextmanager
    def _explaining(self, seconds: float) -> Iterator[None]:
        """Turns the libraries' errors into NoReply, Garbled and CannotJudge."""
        try:
            yield
        except (TimeoutError, httpcore.TimeoutException):
            raise NoReply(f"no answer within {seconds:g} s", timed_out=True) from None
        except httpcore.LocalProtocolError as error:
            raise CannotJudge(f"cannot form the request: {error}") from None
        except (OSError, httpcore.NetworkError, httpcore.ProtocolError) as error:
            raise self._explain(error) from None

    def _explain(self, error: Exception) -> Exception:
        text = str(error) or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in text:
            return CannotJudge(
                f"TLS: the certificate of {self.url.host} is not trusted ({text});"
                " name its CA in ca_bundle, and use a host name that it covers"
            )
        if "[SSL" in text and "EOF" not in text:
            return CannotJudge(
                f"TLS with {self._address} failed ({text}): check the scheme, and client_cert"
            )
        ended = "disconnected" in text or "peer closed" in text
        if isinstance(error, httpcore.RemoteProtocolError) and not ended:
            return Garbled(f"the reply is not HTTP: {text}")
        # With TLS 1.3, a server's refusal of a client may arrive as no more than a closed socket.
        hint = "; check client_cert if the server wants one" if self._tls else ""
        return NoReply(f"the connection failed: {text}{hint}")


def _read(status: int, headers: Mapping[str, str], chunks: Iterable[bytes]) -> Reply:
    body = bytearray()
    for chunk in chunks:
        body += chunk
        if status >= 400 and len(body) > ERROR_LIMIT:
            return Reply(status, headers, bytes(body), truncated=True)
        if len(body) > REPLY_LIMIT:
            raise Garbled(f"the reply is larger than {REPLY_LIMIT // 2**20} MiB")
    return Reply(status, headers, bytes(body))


def sort_status(reply: Reply) -> Reply:
    """Returns the reply, or raises Surroundings for a `RetryPolicy` to handle.

    It raises for a status that says nothing about the request: missing credentials, a busy or full
    server, or a redirect.
    """
    status = reply.status
    if status in (401, 407):
        raise Surroundings(f"{status}: give valid credentials in the target file")
    if status == 403:
        raise Surroundings("403: use credentials that are allowed to do it")
    if status == 507:
        raise Surroundings("507: give the server more storage", crowded=True)
    if status in (408, *UNAVAILABLE):
        why = f"{status}: the server is busy or not ready; run again, or lower --jobs"
        raise Surroundings(why, temporary=True, maybe_done=status not in (408, 429))
    if status in _REDIRECTS:
        raise Surroundings(f"{status}, a redirect, which is not followed: give the final address")
    return reply


def refuse_if_denied(reply: Reply, call: str) -> None:
    """Raises CannotJudge for a 401, a 403 or a redirect: the harness has no access."""
    if reply.status == 401:
        raise CannotJudge(
            f"{call} was answered 401: give valid credentials in the target file (token, or"
            " username and password)"
        )
    if reply.status == 403:
        raise CannotJudge(f"{call} was answered 403: use credentials that are allowed to do it")
    if reply.status in _REDIRECTS:
        raise CannotJudge(
            f"{call} was redirected to {reply.headers.get('location', 'nowhere')}, and specgauge"
            " follows no redirect: give the final address, and credentials if that is a login page"
        )


def _authorization(settings: HttpSettings) -> dict[str, str]:
    if settings.token:
        token = secrets.remember(settings.token.reveal().strip().removeprefix("Bearer "))
        if not (token.isascii() and token.isprintable()):
            raise BadInput("the token holds a line break or a character that is not ASCII")
        return {"Authorization": f"Bearer {token}"}
    if settings.password:
        pair = f"{settings.username}:{settings.password.reveal()}".encode()
        return {"Authorization": f"Basic {secrets.remember(base64.b64encode(pair).decode())}"}
    return {}


def _tls(settings: HttpSettings) -> ssl.SSLContext:
    reading = settings.ca_bundle
    try:
        bundle = _ascii(read_text(settings.ca_bundle)) if settings.ca_bundle else None
        context = ssl.create_default_context(cadata=bundle)
        if reading := settings.client_cert:
            context.load_cert_chain(reading, settings.client_key, password="")
    except (OSError, ValueError) as error:
        raise BadInput(
            f"cannot use {reading} for TLS (it takes unencrypted PEM): {error}"
        ) from error
    return context


def _ascii(bundle: str) -> str:
    """Drops the non-ASCII characters that comments between certificates may hold.

    The result is never empty, because ssl would then trust the system's certificates.
    """
    return bundle.encode("ascii", "ignore").decode() or "empty"
