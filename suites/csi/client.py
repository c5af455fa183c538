"""Calls to the driver: secrets, the journal, retries, and the rules for every reply."""

import re
import time
from collections.abc import Callable, Set
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, TypeVar

from google.protobuf.message import Message

from specgauge.address import Address
from specgauge.checks import Check
from specgauge.context import Context
from specgauge.errors import Interrupted
from specgauge.options import DEFAULT_TIMEOUT
from specgauge.protos import csi_pb2 as pb
from specgauge.protos.csi import Method
from specgauge.run import Run
from specgauge.suites.csi import shapes, timeouts
from specgauge.suites.csi.settings import Strings
from specgauge.suites.csi.shared import Plugin
from specgauge.suites.csi.wire import TRANSIENT, Code, Pending, Reply

T = TypeVar("T")
Q = TypeVar("Q", bound=Message)
R = TypeVar("R", bound=Message)

ANSWERS = "csi.reply.answers"
_TIMEOUTS_PER_CALL = 2
_TIMEOUTS_UNTIL_HUNG = 4
"""In a row, for one kind of call. Later checks then do not each wait for it again."""


@dataclass(frozen=True)
class Call(Generic[R]):
    """A request, ready to be sent any number of times."""

    method: Method[Any, R]
    request: Message
    secrets: Strings | None = None
    """In place of the target file's."""
    to: Address | None = None
    before: Callable[[], None] = lambda: None
    after: Callable[[Reply[R]], None] = lambda _: None
    """With `before`, keeps the ledger true however the call is sent."""


@dataclass(frozen=True)
class Flight(Generic[R]):
    call: Call[R]
    pending: Pending[R]
    secrets: Strings


def _text(message: Message) -> str:
    if isinstance(message, pb.ListSnapshotsResponse | pb.ListVolumesResponse):
        # A listing holds other people's business.
        return f"{len(message.entries)} entries, next_token: {message.next_token!r}"
    return re.sub(r"\n *", " ", str(message)).strip()


class Client(Context):
    def __init__(self, run: Run, check: Check, plugin: Plugin) -> None:
        super().__init__(run, check)
        self.plugin = plugin
        self.settings = plugin.settings
        self._had_last_chance: set[str] = set()

    def can(self, capability: str) -> bool:
        return capability in self.plugin.capabilities

    def claims(self, capability: str) -> None:
        if not self.can(capability):
            self.not_applicable(f"the driver lacks the {capability} capability")

    @property
    def lists(self) -> bool:
        """Whether ListSnapshots is there and works, so that other checks can lean on it."""
        plugin = self.plugin
        return self.can("LIST_SNAPSHOTS") and not (plugin.endless_listing or plugin.failing_listing)

    @property
    def settle(self) -> float:
        """How long the driver may take to tidy up, or to show a change."""
        scaled = min(timeouts.SETTLE_CREATES * self.plugin.fastest_create, self.timeout)
        return max(self.settings.settle_time, scaled)

    @property
    def patience(self) -> float:
        return timeouts.PATIENCE * self.settle

    def eventually(self, condition: Callable[[], T]) -> T:
        """Gives the driver a settle window in which to show a change."""
        return self.wait(condition, self.settle, every=timeouts.POLL)

    def expect(self, reply: Reply[Any], code: Code) -> None:
        self.require(reply.code is code, str(reply))

    def upheld(self, rule: str, got: str) -> None:
        """Passes a rule that every reply is held to, unless a reply in this check broke it."""
        if rule not in self.failed():
            self.observe(rule, True, got)

    def send(self, call: Call[R], deadline: float | None = None) -> Flight[R]:
        """Sends the call once, and does not wait. `deadline` is in real seconds."""
        self.carry_on()
        if self.plugin.closed:
            raise Interrupted
        method, request = call.method, call.request.SerializeToString()
        secrets = self.plugin.inputs.secrets.get(method.name, {})
        secrets = secrets if call.secrets is None else call.secrets
        if secrets:
            # Encoded messages merge when joined, so the journal's copy never holds a secret.
            request += method.request(secrets=secrets).SerializeToString()
        channel = self.plugin.channel(call.to or self.plugin.address(method.service))
        call.before()
        within = deadline or self.clock.real(self.timeout)
        return Flight(call, Pending(channel, method, request, within), secrets)

    def receive(self, flight: Flight[R]) -> Reply[R]:
        call, name = flight.call, flight.call.method.name
        with self.cancelling(flight.pending.cancel):
            reply = flight.pending.wait()
            sent = _text(call.request)
            got = _text(reply.body) if reply.ok else reply.message
            self.journal.add(
                "call", name, sent=sent, status=reply.code.name, got=got, seconds=reply.seconds
            )
            if reply.garbled:
                self.observe(ANSWERS, False, "OK, with a reply that does not decode", did=name)
                self.blocked(f"the reply to {name} does not decode", by=ANSWERS)
            call.after(reply)
        self.report(shapes.of_reply(reply, flight.secrets, self.plugin.capabilities), name)
        return reply

    def report(self, faults: shapes.Faults, call: str) -> None:
        for rule, got in faults:
            self.observe(rule, False, got, did=f"call {call}")

    def once(self, call: Call[R], deadline: float | None = None) -> Reply[R]:
        return self.receive(self.send(call, deadline))

    def at_once(self, calls: list[Call[R]]) -> list[Reply[R]]:
        """Sends all before it looks at any reply."""
        return [self.receive(flight) for flight in [self.send(call) for call in calls]]

    def attempt(self, call: Call[R], within: float) -> Reply[R]:
        """Retries for a while, where no answer is an answer too."""
        end = self.clock.now() + within
        gap = timeouts.FIRST_BACK_OFF
        while (reply := self.once(call, self.clock.real(within))).code in TRANSIENT:
            if self.clock.now() >= end:
                break
            self.pause(gap)
            gap = min(2 * gap, timeouts.LONGEST_BACK_OFF)
        return reply

    def ask(self, method: Method[Q, R], request: Q | None = None) -> Reply[R]:
        return self.call(Call(method, request or method.request()))

    def call(
        self, call: Call[R], *, within: float | None = None, retrying: Set[Code] = TRANSIENT
    ) -> Reply[R]:
        """Retries with back-off, as a container orchestrator does, until the answer is definite.

        After `within` seconds it returns the last answer. With no answer at all the check stops.
        """
        name, unanswered = call.method.name, self.plugin.unanswered
        deadline, timeouts_left = self.clock.real(self.timeout), _TIMEOUTS_PER_CALL
        if unanswered[name] >= _TIMEOUTS_UNTIL_HUNG:
            if not self.cleaning or name in self._had_last_chance:
                self.no_answer(name, ANSWERS)
            deadline, timeouts_left = min(deadline, timeouts.LAST_CHANCE), 1
        began, gap = self.clock.now(), timeouts.FIRST_BACK_OFF
        while True:
            sent = time.monotonic()
            reply = self.once(call, deadline)
            spent = self.clock.now() - began
            if reply.code in TRANSIENT and time.monotonic() - sent >= 0.95 * deadline:
                unanswered[name] += 1
                if not (timeouts_left := timeouts_left - 1):
                    self._had_last_chance.add(name)
                    self.timely(began, self.timeout / 2)
                    self.no_answer(name, ANSWERS)
                continue
            if reply.code is Code.UNAVAILABLE and (why := self._gone(call)):
                if self.run.target.death() or self.run.lost or spent >= self.timeout:
                    self._lose(name, why)
            else:
                unanswered[name] = 0
                if reply.code not in retrying or spent >= (within or self.timeout):
                    return reply
            self.pause(gap)
            gap = min(2 * gap, timeouts.LONGEST_BACK_OFF)

    def _gone(self, call: Call[Any]) -> str:
        """Why nothing is there to answer; empty if UNAVAILABLE was the driver's own word."""
        address = call.to or self.plugin.address(call.method.service)
        return self.run.target.death() or address.refusal() or ""

    def _lose(self, name: str, why: str) -> NoReturn:
        if lost := self.run.lost:
            self.blocked(lost[0], by=lost[1])
        if self.run.target.taken_down or self.plugin.closed:
            self.blocked(f"specgauge had stopped the driver: {why}")
        why = f"the driver went away: {why}"
        if not self.run.target.death() and self.timeout < DEFAULT_TIMEOUT:
            # Someone else runs it, and it may be on its way back.
            self.run.lose(why)
            self.blocked(why)
        self.run.lose(why, ANSWERS)
        self.observe(ANSWERS, False, why, did=f"call {name}")
        self.blocked(why, by=ANSWERS)
