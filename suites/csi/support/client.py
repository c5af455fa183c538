"""Calls to the driver: secrets, the journal, retries, and the rules for every reply."""

import re
import time
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Generic, NoReturn, TypeVar
from uuid import uuid4

from google.protobuf.message import Message

from specgauge import Address, Check, Consent, Context, NoReply, Run, Surroundings, TryAgain
from specgauge.base.errors import Interrupted
from specgauge.protos import csi_pb2 as pb
from specgauge.protos.csi import Method
from specgauge.reports.model import Resend
from specgauge.suites.csi.support import reply_rules, timeouts
from specgauge.suites.csi.support.settings import Strings
from specgauge.suites.csi.support.shared import SharedState
from specgauge.suites.csi.support.wire import (
    ANY_ERROR,
    REFUSALS,
    RETRYABLE,
    TRANSIENT,
    Code,
    Pending,
    Reply,
    speaks_http2,
)

T = TypeVar("T")
U = TypeVar("U")
Q = TypeVar("Q", bound=Message)
R = TypeVar("R", bound=Message)

GROUP_SNAPSHOTS = "CREATE_DELETE_GET_VOLUME_GROUP_SNAPSHOT"
NODE_SERVICE = "the Node service"
"""Stands among the capabilities if that service answers."""
_FEATURES = {
    "spec": (GROUP_SNAPSHOTS, "group snapshots"),
    "all-or-nothing": (GROUP_SNAPSHOTS, "group snapshots"),
    "volumes": ("CREATE_DELETE_VOLUME", "volume provisioning"),
    "snapshots": ("CREATE_DELETE_SNAPSHOT", "single snapshots"),
    "attach": ("PUBLISH_UNPUBLISH_VOLUME", "attaching"),
    "node": (NODE_SERVICE, "a Node service at this address"),
}
"""For each profile, the capability that a driver needs for it to apply, and its plain name."""
_RESTARTING = frozenset({"kill", "restart"})
_AT_ONCE = 16
_SURROUNDINGS = {
    Code.UNAUTHENTICATED: "check its secrets",
    Code.PERMISSION_DENIED: "check its secrets",
    Code.RESOURCE_EXHAUSTED: "make room, or lower volume_size or --jobs",
}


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
    provokes: Set[Code] = frozenset()
    """The codes about credentials, space or availability that count as answers."""
    deadline: float | None = None
    """Real seconds, for a call that is sent only once."""


@dataclass(frozen=True)
class SentCall(Generic[R]):
    """A call that is on its way, with the secrets that went with it."""

    call: Call[R]
    pending: Pending[R]
    secrets: Strings


def _text(message: Message) -> str:
    if isinstance(message, pb.ListSnapshotsResponse | pb.ListVolumesResponse):
        # A listing holds other people's business.
        return f"{len(message.entries)} entries, next_token: {message.next_token!r}"
    return re.sub(r"\n *", " ", str(message)).strip()


def _raise_for_surroundings(call: Call[Any], reply: Reply[Any]) -> None:
    if reply.code in _SURROUNDINGS and reply.code not in call.provokes:
        full = reply.code is Code.RESOURCE_EXHAUSTED
        raise Surroundings(f"{reply}; {_SURROUNDINGS[reply.code]}", crowded=full)


class Client(Context):
    """Sends calls to the driver, and holds each reply to the rules that apply to all of them."""

    poll_interval = timeouts.POLL

    def __init__(self, run: Run, check: Check, shared: SharedState) -> None:
        super().__init__(run, check)
        self.shared = shared
        self.settings = shared.settings
        self.times_seen: reply_rules.Times = {}
        self.storage_is_faulty = False
        """The check has switched a fault on, to which UNAVAILABLE may be the answer."""

    def need(self, consent: Consent = Consent.DEFAULT, hooks: Sequence[str] = ()) -> None:
        """A check of a feature that the driver lacks does not apply, whatever else it needs."""
        rules = [self.run.suite.catalogue.rules[name] for name in self.check.rules]
        lacked = {key: it for key, it in _FEATURES.items() if not self.can(it[0])}
        void = [rule for rule in rules if rule.levels.keys() <= lacked.keys()]
        if void and void[0] is rules[0]:
            capability, feature = lacked[void[0].profile]
            why = f"the driver does not offer {capability}"
            if len(void) < len(rules):
                self.not_applicable(why)
            self.not_implemented(feature, why, optional=True)
        if not self.settings.restartable and _RESTARTING.intersection(hooks):
            self.not_observed(
                "it restarts the driver, and the target file says restartable = false"
            )
        super().need(consent, hooks)

    def has_hook(self, name: str) -> bool:
        return super().has_hook(name) and (self.settings.restartable or name not in _RESTARTING)

    def kubernetes_name(self, prefix: str) -> str:
        """A new name, shaped as Kubernetes' sidecars shape theirs."""
        unique, length = uuid4(), self.settings.name_uuid_length
        return f"{prefix}-{unique.hex[:length] if length else unique}"

    def in_parallel(self, work: Callable[[T], U], items: Sequence[T]) -> list[U]:
        """Works on several volumes at once, unless the user asked for one call at a time."""
        width = 1 if self.run.options.jobs == 1 else _AT_ONCE
        results: list[U] = []
        for start in range(0, len(items), width):
            results += self.together([partial(work, it) for it in items[start : start + width]])
        return results

    @cached_property
    def capability(self) -> pb.VolumeCapability:
        """How the run's volumes are used."""
        settings, capability = self.settings, pb.VolumeCapability()
        capability.access_mode.mode = getattr(capability.AccessMode, settings.access_mode)
        if settings.access_type == "block":
            capability.block.SetInParent()
        else:
            capability.mount.fs_type = self.shared.inputs.fs_type
            capability.mount.mount_flags.extend(self.shared.inputs.mount_flags)
        return capability

    def can(self, capability: str) -> bool:
        return capability in self.shared.capabilities

    def claims(self, capability: str) -> None:
        if not self.can(capability):
            self.not_applicable(f"the driver lacks the {capability} capability")

    @property
    def lists(self) -> bool:
        """Whether ListSnapshots is there and works, so that other checks can lean on it."""
        shared = self.shared
        return self.can("LIST_SNAPSHOTS") and not (shared.endless_listing or shared.failing_listing)

    @property
    def settle_time(self) -> float:
        """How long the driver may take to tidy up, or to show a change."""
        create = self.shared.fastest_create or self.shared.fastest_volume
        scaled = min(timeouts.SETTLE_CREATES * create, self.timeout)
        return max(self.settings.settle_time, scaled)

    @property
    def retry_time(self) -> float:
        return timeouts.RETRY_WINDOWS * self.settle_time

    @property
    def current_rule(self) -> str:
        return self._scope

    def expect(self, reply: Reply[Any], code: Code) -> None:
        if reply.code is not code and reply.code in TRANSIENT:
            self.need_full_timeout(f"the retries ended in {reply}")
        self.require(reply.code is code, str(reply))

    def declined(self, reply: Reply[Any], why: str) -> NoReturn:
        """Stops a check whose set-up failed. Only a refusal says that the driver does not do it."""
        if reply.code in REFUSALS:
            self.not_applicable(f"{why}: {reply}")
        self.blocked(f"{why}: {reply}", by="csi.*.effect")

    def pass_unless_broken(self, rule: str, got: str) -> None:
        """Passes a rule that every reply is held to, unless a reply in this check broke it."""
        if rule not in self.failed():
            self.observe(rule, True, got)

    def send(self, call: Call[R], deadline: float | None = None) -> SentCall[R]:
        """Sends the call once, and does not wait. `deadline` is in real seconds."""
        self.raise_if_stopped()
        if self.shared.closed:
            raise Interrupted
        method, request = call.method, call.request.SerializeToString()
        secrets = self.shared.inputs.secrets.get(method.name, {})
        secrets = secrets if call.secrets is None else call.secrets
        if secrets:
            # Encoded messages merge when joined, so the journal's copy never holds a secret.
            request += method.request(secrets=secrets).SerializeToString()
        channel = self.shared.channel(call.to or self.shared.address(method.service))
        if method.name.startswith("Delete"):
            self.times_seen.clear()  # The id may be given out again.
        call.before()
        within = deadline or call.deadline or self.clock.real(self.timeout)
        return SentCall(call, Pending(channel, method, request, within), secrets)

    def receive(self, sent_call: SentCall[R]) -> Reply[R]:
        call, name = sent_call.call, sent_call.call.method.name
        with self.cancelling(sent_call.pending.cancel):
            reply = sent_call.pending.wait()
            sent = _text(call.request)
            got = _text(reply.body) if reply.ok else reply.message
            expired = reply.seconds if reply.code is Code.DEADLINE_EXCEEDED else 0.0
            keys, path = tuple(sent_call.secrets), call.method.path[1:]
            resend = Resend(tool="grpcurl", to=path, secrets=keys, deadline=expired)
            with self.journal.resendable(resend):
                self.journal.add(
                    "call", name, sent=sent, status=reply.code.name, got=got, seconds=reply.seconds
                )
            if reply.garbled:
                self.shared.retries.blame(self, name, "OK, with a reply that does not decode")
            call.after(reply)
        self.report(
            reply_rules.of_reply(
                call.method, reply, sent_call.secrets, self.shared, self.times_seen
            ),
            name,
        )
        if isinstance(call.request, pb.CreateVolumeRequest) and reply.ok:
            self.report(reply_rules.of_new_volume(call.request, reply.body), name)
        return reply

    def report(self, faults: reply_rules.Violations, call: str) -> None:
        for rule, got in faults:
            self.observe(rule, False, got, did=f"call {call}")

    def once(self, call: Call[R], deadline: float | None = None) -> Reply[R]:
        return self.at_once([call], deadline)[0]

    def at_once(self, calls: list[Call[R]], deadline: float | None = None) -> list[Reply[R]]:
        """Sends all before it looks at any reply, and repeats none."""
        return self.receive_all([self.send(it, deadline) for it in calls])

    def receive_all(self, sent_calls: list[SentCall[R]]) -> list[Reply[R]]:
        """Stops the check if the driver has gone away, or a reply is about the surroundings."""
        replies = [self.receive(each) for each in sent_calls]
        for sent_call, reply in zip(sent_calls, replies, strict=True):
            call = sent_call.call
            if reply.code is Code.UNAVAILABLE and self._is_away(call):
                # A process closes its sockets a moment before its death can be seen.
                self.wait(self.run.target.death, timeouts.POLL)
                self.shared.retries.disturbed(self, call.method.name, str(reply))
            try:
                _raise_for_surroundings(call, reply)
            except Surroundings as error:
                self.blocked(f"{call.method.name} was answered {error}", retry=error.crowded)
        return replies

    def _is_away(self, call: Call[Any]) -> bool:
        # A dying process may close its connections before its listener. A handshake ends only when
        # the driver answers or the listener closes, so it waits out that moment.
        speaks_http2(self.shared.address(call.method.service), timeouts.HANDSHAKE)
        return bool(self.run.target.death() or self.shared.refusal())

    def attempt(self, call: Call[R], within: float) -> Reply[R]:
        """Retries for `within` seconds, and returns the last reply even if that is a timeout."""
        end = self.clock.now() + within
        gap = timeouts.FIRST_BACK_OFF
        while (reply := self.once(call, self.clock.real(within))).code in TRANSIENT:
            if self.clock.now() >= end:
                break
            self.pause(gap)
            gap = min(2 * gap, timeouts.LONGEST_BACK_OFF)
        return reply

    def call_through_errors(self, call: Call[R], retrying: Set[Code] = ANY_ERROR) -> Reply[R]:
        """Repeats the call for a while after final errors too, as Kubernetes does."""
        reply = self.call(call, stuck=self.current_rule)
        if reply.code in retrying:
            reply = self.call(call, within=self.retry_time, retrying=retrying)
        return reply

    def call_plainly(self, call: Call[R]) -> Reply[R]:
        """A call that has every reason to succeed. It is repeated briefly after an internal error.

        The reply's `seconds` cover all tries.
        """
        began, reply = time.monotonic(), self.call(call)
        if reply.code in RETRYABLE:
            reply = self.call(call, within=self.settle_time, retrying=RETRYABLE)
        return replace(reply, seconds=reply.began + reply.seconds - began)

    def ask(self, method: Method[Q, R], request: Q | None = None) -> Reply[R]:
        return self.call(Call(method, request or method.request()))

    def call(
        self,
        call: Call[R],
        *,
        within: float | None = None,
        retrying: Set[Code] = TRANSIENT,
        stuck: str = "",
    ) -> Reply[R]:
        """Retries with back-off, as a container orchestrator does, until the answer is definite.

        With `within`, it returns the last answer after that many seconds. Otherwise the check
        stops without a definite one, and `stuck` names the rule that endless retries break.
        A lasting UNAVAILABLE blocks the check either way, unless the check provoked it.
        """
        # Short of --timeout, at which the policy would blame the driver.
        end = self.clock.now() + min(within, 0.9 * self.timeout) if within else None

        def attempt(seconds: float) -> Reply[R]:
            deadline = self.clock.real(seconds)
            reply = self.receive(self.send(call, deadline))
            if reply.code in TRANSIENT and reply.seconds >= 0.95 * deadline:
                self.shared.unanswered.add(call.method.name)
                raise NoReply(str(reply), timed_out=True)
            self.shared.unanswered.discard(call.method.name)
            over = bool(end and self.clock.now() >= end)
            if reply.code is Code.UNAVAILABLE:
                if self._is_away(call):
                    raise NoReply(str(reply))
                if not (end and (reply.code in call.provokes or self.storage_is_faulty)):
                    why = f"{reply}; see the driver's log"
                    raise Surroundings(why, temporary=not over, crowded=over)
            _raise_for_surroundings(call, reply)
            if reply.code in retrying and not over:
                raise TryAgain(str(reply))
            return reply

        return self.shared.retries.call(self, call.method.name, attempt, stuck=stuck)
