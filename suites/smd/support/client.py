"""The only way to the server. Every request passes the guard, and no redirect is followed."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial

from specgauge import (
    Address,
    Broken,
    Context,
    Http,
    NoReply,
    RetryPolicy,
    Surroundings,
    refuse_if_denied,
    sort_status,
)
from specgauge.checking.http import UNAVAILABLE
from specgauge.checking.retry import Repeat
from specgauge.suites.smd.support.calls import Call
from specgauge.suites.smd.support.guard import Guard
from specgauge.suites.smd.support.namespace import Namespace
from specgauge.suites.smd.support.records import MEMBERSHIP
from specgauge.suites.smd.support.replies import ANSWERS, Answer, check_form
from specgauge.suites.smd.support.settings import ROOT, SmdSettings
from specgauge.suites.smd.support.throttle import Throttle

READY = Call("GET", "/service/ready", documented=False)

_SHED = (429, 503)


class Client:
    """Sends requests for all checks of a run, under the engine's retry policy."""

    def __init__(
        self, settings: SmdSettings, namespace: Namespace, may_enable: bool, throttle: Throttle
    ) -> None:
        self._http, self._namespace = Http(settings), namespace
        route = settings.add_node.route if settings.add_node else None
        self._guard = Guard(namespace, route, may_enable)
        self._policy, self._throttle = RetryPolicy(ANSWERS), throttle
        self.root = self._http.base_path.removesuffix(ROOT) + ROOT

    def close(self) -> None:
        self._http.close()

    def _exchange(
        self,
        context: Context,
        call: Call,
        private: bool,
        barrier: threading.Barrier | None = None,
        seconds: float | None = None,
    ) -> Answer:
        self._guard.check(call)
        # A filter may be ignored, and a site may give its own labels to new nodes.
        private = private or bool(call.query) or call.path.startswith(MEMBERSHIP.path)
        reply = self._http.send(
            context,
            call.method,
            self.root + call.path,
            query=call.query,
            body=call.body,
            headers=call.headers,
            private=private,
            timeout=seconds,
            hold=partial(_wait_for_the_others, barrier) if barrier else None,
            turn=None if barrier else self._throttle.taking(1),
        )
        hidden = private and (reply.ok or len(reply.body) > 1000)
        return Answer.of(
            call, reply, lambda: "" if hidden else self._namespace.redacted(reply.text)
        )

    def send(
        self, context: Context, call: Call, *, private: bool = False, probing: bool = False
    ) -> Answer:
        """The answer to one request. With `probing`, a gateway's refusal is an answer too."""

        def attempt(seconds: float) -> Answer:
            try:
                answer = self._exchange(context, call, private, seconds=seconds)
            except Broken as error:
                raise Broken(self._namespace.redacted(str(error))) from None
            return (
                answer if probing and answer.status not in UNAVAILABLE else _sort(context, answer)
            )

        repeat: Repeat = "safe" if call.is_read else "unjudged"
        answer = self._policy.call(context, call.operation, attempt, repeat=repeat)
        check_form(context, answer)
        return answer

    def race(self, context: Context, calls: Sequence[Call], may_shed: bool) -> list[Answer]:
        """Sends all at once, each on a connection of its own. None is complete before all began.

        With `may_shed`, a 429 or 503 is an answer: the server refused a write that collided.
        """
        for call in calls:
            self._guard.check(call)
        held = ExitStack()
        alone = partial(held.enter_context, self._throttle.taking(self._throttle.width))
        barrier = threading.Barrier(len(calls), action=alone, timeout=context.timeout)

        def run(call: Call) -> Answer | Exception:
            try:
                answer = self._exchange(context, call, False, barrier)
                return answer if may_shed and answer.status in _SHED else _sort(context, answer)
            except Surroundings as error:
                return error
            except (NoReply, Broken) as error:
                barrier.abort()
                return error
            except BaseException:
                barrier.abort()
                raise

        answers = []
        with held:
            results = context.together([partial(run, call) for call in calls])
        for call, result in zip(calls, results, strict=True):
            if isinstance(result, Broken):
                self._policy.blame(context, call.operation, self._namespace.redacted(str(result)))
            if isinstance(result, Exception):
                self._policy.disturbed(context, call.operation, str(result))
            if result.status not in _SHED:
                check_form(context, result)
            answers.append(result)
        if barrier.broken:
            self._policy.disturbed(
                context, calls[0].operation, "the requests did not start in time"
            )
        return answers

    def lose_reply(self, context: Context, call: Call) -> bool:
        """Sends a request, and cuts the connection as the reply begins. True if that worked."""
        self._guard.check(call)
        path, warm = self.root + call.path, self.root + READY.path
        try:
            return self._http.lose_reply(context, call.method, path, warm=warm, body=call.body)
        except (NoReply, Broken):
            return False

    def url_at(self, address: Address) -> str:
        """The server's URL without /hsm/v2, as reached through a relay at `address`."""
        base = self.root.removesuffix(ROOT)
        return f"{self._http.url.scheme}://{address.host}:{address.port}{base}"

    def is_ready(self, context: Context) -> bool:
        try:
            return self._exchange(context, READY, private=True).ok
        except (NoReply, Broken):
            return False


def _wait_for_the_others(barrier: threading.Barrier) -> None:
    with suppress(threading.BrokenBarrierError):
        barrier.wait()


def _sort(context: Context, answer: Answer) -> Answer:
    """Raises Surroundings for a reply that is about access or load, not about the request."""
    if not context.check.rules:
        refuse_if_denied(answer.reply, str(answer.call))
    if answer.status == 401:
        context.run.lose(f"{answer.call} was answered 401: the token is no longer accepted")
    sort_status(answer.reply)
    return answer


def statuses(answers: Iterable[Answer]) -> str:
    return ", ".join(str(each) for each in sorted(answer.status for answer in answers))
