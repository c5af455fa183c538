"""Locks and reservations: what the API document says of each operation, and a client for them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import permutations
from typing import NamedTuple

from pydantic import AliasPath, Field, ValidationError

from specgauge.suites.smd.support import calls
from specgauge.suites.smd.support.calls import Body, Call, Node
from specgauge.suites.smd.support.context import SET_UP, Smd
from specgauge.suites.smd.support.records import LOCK, Lock, Record, Sorted, Xname, listed
from specgauge.suites.smd.support.replies import SHAPE, Answer
from specgauge.suites.smd.support.timeouts import MINUTE

REPORTS = "smd.lock.reports"
USUAL_MINUTES = 14
"""Nearly the longest reservation, so that a renewal can still move its end."""
LONGEST_MINUTES = 15


class LockState(NamedTuple):
    """What /locks/status says of one component."""

    locked: bool = False
    reserved: bool = False
    disabled: bool = False

    @classmethod
    def of(cls, lock: Lock) -> "LockState":
        return cls(lock.Locked, lock.Reserved, lock.ReservationDisabled)

    def __str__(self) -> str:
        return " and ".join(name for name, is_so in self._asdict().items() if is_so) or "free"


FREE, LOCKED = LockState(), LockState(locked=True)
RESERVED, BOTH = LockState(reserved=True), LockState(locked=True, reserved=True)
DISABLED = LockState(disabled=True)
STATES = (FREE, LOCKED, RESERVED, BOTH, DISABLED, LockState(locked=True, disabled=True))


@dataclass(frozen=True, eq=False)
class Operation:
    """One POST below /locks, with the states in which it must succeed and must be refused.

    In any other state the document is silent, and the server may do either.
    """

    name: str
    path: str
    rule: str
    effect: Mapping[str, bool]
    succeeds: Sequence[LockState]
    refused: Callable[[LockState], bool]
    minutes: int = 0
    """The `ReservationDuration` that it sends, if it takes one."""

    @property
    def takes_keys(self) -> bool:
        return self.path.endswith(("/release", "/renew"))

    def after(self, state: LockState) -> LockState:
        return state._replace(**self.effect)


_SERVICE = "/locks/service/reservations"
TAKE = Operation(
    "lock",
    "/locks/lock",
    "smd.lock.takes",
    {"locked": True},
    succeeds=[FREE],
    refused=lambda it: it.locked or it.reserved,
)
UNLOCK = Operation(
    "unlock",
    "/locks/unlock",
    "smd.lock.unlocks",
    {"locked": False},
    succeeds=[LOCKED],
    refused=lambda it: not it.locked,
)
DISABLE = Operation(
    "disable",
    "/locks/disable",
    "smd.lock.disables",
    {"disabled": True, "reserved": False},
    succeeds=STATES,
    refused=lambda _: False,
)
REPAIR = Operation(
    "repair",
    "/locks/repair",
    "smd.lock.repairs",
    {"disabled": False},
    succeeds=[each for each in STATES if each.disabled],
    refused=lambda _: False,
)
ADMIN_RESERVE = Operation(
    "admin reserve",
    "/locks/reservations",
    "smd.reservation.admin",
    {"reserved": True},
    succeeds=[LOCKED],
    refused=lambda it: it != LOCKED,
)
RESERVE = Operation(
    "service reserve",
    _SERVICE,
    "smd.reservation.service",
    {"reserved": True},
    succeeds=[FREE],
    refused=lambda it: it != FREE,
    minutes=USUAL_MINUTES,
)
REMOVE = Operation(
    "remove",
    "/locks/reservations/remove",
    "smd.reservation.removes",
    {"reserved": False},
    succeeds=[RESERVED, BOTH],
    refused=lambda it: not it.reserved,
)
ADMIN_RELEASE = Operation(
    "admin release",
    "/locks/reservations/release",
    "smd.reservation.releases",
    {"reserved": False},
    succeeds=[BOTH],
    refused=lambda it: not it.reserved,
)
RELEASE = Operation(
    "service release",
    f"{_SERVICE}/release",
    "smd.reservation.releases",
    {"reserved": False},
    succeeds=[RESERVED],
    refused=lambda it: not it.reserved,
)
RENEW = Operation(
    "renew",
    f"{_SERVICE}/renew",
    "smd.reservation.renews",
    {},
    succeeds=[RESERVED],
    refused=lambda it: not it.reserved,
    minutes=LONGEST_MINUTES,
)
OPERATIONS = {
    each.name: each
    for each in (
        *(TAKE, UNLOCK, DISABLE, REPAIR),
        *(ADMIN_RESERVE, RESERVE, REMOVE, ADMIN_RELEASE, RELEASE, RENEW),
    )
}
LOCK_SET_UP = (*SET_UP, REPORTS, *(each.rule for each in OPERATIONS.values()))


def serial_outcomes(start: LockState, granted: Sequence[Operation]) -> set[LockState]:
    """The states that these can leave, one after another. Empty if no order allows them all."""
    outcomes = set()
    for order in permutations(granted):
        state = start
        for operation in order:
            if operation.refused(state):
                break
            state = operation.after(state)
        else:
            outcomes.add(state)
    return outcomes


class Entry(Record):
    """One component in the `Success` or `Failure` list of a reply."""

    ID: Xname
    ReservationKey: str = ""
    DeputyKey: str = ""
    ExpirationTime: str = ""


class Outcome(Record):
    """The body of a reply. Reservations list their successes with keys, the rest as bare ids."""

    Counts: dict[str, int] = Field(default_factory=dict)
    ids: Sorted[Xname] = Field((), validation_alias=AliasPath("Success", "ComponentIDs"))
    with_keys: list[Entry] = Field(default_factory=list)
    Failure: list[Entry] = Field(default_factory=list)

    @property
    def granted(self) -> list[str]:
        return sorted([*self.ids, *(each.ID for each in self.with_keys)])


class Locks:
    """Sends one check's lock requests, and keeps the keys that it is given."""

    def __init__(self, smd: Smd) -> None:
        smd.need_collection(LOCK)
        self._smd = smd
        self.keys: dict[str, Entry] = {}
        """Of each node's latest reservation."""
        self.seen: dict[str, Lock] = {}
        """The result of the last `read`."""
        self._first_reserved: float | None = None

    def call(
        self, operation: Operation, nodes: Sequence[Node], flexible: bool = False, **fields: object
    ) -> Call:
        """For a node that was never reserved, it makes up a key."""
        body: Body = {"ComponentIDs": [node.xname for node in nodes]}
        if operation.takes_keys:
            keys = [{"ID": node.xname, "Key": self.key(node)} for node in nodes]
            body = {"ReservationKeys": keys}
        if operation.minutes:
            body["ReservationDuration"] = operation.minutes
            self._first_reserved = self._first_reserved or self._smd.clock.now()
        return calls.lock_request(operation.path, body | fields, flexible)

    def key(self, node: Node) -> str:
        entry = self.keys.get(node.xname)
        return (entry and entry.ReservationKey) or f"{node.xname}:rk:never-issued"

    def deputy_key(self, node: Node) -> str:
        entry = self.keys.get(node.xname)
        return (entry and entry.DeputyKey) or f"{node.xname}:dk:never-issued"

    def valid(self, deputy_keys: Mapping[Node, str]) -> list[str]:
        """The nodes whose key the server reports as valid."""
        granted = self.send(calls.check_keys(deputy_keys))[1].granted
        self.stop_if_expired()
        return granted

    def outcome(self, answer: Answer) -> Outcome:
        """A 4xx is a refusal of the whole request. A 5xx is no answer, and blocks the check."""
        smd, document = self._smd, answer.document
        if answer.refused:
            return Outcome()
        if not answer.ok:
            got = f"{answer.call} was answered {answer}"
            if REPORTS in smd.check.rules:
                smd.observe(REPORTS, False, got)
            smd.blocked(got, by=LOCK_SET_UP)
        if isinstance(document, dict) and isinstance(document.get("Success"), list):
            document = document | {"with_keys": document["Success"]}
        try:
            outcome = Outcome.model_validate(document)
        except ValidationError:
            got = f"the body has no lists `Success` and `Failure` of the documented form: {answer}"
            smd.observe(SHAPE, False, got, did=str(answer.call))
            smd.blocked(got, by=SHAPE)
        self.keys |= {each.ID: each for each in outcome.with_keys if each.ReservationKey}
        return outcome

    def send(self, call: Call) -> tuple[Answer, Outcome]:
        answer = self._smd.send(call)
        return answer, self.outcome(answer)

    def read(self, nodes: Iterable[Node] = ()) -> dict[str, LockState]:
        """The states of `nodes`, or else of all that this check has registered."""
        smd = self._smd
        xnames = [node.xname for node in nodes] or smd.claimed(LOCK)
        self.seen = smd.current_locks = smd.reader.locks(xnames)
        self.stop_if_expired()
        if missing := [each for each in xnames if each not in self.seen]:
            smd.blocked(f"/locks/status leaves out {listed(missing)}", by=LOCK_SET_UP)
        return {xname: LockState.of(lock) for xname, lock in self.seen.items()}

    def stop_if_expired(self) -> None:
        """A check that has run for so long could take an expiry for a lost reservation."""
        since, clock = self._first_reserved, self._smd.clock
        if since is not None and clock.now() - since > (USUAL_MINUTES - 1) * MINUTE:
            self._smd.not_observed("the check outlasted its reservations", retry=True)

    def end_of(self, node: Node) -> float:
        """The `ExpirationTime` of the last read, in seconds by the server's clock."""
        return self.seconds(self.seen[node.xname].ExpirationTime)

    def seconds(self, text: str) -> float:
        try:
            return datetime.fromisoformat(text).timestamp()
        except ValueError:
            self._smd.not_observed(f"the server gives the ExpirationTime {text!r}, not a time")

    def changes(self, before: Mapping[str, Lock], expected: Mapping[str, LockState]) -> list[str]:
        """How the last read differs from `expected`, and for the other nodes from `before`."""
        wrong = []
        for xname, now in self.seen.items():
            wanted, found = expected.get(xname, LockState.of(before[xname])), LockState.of(now)
            if found != wanted:
                wrong.append(f"{xname} is {found}, not {wanted}")
            elif xname not in expected and now != before[xname]:
                wrong.append(f"the reservation of {xname} now ends at {now.ExpirationTime}")
        return wrong

    def perform(self, operation: Operation, nodes: Sequence[Node], **fields: object) -> None:
        """A set-up step that the document says must succeed."""
        smd, before = self._smd, self.seen
        answer, outcome = self.send(self.call(operation, nodes, False, **fields))
        self.read()
        after = {it.xname: operation.after(LockState.of(before[it.xname])) for it in nodes}
        wrong = self.changes(before, after)
        if wrong or set(outcome.granted) != set(after):
            got = f"{answer}, and {listed(wrong, between='; ') if wrong else 'it took effect'}"
            did = f"{operation.name} {listed(after)}"
            if operation.rule in smd.check.rules:
                smd.observe(operation.rule, False, got, did=did)
            smd.blocked(f"in setting up ({did}): {got}", by=LOCK_SET_UP)

    def register(self, nodes: Sequence[Node]) -> None:
        """Puts existing nodes into the ledger, so that clean-up frees them before deleting them."""
        self._smd.claim(LOCK, [node.xname for node in nodes], checked=True)

    def nodes_in(self, states: Sequence[LockState]) -> list[Node]:
        """A new node in each state."""
        nodes = self._smd.nodes(len(states))
        self.register(nodes)
        start = self.read()
        free = all(start[node.xname] == FREE for node in nodes)
        self._smd.control(free, "new nodes are free", by=LOCK_SET_UP)
        for operation, wanted in (
            (TAKE, [it.locked for it in states]),
            (ADMIN_RESERVE, [it == BOTH for it in states]),
            (RESERVE, [it == RESERVED for it in states]),
            (DISABLE, [it.disabled for it in states]),
        ):
            if chosen := [node for node, is_so in zip(nodes, wanted, strict=True) if is_so]:
                self.perform(operation, chosen)
        return nodes
