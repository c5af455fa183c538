"""The only way to the server. Every request passes the guard, and no redirect is followed."""

import queue
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import NoReturn

import httpx

from specgauge.context import Context
from specgauge.errors import CannotJudge
from specgauge.http import UNAVAILABLE, Garbled, Http, NoReply, Reply, refuse_if_denied
from specgauge.suites.smd.calls import Call
from specgauge.suites.smd.guard import Guard
from specgauge.suites.smd.records import MEMBERSHIP
from specgauge.suites.smd.replies import ANSWERS, Answer, hold_to_form
from specgauge.suites.smd.settings import ROOT, SmdSettings
from specgauge.suites.smd.territory import Territory
from specgauge.suites.smd.timeouts import BEFORE_RETRY

READY = Call("GET", "/service/ready", documented=False)

_TRIES = 3


class _HeldBody(httpx.SyncByteStream):
    def __init__(self, content: bytes, gate: "_Gate") -> None:
        self._content, self._gate = content, gate

    def __iter__(self) -> Iterator[bytes]:
        self._gate.wait()
        yield self._content


class _Gate(httpx.BaseTransport):
    """Holds a request back until its rivals have connected and sent their headers too."""

    def __init__(self, line: httpx.BaseTransport, barrier: threading.Barrier) -> None:
        self._line, self._barrier = line, barrier

    def wait(self) -> None:
        with suppress(threading.BrokenBarrierError):
            self._barrier.wait()

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if request.content:
            request.stream = _HeldBody(request.content, self)
        else:
            self.wait()
        return self._line.handle_request(request)


class Client:
    def __init__(self, settings: SmdSettings, territory: Territory, may_enable: bool) -> None:
        self._http, self._territory = Http(settings), territory
        route = settings.add_node.route if settings.add_node else None
        self._guard = Guard(territory, route, may_enable)
        self.root = self._http.base_path.removesuffix(ROOT) + ROOT
        self._idle: queue.LifoQueue[httpx.BaseTransport] = queue.LifoQueue()

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()
        self._http.close()

    @contextmanager
    def _line(self) -> Iterator[httpx.BaseTransport]:
        """A connection that no other request is using."""
        try:
            line = self._idle.get_nowait()
        except queue.Empty:
            line = self._http.connection()
        try:
            yield line
        finally:
            self._idle.put(line)

    def _exchange(
        self, context: Context, call: Call, private: bool, barrier: threading.Barrier | None = None
    ) -> Answer:
        self._guard.vet(call)
        # A filter may be ignored, and a site may give its own labels to new nodes.
        private = private or bool(call.query) or call.path.startswith(MEMBERSHIP.path)
        with self._line() as line:
            reply = self._http.send(
                context,
                call.method,
                self.root + call.path,
                query=call.query,
                body=call.body,
                headers=call.headers,
                private=private,
                over=_Gate(line, barrier) if barrier else line,
            )
        hidden = private and (reply.ok or len(reply.body) > 1000)
        return Answer.of(call, reply, "" if hidden else self._territory.discreet(reply.text))

    def send(
        self, context: Context, call: Call, *, private: bool = False, probing: bool = False
    ) -> Answer:
        """The answer to one request. With `probing`, a gateway's refusal is an answer too."""
        trouble, timeouts = "", 0
        for attempt in range(_TRIES):
            context.pause(attempt * BEFORE_RETRY)
            try:
                answer = self._exchange(context, call, private)
            except NoReply as error:
                trouble, timeouts = str(error), timeouts + error.timed_out
                if timeouts == 2:
                    break
                continue
            except Garbled as error:
                self._unanswered(context, call, self._territory.discreet(str(error)))
            if answer.status in UNAVAILABLE and attempt < _TRIES - 1:
                trouble = f"status {answer.status}"
                continue
            if trouble and call.method != "GET" and context.check.rules and not context.cleaning:
                self._inconclusive(context, call, trouble)
            return self._vetted(context, answer, probing)
        self._unanswered(context, call, trouble, timed_out=timeouts == 2)

    def race(self, context: Context, calls: Sequence[Call], may_shed: bool) -> list[Answer]:
        """Sends all at once, each on a connection of its own. None is complete before all began.

        With `may_shed`, a 429 or 503 is an answer: the server refused a write that collided.
        """
        for call in calls:
            self._guard.vet(call)
        barrier = threading.Barrier(len(calls), timeout=context.timeout)

        def run(call: Call) -> Answer | str:
            try:
                return self._exchange(context, call, False, barrier)
            except BaseException as error:
                barrier.abort()
                if not isinstance(error, NoReply | Garbled):
                    raise
                return self._territory.discreet(str(error))

        answers = []
        results = context.together([partial(run, call) for call in calls])
        for call, result in zip(calls, results, strict=True):
            if may_shed and isinstance(result, Answer) and result.status in (429, 503):
                answers.append(result)
                continue
            if isinstance(result, str) or result.status in UNAVAILABLE:
                self._inconclusive(context, call, str(result))
            answers.append(self._vetted(context, result, probing=False))
        if barrier.broken:
            self._inconclusive(context, calls[0], "the requests did not all start in time")
        return answers

    def lose_reply(self, context: Context, call: Call) -> bool:
        """Sends a request, and cuts the connection as the reply begins. True if that worked."""
        self._guard.vet(call)
        path, warm = self.root + call.path, self.root + READY.path
        try:
            return self._http.lose_reply(context, call.method, path, warm=warm, body=call.body)
        except (NoReply, Garbled):
            return False

    def is_ready(self, context: Context) -> bool:
        try:
            return self._exchange(context, READY, private=True).ok
        except (NoReply, Garbled):
            return False

    def _vetted(self, context: Context, answer: Answer, probing: bool) -> Answer:
        call = answer.call
        if not probing:
            bare = Reply(answer.status, answer.reply.headers, b"")
            try:
                refuse_if_denied(bare, str(call))
            except CannotJudge as error:
                if answer.status == 401:
                    context.run.lose(str(error))
                raise
            if answer.status in UNAVAILABLE:
                context.blocked(f"the server is not available: {call} was answered {answer}")
        hold_to_form(context, answer)
        return answer

    def _inconclusive(self, context: Context, call: Call, trouble: str) -> NoReturn:
        """A write may or may not have happened, so neither status nor state shows anything."""
        context.blocked(f"{call} was disturbed ({trouble}); run again", by=ANSWERS, retry=True)

    def _unanswered(
        self, context: Context, call: Call, trouble: str, timed_out: bool = False
    ) -> NoReturn:
        why = f"no HTTP reply to {call}: {trouble}"
        if not context.check.rules:
            raise CannotJudge(f"{why}; check the address, and http against https")
        if not self.is_ready(context):
            context.run.lose(why, ANSWERS)
            # Unless it is our own child that died, the network is as likely a cause.
            if not timed_out and not context.run.target.death():
                context.blocked(why)
        if timed_out:
            context.no_answer(str(call), ANSWERS)
        context.observe(ANSWERS, False, trouble, did=str(call))
        context.blocked(why, by=ANSWERS)


def statuses(answers: Iterable[Answer]) -> str:
    return ", ".join(str(each) for each in sorted(answer.status for answer in answers))
