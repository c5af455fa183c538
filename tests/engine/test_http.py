import socket
import threading
from contextlib import nullcontext, suppress
from types import SimpleNamespace

import pytest

from specgauge.base.errors import CannotJudge
from specgauge.checking.http import Garbled, Http, HttpSettings, NoReply
from specgauge.checking.journal import Journal
from specgauge.checking.pool import request_head
from specgauge.checking.reply_parser import ReplyParser


def ask(opening, for_ever=b"", method="GET", pooled=True):
    """The reply of a server that sends `opening`, and then `for_ever` again and again."""
    over = threading.Event()

    def serve():
        with listener.accept()[0] as line, suppress(OSError):
            line.recv(10_000)
            line.sendall(opening)
            while for_ever and not over.wait(0.02):
                line.sendall(for_ever)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        http = Http(HttpSettings(address=f"http://127.0.0.1:{listener.getsockname()[1]}"))
        seconds = 0.3 if for_ever else 60
        context = SimpleNamespace(raise_if_stopped=lambda: None, timeout=seconds, journal=Journal())
        try:
            with nullcontext() if pooled else http.connection() as own:
                return http.send(context, method, "/", over=own)
        finally:
            over.set()
            http.close()


@pytest.mark.parametrize(
    ("opening", "for_ever"),
    [
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\nX: ", b"a"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b"a"),
    ],
)
def test_the_timeout_bounds_a_reply_that_never_ends(opening, for_ever):
    with pytest.raises(NoReply) as caught:
        ask(opening, for_ever)

    assert caught.value.timed_out


OK, CHUNKED = b"HTTP/1.1 200 OK\r\n", b"Transfer-Encoding: chunked\r\n"
TWO = b"Content-Length: 2\r\n"
both_clients = pytest.mark.parametrize("pooled", [True, False], ids=["pooled", "own-connection"])


@both_clients
@pytest.mark.parametrize(
    ("sent", "status", "body"),
    [
        (OK + TWO + b"\r\nab", 200, b"ab"),
        (b"HTTP/1.1 200\r\n" + TWO + b"\r\nab", 200, b"ab"),
        (b"HTTP/1.0 404 Not Found\r\n\r\nuntil the close", 404, b"until the close"),
        (b"HTTP/1.1 200 OK\nContent-Length: 2\n\nab", 200, b"ab"),
        (OK + b"X: folded\r\n line\r\n" + TWO + b"\r\nab", 200, b"ab"),
        (OK + b"X: caf\xe9\r\nEmpty:\r\n" + TWO + b"\r\nab", 200, b"ab"),
        (OK + b"Connection: Upgrade\r\nUpgrade: h2\r\n" + TWO + b"\r\nab", 200, b"ab"),
        (OK + TWO + b"\r\nab and more", 200, b"ab"),
        (OK + TWO + b"\r\nab" + b"HTTP/1.1 500 Second\r\n" + TWO + b"\r\ncd", 200, b"ab"),
        (b"HTTP/1.1 204 No Content\r\n" + TWO + b"\r\n", 204, b""),
        (b"HTTP/1.1 304 Not Modified\r\n" + CHUNKED + b"\r\n", 304, b""),
        (OK + CHUNKED + b"\r\n2;x=y\r\nab\r\n1 \r\nc\r\n0\r\nTrailer: x\r\n\r\n", 200, b"abc"),
        (OK + TWO + CHUNKED + b"\r\n3\r\nabc\r\n0\r\n\r\n", 200, b"abc"),
        (b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b"\r\nab", 200, b"ab"),
    ],
)
def test_replies_that_common_clients_read(sent, status, body, pooled):
    reply = ask(sent, pooled=pooled)

    assert (reply.status, reply.body) == (status, body)


@both_clients
@pytest.mark.parametrize(
    ("sent", "error"),
    [
        (b"SSH-2.0-server\r\n\r\n", Garbled),
        (b"HTTP/1.1 099 Low\r\n\r\n", Garbled),
        (b"HTTP/1.1 101 Switching\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n", Garbled),
        (OK + b"no colon\r\n\r\n", Garbled),
        (OK + TWO + b"Content-Length: 3\r\n\r\nabc", Garbled),
        (OK + CHUNKED + b"\r\nzz\r\n", Garbled),
        pytest.param(OK + b"X: " + b"a" * 2**18, Garbled, id="endless-header"),
        pytest.param(OK + CHUNKED + b"\r\n0\r\nX: " + b"a" * 2**18, Garbled, id="endless-trailer"),
        (b"", NoReply),
        (OK + b"X: ", NoReply),
        (OK + b"Content-Length: 9\r\n\r\nhalf", NoReply),
        (OK + CHUNKED + b"\r\n2\r\nab\r\n", NoReply),
    ],
)
def test_what_is_not_http_is_garbled_and_a_cut_is_not(sent, error, pooled):
    with pytest.raises(error):
        ask(sent, pooled=pooled)


def test_only_the_final_reply_gives_the_headers():
    reply = ask(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + OK + b"ALLOW: GET \r\n\r\n")

    assert (reply.headers["allow"], len(reply.headers)) == ("GET", 1)


@pytest.mark.parametrize("framing", [TWO, CHUNKED, b""])
def test_the_reply_to_a_head_has_no_body(framing):
    reply = ask(OK + framing + b"\r\n", method="HEAD")

    assert (reply.status, reply.body) == (200, b"")


@pytest.mark.parametrize("header", [("If-Match", "a\r\nX: b"), ("A: b\r\nC", "d"), ("X", "\xe9")])
def test_a_header_cannot_change_the_request(header):
    with pytest.raises(CannotJudge, match="cannot form the request"):
        request_head("GET", "/", dict([header]))


@pytest.mark.parametrize(
    ("sent", "head_only", "reusable"),
    [
        (OK + TWO + b"\r\nab", False, True),
        (OK + TWO + b"\r\n", True, True),
        (OK + TWO + b"\r\nab", True, False),
        (OK + TWO + b"\r\nabc", False, False),
        (OK + TWO + b"\r\nab" + OK + TWO + b"\r\nab", False, False),
        (OK + b"Connection: close\r\n" + TWO + b"\r\nab", False, False),
        (b"HTTP/1.0 200 OK\r\n" + TWO + b"\r\nab", False, False),
    ],
)
def test_a_connection_is_reused_only_after_exactly_one_reply(sent, head_only, reusable):
    parser = ReplyParser(head_only=head_only)

    for byte in sent:
        parser.feed(bytes([byte]))

    assert (parser.complete, parser.reusable) == (True, reusable)
