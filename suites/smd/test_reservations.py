"""Reservations: their keys, their duration and their expiry."""

from dataclasses import replace

from specgauge import decides
from specgauge.suites.smd.support import calls, locks
from specgauge.suites.smd.support.calls import Call, Node
from specgauge.suites.smd.support.context import Smd
from specgauge.suites.smd.support.locks import (
    BOTH,
    FREE,
    LOCK_SET_UP,
    LONGEST_MINUTES,
    OPERATIONS,
    RESERVED,
    Locks,
    LockState,
    Operation,
)
from specgauge.suites.smd.support.records import listed
from specgauge.suites.smd.support.timeouts import EXPIRY_GRACE, MINUTE

_ROUNDING = 2.0
"""Seconds by which two times in whole seconds may be further apart than they should."""
_YEAR = 365 * 24 * 60 * MINUTE


def _altered(key: str) -> str:
    return key[:-1] + ("1" if key.endswith("0") else "0")


def _keys_of(smd: Smd, client: Locks, node: Node) -> locks.Entry:
    keys = client.keys.get(node.xname)
    if not keys or not keys.DeputyKey:
        smd.fail(f"the reservation of {node.xname} was granted without its two keys")
    return keys


def _is_valid(client: Locks, node: Node, key: str) -> bool:
    return node.xname in client.valid({node: key})


@decides("smd.reservation.needs-key", each={k: it for k, it in OPERATIONS.items() if it.takes_keys})
def test_wrong_keys(smd: Smd, operation: Operation) -> None:
    """A reservation is released or renewed with keys that are not its own."""
    client, state = Locks(smd), operation.succeeds[0]
    node, other = client.nodes_in([state, state])
    earlier = _keys_of(smd, client, node)
    client.perform(locks.REMOVE, [node])
    client.perform(locks.ADMIN_RESERVE if state == BOTH else locks.RESERVE, [node])
    current, before = _keys_of(smd, client, node), client.seen[node.xname]
    keys = {
        "a key with one character changed": _altered(current.ReservationKey),
        "the start of its key": current.ReservationKey[:-1],
        "its deputy key": current.DeputyKey,
        "the key of the node's earlier reservation": earlier.ReservationKey,
        "the key of another node": client.key(other),
    }

    for name, key in keys.items():
        for flexible in (False, True):
            smd.did(f"{operation.name} with {name}, {'flexible' if flexible else 'rigid'}")
            pair = [{"ID": node.xname, "Key": key}]
            answer, outcome = client.send(
                client.call(operation, [node], flexible, ReservationKeys=pair)
            )
            now = client.read()[node.xname]

            kept = client.seen[node.xname] == before and node.xname not in outcome.granted
            smd.require(kept, f"{answer}, and the node is {now}")
    mixed = [{"ID": it.xname, "Key": client.key(other)} for it in (other, node)]
    for flexible in (False, True):
        smd.did(f"{operation.name} two nodes with the key of the first")
        answer, _ = client.send(client.call(operation, [], flexible, ReservationKeys=mixed))
        now = client.read()[node.xname]
        smd.require(client.seen[node.xname] == before, f"{answer}, and the second is {now}")
    client.perform(operation, [node])


@decides(
    "smd.reservation.key-paired", each={k: it for k, it in OPERATIONS.items() if it.takes_keys}
)
def test_swapped_keys(smd: Smd, operation: Operation) -> None:
    """Two reservations are released or renewed in one request, each with the other's key."""
    client = Locks(smd)
    nodes = client.nodes_in([operation.succeeds[0]] * 2)
    keys, before = [client.key(node) for node in reversed(nodes)], client.seen
    pairs = [{"ID": node.xname, "Key": key} for node, key in zip(nodes, keys, strict=True)]

    answer, outcome = client.send(client.call(operation, [], True, ReservationKeys=pairs))
    client.read()

    smd.require(not outcome.granted and client.seen == before, str(answer))
    client.perform(operation, nodes)


@decides("smd.reservation.key-paired")
def test_swapped_deputy_keys(smd: Smd) -> None:
    """Two reservations are checked in one request, each with the other's deputy key."""
    client = Locks(smd)
    first, second = client.nodes_in([RESERVED] * 2)
    own = {node: client.deputy_key(node) for node in (first, second)}
    smd.control(len(client.valid(own)) == 2, "their own keys are valid", by="smd.reservation.*")

    valid = client.valid({first: own[second], second: own[first]})

    smd.require(not valid, f"they are reported valid for {listed(valid)}")


@decides("smd.reservation.checks", each={"service": RESERVED, "admin": BOTH})
def test_deputy_keys(smd: Smd, state: LockState) -> None:
    """A deputy key is checked while its reservation is held, after it, and under the next one."""
    client = Locks(smd)
    node, other = client.nodes_in([state, state])
    key, before = _keys_of(smd, client, node).DeputyKey, client.seen

    def require(valid: bool, key: str, when: str) -> None:
        smd.did(f"check {when}")
        found = _is_valid(client, node, key)
        smd.require(found == valid, f"it is reported {'valid' if found else 'invalid'}")

    require(True, key, "the deputy key of a reservation")
    require(False, _altered(key), "a deputy key with one character changed")
    require(False, client.deputy_key(other), "the deputy key of another node")
    for keys in ({node: key, other: key}, {other: key, node: key}):
        smd.did("check two nodes with the deputy key of one")
        valid = client.valid(keys)
        smd.require(valid == [node.xname], f"it is reported valid for {listed(valid)}")
    client.read()
    smd.require(client.seen == before, f"after the checks: {listed(client.changes(before, {}))}")
    if state == RESERVED:
        client.perform(locks.RENEW, [node])
        require(True, key, "the deputy key of a reservation that was renewed")
    client.perform(locks.REMOVE, [node])
    require(False, key, "the deputy key of a reservation that is gone")
    client.perform(locks.ADMIN_RESERVE if state == BOTH else locks.RESERVE, [node])
    require(False, key, "the deputy key of the node's earlier reservation")


@decides("smd.reservation.key-private")
def test_what_others_are_told(smd: Smd) -> None:
    """A deputy checks a reservation, a rival asks for the node, and anyone reads its status."""
    client = Locks(smd)
    [node] = client.nodes_in([RESERVED])
    keys = client.keys.get(node.xname) or smd.blocked("no key was issued", by="smd.reservation.*")
    smd.control(_is_valid(client, node, keys.DeputyKey), "the check works", by="smd.reservation.*")
    rival = client.call(locks.RESERVE, [node], flexible=True)

    for call in (calls.check_keys({node: keys.DeputyKey}), rival, calls.lock_status([node.xname])):
        told = keys.ReservationKey in smd.send(call).reply.text
        smd.require(not told, f"the reply to {call} {'holds' if told else 'lacks'} the key")


def _require_lasts(smd: Smd, client: Locks, call: Call, node: Node, minutes: range) -> None:
    """Compares with a reservation made just before, so that the two clocks need not agree."""
    [gauge], began = client.nodes_in([FREE]), smd.clock.now()
    client.read()
    client.perform(locks.RESERVE, [gauge], ReservationDuration=10)
    answer, outcome = client.send(call)
    slack = smd.clock.now() - began + _ROUNDING
    state = client.read()[node.xname]

    if smd.clock.now() - began > MINUTE / 2:
        smd.not_observed("the requests took too long to compare the times", retry=True)
    granted = node.xname in outcome.granted and state.reserved
    smd.require(granted or 0 in minutes, f"{answer}, and the node is {state}")
    if not state.reserved:
        return
    start = client.end_of(gauge) - 10 * MINUTE
    smd.require(bool(client.seen[node.xname].ExpirationTime), f"{answer}, and it never ends")
    lasts = client.end_of(node) - start
    right = minutes[0] * MINUTE - _ROUNDING <= lasts <= minutes[-1] * MINUTE + slack
    smd.require(right, f"{answer.status}, and it lasts {lasts / MINUTE:.1f} minutes")
    for told in (each.ExpirationTime for each in outcome.with_keys if each.ExpirationTime):
        same = abs(client.seconds(told) - client.end_of(node)) <= _ROUNDING
        smd.require(same, f"the reply gives {told}, and the status another time")


@decides("smd.reservation.duration", each={"2": 2, "15": LONGEST_MINUTES})
def test_duration(smd: Smd, minutes: int) -> None:
    """A node is reserved for so many minutes."""
    client = Locks(smd)
    [node] = client.nodes_in([FREE])
    call = client.call(locks.RESERVE, [node], ReservationDuration=minutes)

    _require_lasts(smd, client, call, node, range(minutes, minutes + 1))


@decides("smd.reservation.renews", each={"": 8, "shorter": 2})
def test_duration_of_a_renewal(smd: Smd, minutes: int) -> None:
    """A reservation of 5 minutes is renewed for more, or for less."""
    client = Locks(smd)
    [node] = client.nodes_in([FREE])
    client.perform(locks.RESERVE, [node], ReservationDuration=5)
    call = client.call(locks.RENEW, [node], ReservationDuration=minutes)

    _require_lasts(smd, client, call, node, range(minutes, minutes + 1))


@decides("smd.reservation.default-duration", each={"": locks.RESERVE, "renew": locks.RENEW})
def test_no_duration(smd: Smd, operation: Operation) -> None:
    """A node is reserved, or its reservation renewed, with no `ReservationDuration`."""
    client = Locks(smd)
    [node] = client.nodes_in(operation.succeeds)

    call = client.call(replace(operation, minutes=0), [node])

    _require_lasts(smd, client, call, node, range(1, 2))


@decides(
    "smd.reservation.duration-limit",
    each={
        "reserve": (FREE, LONGEST_MINUTES + 1),
        "renew": (RESERVED, LONGEST_MINUTES + 1),
        "reserve for 0": (FREE, 0),
    },
)
def test_too_long(smd: Smd, case: tuple[LockState, int]) -> None:
    """A reservation, or its renewal, asks for one minute too many, or for none."""
    client, (state, minutes) = Locks(smd), case
    [node] = client.nodes_in([state])
    operation = locks.RESERVE if state == FREE else locks.RENEW

    call = client.call(operation, [node], ReservationDuration=minutes)

    _require_lasts(smd, client, call, node, range(LONGEST_MINUTES + 1))
    if state == RESERVED:
        client.perform(locks.RENEW, [node])


@decides("smd.reservation.lasts", extra=True)
def test_end_of_an_admin_reservation(smd: Smd) -> None:
    """The status of an administrator's reservation is read, beside that of a service's."""
    client = Locks(smd)
    admin, service = client.nodes_in([BOTH, RESERVED])
    ends = client.seen[admin.xname].ExpirationTime

    # A server may write "never" as a time in the distant past or future.
    left = client.end_of(admin) - client.end_of(service) if ends else float("inf")
    smd.require(abs(left) > _YEAR, f"its ExpirationTime is {ends or 'not set'}")

    smd.did("send a service's renewal with the key of an administrator's reservation")
    answer, _ = client.send(client.call(locks.RENEW, [admin]))
    client.read()
    now = client.seen[admin.xname].ExpirationTime
    smd.require(now == ends, f"{answer}, and its ExpirationTime is {now or 'not set'}")


@decides("smd.reservation.lasts", "smd.reservation.expires", order=-3, slow=True, idle=True)
def test_expiry(smd: Smd) -> None:
    """A reservation of one minute runs out, beside a renewed, a longer and an administrator's."""
    client = Locks(smd)
    short, unread, renewed, longer, admin = client.nodes_in([FREE, FREE, FREE, RESERVED, BOTH])
    # These three have a reservation of one minute before the one that must last.
    again = client.nodes_in([FREE] * 3)
    client.send(client.call(locks.RESERVE, again, ReservationDuration=1))
    client.send(client.call(locks.RELEASE, again[:2]))
    client.send(client.call(locks.REMOVE, again[2:]))
    client.send(client.call(locks.RESERVE, again[1:]))
    client.send(client.call(locks.TAKE, again[:1]))
    client.send(client.call(locks.ADMIN_RESERVE, again[:1]))
    asked = smd.clock.now()
    client.send(client.call(locks.RESERVE, [unread, short, renewed], ReservationDuration=1))
    client.send(client.call(locks.RENEW, [renewed]))
    granted, states = smd.clock.now(), client.read()
    if smd.clock.now() - asked > MINUTE * 0.9:
        smd.not_observed("setting up took most of the minute", retry=True)
    held = all(states[node.xname].reserved for node in (short, *again))
    smd.control(held, "the nodes are reserved", by=LOCK_SET_UP)

    def is_over() -> bool:
        return not client.read([short])[short.xname].reserved

    smd.did("reserve a node for one minute, and wait")
    smd.pause(asked + MINUTE / 4 - smd.clock.now())
    over = (
        smd.wait(is_over, granted + MINUTE + EXPIRY_GRACE - smd.clock.now(), every=3) or is_over()
    )
    waited = smd.clock.now() - asked

    with smd.judging("smd.reservation.lasts", settles=True):
        smd.require(waited >= MINUTE - _ROUNDING, f"it was gone after {waited:.0f} s")
        for xname, state in client.read([renewed, longer, admin, *again]).items():
            smd.require(state.reserved, f"after {waited:.0f} s, {xname} is {state}")
    with smd.judging("smd.reservation.expires"):
        smd.require(over, f"it is still held after {waited:.0f} s")
        _require_gone(smd, client, short, locks.TAKE)
        # Nobody has read this one, in case it takes a read to clear a reservation.
        smd.pause(granted + MINUTE + _ROUNDING - smd.clock.now())
        _require_gone(smd, client, unread, locks.RESERVE)


def _require_gone(smd: Smd, client: Locks, node: Node, taking: Operation) -> None:
    smd.did(f"use the keys of a reservation that has expired, and then {taking.name} its node")
    valid = _is_valid(client, node, _keys_of(smd, client, node).DeputyKey)
    smd.require(not valid, f"its deputy key is {'valid' if valid else 'invalid'}")
    for operation in (locks.RENEW, locks.RELEASE, taking):
        answer, outcome = client.send(client.call(operation, [node]))
        smd.require(bool(outcome.granted) == (operation is taking), f"{operation.name}: {answer}")
